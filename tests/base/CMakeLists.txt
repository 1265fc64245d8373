add_library(test_allocations OBJECT allocations.c)
target_link_libraries(test_allocations PUBLIC kiln_base PkgConfig::CMOCKA)
foreach(function malloc calloc realloc aligned_alloc posix_memalign free)
  target_link_options(test_allocations INTERFACE LINKER:--wrap=${function})
endforeach()

kiln_test(events USES kiln_base test_allocations)
kiln_test(flags USES kiln_base)
kiln_test(memory USES kiln_base test_allocations)
kiln_test(pace USES kiln_base)
kiln_test(pool USES kiln_base test_allocations)

# A broken pool hangs.
set_tests_properties(base/pool PROPERTIES TIMEOUT 300)
