kiln_test(cutting USES test_fixture kiln_launcher)
kiln_test(running USES test_fixture kiln_launcher test_allocations)
