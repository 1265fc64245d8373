/* A path is a way to get and run the code of a signature. The walk down the cache's tiers is the
 * same for all, and sees a path's artifacts as opaque bytes. */
#pragma once

#include "cache/cache.h"
#include "launcher/core/invocation.h"

struct compile_job;
struct signature;
typedef struct launch_path launch_path;

/* An artifact loaded on one device; a path's own struct begins with this. It serves every program
 * of its signature, so it knows nothing of any one of them, and it does not hold the context. */
struct executable {
  const launch_path *path;
  footprint footprint;                            /* apart from the artifact's */
  size_t kernels, temporary_bytes, scratch_bytes; /* 0 if they are not known */
};

/* `source` outlives the executable. */
typedef kiln_status executable_loader(const struct signature *s, const artifact *source,
                                      struct executable **out, kiln_error *err);

struct launch_path {
  kiln_path kind;
  digest identity; /* enters the key: devices whose paths agree in it share artifacts */
  kiln_status (*compile)(struct compile_job *job, artifact *out, kiln_error *err);
  executable_loader *load;
  executable_loader *open; /* like `load`, for an executable that is only described */
  void (*unload)(struct executable *e);
  /* `program` supplies the types to check, the names for messages and the externs. */
  kiln_status (*launch)(const struct executable *e, const kiln_program *program,
                        const invocation *call, kiln_error *err);
};

/* kiln's own compiler and executor, for a CPU. A device's entry has the one for that device. */
extern const launch_path direct_path;
