kiln_test(memory USES kiln_cache test_allocations)
kiln_test(policy USES kiln_cache)

# A cache that serialises its compiles hangs.
set_tests_properties(cache/memory PROPERTIES TIMEOUT 300)

add_library(test_sandbox OBJECT sandbox.c file_faults.c)
target_link_libraries(test_sandbox PUBLIC kiln_cache PkgConfig::CMOCKA)
foreach(function openat close pread pwrite fcntl fstat fstatat mkdirat renameat unlinkat futimens
                 fchmod lseek getdents64)
  target_link_options(test_sandbox INTERFACE LINKER:--wrap=${function})
endforeach()

foreach(name disk eviction faults lease upkeep)
  kiln_test(${name} USES test_sandbox test_allocations)
  # A lease that is never taken over hangs.
  set_tests_properties(cache/${name} PROPERTIES TIMEOUT 600)
endforeach()

# It removes thousands of folders, and on a disk that discards blocks each waits for the device.
if(IS_DIRECTORY /dev/shm)
  set_tests_properties(cache/faults PROPERTIES ENVIRONMENT TMPDIR=/dev/shm)
endif()
