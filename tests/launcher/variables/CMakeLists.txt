add_library(test_store OBJECT store.c)
target_link_libraries(test_store PUBLIC test_fixture)

foreach(name runs programs checkpoints)
  kiln_test(${name} USES test_fixture test_replicas test_store kiln_launcher test_allocations)
endforeach()
target_compile_definitions(variables_runs PRIVATE PJRT_SPY="$<TARGET_FILE:pjrt_spy>")
target_link_libraries(variables_runs PRIVATE pjrt_spy)

# A wrong order of locks hangs.
set_tests_properties(launcher/variables/runs PROPERTIES TIMEOUT 300)
