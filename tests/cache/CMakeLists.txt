kiln_test(memory USES kiln_cache test_allocations)
kiln_test(policy USES kiln_cache)

# A cache that serialises its compiles hangs.
set_tests_properties(cache/memory PROPERTIES TIMEOUT 300)
