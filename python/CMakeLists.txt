file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(kiln_python MODULE ${sources})
target_include_directories(kiln_python PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(kiln_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(kiln_python PRIVATE kiln_shared)
set_target_properties(kiln_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so)

# In a wheel, the extension, the command and the library that they and JAX share lie side by side.
if(SKBUILD)
  set_target_properties(kiln_python kiln PROPERTIES INSTALL_RPATH $ORIGIN)
  set_target_properties(kiln_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS kiln_python kiln kiln_shared DESTINATION kiln)
  return()
endif()

# Otherwise links make this folder of the build look the same, so that PYTHONPATH can name it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/kiln)
set_target_properties(kiln_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
add_dependencies(kiln_python kiln)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS kiln/*.py kiln/*.pyi kiln/py.typed)
foreach(file ${files} ${PROJECT_BINARY_DIR}/kiln ${PROJECT_BINARY_DIR}/libkiln.so)
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/jax_plugins ${CMAKE_CURRENT_BINARY_DIR}/jax_plugins
     SYMBOLIC)
