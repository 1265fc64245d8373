/* CUDA graphs. A graph has its addresses built in, so a sequence keeps a few, for the sets of
 * addresses that it met last; a loop that alternates between buffers finds each of its sets. For
 * any other, the graph that has gone longest unused is changed to suit.
 *
 * Graphs only save time. Whatever fails here, the sequence goes on without them. */
#include <stdlib.h>
#include <string.h>

#include "devices/cuda/sequence.h"

void replay_clear(replay *r) {
  if (r->executable) cuda.executable_destroy(r->executable);
  if (r->graph) cuda.graph_destroy(r->graph);
  free(r->nodes);
  free(r->buffers);
  *r = (replay){0};
}

static bool find_last_node(cu_stream stream, cu_node *out) {
  unsigned state;
  const cu_node *last;
  size_t count;
  if (cuda.capture_state(stream, &state, NULL, NULL, &last, &count) != CU_OK || count != 1)
    return false;
  *out = *last;
  return true;
}

/* The relaxed mode leaves other threads, and cuBLAS, free to call the driver meanwhile. `nodes` may
 * be NULL. */
static cu_graph capture(const gpu_launch *launch, const sequence *q, cu_node *nodes) {
  cu_stream stream = launch->code->gpu->session->capturing;
  if (cuda.capture_begin(stream, CU_CAPTURE_RELAXED) != CU_OK) return NULL;
  bool is_whole = true;
  for (size_t i = 0; i < q->count && is_whole; i++) {
    is_whole = command_queue(launch, q->commands[i], stream, NULL) == KILN_OK;
    if (is_whole && nodes && q->commands[i]->kind == STEP_KERNEL)
      is_whole = find_last_node(stream, &nodes[i]);
  }
  cu_graph graph = NULL;
  if (cuda.capture_end(stream, &graph) != CU_OK) return NULL;
  if (is_whole) return graph;
  cuda.graph_destroy(graph);
  return NULL;
}

static bool make_anew(const gpu_launch *launch, const sequence *q, replay *r) {
  replay_clear(r);
  r->nodes = calloc(q->count, sizeof *r->nodes);
  r->buffers = calloc(q->num_slots + 1, sizeof *r->buffers);
  if (r->nodes && r->buffers) r->graph = capture(launch, q, r->nodes);
  cu_executable executable;
  if (!r->graph || cuda.graph_instantiate(&executable, r->graph, 0) != CU_OK) return false;
  r->executable = executable;
  return true;
}

static bool has_moved(const gpu_launch *launch, const sequence *q, const replay *r,
                      const plan_step *command) {
  return memcmp(launch->buffers + command->first_slot,
                r->buffers + (command->first_slot - q->first_slot),
                command->num_slots * sizeof *r->buffers) != 0;
}

/* The cheap way, which touches only what has moved. Launches that are queued keep what they had. */
static bool patch_kernels(const gpu_launch *launch, const sequence *q, const replay *r) {
  if (!r->nodes) return false;
  for (size_t i = 0; i < q->count; i++)
    if (q->commands[i]->kind != STEP_KERNEL && has_moved(launch, q, r, q->commands[i]))
      return false;
  for (size_t i = 0; i < q->count; i++) {
    if (!has_moved(launch, q, r, q->commands[i])) continue;
    cu_kernel_node kernel = command_kernel(launch, q->commands[i]);
    if (cuda.executable_set_kernel(r->executable, r->nodes[i], &kernel) != CU_OK) return false;
  }
  return true;
}

/* cuBLAS may pick other kernels for other addresses, so the nodes are then no longer known. */
static bool update_all(const gpu_launch *launch, const sequence *q, replay *r) {
  free(r->nodes);
  r->nodes = NULL;
  cu_graph graph = capture(launch, q, NULL);
  if (!graph) return false;
  cu_update_outcome outcome;
  bool is_updated = cuda.executable_update(r->executable, graph, &outcome) == CU_OK;
  cuda.graph_destroy(graph);
  return is_updated;
}

static bool adapt(const gpu_launch *launch, const sequence *q, replay *r) {
  bool is_ready = r->executable && (patch_kernels(launch, q, r) || update_all(launch, q, r));
  if (!is_ready && !make_anew(launch, q, r)) return false;
  memcpy(r->buffers, launch->buffers + q->first_slot, q->num_slots * sizeof *r->buffers);
  return true;
}

static bool suits(const gpu_launch *launch, const sequence *q, const replay *r) {
  return r->executable &&
         !memcmp(r->buffers, launch->buffers + q->first_slot, q->num_slots * sizeof *r->buffers);
}

/* One command is as quick to launch as a graph, and what runs only once would not repay one. */
cu_executable replay_for(const gpu_launch *launch, sequence *q) {
  if (q->count < 2 || q->avoids_graphs || !launch->code->gpu->uses_graphs || !q->uses++)
    return NULL;
  replay *chosen = q->replays;
  for (replay *r = q->replays; r < q->replays + NUM_REPLAYS; r++) {
    if (suits(launch, q, r)) {
      r->last_use = q->uses;
      return r->executable;
    }
    if (r->last_use < chosen->last_use) chosen = r;
  }
  q->avoids_graphs = !adapt(launch, q, chosen);
  if (q->avoids_graphs) replay_clear(chosen);
  chosen->last_use = q->uses;
  return chosen->executable;
}
