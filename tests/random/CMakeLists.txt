add_library(test_generator STATIC
  choices.c control.c elementwise.c facts.c indexing.c numerical.c operands.c products.c
  program.c reductions.c sorting.c text.c views.c windows.c)
target_include_directories(test_generator PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_generator PUBLIC kiln_base m)

add_library(test_trials STATIC execution.c trial.c)
target_link_libraries(test_trials PUBLIC test_generator kiln_launcher PkgConfig::CMOCKA)

kiln_test(printing USES test_generator kiln_ir)
kiln_test(agreement USES test_trials)
# The longest test starts first.
set_tests_properties(random/agreement PROPERTIES COST 1000)
