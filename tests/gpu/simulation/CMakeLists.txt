foreach(name arithmetic checks threads)
  kiln_test(${name} SOURCES kernels.c USES test_simulator)
endforeach()
