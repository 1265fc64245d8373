pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(kiln ${sources})
target_include_directories(kiln PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln PRIVATE kiln_static PkgConfig::JANSSON PkgConfig::LIBZIP Threads::Threads m)
set_target_properties(kiln PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
