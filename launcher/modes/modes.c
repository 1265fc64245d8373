/* The stage's two steps. A program that is one cluster passes straight through both. */
#include "launcher/modes/modes.h"

#include <stdlib.h>

#include "launcher/modes/summary.h"
#include "launcher/modes/walk.h"

typedef struct cut_executable {
  kiln_executable base;
  cache_hold hold;
  kiln_compile_options options; /* its list of donations follows the clusters */
  size_t count;
  ready_cluster clusters[]; /* by the number of the piece */
} cut_executable;

static kiln_status launch(const kiln_executable *base, const invocation *call, kiln_error *err) {
  const cut_executable *e = (const cut_executable *)base;
  const schedule *s = e->hold.executable;
  if (!s->cut) return cluster_launch_whole(base->program, &e->options, e->clusters, call, err);
  return walk_schedule(s, base->program, &e->options, e->clusters, call, err);
}

static void destroy(kiln_executable *base) {
  cut_executable *e = (cut_executable *)base;
  for (size_t i = 0; i < e->count; i++) kiln_executable_release(e->clusters[i].executable);
  cache_release(&e->hold);
  free(e);
}

static const executable_class cut_class = {launch, destroy};

static void describe(cut_executable *e) {
  kiln_executable_info *sum = &e->base.info;
  for (size_t i = 0; i < e->count; i++)
    if (e->clusters[i].executable) summary_add(sum, &e->clusters[i].executable->info);
  summary_finish(sum, e->base.program->context, &e->options);
  const schedule *s = e->hold.executable;
  sum->clusters = s->cut ? s->cut->num_clusters : 1; /* with code or without */
}

static kiln_status compile_clusters(cut_executable *e, kiln_error *err) {
  schedule *s = e->hold.executable;
  if (!s->cut) return cluster_compile(e->base.program, &e->options, e->clusters, err);
  for (size_t i = 0; i < e->count; i++) {
    const piece *p = s->cut->pieces.items[i];
    if (p->kind != PIECE_CLUSTER) continue;
    kiln_compile_options options = options_of_piece(s, p, &e->options);
    TRY(cluster_compile(s->tasks[i].program, &options, &e->clusters[i], err));
  }
  s->has_been_compiled = true;
  return KILN_OK;
}

/* Whether it is left to each launch to compile a cluster, or to interpret it for now. */
static bool follows_policy(const kiln_context *context) {
  return context->policy && !context->flags.no_cache && !context->flags.require_cached;
}

/* Takes the hold. */
static kiln_status compile_held(const kiln_program *program, const kiln_compile_options *options,
                                cache_hold hold, kiln_executable **out, kiln_error *err) {
  const schedule *s = hold.executable;
  size_t count = s->cut ? s->cut->pieces.count : 1;
  cut_executable *e =
      calloc(1, sizeof *e + count * sizeof *e->clusters + options->num_donated * sizeof(size_t));
  if (!e) {
    cache_release(&hold);
    return FAIL_NO_MEMORY(err);
  }
  *e = (cut_executable){{&cut_class, program_retain(program), {0}}, hold, *options, count};
  size_t *donated = (size_t *)(e->clusters + count);
  for (size_t i = 0; i < options->num_donated; i++) donated[i] = options->donated[i];
  e->options.donated = donated;
  bool defers = options->mode == KILN_MODE_AUTO_JIT && follows_policy(program->context);
  kiln_status status = defers ? KILN_OK : compile_clusters(e, err);
  if (status != KILN_OK) {
    kiln_executable_release(&e->base);
    return status;
  }
  describe(e);
  *out = &e->base;
  return KILN_OK;
}

kiln_status modes_compile(const kiln_program *program, const kiln_compile_options *options,
                          kiln_executable **out, kiln_error *err) {
  *out = NULL;
  cache_hold hold;
  TRY(schedule_hold(program, options, false, &hold, err));
  return compile_held(program, options, hold, out, err);
}

/* A compile that fails must do so before any effect or donation. And with no cache, a cluster in a
 * loop would be compiled for each trip. */
static bool must_compile_first(const kiln_context *context, const schedule *s) {
  return !follows_policy(context) && (!s->has_been_compiled || context->flags.no_cache);
}

static kiln_status run_held(const schedule *s, const kiln_program *program,
                            const kiln_compile_options *options, const invocation *call,
                            kiln_error *err) {
  if (!s->cut) return cluster_launch_whole(program, options, NULL, call, err);
  if (!must_compile_first(program->context, s))
    return walk_schedule(s, program, options, NULL, call, err);
  kiln_executable *e;
  TRY(modes_compile(program, options, &e, err));
  kiln_status status = launch(e, call, err);
  kiln_executable_release(e);
  return status;
}

kiln_status modes_run(const kiln_program *program, const kiln_compile_options *options,
                      const invocation *call, kiln_error *err) {
  if (program->is_one_cluster[options->mode] && can_launch_whole(program->context, options))
    return cluster_launch_whole(program, options, NULL, call, err);
  cache_hold hold;
  TRY(schedule_hold(program, options, true, &hold, err));
  kiln_status status = run_held(hold.executable, program, options, call, err);
  cache_release(&hold);
  return status;
}
