include_directories(${PROJECT_SOURCE_DIR})

add_executable(kiln_cache_bench cache.c)
target_link_libraries(kiln_cache_bench PRIVATE kiln_static Threads::Threads)
set_target_properties(kiln_cache_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(kiln_machine_bench machine.c)
target_link_libraries(kiln_machine_bench PRIVATE Threads::Threads)
target_compile_options(kiln_machine_bench PRIVATE -ffp-contract=fast)
set_target_properties(kiln_machine_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# It travels with the command in the bundle of scripts/gpu-check, so they share the library.
add_executable(kiln_gpu_bench gpu.c)
target_link_libraries(kiln_gpu_bench PRIVATE kiln_shared)
set_target_properties(kiln_gpu_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The allocation counter takes malloc's place, and so does a sanitizer.
if(KILN_SANITIZE)
  return()
endif()

enable_language(CXX)
find_package(benchmark REQUIRED)

add_library(bench_shim OBJECT allocations.c shim.cc)
target_link_libraries(bench_shim PUBLIC kiln_static benchmark::benchmark)

function(micro_benchmarks name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE bench_shim)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()
micro_benchmarks(kiln_bench micro.c)
foreach(name modes pjrt shapes)
  micro_benchmarks(kiln_${name}_bench ${name}.c)
endforeach()
