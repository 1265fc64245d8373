add_library(test_fixture OBJECT fixture.c)
target_include_directories(test_fixture PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_fixture PUBLIC PkgConfig::CMOCKA Threads::Threads m)

kiln_test(api USES test_fixture kiln_shared)
kiln_test(launch USES test_fixture kiln_static)
kiln_test(caching USES test_fixture kiln_launcher)
kiln_test(maintenance USES test_fixture kiln_launcher test_allocations)
kiln_test(tiers USES test_fixture kiln_launcher)
kiln_test(eviction USES test_fixture kiln_launcher test_allocations)
kiln_test(policies USES test_fixture kiln_launcher)
kiln_test(memory USES test_fixture kiln_launcher test_allocations)
kiln_test(outside USES test_fixture kiln_static)
kiln_test(plans USES test_fixture kiln_launcher)

function(test_exports kind scope)
  add_test(NAME launcher/exports_${kind}
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DSCOPE=${scope}
                   -DLIBRARY=$<TARGET_FILE:kiln_${kind}> -DHEADERS=${PROJECT_SOURCE_DIR}/include/kiln
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
endfunction()
test_exports(shared --dynamic)
test_exports(static --extern-only)
