kiln_test(interpret USES kiln_ir test_allocations)
kiln_test(parse USES kiln_ir)
kiln_test(print USES kiln_ir)
