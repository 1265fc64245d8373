kiln_test(partition USES kiln_ir test_allocations)
