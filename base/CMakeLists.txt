kiln_layer(kiln_base SOURCES *.c USES Threads::Threads m)
target_include_directories(kiln_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_compile_definitions(kiln_base PRIVATE KILN_VERSION="${PROJECT_VERSION}")
