/* Launches on a parallel device: of one program on packed tensors, or of one for each component. */
#include <stdlib.h>

#include "kiln/custom.h"
#include "launcher/core/arguments.h"
#include "launcher/core/binding.h"
#include "launcher/core/interpreted.h"
#include "launcher/core/tensor.h"
#include "launcher/parallel/collectives.h"
#include "launcher/parallel/parallel.h"
#include "launcher/shapes/shapes.h"

/* One component's part of a launch. */
typedef struct replica_task {
  const kiln_program *program;
  const kiln_executable *executable; /* NULL if there is none yet */
  invocation call;
} replica_task;

typedef struct parallel_job parallel_job;
struct parallel_job {
  team_job base;
  parallel_device *device;
  const kiln_compile_options *options;
  bool interprets;
  /* Finds the component's task, and gives it to run_task. */
  kiln_status (*run_component)(const parallel_job *self, replica *r, kiln_error *err);
  const replica_task *tasks; /* one for each component, or one on packed tensors for all */
  int num_tasks;
};

static kiln_compile_options component_options(const parallel_device *p,
                                              const kiln_compile_options *options, int index) {
  kiln_compile_options own = *options;
  own.device = p->components[index].device->info.id;
  return own;
}

/* The replica has ended only when its device has finished. */
static kiln_status run_task(const parallel_job *job, replica *r, replica_task task,
                            kiln_error *err) {
  r->server = replica_server(task.call.servers);
  task.call.servers = &r->server;
  task.call.cancellation = r->cancellation;
  kiln_compile_options options = component_options(job->device, job->options, r->process);
  if (task.executable)
    TRY(stage_launch(task.executable, &task.call, err));
  else if (job->interprets)
    TRY(interpret_on(options.device, task.program, &task.call, err));
  else
    TRY(stage_run(STAGE_SHAPES, task.program, &options, &task.call, err));
  for (size_t i = 0; i < task.call.num_outputs; i++)
    TRY(kiln_tensor_wait(task.call.outputs[i], err));
  return KILN_OK;
}

static kiln_status be_replica(const team_job *base, int member, kiln_cancellation *stop,
                              kiln_error *err) {
  const parallel_job *job = (const parallel_job *)base;
  parallel_device *p = job->device;
  replica r = {.grid = p->grid,
               .process = member,
               .interprets = job->interprets,
               .owner = &p->base.device,
               .transport = &p->venue.transport,
               .cancellation = stop};
  kiln_status status = job->run_component(job, &r, err);
  if (status != KILN_OK) kiln_cancel(stop); /* first, so that no peer blames this one's end */
  if (status != KILN_OK && status != KILN_CANCELLED) {
    const kiln_device_info *info = &p->components[member].device->info;
    error_prefix(err, "component %d (%s:%d)", member, info->type, info->ordinal);
  }
  venue_end(&p->venue, member);
  return status;
}

static void open_venue(const team_job *base) {
  venue_reset(&((const parallel_job *)base)->device->venue);
}

static bool is_any_cancelled(const team_job *base) {
  const parallel_job *job = (const parallel_job *)base;
  for (int i = 0; i < job->num_tasks; i++)
    if (kiln_is_cancelled(job->tasks[i].call.cancellation)) return true;
  return false;
}

static kiln_status run_job(parallel_job job, kiln_error *err) {
  job.base = (team_job){be_replica, open_venue, is_any_cancelled};
  return team_run(job.device->team, &job.base, err);
}

/* One program, on packed tensors */

typedef struct parallel_executable {
  custom_executable base;
  int count;
  kiln_executable *parts[];
} parallel_executable;

static kiln_status run_on_parts(const parallel_job *job, replica *r, kiln_error *err) {
  replica_task task = *job->tasks;
  const invocation *packed = &job->tasks->call;
  component *c = &job->device->components[r->process];
  size_t needed = program_num_values(task.program) + 1;
  if (c->capacity < needed) {
    kiln_tensor **grown = realloc(c->tensors, needed * sizeof *grown);
    if (!grown) return FAIL_NO_MEMORY(err);
    *c = (component){c->device, grown, needed};
  }
  task.call.inputs = c->tensors;
  task.call.outputs = c->tensors + packed->num_inputs;
  for (size_t i = 0; i < packed->num_inputs; i++)
    c->tensors[i] = packed_parts(packed->inputs[i])[r->process];
  for (size_t i = 0; i < packed->num_outputs; i++)
    task.call.outputs[i] = packed_parts(packed->outputs[i])[r->process];
  if (task.executable)
    task.executable = ((const parallel_executable *)task.executable)->parts[r->process];

  kiln_status status = run_task(job, r, task, err);
  for (size_t i = 0; i < packed->num_outputs; i++)
    packed_parts(packed->outputs[i])[r->process] = task.call.outputs[i];
  return status;
}

/* The replicas check the rest, and all alike. */
static kiln_status check_packed(const parallel_job *job, kiln_error *err) {
  const invocation *call = &job->tasks->call;
  const device *d = &job->device->base.device;
  for (size_t i = 0; i < call->num_inputs; i++)
    TRY(tensor_check_value(job->tasks->program, i, d, call->inputs[i], err));
  for (size_t i = 0; i < call->num_outputs; i++)
    if (call->outputs[i])
      TRY(tensor_check_value(job->tasks->program, call->num_inputs + i, d, call->outputs[i], err));
  return KILN_OK;
}

/* Or else one replica would refuse after the others had consumed theirs. */
static kiln_status check_donated_parts(const parallel_job *job, kiln_error *err) {
  for (size_t i = 0; i < job->options->num_donated; i++) {
    size_t argument = job->options->donated[i];
    for (int part = 0; part < job->device->size; part++)
      if (packed_parts(job->tasks->call.inputs[argument])[part]->holders > 1)
        return FAIL(err, KILN_FAILED_PRECONDITION,
                    "%s cannot be donated until the caller releases its part %d",
                    program_value_name(job->tasks->program, argument).text, part);
  }
  return KILN_OK;
}

static kiln_status make_packed_outputs(const parallel_job *job, kiln_error *err) {
  const kiln_program *program = job->tasks->program;
  kiln_tensor **outputs = job->tasks->call.outputs;
  for (size_t i = 0; i < program->num_results; i++) {
    if (outputs[i]) continue;
    TRY(packed_make(program->context, job->device, kiln_program_result(program, i)->type,
                    &outputs[i], err));
    ((packing *)outputs[i]->handle)->is_pending = true;
  }
  return KILN_OK;
}

static void settle_tensors(const parallel_job *job, bool has_succeeded) {
  const invocation *call = &job->tasks->call;
  for (size_t i = 0; i < call->num_outputs; i++) {
    packing *p = call->outputs[i] ? call->outputs[i]->handle : NULL;
    if (!p || !p->is_pending) continue;
    p->is_pending = false;
    if (has_succeeded) continue;
    kiln_tensor_release(call->outputs[i]);
    call->outputs[i] = NULL;
  }
  for (size_t i = 0; i < job->options->num_donated; i++) {
    kiln_tensor *input = call->inputs[job->options->donated[i]];
    for (int part = 0; input->storage && part < job->device->size; part++)
      if (!packed_parts(input)[part]->storage) tensor_drop_storage(input);
  }
}

static kiln_status run_packed(replica_task task, const kiln_compile_options *options,
                              bool interprets, kiln_error *err) {
  parallel_job job = {.device = parallel_device_of(task.program->context, options->device),
                      .options = options,
                      .interprets = interprets,
                      .run_component = run_on_parts,
                      .tasks = &task,
                      .num_tasks = 1};
  TRY(check_packed(&job, err));
  TRY(check_donated_parts(&job, err));
  kiln_status status = make_packed_outputs(&job, err);
  if (status == KILN_OK) status = run_job(job, err);
  settle_tensors(&job, status == KILN_OK);
  return status;
}

kiln_status parallel_run(const kiln_program *program, const kiln_compile_options *options,
                         const invocation *call, kiln_error *err) {
  return run_packed((replica_task){program, NULL, *call}, options, false, err);
}

static kiln_status interpret_static_on(kiln_device_id id, const kiln_program *program,
                                       const invocation *call, kiln_error *err) {
  const device_entry *entry = &program->context->manager.entries[id];
  if (parallel_device_of(program->context, id))
    return run_packed((replica_task){program, NULL, *call}, &(kiln_compile_options){.device = id},
                      true, err);
  if (!entry->device->driver)
    return FAIL(err, KILN_UNSUPPORTED, "the interpreter cannot run on %s: use a CPU",
                entry->device->info.name);
  return interpret_signature(&(signature){.program = program, .device = entry->device}, call, err);
}

kiln_status interpret_on(kiln_device_id id, const kiln_program *program, const invocation *call,
                         kiln_error *err) {
  if (program->is_static) return interpret_static_on(id, program, call, err);
  kiln_program *refined;
  TRY(program_for_inputs(program, call->inputs, &refined, err));
  kiln_status status = interpret_static_on(id, refined, call, err);
  kiln_program_release(refined);
  return status;
}

static kiln_status launch_parallel(const kiln_executable *e, const invocation *call,
                                   kiln_error *err) {
  return run_packed((replica_task){e->program, e, *call}, &((const custom_executable *)e)->options,
                    false, err);
}

static void destroy_parallel(kiln_executable *e) {
  parallel_executable *p = (parallel_executable *)e;
  for (int i = 0; i < p->count; i++) kiln_executable_release(p->parts[i]);
  free(p);
}

/* It is described by its first component, but the times and the temporaries are of all. */
static void describe_parts(parallel_executable *e) {
  kiln_executable_info *info = &e->base.base.info;
  *info = e->parts[0]->info;
  info->device = e->base.options.device;
  for (int i = 1; i < e->count; i++) {
    info->temporary_bytes += e->parts[i]->info.temporary_bytes;
    info->scratch_bytes += e->parts[i]->info.scratch_bytes;
    info->compile_ms += e->parts[i]->info.compile_ms;
    info->load_ms += e->parts[i]->info.load_ms;
  }
}

kiln_status parallel_compile(const kiln_program *program, const kiln_compile_options *options,
                             kiln_executable **out, kiln_error *err) {
  static const executable_class class = {launch_parallel, destroy_parallel};
  const parallel_device *p = parallel_device_of(program->context, options->device);
  TRY(collectives_compile(p->grid, program, err));
  custom_executable *base;
  TRY(custom_executable_make(&class, sizeof(parallel_executable) + p->size * sizeof *out, program,
                             options, &base, err));
  parallel_executable *e = (parallel_executable *)base;
  for (; e->count < p->size; e->count++) {
    kiln_compile_options own = component_options(p, options, e->count);
    kiln_status status = stage_compile(STAGE_CUSTOM, program, &own, &e->parts[e->count], err);
    if (status != KILN_OK) {
      kiln_executable_release(&base->base);
      return status;
    }
  }
  describe_parts(e);
  *out = &base->base;
  return KILN_OK;
}

/* A program for each component */

static kiln_status run_own_task(const parallel_job *job, replica *r, kiln_error *err) {
  return run_task(job, r, job->tasks[r->process], err);
}

static kiln_status read_tasks(const kiln_program *const *programs, const kiln_call *const *calls,
                              size_t count, replica_task *tasks, size_t *num_outputs,
                              kiln_error *err) {
  for (size_t i = 0; i < count; i++) {
    REQUIRE(programs[i]);
    if (programs[i]->context != programs[0]->context)
      return FAIL(err, KILN_INVALID_ARGUMENT, "program %zu belongs to another context", i);
    tasks[i] = (replica_task){.program = programs[i]};
    TRY(invocation_read(programs[i], calls[i], &tasks[i].call, err));
    *num_outputs += tasks[i].call.num_outputs;
  }
  return KILN_OK;
}

/* Takes back the outputs that replicas made, if another failed. */
static kiln_status run_all_or_none(parallel_job job, size_t num_outputs, kiln_error *err) {
  kiln_tensor ***missing = malloc((num_outputs + 1) * sizeof *missing);
  if (!missing) return FAIL_NO_MEMORY(err);
  size_t count = 0;
  for (const replica_task *task = job.tasks; task < job.tasks + job.num_tasks; task++)
    for (size_t i = 0; i < task->call.num_outputs; i++)
      if (!task->call.outputs[i]) missing[count++] = &task->call.outputs[i];
  kiln_status status = run_job(job, err);
  for (size_t i = 0; status != KILN_OK && i < count; i++) {
    kiln_tensor_release(*missing[i]);
    *missing[i] = NULL;
  }
  free(missing);
  return status;
}

static kiln_status run_each(const kiln_program *const *programs, const kiln_compile_options *given,
                            bool interprets, const kiln_call *const *calls, size_t count,
                            kiln_error *err) {
  if (!count) return FAIL(err, KILN_INVALID_ARGUMENT, "there are no programs to run");
  REQUIRE(programs);
  REQUIRE(programs[0]);
  REQUIRE(calls);
  kiln_compile_options options;
  TRY(compile_options_read(programs[0], given, &options, err));
  replica_task tasks[MAX_PROCESSES];
  parallel_job job = {.options = &options,
                      .interprets = interprets,
                      .run_component = run_own_task,
                      .tasks = tasks,
                      .num_tasks = (int)count};
  TRY(parallel_device_find(programs[0]->context, options.device, count, &job.device, err));
  size_t num_outputs = 0;
  TRY(read_tasks(programs, calls, count, tasks, &num_outputs, err));
  return run_all_or_none(job, num_outputs, err);
}

kiln_status kiln_parallel_run(const kiln_program *const *programs,
                              const kiln_compile_options *options, const kiln_call *const *calls,
                              size_t count, kiln_error *err) {
  return run_each(programs, options, false, calls, count, err);
}

kiln_status kiln_parallel_interpret(const kiln_program *const *programs, kiln_device_id device_id,
                                    const kiln_call *const *calls, size_t count, kiln_error *err) {
  kiln_compile_options options = {.struct_size = sizeof options, .device = device_id};
  return run_each(programs, &options, true, calls, count, err);
}
