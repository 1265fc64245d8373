kiln_test(agreement SOURCES script.c USES kiln_launcher pjrt_spy)
target_compile_definitions(clusters_agreement PRIVATE PJRT_SPY="$<TARGET_FILE:pjrt_spy>")
