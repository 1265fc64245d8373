kiln_layer(kiln_cache SOURCES cache.c once.c USES kiln_base)
