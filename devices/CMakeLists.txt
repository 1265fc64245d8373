kiln_layer(kiln_devices
  SOURCES device.c ids.c name.c set.c cpu/argsort.c cpu/cgroup.c cpu/cpu.c cpu/topology.c
  USES kiln_base PkgConfig::HWLOC)
