/* However a program is cut, it gives the interpreter's results, leaves its variables as that does,
 * and has the same effects in the same order. KILN_TEST_SEED=N runs one case. */
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "kiln/kiln.h"
#include "launcher/pjrt/pjrt.h"
#include "tests/base/check.h"
#include "tests/launcher/pjrt/spy.h"
#include "tests/random/clusters/script.h"

enum { NUM_BOUND = 2, NUM_SETTINGS = 12, RUNS = 2 };

typedef int32_t vector[LENGTH];
static const kiln_type vector_type = {KILN_I32, 1, (const int64_t[]){LENGTH}};

/* All that can be seen of some runs. */
typedef struct outcome {
  uint64_t effects; /* a hash of their operands, in order */
  vector results[RUNS][NUM_RESULTS], spared_inputs[RUNS][NUM_ARGUMENTS];
  vector variables[NUM_SCRIPT_VARIABLES + NUM_BOUND];
} outcome;

typedef struct trial {
  uint64_t random;
  bytes text;
  char settings[NUM_SETTINGS][1024];
  size_t num_settings;
  kiln_context *context;
  kiln_program *program;
  kiln_compile_options options;
  size_t donated[NUM_ARGUMENTS];
  outcome *current;
} trial;

/* An effect's result depends on all the effects before it. */
static kiln_status host_function(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)err;
  uint64_t *effects = &((trial *)state)->current->effects;
  uint64_t hash = hash_bytes(call->operands->data, sizeof(vector));
  if (!strcmp(call->target, "effect")) hash = *effects = hash_mix(*effects, hash);
  uint64_t words[] = {hash, hash_mix(hash, 1)};
  memcpy(call->results->data, words, sizeof(vector));
  return KILN_OK;
}

#define SET(...) snprintf(t->settings[t->num_settings++], sizeof *t->settings, __VA_ARGS__)

static bool one_in(trial *t, int chances) {
  return !draw(&t->random, chances);
}

static void choose_settings(trial *t) {
  static const char *const allowed[] = {"PW", "PWRED,while", "FUSIBLE", "add,xor,INDEX,CONTROL"};
  static const char *const denied[] = {"add", "multiply,RED", "compare", "while,stablehlo.reverse"};
  static const char *const on_pjrt[] = {"CPU", "CPU:0", "CPU:1"};
  SET("--cpu-device-count=2");
  SET("--threads=1");
  SET("--no-disk-cache");
  if (one_in(t, 3)) SET("--min-cluster-size=%d", 2 + draw(&t->random, 3));
  if (one_in(t, 3)) SET("--max-cluster-size=%d", 1 + draw(&t->random, 8));
  if (one_in(t, 4)) SET("--clustering-fuel=%d", draw(&t->random, 30));
  if (one_in(t, 5)) SET("--ops-to-cluster=%s", allowed[draw(&t->random, COUNT_OF(allowed))]);
  if (one_in(t, 5)) SET("--cluster-exclude-ops=%s", denied[draw(&t->random, COUNT_OF(denied))]);
  if (one_in(t, 6)) SET("--compile-policy=%s", one_in(t, 2) ? "lazy" : "async");
  if (one_in(t, 2)) SET("--pjrt-allow=%s", on_pjrt[draw(&t->random, COUNT_OF(on_pjrt))]);
}

static void open_trial(trial *t, bool uses_variables) {
  bool has_plugin = one_in(t, 4);
  const char *second_device = has_plugin ? "npu:0" : "cpu:1";
  script_write(&t->random, uses_variables, second_device, &t->text);
  if (has_plugin) SET("--pjrt-plugin=NPU=%s", PJRT_SPY);
  choose_settings(t);
  const char *settings[NUM_SETTINGS];
  for (size_t i = 0; i < t->num_settings; i++) settings[i] = t->settings[i];
  kiln_context_options options = {sizeof options, settings, t->num_settings, NULL};
  assert_ok(kiln_context_create(&options, &t->context, &err));
  assert_ok(kiln_host_function_register(t->context, "effect", host_function, t, &err));
  assert_ok(kiln_host_function_register(t->context, "pure", host_function, t, &err));
  assert_ok(kiln_program_create(t->context, t->text.data, t->text.size, NULL, &t->program, &err));
  t->options = (kiln_compile_options){.struct_size = sizeof t->options, .donated = t->donated};
  if (one_in(t, 3))
    assert_ok(kiln_device_find(t->context, second_device, &t->options.device, &err));
  t->options.mode = one_in(t, 8) ? KILN_MODE_ON_DEMAND : KILN_MODE_AUTO_JIT;
}

static kiln_tensor *make_vector(const trial *t, int number) {
  vector elements;
  for (int i = 0; i < LENGTH; i++) elements[i] = (int32_t)hash_mix(number, i);
  kiln_tensor *tensor;
  assert_ok(
      kiln_tensor_create(t->context, t->options.device, vector_type, elements, &tensor, &err));
  return tensor;
}

static void read_and_release(kiln_tensor *tensor, int32_t *out) {
  assert_ok(kiln_tensor_read(tensor, out, sizeof(vector), &err));
  kiln_tensor_release(tensor);
}

/* Without variables: random donations, and outputs that are given, new or in place. The results all
 * have one type, so the nth donation goes to the nth result. */
static void run_plain(trial *t, bool interprets, int run) {
  kiln_tensor *inputs[NUM_ARGUMENTS], *outputs[NUM_RESULTS] = {0};
  bool is_donated[NUM_ARGUMENTS] = {0};
  for (int i = 0; i < NUM_ARGUMENTS; i++) inputs[i] = make_vector(t, 10 * run + i);
  for (size_t i = 0; i < t->options.num_donated; i++) is_donated[t->donated[i]] = true;
  for (size_t i = 0; !interprets && i < NUM_RESULTS; i++) {
    if (one_in(t, 3))
      outputs[i] = make_vector(t, -1);
    else if (i < t->options.num_donated && one_in(t, 2))
      outputs[i] = inputs[t->donated[i]];
  }
  kiln_call call = {sizeof call, inputs, NUM_ARGUMENTS, outputs, .num_outputs = NUM_RESULTS};
  assert_ok(interprets ? kiln_interpret(t->program, &call, &err)
                       : kiln_run(t->program, &t->options, &call, &err));
  for (size_t i = 0, heir = 0; i < NUM_ARGUMENTS; i++) {
    if (!is_donated[i])
      read_and_release(inputs[i], t->current->spared_inputs[run][i]);
    else if (outputs[heir++] != inputs[i])
      kiln_tensor_release(inputs[i]);
  }
  for (int i = 0; i < NUM_RESULTS; i++) read_and_release(outputs[i], t->current->results[run][i]);
}

static kiln_variable_key key_of(const trial *t, size_t i) {
  static const char *const bound[NUM_BOUND] = {"first", "second"};
  if (i >= NUM_SCRIPT_VARIABLES)
    return (kiln_variable_key){t->options.device, "c", bound[i - NUM_SCRIPT_VARIABLES]};
  const script_variable *v = &script_variables[i];
  return (kiln_variable_key){t->options.device, v->container ? v->container : "c", v->name};
}

/* The first two arguments and results are variables. The container is one that some calls name. */
static void run_bound(trial *t, bool interprets) {
  kiln_variables *variables;
  assert_ok(kiln_variables_create(t->context, &variables, &err));
  for (size_t i = 0; i < COUNT_OF(t->current->variables); i++) {
    kiln_tensor *value = make_vector(t, 100 + (int)i);
    assert_ok(kiln_variable_assign(variables, key_of(t, i), value, &err));
    kiln_tensor_release(value);
  }
  static const kiln_variable_link links[NUM_BOUND] = {{"first", "#0", "#0"},
                                                      {"second", "#1", "#1"}};
  kiln_bind_options options = {sizeof options, &t->options, "c", links, NUM_BOUND};
  kiln_bound_program *bound;
  assert_ok(kiln_variables_bind(variables, t->program, &options, &bound, &err));
  for (int run = 0; run < RUNS; run++) {
    kiln_tensor *inputs[] = {make_vector(t, run), make_vector(t, 10 + run)}, *outputs[2] = {0};
    kiln_call call = {sizeof call, inputs, 2, outputs, .num_outputs = 2};
    assert_ok(
        (interprets ? kiln_bound_program_interpret : kiln_bound_program_run)(bound, &call, &err));
    for (int i = 0; i < 2; i++) {
      read_and_release(inputs[i], t->current->spared_inputs[run][i]);
      read_and_release(outputs[i], t->current->results[run][i]);
    }
  }
  for (size_t i = 0; i < COUNT_OF(t->current->variables); i++) {
    kiln_tensor *value;
    assert_ok(kiln_variable_read(variables, key_of(t, i), &value, &err));
    read_and_release(value, t->current->variables[i]);
  }
  kiln_bound_program_release(bound);
  kiln_variables_release(variables);
}

static void observe(trial *t, bool uses_variables, bool interprets, outcome *out) {
  *out = (outcome){0};
  t->current = out;
  kiln_device_id home = t->options.device;
  if (interprets) t->options.device = 0;
  if (uses_variables) run_bound(t, interprets);
  for (int run = 0; !uses_variables && run < RUNS; run++) run_plain(t, interprets, run);
  t->options.device = home;
}

static void show(const trial *t, int seed) {
  char *cut = NULL;
  kiln_emit(t->program, &t->options, NULL, "clusters", &cut, NULL);
  fprintf(stderr, "%s%s", t->text.data, cut ? cut : "");
  for (size_t i = 0; i < t->num_settings; i++) fprintf(stderr, "%s ", t->settings[i]);
  fprintf(stderr, "\nKILN_TEST_SEED=%d\n", seed);
  kiln_text_release(cut);
}

/* Adds the trial's launches on each path to `launches`. */
static void try_seed(int seed, uint64_t launches[2]) {
  trial t = {.random = (uint64_t)seed << 32};
  bool uses_variables = seed % 2;
  open_trial(&t, uses_variables);
  for (size_t i = 0; !uses_variables && i < NUM_ARGUMENTS; i++)
    if (one_in(&t, 2)) t.donated[t.options.num_donated++] = i;
  outcome expected, got;
  observe(&t, uses_variables, true, &expected);
  observe(&t, uses_variables, false, &got);
  if (memcmp(&expected, &got, sizeof got) != 0) show(&t, seed);
  assert_memory_equal(&expected, &got, sizeof got);
  launches[0] += kiln_event_count(t.context, KILN_EVENT_DIRECT_LAUNCH);
  launches[1] += kiln_event_count(t.context, KILN_EVENT_PJRT_LAUNCH);
  assert_int_equal(kiln_event_count(t.context, KILN_EVENT_DIRECT_ERROR), 0);
  assert_int_equal(kiln_event_count(t.context, KILN_EVENT_PJRT_ERROR), 0);
  kiln_program_release(t.program);
  kiln_context_release(t.context);
  assert_int_equal(spy.live_buffers, 0);
  bytes_free(&t.text);
}

TEST(cut_programs_agree_with_the_interpreter) {
  const char *only = getenv("KILN_TEST_SEED"), *full = getenv("KILN_TEST_FULL");
  int first = only ? (int)strtol(only, NULL, 10) : 0;
  int count = only ? 1 : full && !strcmp(full, "1") ? 3000 : 150;
  uint64_t launches[2] = {0};
  for (int seed = first; seed < first + count; seed++) try_seed(seed, launches);
  assert_true(only || (launches[0] > (uint64_t)count && launches[1] > (uint64_t)count));
}

int main(void) {
  unsetenv("KILN_FLAGS");
  spy.inner = own_api();
  spy.is_foreign = spy.is_opaque = true;
  spy.devices = 1;
  const struct CMUnitTest tests[] = {cmocka_unit_test(cut_programs_agree_with_the_interpreter)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
