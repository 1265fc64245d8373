/* Divides a plan's steps into sequences, once, as it is loaded. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "devices/cuda/sequence.h"

/* A loop is written out up to this many commands: enough that the host keeps ahead of the GPU, and
 * few enough that making the graph takes about a millisecond. */
enum { MOST_UNROLLED = 256, NOT_STRAIGHT = -1 };

static bool reads_flag(const plan *p, const plan_step *step) {
  for (uint32_t i = 0; i < step->num_slots; i++)
    if (p->slots[step->first_slot + i].space == SPACE_CANCEL_FLAG) return true;
  return false;
}

static bool is_command(const gpu_code *code, const plan_step *step) {
  return step->kind == STEP_KERNEL || step->kind == STEP_COPY ||
         (step->kind == STEP_DOT && code->uses_blas);
}

static bool is_empty(const plan_step *command) {
  return command->kind == STEP_COPY ? !command->size
                                    : command->kind == STEP_KERNEL && !command->items;
}

static int64_t count_commands(const gpu_code *code, const plan_step *step);

/* A kernel that may not end is waited for, so it cannot lie inside a sequence. */
static int64_t count_nested(const gpu_code *code, const plan_step *parent) {
  int64_t sum = 0;
  for (const plan_step *step = parent + 1; step < plan_after(parent); step = plan_after(step)) {
    int64_t count = count_commands(code, step);
    if (count == NOT_STRAIGHT || reads_flag(&code->plan, step)) return NOT_STRAIGHT;
    sum += count;
  }
  return sum;
}

static bool is_counted_loop(const plan_step *step) {
  return step->kind == STEP_LOOP && step->items > 0;
}

/* How many the step amounts to when it is written out. */
static int64_t count_commands(const gpu_code *code, const plan_step *step) {
  if (is_command(code, step)) return !is_empty(step);
  if (step->kind == STEP_DOT || step->kind == STEP_BLOCK) return count_nested(code, step);
  if (!is_counted_loop(step) || step->items > MOST_UNROLLED) return NOT_STRAIGHT;
  int64_t trip = count_nested(code, step);
  return trip == NOT_STRAIGHT || trip * step->items > MOST_UNROLLED ? NOT_STRAIGHT
                                                                    : trip * step->items;
}

static void write_out(const gpu_code *code, const plan_step *step, const plan_step *end,
                      int64_t times, sequence *q) {
  for (int64_t time = 0; time < times; time++) {
    for (const plan_step *s = step; s < end; s = plan_after(s)) {
      if (!is_command(code, s))
        write_out(code, s + 1, plan_after(s), s->kind == STEP_LOOP ? s->items : 1, q);
      else if (!is_empty(s))
        q->commands[q->count++] = s;
    }
  }
}

kernel_symbol command_name(const gpu_code *code, const plan_step *command) {
  if (command->kind == STEP_KERNEL) return kernel_symbol_of(code->plan.kernels[command->callee]);
  return command->kind == STEP_COPY ? (kernel_symbol){"a copy"} : (kernel_symbol){"cuBLAS"};
}

static void describe(const gpu_code *code, sequence *q) {
  enum { MOST_NAMED = 3 };
  if (!q->count) return;
  char *at = q->kernels, *end = at + sizeof q->kernels;
  for (size_t i = 0; i < q->count && i < MOST_NAMED; i++)
    at += snprintf(at, end - at, "%s%s", i ? ", " : "", command_name(code, q->commands[i]).text);
  if (q->count > MOST_NAMED)
    snprintf(at, end - at, " or the %zu after them", q->count - MOST_NAMED);

  int64_t first = INT64_MAX, last = 0;
  for (size_t i = 0; i < q->count; i++) {
    first = min64(first, q->commands[i]->first_slot);
    last = max64(last, (int64_t)q->commands[i]->first_slot + q->commands[i]->num_slots);
  }
  q->first_slot = (size_t)first;
  q->num_slots = (size_t)last - q->first_slot;
  q->reads_flag = reads_flag(&code->plan, q->commands[q->count - 1]);
}

/* With room for its commands. */
static kiln_status add_sequence(gpu_code *code, const plan_step *first, const plan_step *end,
                                int64_t count, sequence **out, kiln_error *err) {
  sequence *q = *out = code->sequences[first - code->plan.steps] = malloc(sizeof *q);
  if (!q) return FAIL_NO_MEMORY(err);
  *q = (sequence){.end = end, .repeats = 1};
  q->commands = calloc((size_t)count + 1, sizeof *q->commands);
  return q->commands ? KILN_OK : FAIL_NO_MEMORY(err);
}

/* Its sequence has as many trips as fit, and divide the whole. */
static kiln_status gather_long_loop(gpu_code *code, const plan_step *loop, int64_t trip,
                                    kiln_error *err) {
  int64_t trips = max64(MOST_UNROLLED / max64(trip, 1), 1);
  while (loop->items % trips) trips--;
  sequence *q;
  TRY(add_sequence(code, loop, plan_after(loop), trip * trips, &q, err));
  write_out(code, loop + 1, plan_after(loop), trips, q);
  q->repeats = loop->items / trips;
  describe(code, q);
  return KILN_OK;
}

static kiln_status gather(gpu_code *code, const plan_step *step, const plan_step *end,
                          kiln_error *err);

static kiln_status gather_inside(gpu_code *code, const plan_step *parent, kiln_error *err) {
  int64_t trip = is_counted_loop(parent) ? count_nested(code, parent) : NOT_STRAIGHT;
  if (trip != NOT_STRAIGHT) return gather_long_loop(code, parent, trip, err);
  if (parent->kind != STEP_BRANCH) return gather(code, parent + 1, plan_after(parent), err);
  for (const plan_step *block = parent + 1; block < plan_after(parent); block = plan_after(block))
    TRY(gather(code, block + 1, plan_after(block), err));
  return KILN_OK;
}

/* Where the sequence that begins at `step` ends, which may be there. */
static const plan_step *measure(const gpu_code *code, const plan_step *step, const plan_step *end,
                                int64_t *count) {
  *count = 0;
  for (bool is_waited_for = false; step < end && !is_waited_for; step = plan_after(step)) {
    int64_t own = count_commands(code, step);
    if (own == NOT_STRAIGHT) break;
    *count += own;
    is_waited_for = reads_flag(&code->plan, step);
  }
  return step;
}

static kiln_status gather(gpu_code *code, const plan_step *step, const plan_step *end,
                          kiln_error *err) {
  while (step < end) {
    int64_t count;
    const plan_step *stop = measure(code, step, end, &count);
    if (stop == step) {
      TRY(gather_inside(code, step, err));
      step = plan_after(step);
      continue;
    }
    sequence *q;
    TRY(add_sequence(code, step, stop, count, &q, err));
    write_out(code, step, stop, 1, q);
    describe(code, q);
    step = stop;
  }
  return KILN_OK;
}

kiln_status sequences_gather(gpu_code *code, kiln_error *err) {
  return gather(code, code->plan.steps, code->plan.steps + code->plan.num_steps, err);
}
