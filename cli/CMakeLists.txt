pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)

add_executable(kiln
  array.c buffer.c failure.c inputs.c job.c main.c options.c outputs.c report.c
  commands/bench.c commands/cache.c commands/compile.c commands/devices.c commands/inspect.c
  commands/run.c
  formats/literal.c formats/npy.c formats/npz.c)
target_include_directories(kiln PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln PRIVATE kiln_static PkgConfig::JANSSON PkgConfig::LIBZIP m)
set_target_properties(kiln PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
