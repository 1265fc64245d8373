cmake_minimum_required(VERSION 3.20)
project(kiln VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)

foreach(folder base devices jit cache launcher cli examples bench tests)
  add_subdirectory(${folder})
endforeach()
