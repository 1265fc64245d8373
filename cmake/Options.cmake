option(KILN_TESTS "Build the tests and the examples" ON)
option(KILN_BENCHMARKS "Build the benchmarks" ON)
option(KILN_STATIC_LLVM "Link LLVM in, with back ends for this processor and NVIDIA's alone" OFF)
option(KILN_WERROR "Treat warnings as errors" OFF)
option(KILN_FUZZ "Build the fuzz targets with libFuzzer, which needs Clang" OFF)
set(KILN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions guard kiln's own invariants and cost little, so optimised builds keep them.
set(CMAKE_C_FLAGS_RELEASE "-O2")

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off
                    $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>)
if(KILN_WERROR)
  add_compile_options(-Werror)
endif()
if(KILN_SANITIZE)
  add_compile_options(-fsanitize=${KILN_SANITIZE} -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=${KILN_SANITIZE})
endif()
if(KILN_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

enable_testing()

# One layer of the library: a static archive whose includes are rooted at the project. It holds the
# C files that SOURCES match, in the folders named there and below, apart from those EXCEPT matches.
function(kiln_layer name)
  cmake_parse_arguments(LAYER "" "" "SOURCES;EXCEPT;USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${LAYER_SOURCES})
  if(LAYER_EXCEPT)
    file(GLOB_RECURSE others CONFIGURE_DEPENDS ${LAYER_EXCEPT})
    list(REMOVE_ITEM sources ${others})
  endif()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PUBLIC ${LAYER_USES})
endfunction()
