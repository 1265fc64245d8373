# Linking the stand-ins makes them the libraries that kiln finds by name.
add_library(test_gpu_fixture OBJECT gpu_fixture.c)
target_link_libraries(test_gpu_fixture PUBLIC test_fixture stand_in_cuda stand_in_cublas)
target_link_options(test_gpu_fixture INTERFACE LINKER:--no-as-needed)

set(uses test_gpu_fixture test_fixture kiln_launcher)
foreach(name caching control devices graphs launches sharing stages)
  kiln_test(${name} USES ${uses})
  set_tests_properties(launcher/gpu/${name} PROPERTIES TIMEOUT 300)
endforeach()
kiln_test(failures USES ${uses} test_allocations)
# Under a sanitizer, the linker takes the stand-in's calls of malloc for references to the wrappers.
set_target_properties(test_allocations PROPERTIES C_VISIBILITY_PRESET default)
kiln_test(paths USES ${uses} pjrt_spy)
target_compile_definitions(gpu_paths PRIVATE PJRT_SPY="$<TARGET_FILE:pjrt_spy>")
