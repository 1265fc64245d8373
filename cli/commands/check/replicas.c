/* `interpreter.run_parallel`, which runs a grid of functions as replicas and partitions. Its
 * operands are the arguments of each function in turn, and its results are theirs. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/check/check.h"
#include "kiln/custom.h"

typedef struct grid {
  size_t count, columns;
  kiln_program **programs;
  kiln_call *calls;
  const kiln_call **call_pointers;
  kiln_device_id *components;
  kiln_tensor **tensors; /* the op's operands, and then its results */
} grid;

static size_t count_names(const char *text, size_t length) {
  size_t count = 0;
  for (size_t i = 0; i < length; i++) count += text[i] == '@';
  return count;
}

static kiln_status read_programs(const checker *c, grid *g, const char *names, kiln_error *err) {
  for (size_t i = 0; i < g->count; i++) {
    names = strchr(names, '@') + 1;
    char *name = strndup(names, strcspn(names, ",] \t\r\n"));
    kiln_status status = name ? read_function(c, name, &g->programs[i], err) : FAIL_NO_MEMORY(err);
    free(name);
    TRY(status);
  }
  return KILN_OK;
}

static kiln_status make_calls(const checker *c, grid *g, const kiln_host_call_info *op,
                              kiln_error *err) {
  size_t inputs = 0, outputs = 0;
  for (size_t i = 0; i < g->count; i++) {
    size_t takes = kiln_program_num_arguments(g->programs[i]);
    size_t gives = kiln_program_num_results(g->programs[i]);
    if (takes > op->num_operands - inputs || gives > op->num_results - outputs)
      return FAIL(err, KILN_EXTERNAL, "the programs need more operands or results than there are");
    g->calls[i] =
        (kiln_call){sizeof(kiln_call), .inputs = g->tensors + inputs, .num_inputs = takes,
                    .outputs = g->tensors + op->num_operands + outputs, .num_outputs = gives};
    g->call_pointers[i] = &g->calls[i];
    g->components[i] = c->job.placement.device;
    inputs += takes;
    outputs += gives;
  }
  if (inputs < op->num_operands || outputs < op->num_results)
    return FAIL(err, KILN_EXTERNAL, "the programs leave operands or results over");
  for (size_t i = 0; i < inputs; i++)
    TRY(kiln_tensor_create(c->job.context, c->job.placement.device, op->operands[i].type,
                           op->operands[i].data, &g->tensors[i], err));
  for (size_t i = 0; i < outputs; i++)
    TRY(kiln_tensor_create(c->job.context, c->job.placement.device, op->results[i].type, NULL,
                           &g->tensors[inputs + i], err));
  return KILN_OK;
}

/* Devices last as long as the context, so grids of one shape share theirs. */
static kiln_status find_device(kiln_context *context, const grid *g, kiln_device_id *out,
                               kiln_error *err) {
  char name[64];
  snprintf(name, sizeof name, "/device:GRID_OF_%zu:%zu", g->count, g->columns);
  if (kiln_device_find(context, name, out, NULL) == KILN_OK) return KILN_OK;
  kiln_parallel_options shape = {sizeof shape, g->components, g->count, g->columns};
  return kiln_parallel_device_create(context, name, &shape, out, err);
}

static kiln_status run_grid(const checker *c, grid *g, const char *names,
                            const kiln_host_call_info *op, kiln_error *err) {
  if (!g->programs || !g->calls || !g->call_pointers || !g->components || !g->tensors)
    return FAIL_NO_MEMORY(err);
  TRY(read_programs(c, g, names, err));
  TRY(make_calls(c, g, op, err));
  kiln_compile_options placement = c->job.placement;
  TRY(find_device(c->job.context, g, &placement.device, err));
  const kiln_program *const *programs = (const kiln_program *const *)g->programs;
  TRY(c->job.options->interpret
          ? kiln_parallel_interpret(programs, placement.device, g->call_pointers, g->count, err)
          : kiln_parallel_run(programs, &placement, g->call_pointers, g->count, err));
  for (size_t i = 0; i < op->num_results; i++) {
    const kiln_tensor *result = g->tensors[op->num_operands + i];
    TRY(kiln_tensor_read(result, op->results[i].data, kiln_tensor_size(result), err));
  }
  return KILN_OK;
}

static kiln_status run_parallel(void *c, const kiln_host_call_info *op, kiln_error *err) {
  const char *names = kiln_host_call_attribute(op, "programs");
  size_t count = names ? count_names(names, strlen(names)) : 0;
  if (!count) return FAIL(err, KILN_EXTERNAL, "it names no programs");
  size_t arrays = op->num_operands + op->num_results;
  grid g = {count,
            .columns = count_names(names, strcspn(names, "]")),
            .programs = calloc(count, sizeof *g.programs),
            .calls = calloc(count, sizeof *g.calls),
            .call_pointers = calloc(count, sizeof *g.call_pointers),
            .components = calloc(count, sizeof *g.components),
            .tensors = calloc(arrays + 1, sizeof *g.tensors)};
  kiln_status status = run_grid(c, &g, names, op, err);
  for (size_t i = 0; g.tensors && i < arrays; i++) kiln_tensor_release(g.tensors[i]);
  for (size_t i = 0; g.programs && i < count; i++) kiln_program_release(g.programs[i]);
  free(g.programs);
  free(g.calls);
  free(g.call_pointers);
  free(g.components);
  free(g.tensors);
  return status;
}

kiln_status serve_replicas(checker *c, kiln_error *err) {
  return kiln_host_function_register(c->job.context, "interpreter.run_parallel", run_parallel, c,
                                     err);
}
