add_library(test_shapes OBJECT programs.c)
target_link_libraries(test_shapes PUBLIC test_fixture)

foreach(name refining buckets layouts)
  kiln_test(${name} USES test_shapes test_fixture kiln_launcher test_allocations)
endforeach()
