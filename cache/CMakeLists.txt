kiln_layer(kiln_cache SOURCES background.c cache.c once.c pins.c policy.c USES kiln_base)
target_sources(kiln_cache PRIVATE store.c disk/access.c disk/bundle.c disk/disk.c disk/entry.c
  disk/files.c disk/folder.c disk/ledger.c disk/maintain.c disk/survey.c disk/work.c)
