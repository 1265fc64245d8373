kiln_layer(kiln_cache SOURCES *.c USES kiln_base)
