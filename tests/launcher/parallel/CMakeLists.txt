add_library(test_replicas OBJECT replicas.c)
target_link_libraries(test_replicas PUBLIC test_fixture)

kiln_test(collectives USES test_fixture test_replicas kiln_launcher)
kiln_test(groups USES test_fixture kiln_launcher)
kiln_test(launches USES test_fixture test_replicas kiln_launcher test_allocations)

# A broken rendezvous hangs.
set_tests_properties(launcher/parallel/collectives launcher/parallel/launches PROPERTIES TIMEOUT 300)
