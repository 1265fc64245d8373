add_executable(kiln_cache_bench cache.c)
target_link_libraries(kiln_cache_bench PRIVATE kiln_static Threads::Threads)
set_target_properties(kiln_cache_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The allocation counter takes malloc's place, and so does a sanitizer.
if(KILN_SANITIZE)
  return()
endif()

enable_language(CXX)
find_package(benchmark REQUIRED)

add_executable(kiln_bench allocations.c micro.c shim.cc)
target_include_directories(kiln_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_bench PRIVATE kiln_static benchmark::benchmark)
set_target_properties(kiln_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
