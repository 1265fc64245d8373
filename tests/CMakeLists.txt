pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# A cmocka program built from NAME.c in the calling folder, and registered by its path under tests/.
function(kiln_test name)
  cmake_parse_arguments(TEST "" "" "SOURCES;USES" ${ARGN})
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  add_executable(${folder}_${name} ${name}.c ${TEST_SOURCES})
  target_link_libraries(${folder}_${name} PRIVATE ${TEST_USES} PkgConfig::CMOCKA)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  add_test(NAME ${path} COMMAND ${folder}_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${path} PROPERTIES ENVIRONMENT
    "XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/${name}-cache;CUDA_VISIBLE_DEVICES=")
endfunction()

file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM lists ${CMAKE_CURRENT_LIST_FILE})
list(TRANSFORM lists REPLACE "/CMakeLists.txt$" "" OUTPUT_VARIABLE folders)
foreach(folder ${folders})
  add_subdirectory(${folder})
endforeach()
