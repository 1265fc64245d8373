kiln_test(accuracy SOURCES harness.c reference.c USES kiln_llvm)
kiln_test(elementwise SOURCES harness.c USES kiln_llvm)
kiln_test(functions SOURCES harness.c reference.c USES test_fixture kiln_launcher)
