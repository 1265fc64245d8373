# Checks that LIBRARY defines the functions that the headers in HEADERS declare, the PJRT
# plugin's entry point, and nothing else.
# NM lists its symbols, with SCOPE as the option that picks the external ones.
file(GLOB headers ${HEADERS}/*.h)
foreach(header ${headers})
  file(STRINGS ${header} lines REGEX "^KILN_API")
  string(REGEX MATCHALL "kiln_[a-z_]+\\(" names "${lines}")
  list(APPEND declared ${names})
endforeach()
list(TRANSFORM declared REPLACE "\\(" "")
list(APPEND declared GetPjrtApi)

execute_process(COMMAND ${NM} ${SCOPE} --defined-only --portability ${LIBRARY}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^ \n]+ [A-Za-z] " exported "${listing}")
list(TRANSFORM exported REPLACE " . $" "")

list(SORT declared)
list(SORT exported)
if(NOT declared OR NOT declared STREQUAL exported)
  message(FATAL_ERROR "${LIBRARY} exports\n${exported}\nbut the headers declare\n${declared}")
endif()
