/* An executable: one program, and its code on each device that runs it. */
#pragma once

#include "launcher/pjrt/placement.h"
#include "launcher/pjrt/plugin/objects.h"

enum { TOKEN_PLACE = -1 };

/* The parameters or the outputs, as PJRT counts them: with the tokens that a program leaves out. */
typedef struct boundary_side {
  size_t count;
  int32_t *places; /* of each among the program's arguments or results, or TOKEN_PLACE */
  PJRT_Layouts_MemoryLayout **layouts;
} boundary_side;

typedef struct device_code {
  const struct executable *code;
  cache_hold hold; /* zero if the client is hosted */
} device_code;

struct PJRT_Executable {
  refcount holders;
  arena arena;
  pthread_mutex_t lock; /* of the arena, once the executable is made */
  PJRT_Client *client;
  atomic_bool is_deleted;

  placement placement;
  size_t num_devices;
  PJRT_Device **devices; /* in the placement's order, as is the next */
  device_code *loaded;

  const char *name;
  digest key; /* of the signature */
  digest_text fingerprint;
  const artifact *artifact;
  artifact own_artifact; /* of a hosted client, unless the host lent it one */
  kiln_program *program; /* retained; NULL once it is loaded, if the host brings its own */
  const char *source;    /* of the program, before any partitioning */
  size_t source_size;

  boundary_side parameters, outputs;
  size_t *donated, num_donated;
  memory_kind *output_kinds;
};

/* Every executable is loaded, so the two handles stand for one object. */
struct PJRT_LoadedExecutable {
  PJRT_Executable executable;
};

/* What an executable is made from. */
typedef struct executable_source {
  const char *options, *text; /* the protocol buffer, and the program */
  size_t options_size, text_size;
  /* Of one that was serialised: */
  digest key;
  artifact artifact;
  hosted_executable *host; /* NULL if the caller is not kiln */
} executable_source;

kiln_status executable_make(PJRT_Client *client, const executable_source *source,
                            PJRT_LoadedExecutable **out, kiln_error *err);

/* Runs a function that allocates from the arena of one that is made. */
kiln_status executable_extend(PJRT_Executable *e, kiln_status (*body)(void *, kiln_error *),
                              void *state, kiln_error *err);

/* For the two ways to fill one, inside a run of its arena. */

/* Reads the program's interface. An argument is donated if the program gives it an alias. */
kiln_status executable_describe(PJRT_Executable *e, const kiln_program *program, kiln_error *err);
/* Less than that: as if it had no tokens, donations or kinds of memory. */
void executable_describe_tensors(PJRT_Executable *e, const kiln_program *program);
kiln_status executable_signature(const PJRT_Executable *e, const kiln_program *program,
                                 size_t position, signature *out, kiln_error *err);
/* hosted.c */
kiln_status executable_fill_for_host(PJRT_Executable *e, const executable_source *source,
                                     kiln_error *err);
