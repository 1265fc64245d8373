kiln_test(loader SOURCES sample.c USES kiln_llvm)
kiln_test(unit SOURCES sample.c USES kiln_llvm)
