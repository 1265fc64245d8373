#include "launcher/modes/schedule.h"

#include <stdlib.h>

#include "launcher/core/signature.h"
#include "launcher/gpu/path.h"
#include "launcher/modes/modes.h"

typedef struct request {
  const kiln_program *program;
  const kiln_compile_options *options;
  bool names_devices;
} request;

/* Cutting */

/* A name that fits several devices means the call's, if that is one of them. */
static kiln_status place(void *state, const char *name, int *out, kiln_error *err) {
  request *r = state;
  r->names_devices = true;
  const device_manager *m = &r->program->context->manager;
  device_name wanted;
  TRY(name_parse(name, &wanted, err));
  *out = r->options->device;
  if (name_refines(&ids_record(m->ids, *out)->name, &wanted)) return KILN_OK;
  TRY(kiln_device_find(r->program->context, name, out, err));
  if (!m->entries[*out].custom) return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED, "%s is a custom device, which takes only whole launches",
              m->entries[*out].device->info.name);
}

static kiln_status pair_donations(const request *r, schedule *s, kiln_error *err) {
  const kiln_program *p = r->program;
  s->fates = calloc(program_num_values(p) + 1, sizeof *s->fates);
  if (!s->fates) return FAIL_NO_MEMORY(err);
  s->donors = s->fates + p->num_arguments;
  signature donations;
  TRY(signature_form(p, r->options, &direct_path, &donations, err));
  TRY(signature_pair_donations(&donations, s->fates, err));
  for (size_t i = 0; i < p->num_results; i++) s->donors[i] = NO_POSITION;
  for (size_t i = 0; i < p->num_arguments; i++)
    if (s->fates[i] >= 0) s->donors[s->fates[i]] = (int32_t)i;
  return KILN_OK;
}

static kiln_status cut_program(request *r, schedule *s, kiln_error *err) {
  const ir_function *entry;
  TRY(program_function(r->program, &entry, err));
  TRY(pair_donations(r, s, err));
  cut_options options = {.home = r->options->device, .place = place, .state = r, .heirs = s->fates};
  /* A lone op stays whole even if it is a loop. */
  static const cluster_flags no_limits = {.max_size = INT32_MAX, .fuel = INT32_MAX};
  if (r->options->mode != KILN_MODE_ON_DEMAND)
    options.limits = &r->program->context->flags.clustering;
  else if (entry->body.num_ops == 1 && entry->body.ops[0]->code != OP_CALL)
    options.limits = &no_limits;
  return cut_function(entry, &options, &s->cut, err);
}

/* Programs for the pieces */

static kiln_status make_task(kiln_context *context, const cut *c, const piece *p, task *t,
                             kiln_error *err) {
  ir_module *module;
  const ir_function *entry;
  TRY(cut_extract(c, p, &module, &entry, err));
  kiln_program *program;
  TRY(program_adopt(context, module, entry, &program, err));
  kiln_context_release(context); /* it is the context that keeps this one */
  t->program = program;
  for (size_t i = 0; p->heirs && i < p->inputs.count; i++) {
    if (p->heirs[i] == NO_POSITION) continue;
    if (!t->donated) t->donated = calloc(p->inputs.count, sizeof *t->donated);
    if (!t->donated) return FAIL_NO_MEMORY(err);
    t->donated[t->num_donated++] = i;
  }
  return KILN_OK;
}

static kiln_status make_tasks(const request *r, schedule *s, kiln_error *err) {
  const cut *c = s->cut;
  s->tasks = calloc(c->pieces.count + 1, sizeof *s->tasks);
  if (!s->tasks) return FAIL_NO_MEMORY(err);
  s->most_tensors = program_num_values(r->program);
  for (size_t i = 0; i < c->pieces.count; i++) {
    const piece *p = c->pieces.items[i];
    size_t tensors = p->inputs.count + p->outputs.count;
    if (s->most_tensors < tensors) s->most_tensors = tensors;
    if (p->kind == PIECE_CLUSTER || p->kind == PIECE_INTERPRETED)
      TRY(make_task(r->program->context, c, p, &s->tasks[i], err));
  }
  return KILN_OK;
}

static void clear(schedule *s) {
  for (size_t i = 0; s->tasks && i < s->cut->pieces.count; i++) {
    if (s->tasks[i].program) program_let_go(s->tasks[i].program);
    free(s->tasks[i].donated);
  }
  free(s->tasks);
  free(s->fates);
  cut_free(s->cut);
  *s = (schedule){0};
}

static kiln_status fill(request *r, schedule *s, kiln_error *err) {
  TRY(cut_program(r, s, err));
  const cut *c = s->cut;
  bool is_whole = c->pieces.count == 1 && c->num_clusters == 1 &&
                  c->pieces.items[0]->placement == r->options->device;
  const device *home = r->program->context->manager.entries[r->options->device].device;
  if (home->gpu) gpu_report_host_ops(r->program);
  if (!is_whole || !can_launch_whole(r->program->context, r->options)) return make_tasks(r, s, err);
  if (!r->names_devices) ((kiln_program *)r->program)->is_one_cluster[r->options->mode] = true;
  clear(s);
  return KILN_OK;
}

/* The cache */

static void unload(void *s) {
  clear(s);
  free(s);
}

static kiln_status obtain(void *state, artifact *none, void **out, kiln_error *err) {
  *none = (artifact){0};
  schedule *s = calloc(1, sizeof *s);
  if (!s) return FAIL_NO_MEMORY(err);
  kiln_status status = fill(state, s, err);
  if (status == KILN_OK)
    *out = s;
  else
    unload(s);
  return status;
}

static footprint measure(const void *held) {
  const schedule *s = held;
  size_t size = sizeof *s + (s->cut ? s->cut->arena.taken + s->cut->module->arena.taken : 0);
  for (size_t i = 0; s->cut && i < s->cut->pieces.count; i++) {
    const kiln_program *p = s->tasks[i].program;
    size +=
        sizeof(task) + (p ? sizeof *p + p->interface.capacity + p->body.module->arena.taken : 0);
  }
  return (footprint){.bytes = (int64_t)size};
}

static digest key_of(const kiln_program *program, const kiln_compile_options *options) {
  struct {
    digest spelling, donations;
    int32_t mode, device;
    char kind[8];
  } words = {program->spelling, {0}, (int32_t)options->mode, options->device, "cut"};
  if (options->num_donated)
    words.donations = digest_of(options->donated, options->num_donated * sizeof *options->donated);
  return digest_of(&words, sizeof words);
}

kiln_status schedule_hold(const kiln_program *program, const kiln_compile_options *options,
                          bool is_brief, cache_hold *out, kiln_error *err) {
  static const cache_recipe recipe = {.obtain = obtain, .unload = unload, .measure = measure};
  cache *derived = program->context->derived;
  digest key = key_of(program, options);
  if (is_brief && cache_borrow(derived, key, 0, out)) return KILN_OK;
  return cache_acquire(
      derived, &(cache_request){key, 0, &recipe, &(request){program, options, false}}, out, err);
}

static const char *name_of_device(void *context, int id) {
  return kiln_device_at(context, id)->name;
}

kiln_status modes_emit(const kiln_program *program, const kiln_compile_options *options,
                       bool as_dot, bytes *out, kiln_error *err) {
  schedule s = {0};
  kiln_status status = cut_program(&(request){program, options, false}, &s, err);
  placement_names names = {name_of_device, program->context};
  if (status == KILN_OK) (as_dot ? cut_print_dot : cut_print)(s.cut, names, out);
  clear(&s);
  return status == KILN_OK ? bytes_check(out, err) : status;
}
