kiln_test(accuracy SOURCES harness.c USES kiln_llvm)
kiln_test(elementwise SOURCES harness.c USES kiln_llvm)
