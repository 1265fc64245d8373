# Two libraries with NVIDIA's names, in a folder of their own for LD_LIBRARY_PATH.
add_library(stand_in_cuda SHARED calls.c devices.c graphs.c memory.c modules.c streams.c)
target_link_libraries(stand_in_cuda PRIVATE test_simulator m)
target_link_options(stand_in_cuda PRIVATE LINKER:--exclude-libs,ALL)
add_library(stand_in_cublas SHARED cublas.c)
target_link_libraries(stand_in_cublas PRIVATE stand_in_cuda)
target_compile_options(stand_in_cublas PRIVATE -O2)
target_include_directories(stand_in_cuda PUBLIC ${PROJECT_SOURCE_DIR})

set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(stand_in_cublas PROPERTIES OUTPUT_NAME cublas SOVERSION 13)
set_target_properties(stand_in_cuda stand_in_cublas PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
add_custom_target(gpu_stand_in DEPENDS stand_in_cuda stand_in_cublas)

kiln_test(strictness USES stand_in_cuda kiln_base)
