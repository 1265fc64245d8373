# Defines LLVM::C and LLVM_LIBRARIES. It asks llvm-config rather than LLVM's CMake package, which
# needs C++ and libraries that kiln never uses.
function(llvm_config variable)
  execute_process(COMMAND ${KILN_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE output
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${variable} ${output} PARENT_SCOPE)
endfunction()

find_program(KILN_LLVM_CONFIG NAMES llvm-config-19 llvm-config-22 llvm-config)
if(KILN_LLVM_CONFIG)
  llvm_config(LLVM_VERSION --version)
  llvm_config(LLVM_INCLUDE_DIR --includedir)
endif()
if(LLVM_VERSION VERSION_GREATER_EQUAL 19 AND EXISTS "${LLVM_INCLUDE_DIR}/llvm-c/Core.h")
  set(LLVM_FOUND TRUE)
endif()
need(LLVM_FOUND "LLVM 19 or later (KILN_LLVM_CONFIG names its llvm-config)" llvm-19-dev)
if(NOT LLVM_FOUND)
  unset(KILN_LLVM_CONFIG CACHE)
  return()
endif()

add_library(LLVM::C INTERFACE IMPORTED)
if(KILN_STATIC_LLVM)
  llvm_config(LLVM_LIBRARIES --link-static --libfiles orcjit passes nativecodegen nvptxcodegen)
  target_compile_definitions(LLVM::C INTERFACE KILN_NATIVE_BACKEND_ONLY)
  # Of the libraries that LLVM may have been built with, these parts use only the compressors.
  # Debian's LLVM does not bring zstd's development package along, so the library itself will do.
  llvm_config(system_libraries --link-static --system-libs)
  if(system_libraries MATCHES "zstd")
    find_library(ZSTD_LIBRARY NAMES zstd libzstd.so.1)
    need(ZSTD_LIBRARY zstd libzstd-dev)
    list(APPEND LLVM_LIBRARIES ${ZSTD_LIBRARY})
  endif()
  find_library(Z_LIBRARY NAMES z libz.so.1)
  need(Z_LIBRARY zlib zlib1g-dev)
  find_library(STDCXX_LIBRARY NAMES stdc++ libstdc++.so.6)
  need(STDCXX_LIBRARY libstdc++ g++)
  list(APPEND LLVM_LIBRARIES ${Z_LIBRARY} ${STDCXX_LIBRARY})
else()
  llvm_config(link --link-shared --libfiles)
  # Debian names a link in the development package's folder. An rpath to that would make
  # dpkg-shlibdeps blame either package, by chance.
  file(REAL_PATH ${link} LLVM_LIBRARIES)
endif()
target_include_directories(LLVM::C INTERFACE ${LLVM_INCLUDE_DIR})
target_link_libraries(LLVM::C INTERFACE ${LLVM_LIBRARIES})
