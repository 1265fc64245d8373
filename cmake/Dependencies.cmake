# What every build needs. All that is missing is reported at once, since each attempt of
# `pip install` takes a while.
set(missing_names)
set(missing_packages)
macro(need found name package)
  if(NOT ${found})
    list(APPEND missing_names "${name}")
    list(APPEND missing_packages ${package})
  endif()
endmacro()

macro(need_module prefix module package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${prefix} QUIET IMPORTED_TARGET ${module})
    need(${prefix}_FOUND ${module} ${package})
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig)
need(PKG_CONFIG_FOUND pkg-config pkgconf)
need_module(HWLOC hwloc libhwloc-dev)
need_module(XXHASH libxxhash libxxhash-dev)
need_module(LIBZIP libzip libzip-dev)
need_module(JANSSON jansson>=2.13 libjansson-dev)

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
need(DLPACK_INCLUDE_DIR "DLPack's header" libdlpack-dev)

include(cmake/LLVM.cmake)

# The Python package is built if it can be, and a wheel is nothing without it.
if(KILN_PYTHON)
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
endif()
if(SKBUILD)
  need(Python_FOUND "Python's headers" python3-dev)
endif()

if(missing_names)
  list(JOIN missing_names ", " names)
  list(JOIN missing_packages " " packages)
  message(FATAL_ERROR "kiln cannot be built without: ${names}.\n"
                      "On Debian or Ubuntu, run:\n  sudo apt-get install ${packages}\n")
endif()
include_directories(SYSTEM ${DLPACK_INCLUDE_DIR})

# What libkiln stands on, as the linker's words: these go into kiln.pc and the CMake package too.
set(KILN_LIBRARIES ${LLVM_LIBRARIES} ${HWLOC_LDFLAGS} ${LIBZIP_LDFLAGS} -pthread -ldl -lm)
