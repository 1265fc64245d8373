# Cache keys cover these sources, so that no build runs code that another generated.
set(patterns include base devices jit cache launcher)
list(TRANSFORM patterns REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*.[ch]")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
add_custom_command(OUTPUT sources_hash.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DSOURCES=${sources}"
          -DOUTPUT=sources_hash.c -P ${CMAKE_CURRENT_SOURCE_DIR}/sources_hash.cmake
  DEPENDS ${sources} sources_hash.cmake VERBATIM)

kiln_layer(kiln_launcher SOURCES *.c
           USES kiln_cache kiln_compiler kiln_devices kiln_ir kiln_llvm PkgConfig::LIBZIP
                ${CMAKE_DL_LIBS})
target_sources(kiln_launcher PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/sources_hash.c)

# Both public libraries hold one object: every layer linked together, with the hidden symbols made
# local so that they cannot clash with an application's.
set(layers kiln_launcher kiln_cache kiln_devices kiln_compiler kiln_llvm kiln_ir kiln_base)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
add_custom_command(OUTPUT kiln.o
  COMMAND ${CMAKE_LINKER} -r -o layers.o --whole-archive ${archives}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden layers.o kiln.o
  DEPENDS ${layers} BYPRODUCTS layers.o VERBATIM)
add_custom_target(kiln_object DEPENDS kiln.o)

function(kiln_library name kind)
  add_library(${name} ${kind} ${CMAKE_CURRENT_BINARY_DIR}/kiln.o)
  add_dependencies(${name} kiln_object)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PRIVATE ${KILN_LIBRARIES})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME kiln LINKER_LANGUAGE C
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()
kiln_library(kiln_static STATIC)
kiln_library(kiln_shared SHARED)

# The map also hides a static LLVM, whose build the id then stands for in cache keys. The library is
# never unloaded, since its threads may outlive a dlclose.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(kiln_shared PRIVATE
                    LINKER:--version-script=${exports},--build-id,--gc-sections,-z,nodelete)
set_target_properties(kiln_shared PROPERTIES LINK_DEPENDS ${exports})
# A wheel cannot hold the symbolic links of a versioned library.
if(NOT SKBUILD)
  set_target_properties(kiln_shared PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
