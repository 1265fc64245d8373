/* The disk as a store: its entries, their damage, and where and for whom it keeps them. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/base/threads.h"
#include "tests/cache/file_faults.h"
#include "tests/cache/sandbox.h"

static void assert_one_warning(const char *words) {
  assert_int_equal(heard.warnings, 1);
  if (!strstr(heard.warning, words)) fail_msg("the warning was: %s", heard.warning);
}

/* Uses the disk as a compile does, twice, and expects nothing to be kept. */
static void assert_useless(disk_options options, const char *words) {
  disk *d = open_disk(options);
  for (int i = 0; i < 2; i++) {
    store_entry entry;
    lease held;
    assert_false(store_get_or_lease(disk_store(d), key_of(1), NULL, &entry, &held));
    assert_false(put(d, 1));
    lease_release(&held);
  }
  assert_one_warning(words);
  disk_close(d);
}

static disk *disk_with_entry_1(void) {
  disk *d = open_disk(usual_options());
  assert_true(put(d, 1));
  return d;
}

TEST(entries_of_any_size_outlive_their_disk_and_can_be_moved) {
  static const size_t sizes[] = {0, 1, 4096, 1500000};
  disk *d = open_disk(usual_options());
  assert_false(hits(d, 0));
  assert_false(exists(path_to("cache")));
  for (size_t i = 0; i < COUNT_OF(sizes); i++) assert_true(put_sized(d, (int)i, sizes[i]));
  disk_close(d);
  path moved = path_to("moved");
  assert_int_equal(rename(path_to("cache").text, moved.text), 0);
  disk_options options = usual_options();
  options.directory = moved.text;
  d = open_disk(options);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) assert_true(hits(d, (int)i));
  store_entry entry;
  assert_false(store_get(disk_store(d), (store_key){ENTRY_PROGRAM, key_of(0).digest}, &entry));
  assert_int_equal(heard.warnings + heard.damages, 0);
  disk_close(d);
}

TEST(no_store_keeps_nothing) {
  store_entry entry;
  lease held;
  assert_false(put(NULL, 1));
  assert_false(store_get_or_lease(NULL, key_of(1), NULL, &entry, &held));
  lease_renew(&held);
  lease_release(&held);
}

static void append_number(bytes *b, uint64_t value, int size) {
  for (int i = 0; i < size; i++) bytes_append(b, &(uint8_t){(uint8_t)(value >> 8 * i)}, 1);
}

/* As docs/cache-format.md has it. */
static bytes documented_entry(int version) {
  bytes b = {0};
  bytes_append(&b, "kiln", 4);
  append_number(&b, (uint64_t)version, 2);
  append_number(&b, 200, 2);
  const uint64_t fields[] = {0x0123456789abcdef,    0xfedcba9876543210,      4, 7,
                             hash_bytes("what", 4), hash_bytes("payload", 7)};
  for (size_t i = 0; i < COUNT_OF(fields); i++) append_number(&b, fields[i], 8);
  append_number(&b, hash_bytes(b.data, b.size), 8);
  bytes_append(&b, "whatpayload", 11);
  return b;
}

TEST(the_format_is_as_documented_and_another_version_misses) {
  disk *d = open_disk(usual_options());
  store_key key = {200, {0x0123456789abcdef, 0xfedcba9876543210}};
  assert_true(store_put(disk_store(d), key, &(store_entry){"what", "payload", 4, 7}));
  path file = path_to("cache/v1/fe/fedcba98765432100123456789abcdef.c8");
  bytes found = read_whole(file), expected = documented_entry(1), later = documented_entry(2);
  assert_int_equal(found.size, expected.size);
  assert_memory_equal(found.data, expected.data, found.size);
  write_whole(file, later.data, later.size);
  store_entry entry;
  assert_false(store_get(disk_store(d), key, &entry));
  assert_int_equal(heard.warnings, 0);
  bytes_free(&found), bytes_free(&expected), bytes_free(&later);
  disk_close(d);
}

static void assert_missed_then_repaired(disk *d) {
  int damages = heard.damages;
  store_entry entry;
  lease held;
  assert_false(store_get_or_lease(disk_store(d), key_of(1), NULL, &entry, &held));
  assert_null(entry.payload);
  assert_int_equal(heard.damages, damages + 1);
  assert_true(put(d, 1));
  lease_release(&held);
  assert_true(hits(d, 1));
  assert_int_equal(heard.warnings, 0);
}

TEST(every_truncation_and_flipped_bit_is_a_miss_and_is_repaired) {
  disk *d = disk_with_entry_1();
  bytes sound = read_whole(entry_path(1));
  assert_int_equal(sound.size, FILE_BYTES);
  for (size_t size = 0; size <= sound.size + 1; size++) {
    if (size == sound.size) continue;
    write_whole(entry_path(1), sound.data, size);
    assert_missed_then_repaired(d);
  }
  uint8_t *data = (uint8_t *)sound.data;
  for (size_t bit = 0; bit < 8 * sound.size; bit++) {
    data[bit / 8] ^= 1 << bit % 8;
    write_whole(entry_path(1), data, sound.size);
    data[bit / 8] ^= 1 << bit % 8;
    assert_missed_then_repaired(d);
  }
  bytes_free(&sound);
  disk_close(d);
}

TEST(whatever_else_has_an_entrys_name_is_a_miss_and_is_repaired) {
  disk *d = disk_with_entry_1();
  path file = entry_path(1), elsewhere = path_to("elsewhere");
  assert_true(put(d, 3));
  assert_int_equal(rename(entry_path(3).text, file.text), 0);
  assert_missed_then_repaired(d);
  assert_int_equal(rename(file.text, elsewhere.text) | symlink(elsewhere.text, file.text), 0);
  assert_missed_then_repaired(d);
  assert_int_equal(unlink(file.text) | mkfifo(file.text, 0600), 0);
  assert_missed_then_repaired(d);
  assert_int_equal(unlink(file.text) | mkdir(file.text, 0700), 0);
  assert_missed_then_repaired(d);
  assert_int_equal(chmod(file.text, 0602), 0);
  assert_missed_then_repaired(d);
  disk_close(d);
}

TEST(short_and_interrupted_transfers_are_completed) {
  file_faults_set((file_faults){.is_halting = true});
  disk *d = disk_with_entry_1();
  assert_true(hits(d, 1));
  file_faults_set((file_faults){0});
  disk_close(d);
}

TEST(a_directory_removed_while_in_use_is_made_again) {
  disk *d = disk_with_entry_1();
  remove_tree(path_to("cache"));
  assert_false(hits(d, 1));
  assert_true(put(d, 1) && hits(d, 1));
  assert_int_equal(heard.warnings, 0);
  disk_close(d);
}

static void assert_modes(mode_t folders, mode_t files) {
  path shard = entry_path(1);
  *strrchr(shard.text, '/') = '\0';
  assert_int_equal(stat_of(shard).st_mode & 0777, folders);
  assert_int_equal(stat_of(path_to("cache/v1")).st_mode & 0777, folders);
  assert_int_equal(stat_of(path_to("cache/v1/work")).st_mode & 0777, folders);
  assert_int_equal(stat_of(path_to("cache/v1/ledger")).st_mode & 0777, files);
  assert_int_equal(stat_of(entry_path(1)).st_mode & 0777, files);
}

TEST(files_are_private_whatever_the_umask) {
  umask(0);
  disk_close(disk_with_entry_1());
  assert_int_equal(stat_of(path_to("cache")).st_mode & 0777, 0700);
  assert_modes(0700, 0600);
}

TEST(a_trusted_directory_passes_on_its_permissions) {
  assert_int_equal(mkdir(path_to("cache").text, 0700) | chmod(path_to("cache").text, 0770), 0);
  disk_options options = usual_options();
  options.trusted = true;
  disk *d = open_disk(options);
  assert_true(put(d, 1) && hits(d, 1));
  assert_modes(0770, 0660);
  disk_close(d);
}

static void assert_refused_unless_trusted(void) {
  disk_options options = usual_options();
  assert_useless(options, "others can write");
  disk *d = open_disk(options);
  disk_usage usage;
  assert_refused(disk_measure(d, &usage, &err), KILN_IO_ERROR, "--cache-trust-dir");
  disk_close(d);
  options.trusted = true;
  d = open_disk(options);
  assert_true(hits(d, 1));
  disk_close(d);
}

TEST(a_folder_that_others_can_write_is_refused_at_every_level) {
  disk_close(disk_with_entry_1());
  static const mode_t modes[] = {0720, 0702, 01777};
  path folder = entry_path(1);
  for (int level = 0; level < 3; level++) {
    *strrchr(folder.text, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
      assert_int_equal(chmod(folder.text, modes[i]), 0);
      assert_refused_unless_trusted();
    }
    assert_int_equal(chmod(folder.text, 0755), 0);
  }
  file_faults_set((file_faults){.owner = geteuid() + 1});
  assert_refused_unless_trusted();
  file_faults_set((file_faults){0});
}

TEST(a_read_only_disk_hits_and_changes_nothing) {
  disk_options options = usual_options();
  options.read_only = true;
  disk *d = open_disk(options), *writer = open_disk(usual_options());
  assert_false(put(d, 1) || exists(path_to("cache")));
  put_aged(writer, 1, 1);
  time_t used = stat_of(entry_path(1)).st_mtime;
  store_entry entry;
  lease held, not_held;
  assert_false(store_get_or_lease(disk_store(writer), key_of(2), NULL, &entry, &held));
  int files = count_files(path_to("cache"));
  assert_true(hits(d, 1));
  assert_false(store_get_or_lease(disk_store(d), key_of(2), NULL, &entry, &not_held));
  assert_null(not_held.store);
  assert_false(put(d, 2));
  disk_usage usage;
  assert_refused(disk_clear(d, &usage, &err), KILN_INVALID_ARGUMENT, "read-only");
  assert_refused(disk_import(d, "any", &usage, &err), KILN_INVALID_ARGUMENT, "read-only");
  assert_refused(disk_verify(d, true, NULL, NULL, &err), KILN_INVALID_ARGUMENT, "read-only");
  assert_int_equal(stat_of(entry_path(1)).st_mtime, used);
  assert_int_equal(count_files(path_to("cache")), files);
  assert_int_equal(heard.warnings, 0);
  lease_release(&held);
  disk_close(d), disk_close(writer);
}

static void assert_directory(const char *given, path expected) {
  disk_options options = usual_options();
  options.directory = given;
  disk *d = open_disk(options);
  assert_string_equal(disk_directory(d), expected.text);
  assert_true(put(d, 1));
  assert_int_equal(count_files(expected), 2);
  disk_close(d);
}

TEST(the_directory_follows_the_flag_then_xdg_then_home) {
  assert_int_equal(mkdir(path_to("home").text, 0700), 0);
  setenv("XDG_CACHE_HOME", "relative", 1);
  assert_directory(NULL, path_to("home/.cache/kiln"));
  setenv("XDG_CACHE_HOME", path_to("x/d/g").text, 1);
  assert_directory("", path_to("x/d/g/kiln"));
  path before, here;
  assert_non_null(getcwd(before.text, sizeof before.text));
  assert_int_equal(chdir(path_to("home").text), 0);
  assert_non_null(getcwd(here.text, sizeof here.text - 8));
  memcpy(strchr(here.text, '\0'), "/a/b", sizeof "/a/b");
  assert_directory("a/b", here);
  assert_int_equal(chdir(before.text), 0);
}

TEST(a_missing_home_or_an_impossible_directory_is_one_warning) {
  disk_options options = usual_options();
  write_whole(path_to("cache"), "", 0);
  assert_useless(options, "Not a directory");
  options.directory = NULL;
  assert_useless(options, "home/.cache/kiln");
  assert_false(exists(path_to("home")));
  unsetenv("HOME");
  assert_useless(options, "set HOME");
}

static int put_under_a_file_size_limit(int limit) {
  disk *d = open_disk(usual_options());
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)limit, (rlim_t)limit});
  return put_sized(d, 2, 10000) || !hits(d, 1) || heard.warnings != 1;
}

TEST(a_limit_on_file_size_is_a_warning_and_not_a_signal) {
  disk_close(disk_with_entry_1());
  assert_int_equal(outcome_of(spawn(put_under_a_file_size_limit, 0)), 0);
  assert_int_equal(outcome_of(spawn(put_under_a_file_size_limit, 5000)), 0);
  assert_int_equal(count_files(path_to("cache/v1/work")), 0);
}

static void *churn(void *item) {
  disk *d = *(disk **)item;
  for (int i = 0; i < 300; i++) {
    int number = (int)(store_unique_number() >> 1 & 15);
    if (!hits(d, number)) put_sized(d, number, (size_t)i);
  }
  return NULL;
}

TEST(threads_that_replace_and_evict_never_see_half_an_entry) {
  disk_options options = usual_options();
  options.caps.files = 8;
  disk *d = open_disk(options), *shared[] = {d, d, d, d};
  RUN_TOGETHER(churn, shared);
  assert_true(heard.evictions > 0);
  assert_int_equal(heard.warnings + heard.damages, 0);
  disk_close(d);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_SANDBOX(entries_of_any_size_outlive_their_disk_and_can_be_moved),
      IN_SANDBOX(no_store_keeps_nothing),
      IN_SANDBOX(the_format_is_as_documented_and_another_version_misses),
      IN_SANDBOX(every_truncation_and_flipped_bit_is_a_miss_and_is_repaired),
      IN_SANDBOX(whatever_else_has_an_entrys_name_is_a_miss_and_is_repaired),
      IN_SANDBOX(short_and_interrupted_transfers_are_completed),
      IN_SANDBOX(a_directory_removed_while_in_use_is_made_again),
      IN_SANDBOX(files_are_private_whatever_the_umask),
      IN_SANDBOX(a_trusted_directory_passes_on_its_permissions),
      IN_SANDBOX(a_folder_that_others_can_write_is_refused_at_every_level),
      IN_SANDBOX(a_read_only_disk_hits_and_changes_nothing),
      IN_SANDBOX(the_directory_follows_the_flag_then_xdg_then_home),
      IN_SANDBOX(a_missing_home_or_an_impossible_directory_is_one_warning),
      IN_SANDBOX(a_limit_on_file_size_is_a_warning_and_not_a_signal),
      IN_SANDBOX(threads_that_replace_and_evict_never_see_half_an_entry),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
