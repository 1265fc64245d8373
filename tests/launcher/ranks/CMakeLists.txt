kiln_test(place USES test_fixture kiln_launcher PkgConfig::HWLOC)
kiln_test(wrap USES test_fixture kiln_launcher pjrt_spy)
target_compile_definitions(ranks_wrap PRIVATE PJRT_SPY="$<TARGET_FILE:pjrt_spy>")
