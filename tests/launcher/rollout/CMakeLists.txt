kiln_test(decisions USES test_fixture kiln_launcher)
