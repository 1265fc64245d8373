# Linked to the stand-in, it finds that under the driver's name even where there is a real one.
kiln_test(random USES test_trials stand_in_cuda)
kiln_test(large USES test_simulator kiln_compiler)
