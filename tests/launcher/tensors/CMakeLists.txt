kiln_test(tensors USES test_fixture kiln_launcher)
