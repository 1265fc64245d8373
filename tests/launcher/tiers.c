/* The walk from memory to disk to the compiler. Each new context stands for a new process. */
#include "launcher/core/executable.h"
#include "launcher/core/keys.h"
#include "launcher/core/lookup.h"
#include "tests/base/threads.h"
#include "tests/launcher/fixture.h"

#define RESTART() USE_CONTEXT("--threads=2")
#define NAMED(name) SUM_AND_DIFFERENCE(" loc(\"" name "\")")

/* Two products with a map after each, which makes a kernel for each layer. */
#define TWO_LAYERS(last_op)                                                                        \
  "func.func @main(%x: " MATRIX ") -> " MATRIX " {\n" SQUARE_LINE                                  \
  "  %t = stablehlo.tanh %0 : " MATRIX                                                             \
  "\n  %1 = " PRODUCT("%t", "%x") "  %2 = stablehlo." last_op " %1 : " MATRIX                      \
                                  "\n  return %2 : " MATRIX "\n}"

static void assert_adds(const kiln_program *program) {
  kiln_tensor *inputs[] = {filled(f32x8, 1), filled(f32x8, 2)}, *outputs[] = {filled(f32x8, 0)};
  assert_ok(kiln_run(program, NULL, CALL(inputs, outputs), &err));
  assert_true(is_filled(outputs[0], 3));
}

static store_key spelling_key(const kiln_program *program) {
  return (store_key){ENTRY_PROGRAM, program->spelling};
}

static size_t payload_size(store_key key) {
  store_entry entry;
  assert_true(store_get(context->store, key, &entry));
  size_t size = entry.payload_size;
  store_entry_free(&entry);
  return size;
}

static signature signature_of(const kiln_program *program, const kiln_compile_options *options) {
  signature s;
  assert_ok(signature_form(program, options ? options : ON_DEVICE(0), &direct_path, &s, &err));
  return s;
}

static atomic_int reads;
static const store_ops *real_ops;

static kiln_status count_read(store *s, store_key key, store_entry *out, store_answer *answer,
                              kiln_error *err) {
  reads++;
  return real_ops->get(s, key, out, answer, err);
}

static void count_reads(void) {
  static store_ops counting;
  real_ops = context->store->ops;
  counting = *real_ops;
  counting.get = count_read;
  context->store->ops = &counting;
  reads = 0;
}

TEST(a_warm_start_reads_one_entry_and_neither_parses_nor_compiles) {
  assert_string_equal(tier_of(ADD_PROGRAM, NULL), "compiled");
  assert_true(COUNT(PARSE) == 1 && COUNT(MISS) == 1 && COUNT(COMPILE) == 1 && COUNT(STORE) == 1);
  RESTART();
  count_reads();
  kiln_program *program = parse(ADD_PROGRAM);
  const kiln_executable_info *info = kiln_executable_describe(compile(program, NULL));
  assert_string_equal(info->cache, "disk");
  assert_true(info->compile_ms == 0 && info->load_ms > 0);
  assert_adds(program);
  assert_int_equal(reads, 1);
  assert_true(COUNT(DISK_HIT) == 1 && COUNT(MEMORY_HIT) == 1);
  assert_int_equal(COUNT(PARSE) + COUNT(MISS) + COUNT(COMPILE) + COUNT(STORE), 0);
}

TEST(a_warm_program_has_its_interface_and_parses_its_own_copy_when_needed) {
  char text[] = SUM_AND_DIFFERENCE(" {tf.aliasing_output = 1 : i32} loc(\"first\")");
  tier_of(text, NULL);
  RESTART();
  kiln_program *program = parse(text);
  memset(text, '?', sizeof text);
  assert_string_equal(kiln_program_entry(program), "main");
  assert_true(kiln_program_num_arguments(program) == 2 && kiln_program_num_results(program) == 2);
  assert_string_equal(kiln_program_argument(program, 0)->name, "first");
  assert_int_equal(kiln_program_argument(program, 0)->alias, 1);
  assert_int_equal(kiln_program_result(program, 1)->type.dims[0], 8);
  assert_int_equal(COUNT(PARSE), 0);
  kiln_tensor *inputs[] = {filled(f32x8, 5), filled(f32x8, 2)};
  kiln_tensor *outputs[] = {filled(f32x8, 0), filled(f32x8, 0)};
  assert_ok(kiln_interpret(program, CALL(inputs, outputs), &err));
  assert_true(is_filled(outputs[0], 7) && is_filled(outputs[1], 3));
  assert_string_equal(kiln_executable_describe(compile(program, DONATING(0)))->cache, "compiled");
  assert_int_equal(COUNT(PARSE), 1);
}

TEST(another_spelling_hits_keeps_its_names_and_is_warm_next_time) {
  tier_of(NAMED("first"), NULL);
  for (int start = 0; start < 2; start++) {
    RESTART();
    assert_string_equal(tier_of(NAMED("second"), NULL), "disk");
    assert_int_equal(COUNT(PARSE), start == 0);
    assert_string_equal(kiln_program_argument(parse(NAMED("first")), 0)->name, "first");
    assert_string_equal(kiln_program_argument(parse(NAMED("second")), 0)->name, "second");
  }
}

TEST(each_signature_of_a_spelling_is_stored_once_and_found_unparsed) {
  kiln_program *program = parse(NAMED("x"));
  compile(program, DONATING(0));
  compile(program, NULL);
  size_t first = payload_size((store_key){ENTRY_ARTIFACT, signature_of(program, DONATING(0)).key});
  assert_int_equal(first, sizeof(digest));
  RESTART();
  assert_string_equal(tier_of(NAMED("x"), NULL), "disk");
  assert_string_equal(tier_of(NAMED("x"), DONATING(0)), "disk");
  assert_int_equal(COUNT(PARSE), 0);
}

TEST(the_entry_name_enters_a_spelling) {
  static const char text[] = ADD_PROGRAM "\nfunc.func @other() {\n  return\n}";
  tier_of(text, NULL);
  RESTART();
  kiln_program *other;
  kiln_program_options options = {.struct_size = sizeof options, .entry = "other"};
  assert_ok(kiln_program_create(context, text, strlen(text), &options, &other, &err));
  assert_int_equal(kiln_program_num_arguments(other), 0);
  kiln_program_release(other);
}

TEST(the_build_and_the_target_enter_every_key_but_threads_and_ordinals_do_not) {
  tier_of(ADD_PROGRAM, ON_DEVICE(1));
  USE_CONTEXT("--threads=1");
  assert_string_equal(tier_of(ADD_PROGRAM, NULL), "disk");
  for (int change = 0; change < 2; change++) {
    RESTART();
    digest build = context->build;
    target t = context->target;
    if (change)
      build.low++;
    else
      t.features[sizeof t.features - 2]++;
    context->key_base = key_of_target(build, &t, &context->flags);
    context->manager.entries[0].key_base = context->key_base;
    assert_string_equal(tier_of(ADD_PROGRAM, NULL), "compiled");
    assert_true(COUNT(PARSE) == 1 && COUNT(KERNEL_HIT) == 0);
  }
}

TEST(a_changed_layer_compiles_only_its_own_kernel) {
  USE_CONTEXT("--no-disk-cache");
  for (int from_disk = 0; from_disk < 2; from_disk++) {
    tier_of(TWO_LAYERS("abs"), NULL);
    uint64_t kernels = COUNT(KERNEL_COMPILE);
    assert_true(kernels >= 2);
    if (from_disk) RESTART();
    uint64_t before = COUNT(KERNEL_COMPILE);
    kiln_executable *e = compile(parse(TWO_LAYERS("negate")), NULL);
    assert_int_equal(COUNT(KERNEL_COMPILE) - before, 1);
    assert_int_equal(COUNT(KERNEL_HIT), kernels - 1);
    kiln_tensor *inputs[] = {filled(matrix, 1)}, *outputs[] = {filled(matrix, 0)};
    assert_ok(kiln_launch(e, CALL(inputs, outputs), &err));
    assert_true(is_filled(outputs[0], -SIDE));
    RESTART();
  }
}

/* Changes a byte and stores the entry again, so that its checksum is right. */
static void spoil(store_key key, size_t offset) {
  store_entry entry;
  assert_true(store_get(context->store, key, &entry));
  ((unsigned char *)entry.payload)[offset] ^= 0xff;
  assert_true(store_put(context->store, key, &entry));
  store_entry_free(&entry);
}

static void assert_recovers(void) {
  RESTART();
  assert_adds(parse(ADD_PROGRAM));
  assert_true(COUNT(COMPILE) > 0);
  RESTART();
  assert_adds(parse(ADD_PROGRAM));
  assert_int_equal(COUNT(PARSE) + COUNT(COMPILE) + COUNT(DAMAGE), 0);
}

TEST(an_entry_that_does_not_load_is_a_miss_and_is_replaced) {
  kiln_program *program = parse(ADD_PROGRAM);
  compile(program, NULL);
  store_key key = spelling_key(program);
  spoil(key, 0);
  assert_recovers();
  spoil(key, payload_size(key) - 1);
  assert_recovers();
}

TEST(a_kernel_that_does_not_load_is_compiled_again_and_replaced) {
  kiln_program *program = parse(ADD_PROGRAM);
  signature s = signature_of(program, NULL);
  cache_hold hold;
  assert_ok(lookup_acquire(&(lookup){.signature = &s}, &hold, &err));
  digest kernel = ((direct_executable *)hold.executable)->plan.kernels[0];
  cache_release(&hold);
  spoil((store_key){ENTRY_KERNEL, key_of_kernel(context->key_base, kernel)}, 0);
  spoil(spelling_key(program), 0);
  assert_recovers();
  spoil(spelling_key(program), 0);
  RESTART();
  assert_adds(parse(ADD_PROGRAM));
  assert_true(COUNT(KERNEL_HIT) == 1 && COUNT(KERNEL_COMPILE) == 0);
}

TEST(a_link_to_an_entry_of_another_signature_is_a_miss) {
  kiln_program *program = parse(NAMED("x"));
  compile(program, NULL);
  store_entry link = {.payload = &program->spelling, .payload_size = sizeof(digest)};
  store_key key = {ENTRY_ARTIFACT, signature_of(program, DONATING(0)).key};
  assert_true(store_put(context->store, key, &link));
  RESTART();
  assert_string_equal(tier_of(NAMED("x"), DONATING(0)), "compiled");
  RESTART();
  assert_string_equal(tier_of(NAMED("x"), DONATING(0)), "disk");
  assert_string_equal(tier_of(NAMED("x"), NULL), "disk");
}

TEST(a_required_entry_is_an_error_only_while_it_is_missing) {
  USE_CONTEXT("--require-cached", "--compile-policy=async");
  kiln_program *program = parse(ADD_PROGRAM);
  kiln_tensor *inputs[] = {filled(f32x8, 1), filled(f32x8, 2)}, *outputs[] = {filled(f32x8, 0)};
  assert_refused(kiln_run(program, NULL, CALL(inputs, outputs), &err), KILN_NOT_FOUND,
                 "--require-cached");
  assert_true(COUNT(MISS) == 1 && COUNT(COMPILE) == 0);
  RESTART();
  tier_of(ADD_PROGRAM, NULL);
  assert_string_equal(kiln_executable_describe(compile(program, NULL))->cache, "disk");
}

TEST(flags_keep_a_context_from_the_disk) {
  static const char *const settings[] = {"--no-disk-cache", "--cache-device-types=GPU,CP",
                                         "--cache-read-only", "--cache-device-types=GPU,cpu"};
  for (size_t i = 0; i < COUNT_OF(settings); i++) {
    USE_CONTEXT(settings[i]);
    assert_string_equal(tier_of(ADD_PROGRAM, NULL), "compiled");
  }
  for (size_t i = 0; i < COUNT_OF(settings); i++) {
    USE_CONTEXT(settings[i]);
    assert_string_equal(tier_of(ADD_PROGRAM, NULL), i < 2 ? "compiled" : "disk");
  }
}

TEST(a_foreign_target_fills_the_disk_but_never_runs) {
  for (int start = 0; start < 2; start++) {
#ifdef __x86_64__
    USE_CONTEXT("--target=aarch64");
#else
    USE_CONTEXT("--target=x86-64");
#endif
    signature s = signature_of(parse(ADD_PROGRAM), NULL);
    assert_int_equal(lookup_peek(&s) != NULL, start);
    kiln_executable_info info;
    assert_ok(lookup_fill(&s, &info, &err));
    assert_string_equal(info.cache, start ? "disk" : "compiled");
    assert_int_equal(info.kernels, 1);
    kiln_executable *e;
    assert_refused(kiln_compile(s.program, NULL, &e, &err), KILN_INVALID_ARGUMENT, "cannot run");
  }
  RESTART();
  assert_string_equal(tier_of(ADD_PROGRAM, NULL), "compiled");
}

static void *compile_in_thread(void *item) {
  kiln_executable *e;
  kiln_compile(*(kiln_program **)item, NULL, &e, NULL);
  kiln_executable_release(e);
  return NULL;
}

TEST(contexts_that_share_a_disk_compile_once_whatever_their_spellings) {
  kiln_program *programs[8];
  for (size_t i = 0; i < COUNT_OF(programs); i++) {
    RESTART();
    programs[i] = parse(i % 2 ? CUBE_PROGRAM : "\n" CUBE_PROGRAM);
  }
  RUN_TOGETHER(compile_in_thread, programs);
  uint64_t compiles = 0, hits = 0;
  for (size_t i = 0; i < COUNT_OF(programs); i++) {
    compiles += kiln_event_count(programs[i]->context, KILN_EVENT_COMPILE);
    hits += kiln_event_count(programs[i]->context, KILN_EVENT_DISK_HIT);
  }
  assert_int_equal(compiles, 1);
  assert_int_equal(hits, COUNT_OF(programs) - 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_warm_start_reads_one_entry_and_neither_parses_nor_compiles),
      WITH_CONTEXT(a_warm_program_has_its_interface_and_parses_its_own_copy_when_needed),
      WITH_CONTEXT(another_spelling_hits_keeps_its_names_and_is_warm_next_time),
      WITH_CONTEXT(each_signature_of_a_spelling_is_stored_once_and_found_unparsed),
      WITH_CONTEXT(the_entry_name_enters_a_spelling),
      WITH_CONTEXT(the_build_and_the_target_enter_every_key_but_threads_and_ordinals_do_not),
      WITH_CONTEXT(a_changed_layer_compiles_only_its_own_kernel),
      WITH_CONTEXT(an_entry_that_does_not_load_is_a_miss_and_is_replaced),
      WITH_CONTEXT(a_kernel_that_does_not_load_is_compiled_again_and_replaced),
      WITH_CONTEXT(a_link_to_an_entry_of_another_signature_is_a_miss),
      WITH_CONTEXT(a_required_entry_is_an_error_only_while_it_is_missing),
      WITH_CONTEXT(flags_keep_a_context_from_the_disk),
      WITH_CONTEXT(a_foreign_target_fills_the_disk_but_never_runs),
      WITH_CONTEXT(contexts_that_share_a_disk_compile_once_whatever_their_spellings),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
