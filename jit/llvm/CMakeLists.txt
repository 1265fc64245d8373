kiln_layer(kiln_llvm
  SOURCES backend.c identity.c loader.c targets.c unit.c versions.c
          ../codegen/elementwise.c
          ../codegen/maths/error_function.c ../codegen/maths/exponential.c ../codegen/maths/flow.c
          ../codegen/maths/logarithm.c ../codegen/maths/num.c ../codegen/maths/pair.c
          ../codegen/maths/power.c ../codegen/maths/rounding.c ../codegen/maths/trigonometric.c
  USES kiln_base kiln_ir LLVM::C)
