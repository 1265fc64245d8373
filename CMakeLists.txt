cmake_minimum_required(VERSION 3.20)
project(kiln VERSION 0.1.0 LANGUAGES C DESCRIPTION "JIT compiler, cache and launcher for StableHLO")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)

foreach(folder base devices jit cache launcher cli)
  add_subdirectory(${folder})
endforeach()
if(Python_FOUND)
  add_subdirectory(python)
endif()
if(KILN_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(KILN_TESTS)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

# A wheel has a layout of its own, which python/ gives it.
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()
