/* Flattens the tasks into a plan. Kernels with the same text are the same kernel. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "jit/passes/kernel.h"

enum { KEYS_PER_SORTER = 1024, POINTS_PER_TRANSFORMER = 2048, BYTES_PER_COPIER = 64 << 10 };

typedef struct distinct_kernel {
  digest hash;
  const kernel *kernel;
  uint32_t number;
} distinct_kernel;

typedef struct place {
  buffer *buffer;
  int64_t element;
} place;

typedef struct dot_step {
  size_t step;
  const buffer *description;
} dot_step;

typedef VEC(tenancy) tenancy_list;

typedef struct planner {
  arena *arena;
  digest setting;
  bytes *text;
  VEC(plan_step) steps;
  VEC(place) slots;
  VEC(distinct_kernel *) kernels;
  table by_hash;
  tenancy_list tenants, thread_tenants;
  VEC(buffer *) constants;
  VEC(dot_step) dots;
  size_t *numbers; /* by buffer id: its place among the tenants or the constants, from 1 */
  size_t scratch_bytes;
} planner;

static void add_slot(planner *p, buffer *b, int64_t element) {
  size_t step = p->steps.count - 1, *number = &p->numbers[b->id];
  VEC_PUSH(p->arena, &p->slots, (place){b, element});
  p->steps.items[step].num_slots++;
  if (b->slot.space == SPACE_CONSTANT && !*number) {
    VEC_PUSH(p->arena, &p->constants, b);
    *number = p->constants.count;
  }
  if (b->slot.space != SPACE_TEMPORARY) return;
  tenancy_list *tenants = b->is_per_thread ? &p->thread_tenants : &p->tenants;
  if (!*number) {
    VEC_PUSH(p->arena, tenants, (tenancy){b, step, step});
    *number = tenants->count;
  }
  tenants->items[*number - 1].last = step;
}

static size_t add_step(planner *p, plan_step step) {
  step.first_slot = (uint32_t)p->slots.count;
  VEC_PUSH(p->arena, &p->steps, step);
  return p->steps.count - 1;
}

static void need_scratch(planner *p, size_t size) {
  if (size > p->scratch_bytes) p->scratch_bytes = (size_t)round_up((int64_t)size, PLAN_ALIGNMENT);
}

static bool has_hash(const void *entry, const void *key) {
  return digest_equal(((const distinct_kernel *)entry)->hash, *(const digest *)key);
}

static uint32_t kernel_number(planner *p, const kernel *k) {
  p->text->size = 0;
  bytes_append(p->text, &p->setting, sizeof p->setting);
  print_kernel(p->arena, k, p->text);
  digest hash = digest_of(p->text->data, p->text->size);
  distinct_kernel *known = table_find(&p->by_hash, hash.low, has_hash, &hash);
  if (known) return known->number;
  known = NEW(p->arena, distinct_kernel);
  *known = (distinct_kernel){hash, k, (uint32_t)p->kernels.count};
  table_add(p->arena, &p->by_hash, hash.low, known);
  VEC_PUSH(p->arena, &p->kernels, known);
  return known->number;
}

static void plan_kernel(planner *p, const kernel *k) {
  add_step(p, (plan_step){.kind = STEP_KERNEL,
                          .callee = kernel_number(p, k),
                          .workers = (uint32_t)k->workers,
                          .items = k->items,
                          .effort = kernel_effort(p->arena, k)});
  for (size_t i = 0; i < k->buffers.count; i++)
    if (is_passed_in(&k->buffers.items[i]))
      add_slot(p, k->buffers.items[i].buffer, k->buffers.items[i].origin);
  need_scratch(p, k->scratch_bytes);
}

static uint32_t workers_for(int64_t work, int64_t work_per_worker) {
  return (uint32_t)max64(1, min64(work / work_per_worker, INT16_MAX));
}

static plan_step argsort_step(planner *p, const task *t) {
  plan_routine routine = t->input->dtype == KILN_U32 ? ROUTINE_ARGSORT_U32 : ROUTINE_ARGSORT_U64;
  int64_t rows = t->input->elements / t->length;
  need_scratch(p, routine_scratch_bytes(routine, (uint64_t)t->length));
  return (plan_step){.kind = STEP_ROUTINE,
                     .callee = routine,
                     .workers = workers_for(t->input->elements, max64(KEYS_PER_SORTER, t->length)),
                     .items = rows,
                     .size = (uint64_t)t->length,
                     .kept = (uint64_t)(t->result->elements / rows),
                     .effort.bytes = (float)(buffer_bytes(t->input) + buffer_bytes(t->result))};
}

/* The inverse is the same transform, with the parts exchanged before and after. */
static void plan_fourier(planner *p, const node *n) {
  plan_routine routine = n->type.dtype == KILN_F32 ? ROUTINE_FOURIER_F32 : ROUTINE_FOURIER_F64;
  int64_t length = n->type.dims[1], signals = n->elements / length,
          size = (int64_t)kiln_dtype_size(n->type.dtype);
  need_scratch(p, routine_scratch_bytes(routine, (uint64_t)length));
  add_step(p, (plan_step){.kind = STEP_ROUTINE,
                          .callee = routine,
                          .workers = workers_for(n->elements, POINTS_PER_TRANSFORMER),
                          .items = ceil_div(signals, FOURIER_VECTOR_BYTES / size),
                          .size = (uint64_t)length,
                          .signals = (uint64_t)signals,
                          .inner = (uint64_t)n->type.dims[2],
                          .effort = {5 * (float)n->elements * log2f((float)length),
                                     (float)(4 * n->elements * size)}});
  int is_inverse = n->value > 0;
  for (int part = 0; part < 2; part++) add_slot(p, n->results[part ^ is_inverse]->buffer, 0);
  for (int part = 0; part < 2; part++) add_slot(p, n->operands[part ^ is_inverse]->buffer, 0);
  add_slot(p, n->operands[2]->buffer, 0);
}

static plan_step copy_step(const task *t) {
  size_t size = buffer_bytes(t->input);
  return (plan_step){.kind = STEP_COPY,
                     .workers = workers_for((int64_t)size, BYTES_PER_COPIER),
                     .size = size,
                     .effort.bytes = 2 * (float)size};
}

static void close_step(planner *p, size_t step) {
  p->steps.items[step].nested = (uint32_t)(p->steps.count - step - 1);
}

/* The shared temporary in a slot, or NULL. */
static tenancy *tenant_of(const planner *p, size_t slot) {
  const buffer *b = p->slots.items[slot].buffer;
  bool is_shared = b->slot.space == SPACE_TEMPORARY && !b->is_per_thread;
  return is_shared ? &p->tenants.items[p->numbers[b->id] - 1] : NULL;
}

/* What a loop finds in memory must still be there for its next iteration. */
static void keep_through_loop(planner *p, size_t loop) {
  for (size_t i = p->steps.items[loop].first_slot; i < p->slots.count; i++) {
    tenancy *tenant = tenant_of(p, i);
    if (tenant && tenant->first <= loop) tenant->last = p->steps.count - 1;
  }
}

static void plan_tasks(planner *p, const block *tasks);

static void plan_control(planner *p, const task *t) {
  size_t step = add_step(
      p, (plan_step){.kind = t->kind == TASK_LOOP ? STEP_LOOP : STEP_BRANCH, .items = t->length});
  add_slot(p, t->input, 0);
  if (t->kind == TASK_LOOP) {
    plan_tasks(p, &t->blocks[0]);
    keep_through_loop(p, step);
  }
  for (int b = 0; t->kind == TASK_BRANCH && b < t->num_blocks; b++) {
    size_t arm = add_step(p, (plan_step){.kind = STEP_BLOCK});
    plan_tasks(p, &t->blocks[b]);
    close_step(p, arm);
  }
  close_step(p, step);
}

/* One slice may be at its first step while another is at its last. */
static void plan_slices(planner *p, const task *t) {
  size_t step = add_step(p, (plan_step){.kind = STEP_SLICES, .items = t->length});
  add_slot(p, t->input, 0);
  plan_tasks(p, &t->blocks[0]);
  close_step(p, step);
  int64_t work = 0;
  for (size_t i = step + 1; i < p->steps.count; i++) work += p->steps.items[i].workers;
  p->steps.items[step].workers = workers_for(work * t->length, 1);
  for (size_t i = p->steps.items[step].first_slot; i < p->slots.count; i++) {
    tenancy *tenant = tenant_of(p, i);
    if (!tenant) continue;
    if (tenant->first > step) tenant->first = step;
    tenant->last = p->steps.count - 1;
  }
}

static void plan_library_dot(planner *p, const task *t) {
  size_t step = add_step(p, (plan_step){.kind = STEP_DOT});
  VEC_PUSH(p->arena, &p->constants, t->dot->description);
  VEC_PUSH(p->arena, &p->dots, (dot_step){step, t->dot->description});
  for (int i = 0; i < 3; i++) add_slot(p, t->dot->matrices[i], t->dot->origins[i]);
  plan_tasks(p, &t->blocks[0]);
  close_step(p, step);
}

static void add_whole_buffer(void *state, access a) {
  add_slot(state, a.buffer, 0);
}

static plan_step library_step(planner *p, const task *t) {
  if (t->call) return (plan_step){.kind = STEP_EXTERN, .callee = (uint32_t)t->call->value};
  return t->kind == TASK_ARGSORT ? argsort_step(p, t) : copy_step(t);
}

static void plan_tasks(planner *p, const block *tasks) {
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    if (t->kernel) {
      plan_kernel(p, t->kernel);
    } else if (t->dot) {
      plan_library_dot(p, t);
    } else if (t->kind == TASK_FOURIER) {
      plan_fourier(p, t->call);
    } else if (t->kind == TASK_SLICES) {
      plan_slices(p, t);
    } else if (t->blocks) {
      plan_control(p, t);
    } else {
      add_step(p, library_step(p, t));
      visit_accesses(t, add_whole_buffer, p);
    }
  }
}

/* In a thread's scratch, the temporaries of its slice follow what one step needs. */
static bool lay_out_memory(const planner *p, plan *out) {
  const tenancy_list *shared = &p->tenants, *own = &p->thread_tenants;
  size_t steps = p->steps.count;
  if (p->scratch_bytes > MAX_TENSOR_BYTES ||
      !lay_out_temporaries(p->arena, shared->items, shared->count, steps, &out->temporary_bytes) ||
      !lay_out_temporaries(p->arena, own->items, own->count, steps, &out->scratch_bytes))
    return false;
  for (size_t i = 0; i < own->count; i++) {
    plan_slot *slot = &own->items[i].buffer->slot;
    *slot = (plan_slot){.space = SPACE_SCRATCH, .offset = p->scratch_bytes + slot->offset};
  }
  out->scratch_bytes += p->scratch_bytes;
  return true;
}

static void lay_out_constants(const planner *p, plan *out) {
  for (size_t i = 0; i < p->constants.count; i++) {
    buffer *b = p->constants.items[i];
    int64_t size = (int64_t)buffer_bytes(b);
    b->slot.offset =
        (uint64_t)round_up((int64_t)out->constant_bytes, min64(ceil_pow2(size), PLAN_ALIGNMENT));
    out->constant_bytes = b->slot.offset + (size_t)size;
  }
  char *data = arena_alloc(p->arena, out->constant_bytes, 1);
  for (size_t i = 0; i < p->constants.count; i++) {
    const buffer *b = p->constants.items[i];
    memcpy(data + b->slot.offset, b->data, buffer_bytes(b));
  }
  out->constants = data;
}

static int larger_first(const void *left, const void *right) {
  const distinct_kernel *a = *(distinct_kernel *const *)left, *b = *(distinct_kernel *const *)right;
  if (a->kernel->size != b->kernel->size) return a->kernel->size > b->kernel->size ? -1 : 1;
  return a->number < b->number ? -1 : 1;
}

static void number_kernels(const planner *p, planned *out) {
  size_t count = out->plan.num_kernels = p->kernels.count;
  if (count) qsort((void *)p->kernels.items, count, sizeof(distinct_kernel *), larger_first);
  digest *hashes = NEW_ARRAY(p->arena, digest, count);
  uint32_t *renumbered = NEW_ARRAY(p->arena, uint32_t, count);
  out->plan.kernels = hashes;
  out->kernels = NEW_ARRAY(p->arena, const kernel *, count);
  for (size_t i = 0; i < count; i++) {
    hashes[i] = p->kernels.items[i]->hash;
    out->kernels[i] = p->kernels.items[i]->kernel;
    renumbered[p->kernels.items[i]->number] = (uint32_t)i;
  }
  for (size_t i = 0; i < p->steps.count; i++) {
    plan_step *step = &p->steps.items[i];
    if (step->kind == STEP_KERNEL) step->callee = renumbered[step->callee];
  }
}

kiln_status make_plan(arena *a, const buffer_set *buffers, const block *tasks, digest setting,
                      bytes *text, planned *out, kiln_error *err) {
  planner p = {.arena = a, .setting = setting, .text = text};
  p.numbers = NEW_ARRAY(a, size_t, buffers->all.count);
  plan_tasks(&p, tasks);
  TRY(bytes_check(text, err));
  plan_slot *slots = NEW_ARRAY(a, plan_slot, p.slots.count);
  out->plan = (plan){.steps = p.steps.items,
                     .num_steps = p.steps.count,
                     .slots = slots,
                     .num_slots = p.slots.count};
  if (!lay_out_memory(&p, &out->plan))
    return FAIL(err, KILN_UNSUPPORTED, "the program needs more than 64 TiB of temporaries");
  lay_out_constants(&p, &out->plan);
  for (size_t i = 0; i < p.dots.count; i++)
    p.steps.items[p.dots.items[i].step].size = p.dots.items[i].description->slot.offset;
  for (size_t i = 0; i < p.slots.count; i++) {
    const buffer *b = p.slots.items[i].buffer;
    slots[i] = b->slot;
    slots[i].offset += (uint64_t)p.slots.items[i].element * kiln_dtype_size(b->dtype);
  }
  number_kernels(&p, out);
  return KILN_OK;
}
