kiln_test(refine USES kiln_ir test_allocations)
kiln_test(padding USES kiln_ir SOURCES trial.c)
kiln_test(corpus USES kiln_ir SOURCES trial.c)
