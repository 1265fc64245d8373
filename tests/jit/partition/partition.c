/* What the partitioner moves, chooses and refuses. The tests in tests/jax check the values. */
#include "jit/partition/partition.h"

#include "tests/base/allocations.h"
#include "tests/jit/ir/modules.h"

enum { DEVICES = 4 };

static kiln_status summarise(const ir_function *entry, const sharding *shardings, bytes *out,
                             kiln_error *err) {
  const ir_op **externs;
  size_t count;
  TRY(ir_list_externs(entry, &externs, &count, err));
  for (size_t i = 0; i < count; i++)
    if (externs[i]->code != OP_CUSTOM_CALL)
      bytes_printf(out, "%s%s", out->size ? " " : "", strchr(op_name(externs[i]->code), '.') + 1);
  free(externs);
  bytes_printf(out, ";");
  const ir_region *body = &entry->body;
  for (int i = 0, arguments = body->num_arguments; i < arguments + body->num_yields; i++) {
    const ir_value *value = i < arguments ? &body->arguments[i] : body->yields[i - arguments];
    bytes_printf(out, " ");
    sharding_print(&shardings[i], value->type.rank, DEVICES, out);
  }
  return bytes_check(out, err);
}

static kiln_status partition(const char *text, size_t size, ir_module **out,
                             const sharding **shardings, kiln_error *err) {
  ir_annotations annotations = {.num_devices = DEVICES};
  ir_module *whole;
  TRY(ir_read_annotated(text, size, "test.mlir", &annotations, &whole, err));
  const ir_function *entry;
  kiln_status status = ir_find_entry(whole, NULL, &entry, err);
  if (status == KILN_OK) status = ir_partition(entry, &annotations, out, shardings, err);
  ir_module_free(whole);
  return status;
}

static kiln_status try_partition(const bytes *text, bytes *summary, kiln_error *err) {
  ir_module *tiled;
  const sharding *shardings;
  TRY(partition(text->data, text->size, &tiled, &shardings, err));
  kiln_status status = summarise(entry_of(tiled), shardings, summary, err);
  ir_module_free(tiled);
  return status;
}

static void for_each_program(void (*visit)(const char *heading, bytes *text)) {
  bytes all = read_file("tests/jit/partition/programs.mlir");
  int count = 0;
  for (char *next = strstr(all.data, "\n\n// "); next; count++) {
    char *heading = next + strlen("\n\n// "), *body = strchr(heading, '\n');
    next = strstr(body, "\n\n// ");
    *body++ = '\0';
    bytes text = {0};
    bytes_printf(&text, "sdy.mesh @grid = <[\"a\"=2, \"b\"=2]>\n");
    bytes_append(&text, body, next ? (size_t)(next - body) : strlen(body));
    visit(heading, &text);
    bytes_free(&text);
  }
  assert_true(count > 10);
  bytes_free(&all);
}

static void check_heading(const char *heading, bytes *text) {
  kiln_error err;
  bytes summary = {0};
  kiln_status status = try_partition(text, &summary, &err);
  if (*heading != '!')
    assert_string_equal(status == KILN_OK ? summary.data : err.message, heading);
  else if (status == KILN_OK || !strstr(err.message, heading + strlen("! ")))
    stop("not refused with: ", heading, __FILE__, __LINE__);
  bytes_free(&summary);
}

TEST(each_program_fares_as_its_heading_says) {
  for_each_program(check_heading);
}

static void mistype(const char *heading, bytes *text) {
  (void)heading;
  for (size_t at = 0; at < text->size; at++) {
    char original = text->data[at];
    for (const char *typo = "014a?,}"; *typo; typo++) {
      kiln_error err;
      bytes summary = {0};
      text->data[at] = *typo;
      assert_int_not_equal(try_partition(text, &summary, &err), KILN_INTERNAL);
      bytes_free(&summary);
    }
    text->data[at] = original;
  }
}

TEST(a_mistyped_program_is_partitioned_or_refused) {
  for_each_program(mistype);
}

static const bytes *current_text;

static kiln_status partition_current(kiln_error *err) {
  bytes summary = {0};
  kiln_status status = try_partition(current_text, &summary, err);
  bytes_free(&summary);
  return status;
}

static void starve(const char *heading, bytes *text) {
  current_text = text;
  if (*heading != '!') fail_each_allocation(partition_current);
}

TEST(running_out_of_memory_leaks_nothing) {
  for_each_program(starve);
}

TEST(donors_go_to_results_whose_tiles_are_alike) {
  static const char text[] =
      "func.func @main(%x: tensor<4xf32> {jax.buffer_donor = true, mhlo.sharding = "
      "\"{devices=[4]<=[4]}\"}, %y: tensor<4xf32> {jax.buffer_donor = true}, %z: tensor<4xf32> "
      "{jax.buffer_donor = true}) -> (tensor<4xf32>, tensor<4xf32>) {"
      "  return %y, %x : tensor<4xf32>, tensor<4xf32> }";
  ir_module *tiled;
  const sharding *shardings;
  assert_ok(partition(text, strlen(text), &tiled, &shardings, &err));
  assert_memory_equal(entry_of(tiled)->aliases, ((int32_t[]){1, 0, -1}), 3 * sizeof(int32_t));
  ir_module_free(tiled);
}

/* Each loop's carry gains its cut from the one inside it. */
TEST(nested_loops_do_not_multiply_the_work) {
  enum { DEPTH = 60 };
  bytes text = {0}, summary = {0};
  bytes_printf(&text, "func.func @main(%%x: tensor<4xi8> {mhlo.sharding = \"{devices=[4]<=[4]}\"}, "
                      "%%w: tensor<4xi8>, %%go: tensor<i1>) -> tensor<4xi8> {\n");
  for (int i = 0; i < DEPTH; i++)
    bytes_printf(&text,
                 "%%r%d = stablehlo.while(%%c%d = %%w) : tensor<4xi8> "
                 "cond { stablehlo.return %%go : tensor<i1> } do {\n",
                 i, i);
  bytes_printf(&text, "%%r%d = stablehlo.negate %%x : tensor<4xi8>\n", DEPTH);
  for (int i = DEPTH; i >= 0; i--) bytes_printf(&text, "return %%r%d : tensor<4xi8> }\n", i);
  assert_ok(try_partition(&text, &summary, &err));
  assert_string_equal(
      summary.data,
      "partition_id; {devices=[4]0,1,2,3} {replicated} {replicated} {devices=[4]0,1,2,3}");
  bytes_free(&text);
  bytes_free(&summary);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_program_fares_as_its_heading_says),
      cmocka_unit_test(a_mistyped_program_is_partitioned_or_refused),
      cmocka_unit_test(running_out_of_memory_leaks_nothing),
      cmocka_unit_test(donors_go_to_results_whose_tiles_are_alike),
      cmocka_unit_test(nested_loops_do_not_multiply_the_work),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
