# With KILN_FUZZ these are libFuzzer's targets. Otherwise each is a test that replays the inputs in
# its folder: a few to start from, and every one that a fuzzer has found to fail.
foreach(name bytecode cache_entry device_name flags npy shared text)
  add_executable(fuzz_${name} ${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE kiln_launcher)
  if(KILN_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
    file(GLOB inputs CONFIGURE_DEPENDS inputs/${name}/*)
    add_test(NAME fuzz/${name} COMMAND fuzz_${name} ${inputs})
  endif()
endforeach()
