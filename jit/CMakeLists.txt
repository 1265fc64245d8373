set(llvm_sources llvm/*.c codegen/elementwise.c codegen/maths/*.c)
set(compiler_sources jit.c passes/*.c codegen/*.c)

kiln_layer(kiln_ir SOURCES *.c EXCEPT ${llvm_sources} ${compiler_sources} USES kiln_base)
kiln_layer(kiln_llvm SOURCES ${llvm_sources} USES kiln_base kiln_ir LLVM::C)
kiln_layer(kiln_compiler SOURCES ${compiler_sources} EXCEPT ${llvm_sources}
           USES kiln_base kiln_ir kiln_llvm)
