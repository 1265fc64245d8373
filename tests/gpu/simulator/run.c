/* The scheduler. Blocks run one after another, and warps from one barrier to the next. Within a
 * warp, the lanes that are furthest behind run together. */
#include <fenv.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "tests/gpu/simulator/machine.h"
#include "tests/gpu/simulator/memory.h"

_Noreturn void ptx_fault(const warp *w, const instruction *in, uint32_t lane, const char *format,
                         ...) {
  machine *m = w->machine;
  char reason[400];
  va_list args;
  va_start(args, format);
  vsnprintf(reason, sizeof reason, format, args);
  va_end(args);
  error_set(m->err, KILN_EXTERNAL, "%s, block (%u,%u,%u), thread %u, line %d `%.*s`: %s",
            m->kernel->name, m->block[0], m->block[1], m->block[2], w->first_thread + lane,
            in->line, (int)strcspn(in->text, ";\n"), in->text, reason);
  longjmp(m->on_fault, 1);
}

static const instruction *instruction_at(const warp *w, uint32_t lane) {
  return &w->machine->kernel->code->instructions.items[w->next[lane]];
}

static lane_set lanes_at(const warp *w, lane_set among, uint32_t position) {
  lane_set found = 0;
  FOR_LANES(lane, among) found |= (lane_set)(w->next[lane] == position) << lane;
  return found;
}

static void send(warp *w, lane_set lanes, uint32_t position) {
  FOR_LANES(lane, lanes) w->next[lane] = position;
}

static uint32_t hindmost(const warp *w, lane_set among) {
  uint32_t position = UINT32_MAX;
  FOR_LANES(lane, among) position = w->next[lane] < position ? w->next[lane] : position;
  return position;
}

static lane_set past_guard(const warp *w, const instruction *in, lane_set lanes) {
  lane_set set = 0;
  FOR_LANES(lane, lanes) set |= (w->registers[in->guard][lane] & 1) << lane;
  return in->guard_is_negated ? lanes & ~set : set;
}

static void execute(warp *w, const instruction *in, lane_set lanes) {
  uint32_t direction = in->suffixes & (RZ | RM | RP);
  if (direction)
    fesetround(direction == RZ ? FE_TOWARDZERO : direction == RM ? FE_DOWNWARD : FE_UPWARD);
  in->run(w, in, lanes);
  if (direction) fesetround(FE_TONEAREST);
}

static void send_by_table(warp *w, const instruction *in, lane_set lanes) {
  int64_t first = in->offset + 1;
  int64_t end = w->machine->kernel->code->instructions.items[in->offset].offset;
  FOR_LANES(lane, lanes) {
    int64_t entry = first + (uint32_t)w->registers[in->sources[0]][lane];
    if (entry >= end) ptx_fault(w, in, lane, "the index is past the table of targets");
    w->next[lane] = (uint32_t)entry;
  }
}

/* Takes lanes out of their group, at an instruction that is not straight. */
static void divert(warp *w, const instruction *in, lane_set lanes, uint32_t position) {
  if (in->form->flow == BRANCH) {
    send(w, lanes, (uint32_t)in->offset);
  } else if (in->form->flow == SWITCH) {
    send_by_table(w, in, lanes);
  } else {
    send(w, lanes, position);
    w->running &= ~lanes;
    if (in->form->flow != EXIT) w->waiting |= lanes;
  }
}

/* Runs the hindmost lanes until they part, wait, exit or catch up with others. */
static void run_lanes(warp *w) {
  const instruction *code = w->machine->kernel->code->instructions.items;
  uint32_t position = hindmost(w, w->running);
  lane_set group = lanes_at(w, w->running, position);
  uint32_t others = hindmost(w, w->running & ~group);
  while (position < others) {
    const instruction *in = &code[position++];
    lane_set lanes = in->guard ? past_guard(w, in, group) : group;
    flow kind = in->form->flow;
    if (!lanes) continue;
    if (kind == STRAIGHT) {
      execute(w, in, lanes);
    } else if (kind == BRANCH && lanes == group) {
      position = (uint32_t)in->offset;
    } else {
      divert(w, in, lanes, position - 1);
      group &= ~lanes;
      break;
    }
  }
  send(w, group, position);
}

static void resume(warp *w, lane_set lanes) {
  FOR_LANES(lane, lanes) w->next[lane]++;
  w->waiting &= ~lanes;
  w->running |= lanes;
}

/* The lanes that `lane` waits for, if they have all come to its instruction. Otherwise none. */
static lane_set gathered(const warp *w, const instruction *in, uint32_t lane) {
  const uint64_t *masks = w->registers[in->members];
  lane_set members = (lane_set)masks[lane], live = members & w->waiting;
  if (!(members >> lane & 1)) ptx_fault(w, in, lane, "the lane is not in its own mask");
  if (lanes_at(w, live, w->next[lane]) != live) return 0;
  FOR_LANES(other, live) {
    if ((lane_set)masks[other] != members) ptx_fault(w, in, other, "the lanes' masks differ");
  }
  return live;
}

/* No lane is running. False if those that wait do so at a barrier of the block. */
static bool release_lanes(warp *w) {
  int stuck = -1;
  FOR_LANES(lane, w->waiting) {
    const instruction *in = instruction_at(w, lane);
    if (in->form->flow != WARP_SYNC) continue;
    lane_set lanes = gathered(w, in, lane);
    stuck = (int)lane;
    if (!lanes) continue;
    in->run(w, in, lanes);
    resume(w, lanes);
    return true;
  }
  if (stuck < 0) return false;
  ptx_fault(w, instruction_at(w, stuck), stuck, "divergent: lanes in its mask wait elsewhere");
}

static void run_warp(warp *w) {
  do
    while (w->running) run_lanes(w);
  while (release_lanes(w));
}

/* No warp is running. False if all have exited. */
static bool release_block(machine *m) {
  warp *first = m->warps, *end = m->warps + m->num_warps;
  while (first < end && !first->waiting) first++;
  if (first == end) return false;
  uint32_t lane = __builtin_ctz(first->waiting);
  const instruction *in = instruction_at(first, lane);
  for (warp *w = m->warps; w < end; w++) {
    lane_set absent = w->present & ~lanes_at(w, w->waiting, first->next[lane]);
    if (absent)
      ptx_fault(first, in, lane, "divergent: thread %u %s", w->first_thread + __builtin_ctz(absent),
                w->waiting & absent & -absent ? "waits at another barrier" : "has exited");
  }
  in->run(first, in, first->present);
  for (warp *w = m->warps; w < end; w++) resume(w, w->present);
  return true;
}

static void split_index(uint64_t index, const uint32_t sizes[3], uint32_t parts[3]) {
  for (int axis = 0; axis < 3; index /= sizes[axis++]) parts[axis] = index % sizes[axis];
}

static void start_warp(warp *w) {
  const machine *m = w->machine;
  const uint32_t *sizes = m->launch->block;
  uint32_t thread[3];
  split_index(w->first_thread, sizes, thread);
  FOR_LANES(lane, w->present) {
    for (int axis = 0; axis < 3; axis++) {
      w->registers[THREAD_X + axis][lane] = thread[axis];
      w->registers[BLOCK_X + axis][lane] = m->block[axis];
    }
    for (int axis = 0; axis < 3 && ++thread[axis] == sizes[axis]; axis++) thread[axis] = 0;
    w->next[lane] = 0;
  }
  w->running = w->present;
}

/* The i-th of `count` in an order that `chance` picks: rotated, and perhaps backwards. */
static uint64_t in_some_order(uint64_t chance, uint64_t i, uint64_t count) {
  return ((chance >> 8) + (chance & 128 ? i : count - i)) % count;
}

static uint64_t draw(machine *m) {
  return m->chance = hash_mix(m->chance, 1);
}

static void run_block(machine *m) {
  const sim_code *code = m->kernel->code;
  for (size_t i = m->kernel->num_parameters; i < code->regions.count; i++) {
    const region *r = &code->regions.items[i];
    if (r->space == LOCAL) memset(m->memory[i].bytes, GARBAGE, r->size * m->num_threads);
    shadow_free(&m->memory[i].shadow);
  }
  m->history.block_began = ++m->history.now;
  bool is_starting = true;
  do {
    uint64_t chance = draw(m);
    for (uint32_t i = 0; i < m->num_warps; i++) {
      warp *w = &m->warps[in_some_order(chance, i, m->num_warps)];
      if (is_starting) start_warp(w);
      run_warp(w);
    }
    is_starting = false;
  } while (release_block(m));
}

static void fill_registers(const machine *m, lane_values *r) {
  const sim_code *code = m->kernel->code;
  memset(r, GARBAGE, code->num_registers * sizeof *r);
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    for (size_t i = 0; i < code->literals.count; i++)
      r[code->literals.items[i].index][lane] = code->literals.items[i].bits;
    for (int axis = 0; axis < 3; axis++) {
      r[BLOCK_SIZE_X + axis][lane] = m->launch->block[axis];
      r[GRID_SIZE_X + axis][lane] = m->launch->grid[axis];
    }
    r[LANE][lane] = lane;
    r[LANES_BELOW][lane] = (UINT64_C(1) << lane) - 1;
  }
}

/* Without barriers each warp ends before the next begins, so they can share their registers. */
static bool make_warps(machine *m) {
  const sim_code *code = m->kernel->code;
  size_t num_files = code->has_barriers ? m->num_warps : 1;
  m->registers = malloc(num_files * code->num_registers * sizeof *m->registers);
  if (!m->registers) return false;
  for (uint32_t i = 0; i < m->num_warps; i++) {
    int64_t lanes = min64(WARP_SIZE, m->num_threads - i * WARP_SIZE);
    lane_values *file = m->registers + (code->has_barriers ? i : 0) * code->num_registers;
    m->warps[i] = (warp){m, i * WARP_SIZE, file, .present = UINT32_MAX >> (WARP_SIZE - lanes)};
    if (i < num_files) fill_registers(m, file);
  }
  return true;
}

static bool make_regions(machine *m) {
  const sim_code *code = m->kernel->code;
  m->memory = calloc(code->regions.count + 1, sizeof *m->memory);
  for (size_t i = 0; m->memory && i < code->regions.count; i++) {
    const region *r = &code->regions.items[i];
    uint8_t *bytes = malloc(r->size * (r->space == LOCAL ? m->num_threads : 1) + 1);
    if (!bytes) return false;
    m->memory[i] = (region_memory){bytes, {.size = r->size}};
    if (r->space == PARAMETER) memcpy(bytes, m->launch->parameters[i], r->size);
    if (r->space == CONSTANT) memcpy(bytes, r->initial, r->size);
  }
  return m->memory;
}

static void machine_free(machine *m) {
  for (size_t i = 0; m->memory && i < m->kernel->code->regions.count; i++) {
    free(m->memory[i].bytes);
    shadow_free(&m->memory[i].shadow);
  }
  free(m->memory);
  free(m->registers);
  free(m);
}

static uint64_t volume(const uint32_t sizes[3]) {
  return (uint64_t)sizes[0] * sizes[1] * sizes[2];
}

static void run_blocks(machine *m) {
  uint64_t first = m->launch->skipped_blocks, count = volume(m->launch->grid) - first,
           chance = draw(m);
  for (uint64_t i = 0; i < count; i++) {
    split_index(first + in_some_order(chance, i, count), m->launch->grid, m->block);
    run_block(m);
  }
}

static kiln_status run_until_fault(machine *m) {
  if (setjmp(m->on_fault)) return KILN_EXTERNAL;
  run_blocks(m);
  return KILN_OK;
}

static kiln_status run_alone(machine *m) {
  static uint64_t clock; /* shadows outlive a launch */
  global_memory_lock();
  float_mode callers = float_mode_reset();
  m->chance = m->history.launched = m->history.now = clock + 1;
  kiln_status status = run_until_fault(m);
  clock = m->history.now;
  float_mode_restore(callers);
  global_memory_unlock();
  return status;
}

kiln_status sim_check_launch(const sim_kernel *kernel, const sim_launch *launch, kiln_error *err) {
  static const uint32_t largest_grid[] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  static const uint32_t largest_block[] = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, 64};
  const uint32_t *grid = launch->grid, *block = launch->block;
  const uint32_t *required = kernel->code->required_block;
  const char *flaw = NULL;
  if (volume(block) > kernel->max_threads) flaw = "too many threads";
  for (int axis = 0; axis < 3; axis++) {
    if (required[axis] && block[axis] != required[axis]) flaw = "not the block that it requires";
    if (!block[axis] || block[axis] > largest_block[axis]) flaw = "the block is out of range";
    if (!grid[axis] || grid[axis] > largest_grid[axis]) flaw = "the grid is out of range";
  }
  if (kernel->num_parameters && !launch->parameters) flaw = "no parameters";
  if (!flaw) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s, grid (%u,%u,%u), block (%u,%u,%u): %s", kernel->name,
              grid[0], grid[1], grid[2], block[0], block[1], block[2], flaw);
}

kiln_status sim_run(const sim_kernel *kernel, const sim_launch *launch, kiln_error *err) {
  TRY(sim_check_launch(kernel, launch, err));
  machine *m = calloc(1, sizeof *m);
  if (!m) return FAIL_NO_MEMORY(err);
  m->kernel = kernel;
  m->launch = launch;
  m->err = err;
  m->num_threads = (uint32_t)volume(launch->block);
  m->num_warps = (uint32_t)ceil_div(m->num_threads, WARP_SIZE);
  kiln_status status = make_warps(m) && make_regions(m) ? run_alone(m) : FAIL_NO_MEMORY(err);
  machine_free(m);
  return status;
}
