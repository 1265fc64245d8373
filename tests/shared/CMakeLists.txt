kiln_test(parts USES test_sandbox)
kiln_test(lifetime USES test_sandbox test_allocations)

# So that a test can hang the file system.
target_link_options(shared_lifetime PRIVATE LINKER:--wrap=read)
# A deadline that is not kept hangs.
set_tests_properties(shared/lifetime PROPERTIES TIMEOUT 600)

# For test_outages.py.
add_executable(shared_compiles compiles.c)
target_link_libraries(shared_compiles PRIVATE kiln_shared)
