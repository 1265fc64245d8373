/* Where programs are cut, as kiln_emit shows it. */
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "tests/launcher/modes/programs.h"

#define READ_IN(container, r, name)                                                                \
  "%" r " = stablehlo.custom_call @kiln.read_variable() {shared_name = \"" name "\", " container   \
  "has_side_effect = true} : () -> " T8 "\n"
#define ASSIGN_IN(container, name, x)                                                              \
  "stablehlo.custom_call @kiln.assign_variable(%" x ") {shared_name = \"" name "\", " container    \
  "has_side_effect = true} : (" T8 ") -> ()\n"
#define READ(r, name) READ_IN("", r, name)
#define ASSIGN(name, x) ASSIGN_IN("", name, x)
#define IN(name) "container = \"" name "\", "

/* Valid until the next call. */
static const char *emit(const char *text, const kiln_compile_options *options, const char *stage) {
  static char *last;
  kiln_text_release(last);
  last = NULL;
  assert_ok(kiln_emit(parse(text), options, NULL, stage, &last, &err));
  return last;
}

static const char *listing(const char *text) {
  return emit(text, NULL, "clusters");
}

/* An op's name or a custom call's target, from its line of the listing. */
static void put_word(bytes *out, const char *line) {
  const char *name = strchr(line, '.') + 1;
  if (!strncmp(name, "custom_call @", 13)) name += 13;
  if (!strncmp(name, "kiln.", 5)) name += 5;
  bytes_printf(out, "%.*s", (int)strcspn(name, " ,:\n_"), name);
}

/* The pieces in their order: "0[add multiply] log 1[subtract]", with each cluster's CPU. */
static void assert_cut_as(const char *listed, const char *expected) {
  bytes out = {0};
  bool in_cluster = false;
  for (const char *line = listed; *(line = strchr(line, '\n') + 1);) {
    line += strspn(line, " ");
    bool is_member = !strncmp(line, "stablehlo.", 10);
    if (in_cluster && !is_member) bytes_printf(&out, "]");
    if (out.size && out.data[out.size - 1] != '[') bytes_printf(&out, " ");
    in_cluster = is_member || !strncmp(line, "cluster", 7);
    if (!is_member && in_cluster)
      bytes_printf(&out, "%c[", strstr(line, "CPU:")[4]);
    else if (line[strcspn(line, "\n") - 1] == ':')
      bytes_printf(&out, "|");
    else
      put_word(&out, line);
  }
  bytes_printf(&out, "%s", in_cluster ? "]" : "");
  assert_string_equal(out.data, expected);
  bytes_free(&out);
}
#define assert_cut(text, expected) assert_cut_as(listing(text), expected)
#define assert_says(text, words) assert_non_null(strstr(listing(text), words))

#define CHAIN                                                                                      \
  MAIN(SPLAT("k", 2.0) OP("0", "add", "a", "k") OP("1", "multiply", "0", "b")                      \
           OP("2", "subtract", "1", "k") OP("3", "maximum", "2", "a")                              \
               OP("4", "minimum", "3", "b"),                                                       \
       "4")
#define PLAIN_LOOP MAIN(LOOP("r", 3, "a", OP("y", "multiply", "x", "b"), "y"), "r#1")

TEST(a_program_with_nothing_in_the_way_is_one_cluster) {
  assert_cut(CHAIN, "0[add multiply subtract maximum minimum]");
  assert_cut(PLAIN_LOOP, "0[while]");
  assert_cut(MAIN("", "a"), "");
}

TEST(a_path_through_a_host_call_keeps_its_ends_apart) {
  const char *text =
      MAIN(OP("0", "add", "a", "b") PURE("1", "0") OP("2", "subtract", "0", "1"), "2");
  assert_cut(text, "0[add] twice 0[subtract]");
  assert_says(text, "extern stablehlo.custom_call @twice, line 3: it is a host call");
}

TEST(work_between_independent_host_calls_is_gathered) {
  assert_cut(MAIN(OP("0", "add", "a", "b") PURE("1", "0") OP("2", "multiply", "1", "1")
                      OP("3", "subtract", "a", "b") PURE("4", "3") OP("5", "maximum", "2", "4"),
                  "5"),
             "0[add subtract] twice twice 0[multiply maximum]");
}

TEST(effects_keep_their_order) {
  assert_cut(MAIN(PURE("0", "a") OP("1", "add", "0", "b") EFFECT("first", "1") EFFECT("second", "a")
                      PURE("2", "b"),
                  "2"),
             "twice twice 0[add] first second");
}

TEST(a_loop_that_may_never_end_keeps_its_place_among_effects) {
  assert_cut(MAIN(EFFECT("before", "a") FOREVER("") EFFECT("after", "a"), "a"),
             "before 0[while] after");
}

TEST(a_broadcast_goes_with_its_user) {
  assert_cut(MAIN("%0 = stablehlo.iota dim = 0 : " T8 "\n" OP("1", "add", "a", "b") PURE("2", "1")
                      OP("3", "multiply", "0", "2"),
                  "3"),
             "0[add] twice 0[iota multiply]");
}

/* The first access comes late. A second that need not wait for it runs at once. */
#define LATE PURE("p", "a") OP("late", "add", "p", "p")
#define LATE_WRITE(container) LATE ASSIGN_IN(container, "v", "late")

TEST(each_variable_keeps_the_order_of_its_accesses) {
  const char *waits = "twice 0[add] assign read";
  assert_cut(MAIN(LATE_WRITE("") READ("r", "v"), "r"), waits);
  assert_cut(MAIN(LATE_WRITE(IN("c")) READ_IN(IN("c"), "r", "v"), "r"), waits);
  assert_cut(MAIN(LATE_WRITE(IN("c")) READ("r", "v"), "r"), waits);
  assert_cut(MAIN(LATE_WRITE("") READ_IN(IN("c"), "r", "v"), "r"), waits);
  assert_cut(MAIN(LATE_WRITE("") ASSIGN("v", "b"), "a"), "twice 0[add] assign assign");
  assert_cut(MAIN(LATE_WRITE("") LOG("b"), "a"), "twice 0[add] assign log");
  assert_cut(MAIN(LATE LOG("late") READ("r", "v"), "r"), "twice 0[add] log read");
}

TEST(different_variables_commute) {
  const char *passes = "twice read 0[add] assign";
  assert_cut(MAIN(LATE_WRITE("") READ("r", "w"), "r"), passes);
  assert_cut(MAIN(LATE_WRITE(IN("c")) READ_IN(IN("d"), "r", "v"), "r"), passes);
  assert_cut(MAIN(READ("0", "v") OP("1", "add", "0", "a") ASSIGN("v", "1") READ("2", "w")
                      OP("3", "subtract", "2", "a") ASSIGN("w", "3"),
                  "a"),
             "read read 0[add subtract] assign assign");
}

#define LATE_READ LATE LOOP("l", 1, "late", READ("y", "v"), "y")

TEST(reads_commute_but_a_write_waits_for_them) {
  assert_cut(MAIN(LATE_READ READ("r", "v"), "r"),
             "twice read 0[add] while | 0[compare] | 0[add] read");
  assert_cut(MAIN(LATE_READ ASSIGN("v", "b"), "a"),
             "twice 0[add] while | 0[compare] | 0[add] read assign");
}

TEST(ops_run_where_they_are_placed_and_others_follow) {
  assert_cut(MAIN(OP("0", "add", "a", "b") OP_ON("cpu:1", "1", "multiply", "0", "0")
                      OP("2", "subtract", "1", "b") OP_ON("/device:CPU:0", "3", "maximum", "2", "2")
                          OP("4", "minimum", "a", "b"),
                  "3"),
             "0[minimum] 1[add multiply subtract] 0[maximum]");
  assert_cut_as(
      emit(MAIN(OP_ON("/device:CPU", "0", "add", "a", "b"), "0"), ON_DEVICE(1), "clusters"),
      "1[add]");
  char *text;
  assert_refused(kiln_emit(parse(MAIN(OP_ON("cpu:7", "0", "add", "a", "b"), "0")), NULL, NULL,
                           "clusters", &text, &err),
                 KILN_NOT_FOUND, "the device of stablehlo.add on line 2");
}

TEST(calls_are_looked_through_and_pass_on_their_device) {
#define CALLEE                                                                                     \
  "func.func private @f(%x: " T8 ") -> " T8 " {\n" OP("0", "add", "x", "x") PURE("1", "0")         \
      OP("2", "multiply", "1", "1") "return %2 : " T8 "\n}"
#define CALL_F(r, x, attributes) "%" r " = call @f(%" x ") " attributes " : (" T8 ") -> " T8 "\n"
  assert_cut(MAIN(CALL_F("0", "a", "") CALL_F("1", "0", ""), "1") CALLEE,
             "0[add] twice 0[multiply add] twice 0[multiply]");
  assert_cut(MAIN(CALL_F("0", "a", "{device = \"cpu:1\"}"), "0") CALLEE,
             "1[add] twice 1[multiply]");
}

TEST(a_loop_is_opened_for_what_it_holds) {
  const char *logs = MAIN(LOOP("r", 3, "a", OP("y", "multiply", "x", "b") LOG("y"), "y"), "r#1");
  assert_cut(logs, "while | 0[compare] | 0[multiply add] log");
  assert_says(logs, "it holds an op that stays out");
  assert_cut(MAIN(LOOP("r", 3, "a", OP_ON("cpu:1", "y", "multiply", "x", "b"), "y"), "r#1"),
             "1[while]");
  assert_says(
      MAIN(LOOP("r", 3, "a",
                OP_ON("cpu:1", "y", "multiply", "x", "b") OP_ON("cpu:0", "z", "add", "y", "b"),
                "z"),
           "r#1"),
      "it holds ops of several devices");
}

TEST(sizes_are_bounded_and_constants_do_not_count) {
  USE_CONTEXT("--max-cluster-size=2");
  assert_cut(CHAIN, "0[add multiply] 0[subtract maximum] 0[minimum]");
  assert_says(PLAIN_LOOP, "it is above --max-cluster-size");
  USE_CONTEXT("--max-cluster-size=3", "--min-cluster-size=3");
  assert_cut(CHAIN, "0[add multiply subtract] maximum minimum");
  assert_says(CHAIN, "below --min-cluster-size");
  USE_CONTEXT("--min-cluster-size=100");
  assert_cut(PLAIN_LOOP, "0[while]");
}

TEST(lists_take_ops_and_groups) {
  USE_CONTEXT("--cluster-exclude-ops=stablehlo.multiply, maximum");
  assert_cut(CHAIN, "0[add] multiply 0[subtract] maximum 0[minimum]");
  assert_says(CHAIN, "it is in --cluster-exclude-ops");
  USE_CONTEXT("--ops-to-cluster=RED,add,multiply");
  assert_cut(CHAIN, "0[add multiply] subtract maximum minimum");
  assert_says(CHAIN, "it is not in --ops-to-cluster");
  USE_CONTEXT("--ops-to-cluster=PW", "--cluster-exclude-ops=add");
  assert_cut(PLAIN_LOOP, "while | 0[compare] | 0[multiply] add");
}

static kiln_status open_with(const char *flag, kiln_error *err) {
  kiln_context *opened;
  kiln_context_options options = {.struct_size = sizeof options, .flags = &flag, .num_flags = 1};
  TRY(kiln_context_create(&options, &opened, err));
  kiln_context_release(opened);
  return KILN_OK;
}

TEST(unknown_names_in_lists_are_refused_with_the_nearest) {
  assert_refused(open_with("--ops-to-cluster=add,multipy", &err), KILN_INVALID_ARGUMENT,
                 "--ops-to-cluster: unknown op or group 'multipy'; did you mean 'multiply'?");
  assert_refused(open_with("--cluster-exclude-ops=FUSABLE", &err), KILN_INVALID_ARGUMENT,
                 "did you mean 'FUSIBLE'?");
  assert_refused(open_with("--ops-to-cluster=stablehlo.tahn", &err), KILN_INVALID_ARGUMENT,
                 "did you mean 'stablehlo.tan");
  assert_refused(open_with("--ops-to-cluster=acos", &err), KILN_INVALID_ARGUMENT,
                 "chlo.acos becomes other ops");
}

TEST(each_unit_of_fuel_admits_one_more_op) {
  static const char *const cuts[] = {
      "while | compare | multiply add", "while | 0[compare] | multiply add",
      "while | 0[compare] | 0[multiply] add", "while | 0[compare] | 0[multiply add]", "0[while]"};
  for (size_t fuel = 0; fuel < COUNT_OF(cuts); fuel++) {
    char flag[32];
    snprintf(flag, sizeof flag, "--clustering-fuel=%zu", fuel);
    USE_CONTEXT(flag);
    assert_cut(PLAIN_LOOP, cuts[fuel]);
    if (fuel < 4) assert_says(PLAIN_LOOP, "--clustering-fuel ran out");
  }
}

TEST(on_demand_makes_each_op_a_cluster_whatever_the_flags) {
  USE_CONTEXT("--clustering-fuel=0", "--min-cluster-size=4");
  const kiln_compile_options *on_demand = OPTIONS(.mode = KILN_MODE_ON_DEMAND);
  assert_cut_as(emit(PLAIN_LOOP, on_demand, "clusters"), "while | 0[compare] | 0[multiply] 0[add]");
}

TEST(the_graph_has_the_reasons_and_keeps_users_text_as_text) {
  const char *text = MAIN(OP("0", "add", "a", "b") EFFECT("\"x\\\"];\\0A\\\\\"", "0"), "0");
  const char *dot = emit(text, NULL, "dot");
  assert_non_null(strstr(dot, "subgraph cluster_0 {"));
  assert_non_null(strstr(dot, "@x\\\\22];\\\\0A\\\\5C, line 3\\nit is a host call\""));
  assert_non_null(strstr(dot, "\"op0_0\" -> \"op1_0\";"));
  assert_says(text, "@x\\22];\\0A\\5C, line 3");
}

TEST(a_long_chain_is_cut_at_every_host_call) {
  bytes text = {0};
  bytes_printf(&text, "func.func @main(%%v0: " T8 ") -> " T8 " {\n");
  for (int i = 0; i < 20000; i++)
    if (i % 4 == 3)
      bytes_printf(&text, "%%v%d = stablehlo.custom_call @f(%%v%d) : (" T8 ") -> " T8 "\n", i + 1,
                   i);
    else
      bytes_printf(&text, "%%v%d = stablehlo.add %%v%d, %%v0 : " T8 "\n", i + 1, i);
  bytes_printf(&text, "return %%v20000 : " T8 "\n}");
  assert_says(text.data, "@main: 5000 clusters, 5000 ops outside");
  bytes_free(&text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_program_with_nothing_in_the_way_is_one_cluster),
      WITH_CONTEXT(a_path_through_a_host_call_keeps_its_ends_apart),
      WITH_CONTEXT(work_between_independent_host_calls_is_gathered),
      WITH_CONTEXT(effects_keep_their_order),
      WITH_CONTEXT(a_loop_that_may_never_end_keeps_its_place_among_effects),
      WITH_CONTEXT(a_broadcast_goes_with_its_user),
      WITH_CONTEXT(each_variable_keeps_the_order_of_its_accesses),
      WITH_CONTEXT(different_variables_commute),
      WITH_CONTEXT(reads_commute_but_a_write_waits_for_them),
      WITH_CONTEXT(ops_run_where_they_are_placed_and_others_follow),
      WITH_CONTEXT(calls_are_looked_through_and_pass_on_their_device),
      WITH_CONTEXT(a_loop_is_opened_for_what_it_holds),
      WITH_CONTEXT(sizes_are_bounded_and_constants_do_not_count),
      WITH_CONTEXT(lists_take_ops_and_groups),
      WITH_CONTEXT(unknown_names_in_lists_are_refused_with_the_nearest),
      WITH_CONTEXT(each_unit_of_fuel_admits_one_more_op),
      WITH_CONTEXT(on_demand_makes_each_op_a_cluster_whatever_the_flags),
      WITH_CONTEXT(the_graph_has_the_reasons_and_keeps_users_text_as_text),
      WITH_CONTEXT(a_long_chain_is_cut_at_every_host_call),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
