add_subdirectory(ir)
add_subdirectory(llvm)
add_subdirectory(passes)
