kiln_test(place USES test_fixture kiln_launcher PkgConfig::HWLOC)
kiln_test(wrap USES test_fixture kiln_launcher pjrt_spy)
add_library(ranks_nameless MODULE nameless.c)
target_link_options(ranks_nameless PRIVATE LINKER:--build-id=none)
add_dependencies(ranks_wrap ranks_nameless)
target_compile_definitions(ranks_wrap PRIVATE PJRT_SPY="$<TARGET_FILE:pjrt_spy>"
                                              NAMELESS_LIBRARY="$<TARGET_FILE:ranks_nameless>")
