/* Queues sequences: as a graph if there is one, and else command by command. */
#include <stdio.h>
#include <string.h>

#include "devices/cuda/blas.h"
#include "devices/cuda/sequence.h"

cu_kernel_node command_kernel(const gpu_launch *launch, const plan_step *command) {
  const gpu_code *code = launch->code;
  for (uint32_t i = 0; i < command->num_slots; i++)
    code->parameters[i] = (void *)&launch->buffers[command->first_slot + i];
  return (cu_kernel_node){.function = code->kernels[command->callee].function,
                          .grid = {(unsigned)command->items, 1, 1},
                          .block = {command->workers, 1, 1},
                          .parameters = code->parameters};
}

static cu_result queue_kernel(const gpu_launch *launch, const plan_step *command,
                              cu_stream stream) {
  cu_kernel_node k = command_kernel(launch, command);
  return cuda.launch(k.function, k.grid[0], 1, 1, k.block[0], 1, 1, 0, stream, k.parameters, NULL);
}

kiln_status command_queue(const gpu_launch *launch, const plan_step *command, cu_stream stream,
                          kiln_error *err) {
  const gpu_code *code = launch->code;
  void *const *buffers = launch->buffers + command->first_slot;
  if (command->kind == STEP_DOT) {
    plan_dot dot;
    memcpy(&dot, (const char *)code->plan.constants + command->size, sizeof dot);
    return blas_multiply(code->gpu, &dot, buffers, stream, err);
  }
  cu_result outcome = command->kind == STEP_KERNEL
                          ? queue_kernel(launch, command, stream)
                          : cuda.copy_within(cu_address_of(buffers[0]), cu_address_of(buffers[1]),
                                             command->size, stream);
  if (outcome == CU_OK) return KILN_OK;
  char doing[160];
  snprintf(doing, sizeof doing, "launch %s of @%.80s", command_name(code, command).text,
           launch->function);
  return gpu_check(code->gpu, outcome, doing, err);
}

/* Each command is seen to finish before the next, so a fault has only one suspect. */
static kiln_status queue_and_wait(const gpu_launch *launch, const plan_step *command,
                                  kiln_error *err) {
  gpu *g = launch->code->gpu;
  char name[sizeof((journal_entry *)0)->kernels] = "";
  snprintf(name, sizeof name, "%s", command_name(launch->code, command).text);
  ticket_issue_to(g, launch->function, name);
  TRY(command_queue(launch, command, g->session->stream, err));
  mark m;
  TRY(mark_covering(g, gpu_now(g), &m, err));
  return mark_await(g, m, launch->flag ? launch->cancelled : NULL, launch->flag, err);
}

static kiln_status queue_once(const gpu_launch *launch, sequence *q, kiln_error *err) {
  gpu *g = launch->code->gpu;
  cu_stream stream = g->session->stream;
  if (cuda.is_blocking) {
    for (size_t i = 0; i < q->count; i++) TRY(queue_and_wait(launch, q->commands[i], err));
    return KILN_OK;
  }
  cu_executable graph = replay_for(launch, q);
  ticket_issue_to(g, launch->function, q->kernels);
  if (!graph) {
    for (size_t i = 0; i < q->count; i++) TRY(command_queue(launch, q->commands[i], stream, err));
    return KILN_OK;
  }
  cu_result outcome = cuda.executable_launch(graph, stream);
  if (outcome == CU_OK) return KILN_OK;
  char doing[320];
  snprintf(doing, sizeof doing, "launch the graph of %s of @%.80s", q->kernels, launch->function);
  return gpu_check(g, outcome, doing, err);
}

/* The mark is made under the same hold of the lock. Another thread might keep the lock while it
 * waits for room behind the very kernel that is to be cancelled. */
static kiln_status run_once(const gpu_launch *launch, sequence *q, kiln_error *err) {
  gpu *g = launch->code->gpu;
  bool is_watched = q->reads_flag && launch->flag;
  mark m;
  pthread_mutex_lock(&g->lock);
  kiln_status status = queue_once(launch, q, err);
  if (status == KILN_OK && is_watched) status = mark_covering(g, gpu_now(g), &m, err);
  pthread_mutex_unlock(&g->lock);
  if (status != KILN_OK || !is_watched) return status;
  return mark_await(g, m, launch->cancelled, launch->flag, err);
}

kiln_status gpu_launch_steps(const gpu_launch *launch, const plan_step **step, kiln_error *err) {
  const gpu_code *code = launch->code;
  sequence *q = code->sequences[*step - code->plan.steps];
  if (!q) return KILN_OK;
  *step = q->end;
  if (!q->count) return KILN_OK;
  session *s;
  TRY(session_enter(code->gpu, &s, err));
  kiln_status status = KILN_OK;
  for (int64_t i = 0; i < q->repeats && status == KILN_OK && !*launch->cancelled; i++)
    status = run_once(launch, q, err);
  session_leave();
  return status;
}

/* A mark here lets the host wait for this launch while later ones run. */
gpu_ticket gpu_launch_end(const gpu_launch *launch) {
  gpu *g = launch->code->gpu;
  gpu_ticket ticket = gpu_now(g);
  session *s;
  if (launch->code->is_long && session_lock(g, &s, NULL) == KILN_OK) {
    mark m;
    mark_covering(g, ticket, &m, NULL);
    session_unlock(g);
  }
  return ticket;
}
