#include "tests/random/execution.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/status.h"

enum { FILLER = 0xA5 };

/* Sanitizers do not see into generated code, so each tensor touches a page that faults. */
typedef struct guarded {
  unsigned char *mapping, *data;
  size_t page, room, size;
  void *remote; /* its copy on a remote device */
} guarded;

static guarded guard(const value *v, bool at_end, size_t misalignment) {
  guarded g = {.page = (size_t)sysconf(_SC_PAGESIZE), .size = bytes_of(v)};
  g.room = (g.size + misalignment) / g.page * g.page + g.page;
  g.mapping = mmap(NULL, g.room + 2 * g.page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (g.mapping == MAP_FAILED || mprotect(g.mapping + g.page, g.room, PROT_READ | PROT_WRITE))
    abort();
  memset(g.mapping + g.page, FILLER, g.room);
  g.data = g.mapping + g.page + (at_end ? g.room - g.size - misalignment : misalignment);
  if (v->data) memcpy(g.data, v->data, g.size);
  return g;
}

static bool is_filler(const unsigned char *from, const unsigned char *to) {
  while (from < to && *from == FILLER) from++;
  return from == to;
}

static bool has_clean_margins(const guarded *g) {
  const unsigned char *start = g->mapping + g->page;
  return !g->mapping ||
         (is_filler(start, g->data) && is_filler(g->data + g->size, start + g->room));
}

/* The inputs, then the outputs. */
typedef struct launch {
  const program *program;
  execution how;
  kiln_program *parsed;
  guarded memory[MAX_ARGUMENTS + MAX_RESULTS];
  kiln_tensor *tensors[MAX_ARGUMENTS + MAX_RESULTS];
  size_t donated[MAX_ARGUMENTS], num_donated;
} launch;

static bool one_in(launch *l, uint64_t odds) {
  return random_next(&l->how.seed) % odds == 0;
}

static kiln_device_id device_id(const launch *l) {
  return l->how.device ? l->how.device->id : 0;
}

static kiln_status wrap(launch *l, int index, const value *v, kiln_error *err) {
  size_t misalignment = one_in(l, 6) ? 1 : 0;
  l->memory[index] = guard(v, !one_in(l, 3), misalignment);
  kiln_type type = {v->dtype, v->shape.rank, v->shape.dims};
  guarded *g = &l->memory[index];
  if (l->how.device) g->remote = l->how.device->upload(g->data, g->size);
  return kiln_tensor_wrap(l->how.context, device_id(l), type, g->remote ? g->remote : g->data,
                          &l->tensors[index], err);
}

static kiln_status make_tensors(launch *l, kiln_error *err) {
  const program *p = l->program;
  bool donates = one_in(l, 3) && !l->how.is_interpreted;
  for (int i = 0; i < p->num_arguments; i++) {
    TRY(wrap(l, i, p->arguments[i], err));
    if (donates && !one_in(l, 4)) l->donated[l->num_donated++] = (size_t)i;
  }
  for (int i = 0; i < p->num_results; i++) {
    value blank = {.dtype = p->results[i]->dtype, .shape = p->results[i]->shape};
    if (!donates && !one_in(l, 5)) TRY(wrap(l, p->num_arguments + i, &blank, err));
  }
  return KILN_OK;
}

static kiln_status report(kiln_error *err, const char *kind, int index, const char *fault) {
  snprintf(err->message, sizeof err->message, "%s %d %s", kind, index, fault);
  return err->status = KILN_INTERNAL;
}

static kiln_status check_memory(const launch *l, kiln_error *err) {
  const program *p = l->program;
  size_t donations = 0;
  for (int i = 0; i < p->num_arguments; i++) {
    if (!has_clean_margins(&l->memory[i])) return report(err, "input", i, "was overrun");
    if (donations < l->num_donated && l->donated[donations] == (size_t)i)
      donations++;
    else if (memcmp(l->memory[i].data, p->arguments[i]->data, l->memory[i].size) != 0)
      return report(err, "input", i, "was changed");
  }
  for (int i = 0; i < p->num_results; i++)
    if (!has_clean_margins(&l->memory[p->num_arguments + i]))
      return report(err, "output", i, "was overrun");
  return KILN_OK;
}

static kiln_status run(launch *l, outcome *out, kiln_error *err) {
  const program *p = l->program;
  TRY(kiln_program_create(l->how.context, p->text, strlen(p->text), NULL, &l->parsed, err));
  TRY(make_tensors(l, err));
  kiln_call call = {sizeof call, l->tensors, (size_t)p->num_arguments,
                    l->tensors + p->num_arguments, .num_outputs = (size_t)p->num_results};
  kiln_compile_options options = {sizeof options, device_id(l), .donated = l->donated,
                                  .num_donated = l->num_donated};
  TRY(l->how.is_interpreted ? kiln_interpret(l->parsed, &call, err)
                            : kiln_run(l->parsed, &options, &call, err));
  for (int i = 0; i < p->num_results; i++) {
    size_t size = bytes_of(p->results[i]);
    out->results[i] = malloc(size + 1);
    if (!out->results[i]) abort();
    TRY(kiln_tensor_read(call.outputs[i], out->results[i], size, err));
  }
  return KILN_OK;
}

kiln_status execute(const program *p, execution how, outcome *out, kiln_error *err) {
  launch l = {.program = p, .how = how};
  *out = (outcome){0};
  kiln_status status = run(&l, out, err);
  for (int i = 0; i < p->num_arguments + p->num_results; i++) kiln_tensor_release(l.tensors[i]);
  for (int i = 0; i < p->num_arguments + p->num_results; i++) {
    const guarded *g = &l.memory[i];
    if (g->remote) how.device->download_and_free(g->remote, g->data, g->size);
  }
  if (status == KILN_OK) status = check_memory(&l, err);
  for (int i = 0; i < p->num_arguments + p->num_results; i++) {
    const guarded *g = &l.memory[i];
    if (g->mapping) munmap(g->mapping, g->room + 2 * g->page);
  }
  kiln_program_release(l.parsed);
  return status;
}

void outcome_free(outcome *o) {
  for (int i = 0; i < MAX_RESULTS; i++) free(o->results[i]);
}
