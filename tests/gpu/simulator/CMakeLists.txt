add_library(test_simulator STATIC
  access.c control.c decode.c floats.c integers.c memory.c module.c races.c reader.c run.c)
target_link_libraries(test_simulator PUBLIC kiln_base)
# Every test of the GPU spends its time here, whatever the build type.
target_compile_options(test_simulator PRIVATE -O2 -frounding-math -fno-math-errno)
