foreach(name cpu ids name set topology)
  kiln_test(${name} USES kiln_devices test_allocations)
endforeach()
