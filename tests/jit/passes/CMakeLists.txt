kiln_test(outside USES test_fixture kiln_static)
