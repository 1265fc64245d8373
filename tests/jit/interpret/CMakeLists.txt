kiln_test(types USES kiln_base)
kiln_test(outside USES kiln_ir test_allocations)
