kiln_layer(kiln_devices SOURCES *.c USES kiln_base PkgConfig::HWLOC)
