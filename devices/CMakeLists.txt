kiln_layer(kiln_devices SOURCES *.c USES kiln_base PkgConfig::HWLOC)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(cpu/fourier/f32_avx2.c cpu/fourier/f64_avx2.c
                              PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
