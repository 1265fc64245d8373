/* A schedule is a program's cut for one mode, device and set of donations, with a program for each
 * piece that needs one. The context keeps it, so it holds neither the context nor that program. */
#pragma once

#include "jit/cluster/cluster.h"
#include "launcher/core/program.h"

typedef struct task {
  const kiln_program *program; /* NULL for an extern or an opened op */
  size_t *donated, num_donated;
} task;

typedef struct schedule {
  cut *cut;            /* its placements are device ids. NULL if the program is one cluster */
  task *tasks;         /* by the number of the piece */
  int32_t *fates;      /* for each argument, as signature_pair_donations gives them */
  int32_t *donors;     /* for each result, the argument that is donated to it, or NO_POSITION */
  size_t most_tensors; /* that any piece, or the program, takes and gives */
  atomic_bool has_been_compiled;
} schedule;

/* The hold's `executable` is the schedule. A brief one is for the length of a run. */
kiln_status schedule_hold(const kiln_program *program, const kiln_compile_options *options,
                          bool is_brief, cache_hold *out, kiln_error *err);

/* A program that is one cluster is launched as it is, and so shares its code with KILN_MODE_LAUNCH.
 * But only a walk can fetch tensors from another device's memory for the interpreter to stand in.
 */
static inline bool can_launch_whole(const kiln_context *context,
                                    const kiln_compile_options *options) {
  return options->mode == KILN_MODE_ON_DEMAND ||
         context->manager.entries[options->device].device->driver;
}

/* How the program is compiled that a piece was made into. */
static inline kiln_compile_options options_of_piece(const schedule *s, const piece *p,
                                                    const kiln_compile_options *callers) {
  const task *t = &s->tasks[p->number];
  return (kiln_compile_options){.struct_size = sizeof *callers,
                                .device = p->placement,
                                .donated = t->donated,
                                .num_donated = t->num_donated,
                                .mode = callers->mode,
                                .path = callers->path};
}
