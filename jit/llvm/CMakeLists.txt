kiln_layer(kiln_llvm
  SOURCES backend.c loader.c targets.c unit.c versions.c
  USES kiln_base LLVM::C)
