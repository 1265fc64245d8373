kiln_layer(kiln_base
  SOURCES arena.c bytes.c events.c flags.c hash.c memory.c plan.c pool.c shared_table.c status.c
          table.c trace.c types.c
  USES Threads::Threads m)
target_include_directories(kiln_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_compile_definitions(kiln_base PRIVATE KILN_VERSION="${PROJECT_VERSION}")
