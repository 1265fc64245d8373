/* The wrapping mode, in front of a plugin that misbehaves on request. tests/ranks has XLA's. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cache/disk.h"
#include "launcher/pjrt/pjrt.h"
#include "launcher/pjrt/placement.h"
#include "launcher/pjrt/protobuf.h"
#include "launcher/pjrt/wrap/cached.h"
#include "launcher/pjrt/wrap/identity.h"
#include "launcher/pjrt/wrap/options.h"
#include "launcher/pjrt/wrap/request.h"
#include "tests/launcher/fixture.h"
#include "tests/launcher/pjrt/spy.h"

static plugin fronted;
static digest build;

static int open_spy(void **state) {
  set_up(state);
  spy = (spy_state){.inner = own_api(), .is_foreign = true, .devices = 3};
  plugin_library library;
  assert_ok(library_open(PJRT_SPY, &library, &err));
  fronted = (plugin){.api = library.api};
  PJRT_Client_Create_Args *args = ARGS(Client_Create, );
  assert_ok(CALL_PLUGIN(&fronted, Client_Create, args, &err));
  fronted.client = args->client;
  return 0;
}

static int close_spy(void **state) {
  TELL_PLUGIN(&fronted, Client_Destroy, .client = fronted.client);
  return tear_down(state);
}

static bool runs_on(PJRT_LoadedExecutable *loaded, int id) {
  PJRT_LoadedExecutable_AddressableDevices_Args *has =
      ARGS(LoadedExecutable_AddressableDevices, .executable = loaded);
  PJRT_Client_LookupDevice_Args *wanted =
      ARGS(Client_LookupDevice, .client = fronted.client, .id = id);
  assert_ok(CALL_PLUGIN(&fronted, LoadedExecutable_AddressableDevices, has, &err));
  assert_ok(CALL_PLUGIN(&fronted, Client_LookupDevice, wanted, &err));
  return has->num_addressable_devices == 1 && has->addressable_devices[0] == wanted->device;
}

static kiln_status compile_through(const char *text, int id, PJRT_Client_Compile_Args *args,
                                   kiln_error *err) {
  bytes options = {0};
  placement_write(id, &options);
  args->client = fronted.client;
  args->program = PADDED(PJRT_Program, .code = (char *)text, .code_size = strlen(text),
                         .format = "mlir", .format_size = 4);
  args->compile_options = options.data;
  args->compile_options_size = options.size;
  PJRT_Error *error = cached_compile(&(wrapper){fronted.api, build, context}, args);
  assert_ptr_equal(args->compile_options, options.data);
  bytes_free(&options);
  TRY(plugin_outcome(&fronted, error, "Client_Compile", err));
  assert_true(runs_on(args->executable, id));
  TELL_PLUGIN(&fronted, LoadedExecutable_Destroy, .executable = args->executable);
  return KILN_OK;
}

/* Whether the plugin had to compile, for an executable on the right device. */
static bool compiles_with(const char *text, int id, PJRT_Client_Compile_Args *args) {
  int before = CALLS(Client_Compile);
  assert_ok(compile_through(text, id, args, &err));
  assert_in_range(CALLS(Client_Compile) - before, 0, 1);
  return CALLS(Client_Compile) > before;
}

static bool compiles(const char *text, int id) {
  return compiles_with(text, id, ARGS(Client_Compile, ));
}

TEST(devices_share_an_entry) {
  spy.growth = 24;
  assert_true(compiles(ADD_PROGRAM, 1));
  for (int id = 0; id < 3; id++) assert_false(compiles(ADD_PROGRAM, id));
  assert_true(compiles(doubling(4), 1));
}

TEST(a_plugin_that_cannot_move_code_has_an_entry_for_each_device) {
  spy.ignores_placement = true;
  for (int id = 0; id < 3; id++) assert_true(compiles(ADD_PROGRAM, id));
  for (int id = 0; id < 3; id++) assert_false(compiles(ADD_PROGRAM, id));
}

TEST(another_build_or_other_flags_miss) {
  assert_true(compiles(ADD_PROGRAM, 0));
  build.low++;
  assert_true(compiles(ADD_PROGRAM, 0));
  const char *const names[] = {"XLA_FLAGS", "LIBTPU_INIT_ARGS"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    setenv(names[i], "--xla_dump_to=/rank/0 --xla_fast", 1);
    assert_true(compiles(ADD_PROGRAM, 0));
    setenv(names[i], " --xla_fast\t--xla_dump_to=/rank/1", 1);
    assert_false(compiles(ADD_PROGRAM, 0));
    unsetenv(names[i]);
  }
  spy.platform_version = "newer";
  assert_ok(library_open(PJRT_SPY, &(plugin_library){0}, &err));
  assert_true(compiles(ADD_PROGRAM, 0));
}

TEST(trouble_is_a_plain_compile) {
  const int slots[] = {SLOT(Executable_Serialize),           SLOT(Executable_DeserializeAndLoad),
                       SLOT(LoadedExecutable_GetExecutable), SLOT(Client_PlatformVersion),
                       SLOT(DeviceDescription_Kind),         SLOT(DeviceDescription_Attributes)};
  for (size_t i = 0; i < COUNT_OF(slots); i++) {
    spy.failures[slots[i]] = PJRT_Error_Code_UNIMPLEMENTED;
    for (int again = 0; again < 2; again++) assert_true(compiles(doubling((int)i + 1), 0));
    spy.failures[slots[i]] = 0;
  }
  USE_CONTEXT("--no-cache");
  for (int again = 0; again < 2; again++) assert_true(compiles(ADD_PROGRAM, 0));
}

TEST(a_failed_compile_is_the_plugins_error_and_is_not_repeated) {
  FAILURE(Client_Compile) = PJRT_Error_Code_RESOURCE_EXHAUSTED;
  assert_refused(compile_through(ADD_PROGRAM, 0, ARGS(Client_Compile, ), &err), KILN_OUT_OF_MEMORY,
                 "the spy says no");
  assert_int_equal(CALLS(Client_Compile), 1);
  FAILURE(Client_Compile) = 0;
  assert_true(compiles(ADD_PROGRAM, 0));
}

TEST(what_the_key_cannot_cover_is_never_kept) {
  for (int again = 0; again < 2; again++) {
    assert_true(compiles(ADD_PROGRAM "// xla_ffi_python_gpu_callback", 0));
    PJRT_Extension_Base unknown = {sizeof unknown, 1000, NULL};
    assert_true(compiles_with(ADD_PROGRAM, 0, ARGS(Client_Compile, .extension_start = &unknown)));
    PJRT_Client_Compile_Args *newer = ARGS(Client_Compile, );
    ((char *)newer)[sizeof *newer + 8] = 1;
    assert_true(compiles_with(ADD_PROGRAM, 0, newer));
  }
  assert_int_equal(COUNT(STORE), 0);
}

/* The keys of two partitions on these devices. */
static compile_request request_on(const PJRT_Api *api, int64_t first, int64_t second) {
  bytes options = {0};
  placement_write_options(&(placement){1, 2, (int64_t[]){first, second}}, &options);
  PJRT_Program *program = PADDED(PJRT_Program, .code = "", .format = "");
  compile_request r;
  assert_ok(
      request_open(api, build,
                   ARGS(Client_Compile, .client = fronted.client, .program = program,
                        .compile_options = options.data, .compile_options_size = options.size),
                   &r, &err));
  request_close(&r);
  bytes_free(&options);
  return r;
}

static const char *platform;

static PJRT_Error *name_platform(PJRT_Client_PlatformName_Args *args) {
  args->platform_name = platform;
  args->platform_name_size = strlen(platform);
  return NULL;
}

static PJRT_Error *reach_all_but_the_last(PJRT_Device_IsAddressable_Args *args) {
  PJRT_Client_LookupDevice_Args *last =
      ARGS(Client_LookupDevice, .client = fronted.client, .id = 2);
  assert_ok(CALL_PLUGIN(&fronted, Client_LookupDevice, last, &err));
  args->is_addressable = args->device != last->device;
  return NULL;
}

TEST(code_for_several_devices_moves_only_among_local_ones_and_never_on_tpus) {
  PJRT_Api api = *fronted.api;
  api.PJRT_Client_PlatformName = name_platform;
  api.PJRT_Device_IsAddressable = reach_all_but_the_last;
  platform = "cuda";
  compile_request forwards = request_on(&api, 0, 1), backwards = request_on(&api, 1, 0);
  assert_true(forwards.is_movable && digest_equal(forwards.free_key, backwards.free_key));
  assert_false(digest_equal(forwards.placed_key, backwards.placed_key));
  assert_false(request_on(&api, 0, 2).is_movable);
  platform = "tpu";
  assert_false(request_on(&api, 0, 1).is_movable);
  assert_false(digest_equal(request_on(&api, 0, 1).placed_key, forwards.placed_key));
}

static bool has_shared_autotuning;

static PJRT_Error *note_autotuning(PJRT_Client_Compile_Args *args) {
  option_facts facts;
  assert_true(options_survey(args->compile_options, args->compile_options_size, &facts));
  has_shared_autotuning = facts.shards_autotuning;
  return fronted.api->PJRT_Client_Compile(args);
}

TEST(a_rank_that_misses_never_counts_on_the_others_to_compile_too) {
  PJRT_Api api = *fronted.api;
  api.PJRT_Client_Compile = note_autotuning;
  bytes options = {0};
  placement_write(0, &options);
  options_unshard_autotuning(&options);
  options.data[options.size - 1] = true;
  const char *const settings[] = {"--require-cached", "--no-cache"};
  for (size_t i = 0; i < COUNT_OF(settings); i++) {
    USE_CONTEXT(settings[i]);
    has_shared_autotuning = true;
    PJRT_Client_Compile_Args *args =
        ARGS(Client_Compile, .client = fronted.client, .compile_options = options.data,
             .compile_options_size = options.size,
             .program = PADDED(PJRT_Program, .code = ADD_PROGRAM, .code_size = strlen(ADD_PROGRAM),
                               .format = "mlir", .format_size = 4));
    assert_null(cached_compile(&(wrapper){&api, build, context}, args));
    assert_false(has_shared_autotuning);
    TELL_PLUGIN(&fronted, LoadedExecutable_Destroy, .executable = args->executable);
  }
  bytes_free(&options);
}

static digest rewrite(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
  return file_stamp(path);
}

TEST(a_file_is_hashed_once_and_only_while_it_is_what_was_loaded) {
  plugin_library library = {.handle = dlopen(NAMELESS_LIBRARY, RTLD_NOW)};
  assert_non_null(library.handle);
  strcpy(library.path, "plugin-XXXXXX");
  close(mkstemp(library.path));
  store *memory = disk_store(context->disk);
  digest first, found, old = rewrite(library.path, "old");
  assert_ok(identify_wrapped(&library, old, memory, &first, &err));

  digest new = rewrite(library.path, "newer");
  assert_ok(identify_wrapped(&library, old, memory, &found, &err));
  assert_true(digest_equal(found, first));
  assert_refused(identify_wrapped(&library, old, NULL, &found, &err), KILN_FAILED_PRECONDITION,
                 "has changed");
  assert_ok(identify_wrapped(&library, new, memory, &found, &err));
  assert_false(digest_equal(found, first));
  unlink(library.path);
  dlclose(library.handle);
}

/* Options */

typedef struct setting {
  int field;
  const char *text;
} setting;

static void put_settings(const setting *s, bytes *out) {
  for (; s->field; s++) {
    bytes text = {0};
    bytes_printf(&text, "%s", s->text);
    proto_put_message(out, s->field, &text);
  }
}

static digest digest_of_options(const setting *outer, const setting *debug) {
  bytes options = {0}, build_options = {0}, debug_options = {0};
  put_settings(debug, &debug_options);
  proto_put_number(&debug_options, 304, true);
  proto_put_message(&build_options, 3, &debug_options);
  proto_put_message(&options, 3, &build_options);
  put_settings(outer, &options);
  option_facts facts, alone;
  assert_true(options_survey(options.data, options.size, &facts));
  assert_false(options_survey(options.data, options.size - 1, &alone));
  options_unshard_autotuning(&options);
  assert_true(options_survey(options.data, options.size, &alone));
  assert_true(facts.shards_autotuning && !alone.shards_autotuning);
  bytes_free(&options);
  return facts.digest;
}

#define SETTINGS(...) ((const setting[]){__VA_ARGS__, {0}})
#define NONE ((const setting[]){{0}})
#define SAME_OUTER(a, b) digest_equal(digest_of_options(a, NONE), digest_of_options(b, NONE))
#define SAME_DEBUG(a, b) digest_equal(digest_of_options(NONE, a), digest_of_options(NONE, b))

TEST(maps_have_no_order_but_lists_do) {
  assert_true(SAME_OUTER(SETTINGS({7, "a"}, {7, "b"}), SETTINGS({7, "b"}, {7, "a"})));
  assert_true(SAME_DEBUG(SETTINGS({500, "a"}, {500, "b"}), SETTINGS({500, "b"}, {500, "a"})));
  assert_false(SAME_OUTER(SETTINGS({7, "a"}, {7, "b"}), SETTINGS({7, "a"}, {7, "c"})));
  assert_false(SAME_OUTER(SETTINGS({1, "a"}, {1, "b"}), SETTINGS({1, "b"}, {1, "a"})));
}

TEST(only_known_paths_are_left_out) {
  assert_true(SAME_DEBUG(SETTINGS({61, "/a"}, {109, "/a"}), SETTINGS({310, "/b"})));
  assert_false(SAME_DEBUG(SETTINGS({210, "/a"}), SETTINGS({210, "/b"})));
  assert_false(SAME_DEBUG(SETTINGS({9999, "a"}), NONE));
  assert_false(SAME_OUTER(SETTINGS({61, "/a"}), NONE));
}

#define WITH_SPY(test) cmocka_unit_test_setup_teardown(test, open_spy, close_spy)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_SPY(devices_share_an_entry),
      WITH_SPY(a_plugin_that_cannot_move_code_has_an_entry_for_each_device),
      WITH_SPY(another_build_or_other_flags_miss),
      WITH_SPY(trouble_is_a_plain_compile),
      WITH_SPY(a_failed_compile_is_the_plugins_error_and_is_not_repeated),
      WITH_SPY(what_the_key_cannot_cover_is_never_kept),
      WITH_SPY(code_for_several_devices_moves_only_among_local_ones_and_never_on_tpus),
      WITH_SPY(a_rank_that_misses_never_counts_on_the_others_to_compile_too),
      WITH_CONTEXT(a_file_is_hashed_once_and_only_while_it_is_what_was_loaded),
      cmocka_unit_test(maps_have_no_order_but_lists_do),
      cmocka_unit_test(only_known_paths_are_left_out),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
