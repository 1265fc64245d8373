/* The mix of steps, and the function around them. */
#include "tests/random/generator.h"

enum { LARGE_PERCENT = 8, EXOTIC_STEP_PERCENT = 12 };

static const struct {
  void (*run)(generator *g);
  int weight;
} steps[] = {
    {step_transform, 20},     {step_compare, 4},       {step_convert, 3},
    {step_bitcast, 1},        {step_views, 14},        {step_concatenate, 4},
    {step_gather, 5},         {step_dynamic_slice, 2}, {step_scatter, 5},
    {step_dynamic_update, 3}, {step_sort, 2},          {step_top_k, 1},
    {step_reduce, 7},         {step_argmax, 2},        {step_rows, 3},
    {step_softmax, 2},        {step_cumulative, 2},    {step_select_and_scatter, 1},
    {step_window, 3},         {step_convolution, 4},   {step_dot, 8},
    {step_while, 4},          {step_branch, 2},        {step_call, 2},
    {step_barrier, 1},
};

static void (*const exotic_steps[])(generator *g) = {
    step_complex, step_map, step_random_bits, step_fft, step_triangular_solve, step_cholesky};

static void run_step(generator *g) {
  if (g->is_exotic && chance(g, EXOTIC_STEP_PERCENT)) {
    ONE_OF(g, exotic_steps)(g);
    return;
  }
  int total = 0;
  for (size_t i = 0; i < COUNT_OF(steps); i++) total += steps[i].weight;
  size_t i = 0;
  for (int64_t ticket = below(g, total); (ticket -= steps[i].weight) >= 0;) i++;
  steps[i].run(g);
}

void run_steps(generator *g, int count) {
  while (count-- > 0) run_step(g);
}

static void add_result(program *p, value *v) {
  if (p->num_results < MAX_RESULTS) p->results[p->num_results++] = v;
}

/* Whatever nothing uses, and some that others do use: repeats and arguments among them. */
static void choose_results(generator *g, bool return_all) {
  program *p = g->program;
  for (int i = 0; i < g->pool_end; i++)
    if (return_all || !g->pool[i]->is_used) add_result(p, g->pool[i]);
  while (!p->num_results || chance(g, 30)) add_result(p, pick(g));
  if (p->num_arguments && chance(g, 10)) add_result(p, p->arguments[below(g, p->num_arguments)]);
}

program program_generate(program_options options) {
  program p = {0};
  generator g = {&p, .random = options.seed, .functions = "", .is_exotic = options.is_exotic};
  p.is_large = chance(&g, LARGE_PERCENT);
  g.max_elements = p.is_large ? 1000000 : chance(&g, 35) ? 256 : 16384;
  p.num_steps = (int)between(&g, 1, p.is_large ? 5 : chance(&g, 85) ? 8 : 24);
  if (options.max_steps) p.num_steps = (int)min64(p.num_steps, options.max_steps);
  scope body;
  open_scope(&g, &body);
  run_steps(&g, p.num_steps);
  choose_results(&g, options.return_all);
  finish_function(&g, &body, "public @main", p.arguments, p.num_arguments, p.results,
                  p.num_results);
  p.text = g.functions;
  return p;
}
