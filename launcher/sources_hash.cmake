# Writes OUTPUT, a C file with one hash of the SOURCES' contents and their paths under ROOT. It is
# the same wherever and however those sources are built.
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} hash)
  file(RELATIVE_PATH path ${ROOT} ${source})
  string(APPEND listing "${hash} ${path}\n")
endforeach()
string(SHA256 hash "${listing}")
file(WRITE ${OUTPUT} "const char sources_hash[] = \"${hash}\";\n")
