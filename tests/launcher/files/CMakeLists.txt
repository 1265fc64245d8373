kiln_test(arrays USES test_fixture kiln_launcher test_allocations)

# For test_numpy.py.
add_executable(files_rewrite rewrite.c)
target_link_libraries(files_rewrite PRIVATE kiln_shared)
