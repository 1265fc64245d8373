find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(XXHASH REQUIRED libxxhash)

# llvm-config rather than LLVM's CMake package, which needs C++ and libraries that kiln never uses.
find_program(KILN_LLVM_CONFIG NAMES llvm-config-19 llvm-config-22 llvm-config REQUIRED)
function(llvm_config variable)
  execute_process(COMMAND ${KILN_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE output
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${variable} ${output} PARENT_SCOPE)
endfunction()
llvm_config(LLVM_VERSION --version)
if(LLVM_VERSION VERSION_LESS 19)
  message(FATAL_ERROR "kiln needs LLVM 19 or later, but ${KILN_LLVM_CONFIG} is ${LLVM_VERSION}. "
                      "Install llvm-19-dev, or set KILN_LLVM_CONFIG.")
endif()
llvm_config(LLVM_INCLUDE_DIR --includedir)
llvm_config(LLVM_LIBRARIES --link-shared --libfiles)
add_library(LLVM::C INTERFACE IMPORTED)
target_include_directories(LLVM::C INTERFACE ${LLVM_INCLUDE_DIR})
target_link_libraries(LLVM::C INTERFACE ${LLVM_LIBRARIES})
