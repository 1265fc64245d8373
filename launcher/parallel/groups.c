#include "launcher/parallel/groups.h"

#include <inttypes.h>
#include <string.h>

/* How an op's ids stand for processes, as seen from one of them: id i is base + i * step. */
typedef struct id_space {
  const char *noun;
  int count, own, base, step;
  int layers; /* the group goes on over this many partitions */
} id_space;

static bool needs_everyone(opcode code) {
  return code == OP_ALL_GATHER || code == OP_ALL_REDUCE || code == OP_REDUCE_SCATTER;
}

static id_space space_of(process_grid grid, const ir_op *op, int process) {
  int replica = process / grid.partitions, partition = process % grid.partitions;
  if (op->collective.use_global_device_ids)
    return (id_space){"device", grid_size(grid), process, 0, 1, 1};
  if (op->collective.channel <= 0)
    return (id_space){"replica", grid.replicas, replica, partition, grid.partitions, 1};
  if (needs_everyone(op->code))
    return (id_space){"replica", grid.replicas, replica, 0, grid.partitions, grid.partitions};
  return (id_space){"partition", grid.partitions, partition, process - partition, 1, 1};
}

static void add_member(process_group *group, const id_space *space, int64_t id) {
  group->members[group->count++] = (int)(space->base + id * space->step);
}

/* The list first marks who takes part. No member is written ahead of its own mark. */
static void list_pairs(int_matrix pairs, const id_space *space, process_group *out) {
  int *takes_part = memset(out->members, 0, space->count * sizeof *out->members);
  int64_t source = -1, target = -1;
  for (const int64_t *pair = pairs.items; pairs.rows--; pair += 2) {
    takes_part[pair[0]] = takes_part[pair[1]] = true;
    if (pair[1] == space->own) source = pair[0];
    if (pair[0] == space->own) target = pair[1];
  }
  if (!takes_part[space->own]) return;
  for (int id = 0; id < space->count; id++) {
    if (id == source) out->source = out->count;
    if (id == target) out->target = out->count;
    if (takes_part[id]) add_member(out, space, id);
  }
}

static void list_row(int_matrix groups, const id_space *space, process_group *out) {
  int size = groups.rows * groups.columns;
  for (int id = 0; !size && id < space->count; id++) add_member(out, space, id);
  for (int at = 0; at < size; at++) {
    if (groups.items[at] != space->own) continue;
    const int64_t *row = groups.items + at - at % groups.columns;
    for (int i = 0; i < groups.columns; i++)
      if (row[i] >= 0) add_member(out, space, row[i]);
  }
}

/* The verifier cannot know how many members a group has where that depends on the grid. */
static bool fits_shapes(const ir_op *op, int members) {
  if (op->code == OP_ALL_TO_ALL) return op->collective.split_count == members;
  if (op->code != OP_ALL_GATHER && op->code != OP_REDUCE_SCATTER) return true;
  for (int i = 0; i < op->num_results; i++) {
    int64_t before = op->operands[i]->type.dims[op->collective.dim];
    int64_t after = op->results[i].type.dims[op->collective.dim];
    if (op->code == OP_ALL_GATHER ? before * members != after : before != after * members)
      return false;
  }
  return true;
}

kiln_status group_find(process_grid grid, const ir_op *op, int process, int *room,
                       process_group *out, kiln_error *err) {
  id_space space = space_of(grid, op, process);
  int_matrix ids = op->collective.groups;
  for (int i = 0; i < ids.rows * ids.columns; i++)
    if (ids.items[i] >= space.count)
      return FAIL(err, KILN_INVALID_ARGUMENT,
                  "it names %s %" PRId64 ", but the launch has only %d: run the program on a "
                  "parallel device that has enough, or on more ranks",
                  space.noun, ids.items[i], space.count);

  *out = (process_group){.source = -1, .target = -1};
  out->members = room;
  (op->code == OP_COLLECTIVE_PERMUTE ? list_pairs : list_row)(ids, &space, out);
  for (int row = out->count; out->count < row * space.layers; out->count++)
    out->members[out->count] = out->members[out->count - row] + 1;
  while (out->own < out->count && out->members[out->own] != process) out->own++;

  if (!out->count && (needs_everyone(op->code) || op->code == OP_ALL_TO_ALL))
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s %d is in none of its replica_groups", space.noun,
                space.own);
  if (!fits_shapes(op, out->count))
    return FAIL(err, KILN_INVALID_ARGUMENT, "its shapes are not those of a group of %d",
                out->count);
  return KILN_OK;
}
