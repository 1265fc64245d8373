/* Which path a launch takes, as the calls that reach a plugin show it. */
#include <stdio.h>

#include "kiln/variables.h"
#include "tests/base/threads.h"
#include "tests/launcher/pjrt/spying.h"

#define UPDATE(...)                                                                                \
  kiln_rollout_update(context, (const char *[]){__VA_ARGS__},                                      \
                      COUNT_OF(((const char *[]){__VA_ARGS__})), &err)

enum { NUM_MODES = 3 };

/* The truth table */

enum { DENIED, GATED, ONLY_PLUGIN, ALL, MODE_FLAG, LISTED, NUM_FACTS };
enum { NO, YES, ANY };
typedef enum outcome { DIRECT, PJRT, NO_PATH, BAD_FLAGS } outcome;

/* GATED is that the type is GPU and the gate is off. kiln drives no GPU, so that leaves no path. */
static const struct row {
  int facts[NUM_FACTS];
  outcome outcome;
} truth_table[] = {
    // clang-format off
    /* DENIED GATED ONLY_PLUGIN ALL  MODE_FLAG LISTED */
    {{ YES,   ANY,  YES,        ANY, ANY,      ANY }, BAD_FLAGS},
    {{ YES,   NO,   NO,         ANY, ANY,      ANY }, DIRECT},
    {{ NO,    YES,  YES,        ANY, ANY,      ANY }, NO_PATH},
    {{ NO,    NO,   YES,        ANY, ANY,      ANY }, PJRT},
    {{ NO,    NO,   NO,         YES, ANY,      ANY }, PJRT},
    {{ NO,    NO,   NO,         NO,  YES,      YES }, PJRT},
    {{ NO,    NO,   NO,         NO,  YES,      NO  }, DIRECT},
    {{ NO,    NO,   NO,         NO,  NO,       ANY }, DIRECT},
    // clang-format on
};

/* Where the type is listed. */
typedef enum listing { NOWHERE, IN_OTHER_MODES, IN_THIS_MODE, IN_ALL_MODES, NUM_LISTINGS } listing;

typedef struct setting {
  const char *type;
  kiln_mode mode;
  bool is_denied, gate, all, mode_flag;
  listing listing;
} setting;

static const struct row *row_for(setting s) {
  const int facts[NUM_FACTS] = {
      s.is_denied, !strcmp(s.type, "GPU") && !s.gate, strcmp(s.type, "CPU") != 0, s.all,
      s.mode_flag, s.listing >= IN_THIS_MODE};
  const struct row *found = NULL;
  for (const struct row *r = truth_table; r < truth_table + COUNT_OF(truth_table); r++) {
    int fact = 0;
    while (fact < NUM_FACTS && (r->facts[fact] == ANY || r->facts[fact] == facts[fact])) fact++;
    if (fact < NUM_FACTS) continue;
    assert_null(found);
    found = r;
  }
  if (!found) stop("no row for ", s.type, __FILE__, __LINE__);
  return found;
}

/* The flags of the other modes say the opposite, and lists that lack the type have another. */
static kiln_status apply(setting s, kiln_error *err) {
  static const char *const lists[] = {"launch", "on-demand", "auto-jit"};
  static const char *const switches[] = {"xla-launch", "compile-on-demand", "auto-jit"};
  char text[4 + 2 * NUM_MODES][64];
  snprintf(text[0], sizeof *text, "--pjrt-deny=%s", s.is_denied ? s.type : "TPU");
  snprintf(text[1], sizeof *text, "--enable-device-api-for-gpu=%d", s.gate);
  snprintf(text[2], sizeof *text, "--use-device-api=%d", s.all);
  snprintf(text[3], sizeof *text, "--pjrt-allow=%s", s.listing == IN_ALL_MODES ? s.type : "TPU");
  for (kiln_mode mode = 0; mode < (int)NUM_MODES; mode++) {
    bool is_listed = s.listing == (mode == s.mode ? IN_THIS_MODE : IN_OTHER_MODES);
    snprintf(text[4 + 2 * mode], sizeof *text, "--pjrt-allow-%s=%s", lists[mode],
             is_listed ? s.type : "TPU");
    snprintf(text[5 + 2 * mode], sizeof *text, "--use-device-api-for-%s=%d", switches[mode],
             (mode == s.mode) == s.mode_flag);
  }
  const char *settings[COUNT_OF(text)];
  for (size_t i = 0; i < COUNT_OF(text); i++) settings[i] = text[i];
  return kiln_rollout_update(context, settings, COUNT_OF(settings), err);
}

/* Runs the add, and says from the plugin's calls which path that took. The counters must agree.
 * With no path it fails, except in auto_jit, which has the interpreter. */
static outcome observe(const kiln_program *add, kiln_tensor *two, kiln_mode mode) {
  kiln_device_id id = kiln_tensor_device(two);
  uint64_t direct = COUNT(DIRECT_LAUNCH), pjrt = COUNT(PJRT_LAUNCH), interpreted = COUNT(FALLBACK);
  forget_calls();
  kiln_tensor *sum[1] = {0};
  kiln_error err;
  kiln_status status =
      kiln_run(add, OPTIONS(.device = id, .mode = mode), CALL(TENSORS(two, two), sum), &err);
  int executions = CALLS(LoadedExecutable_Execute), all_calls = 0;
  for (int slot = 0; slot < NUM_SLOTS; slot++) all_calls += spy.calls[slot];
  outcome seen = executions ? PJRT : all_calls || status != KILN_OK ? NO_PATH : DIRECT;
  bool fails = seen == NO_PATH && mode != KILN_MODE_AUTO_JIT;
  if (fails ? !status || !strstr(err.message, "no direct path") : status || !is_filled(sum[0], 4))
    stop("wrong end: ", status ? err.message : "", __FILE__, __LINE__);
  kiln_tensor_release(sum[0]);
  assert_int_equal(executions, seen == PJRT);
  assert_int_equal(COUNT(PJRT_LAUNCH) - pjrt, seen == PJRT);
  assert_int_equal(COUNT(DIRECT_LAUNCH) - direct, seen == DIRECT);
  assert_int_equal(COUNT(FALLBACK) - interpreted, seen == NO_PATH && !fails);
  assert_int_equal(kiln_rollout_path(context, id, mode) == KILN_PATH_PJRT, seen == PJRT);
  return seen;
}

static void check_type(const char *type, kiln_device_id id, const kiln_program *add, int *uses) {
  kiln_tensor *two = filled_on(id, 2);
  for (int i = 0; i < 16 * NUM_LISTINGS * NUM_MODES; i++) {
    setting s = {type, i / 16 / NUM_LISTINGS, i & 1, i & 2, i & 4, i & 8, i / 16 % NUM_LISTINGS};
    const struct row *r = row_for(s);
    uses[r - truth_table]++;
    kiln_error err;
    outcome seen = apply(s, &err) == KILN_OK ? observe(add, two, s.mode) : BAD_FLAGS;
    if (seen == BAD_FLAGS && !strstr(err.message, "only a plugin serves"))
      fail_msg("%s", err.message);
    if (seen != r->outcome)
      fail_msg("%s, case %d in %s: outcome %d, but row %td has %d", type, i, kiln_mode_name(s.mode),
               seen, r - truth_table, r->outcome);
  }
}

TEST(the_whole_truth_table_holds_in_every_mode) {
  for (int is_foreign = 0; is_foreign < 2; is_foreign++) {
    spy.is_foreign = is_foreign;
    USE_CONTEXT(SPY_FOR("CPU"), SPY_FOR("GPU"), SPY_FOR("NPU"));
    kiln_program *add = parse(ADD_PROGRAM);
    int uses[COUNT_OF(truth_table)] = {0};
    check_type("CPU", device_named("cpu:0"), add, uses);
    check_type("GPU", device_named("gpu:0"), add, uses);
    check_type("NPU", device_named("npu:0"), add, uses);
    for (size_t row = 0; row < COUNT_OF(uses); row++) assert_true(uses[row] > 0);
    assert_false(COUNT(PJRT_FALLBACK) || COUNT(PJRT_ERROR) || COUNT(DIRECT_ERROR));
    release_everything();
  }
}

TEST(by_default_only_a_plugins_own_devices_take_it) {
  USE_CONTEXT(SPY_FOR("CPU"), SPY_FOR("GPU"));
  for (kiln_mode mode = 0; mode < (int)NUM_MODES; mode++) {
    assert_int_equal(observe(parse(ADD_PROGRAM), filled_on(0, 2), mode), DIRECT);
    assert_int_equal(observe(parse(ADD_PROGRAM), filled_on(1, 2), mode), PJRT);
  }
}

TEST(a_member_may_have_an_ordinal_and_a_percentage) {
  static const struct {
    const char *allow, *deny;
    outcome outcomes[2];
  } cases[] = {
      {"--pjrt-allow=cpu:1", "--pjrt-deny=", {DIRECT, PJRT}},
      {"--pjrt-allow=CPU", "--pjrt-deny=Cpu:1", {PJRT, DIRECT}},
      {"--pjrt-allow=CPU:0@100,CPU:1@0", "--pjrt-deny=", {PJRT, DIRECT}},
      {"--pjrt-allow=CPU", "--pjrt-deny=CPU@0", {PJRT, PJRT}},
  };
  USE_CONTEXT(SPY_FOR("CPU"), "--cpu-device-count=2");
  kiln_program *add = parse(ADD_PROGRAM);
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    assert_ok(UPDATE(cases[i].allow, cases[i].deny));
    for (kiln_device_id id = 0; id < 2; id++)
      assert_int_equal(observe(add, filled_on(id, 2), KILN_MODE_LAUNCH), cases[i].outcomes[id]);
  }
}

/* Falling back */

TEST(a_failed_compile_falls_back_in_every_mode) {
  FAILURE(Client_Compile) = PJRT_Error_Code_INTERNAL;
  for (kiln_mode mode = 0; mode < (int)NUM_MODES; mode++) {
    USE_CONTEXT(SPY_FOR("CPU"), ALLOW_CPU);
    forget_calls();
    kiln_program *add = parse(ADD_PROGRAM);
    for (int i = 0; i < 3; i++) check_add(add, OPTIONS(.mode = mode));
    assert_int_equal(CALLS(Client_Compile), 1); /* the failure is remembered */
    assert_false(CALLS(LoadedExecutable_Execute) || COUNT(PJRT_LAUNCH) || COUNT(DIRECT_ERROR));
    assert_true(COUNT(DIRECT_LAUNCH) == 3 && COUNT(PJRT_ERROR) == 3 && COUNT(PJRT_FALLBACK) == 3);
    assert_string_equal(kiln_executable_describe(compile(add, OPTIONS(.mode = mode)))->path,
                        "direct");
  }
}

TEST(a_flag_a_named_path_or_the_lack_of_another_forbids_falling_back) {
  FAILURE(Client_Compile) = PJRT_Error_Code_INTERNAL;
  USE_CONTEXT(SPY_FOR("CPU"), SPY_FOR("NPU"), ALLOW_CPU);
  kiln_program *add = parse(ADD_PROGRAM);
  kiln_executable *e;
  const char *words = "plugin failed in PJRT_Client_Compile: the spy says no";
  assert_refused(kiln_compile(add, OPTIONS(.path = KILN_PATH_PJRT), &e, &err), KILN_EXTERNAL,
                 words);
  assert_refused(kiln_compile(add, ON_DEVICE(1), &e, &err), KILN_EXTERNAL, words);
  assert_ok(UPDATE("--no-pjrt-fallback"));
  kiln_tensor *two = filled_on(0, 2), *sum[1] = {0};
  for (kiln_mode mode = 0; mode < (int)NUM_MODES; mode++)
    assert_refused(kiln_run(add, OPTIONS(.mode = mode), CALL(TENSORS(two, two), sum), &err),
                   KILN_EXTERNAL, words);
  assert_int_equal(COUNT(PJRT_ERROR), 2 + NUM_MODES);
  assert_false(COUNT(PJRT_FALLBACK) || COUNT(DIRECT_LAUNCH) || COUNT(FALLBACK));
}

TEST(a_host_call_falls_back_whole_or_runs_between_the_plugins_clusters) {
  USE_CONTEXT(SPY_FOR("CPU"), SPY_FOR("NPU"), ALLOW_CPU);
  kiln_status fine = KILN_OK;
  register_twice(&fine);
  kiln_program *program = parse(HOST_CALL_PROGRAM);
  const kiln_compile_options *ways[] = {OPTIONS(.mode = KILN_MODE_LAUNCH),
                                        OPTIONS(.mode = KILN_MODE_AUTO_JIT),
                                        OPTIONS(.mode = KILN_MODE_AUTO_JIT, .device = 1)};
  for (size_t i = 0; i < COUNT_OF(ways); i++) {
    kiln_tensor *out[1] = {0};
    assert_ok(kiln_run(program, ways[i], CALL(TENSORS(filled_on(ways[i]->device, 3)), out), &err));
    assert_true(is_filled(adopt(out[0]), 6));
    assert_int_equal(CALLS(LoadedExecutable_Execute), 2 * i);
    assert_int_equal(COUNT(PJRT_FALLBACK), 1);
  }
}

/* Changing the lists */

typedef struct worker {
  const kiln_program *add; /* NULL for the one that changes the lists */
  kiln_mode mode;
  kiln_tensor *total, *one;
  int launches, failures;
} worker;

static atomic_bool is_changing;

/* After each change it waits for a launch on the new path. */
static void change_lists(worker *w) {
  for (int i = 0; i < 40; i++) {
    kiln_event_kind next = i % 2 ? KILN_EVENT_DIRECT_LAUNCH : KILN_EVENT_PJRT_LAUNCH;
    kiln_error err;
    w->failures += UPDATE(i % 2 ? "--pjrt-allow=" : ALLOW_CPU) != KILN_OK;
    for (uint64_t before = kiln_event_count(context, next);
         !w->failures && is_changing && kiln_event_count(context, next) == before;)
      sched_yield();
  }
}

static void *work(void *item) {
  worker *w = item;
  if (!w->add) change_lists(w);
  kiln_compile_options *options = DONATING(0);
  options->mode = w->mode;
  for (; w->add && is_changing && !w->failures; w->launches++, sched_yield())
    w->failures += kiln_run(w->add, options, CALL(TENSORS(w->total, w->one), TENSORS(w->total)),
                            NULL) != KILN_OK;
  is_changing = false;
  return NULL;
}

TEST(lists_change_while_threads_launch) {
  for (int is_foreign = 0; is_foreign < 2; is_foreign++) {
    spy.is_foreign = is_foreign;
    USE_CONTEXT(SPY_FOR("CPU"));
    forget_calls();
    worker workers[1 + NUM_MODES] = {0};
    for (kiln_mode mode = 0; mode < (int)NUM_MODES; mode++)
      workers[1 + mode] =
          (worker){parse(ADD_PROGRAM), mode, filled_on(0, 0), .one = filled_on(0, 1)};
    is_changing = true;
    RUN_TOGETHER(work, workers);
    uint64_t launches = 0;
    for (worker *w = workers; w < workers + COUNT_OF(workers); launches += w++->launches)
      assert_true(!w->failures && (!w->add || is_filled(w->total, (float)w->launches)));
    assert_int_equal(COUNT(PJRT_LAUNCH), CALLS(LoadedExecutable_Execute));
    assert_int_equal(COUNT(PJRT_LAUNCH) + COUNT(DIRECT_LAUNCH), launches);
    assert_true(COUNT(PJRT_LAUNCH) >= 20 && COUNT(DIRECT_LAUNCH) >= 20);
    release_everything();
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_SPY(the_whole_truth_table_holds_in_every_mode),
      WITH_SPY(by_default_only_a_plugins_own_devices_take_it),
      WITH_SPY(a_member_may_have_an_ordinal_and_a_percentage),
      WITH_SPY(a_failed_compile_falls_back_in_every_mode),
      WITH_SPY(a_flag_a_named_path_or_the_lack_of_another_forbids_falling_back),
      WITH_SPY(a_host_call_falls_back_whole_or_runs_between_the_plugins_clusters),
      WITH_SPY(lists_change_while_threads_launch),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
