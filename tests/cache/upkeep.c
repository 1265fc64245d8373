/* Listing, verifying, pruning, clearing and bundles. */
#include <unistd.h>

#include "tests/cache/sandbox.h"

static const disk_usage no_caps = {DISK_NO_LIMIT, DISK_NO_LIMIT};

static disk *disk_with(int count) {
  disk *d = open_disk(usual_options());
  put_aged(d, 0, count);
  return d;
}

static kiln_status note_number(void *state, const disk_item *item, kiln_error *err) {
  if (item->is_damaged) {
    bytes_printf(state, "?");
  } else {
    int32_t number = *(const int32_t *)item->description;
    assert_true(store_key_equal(item->key, key_of(number)));
    assert_int_equal(item->bytes, FILE_BYTES);
    bytes_printf(state, "%d", number);
  }
  return bytes_check(state, err);
}

static void assert_listed(disk *d, entry_kind kind, const char *expected) {
  bytes numbers = {0};
  assert_ok(disk_list(d, kind, note_number, &numbers, &err));
  assert_string_equal(numbers.size ? numbers.data : "", expected);
  bytes_free(&numbers);
}

static void assert_entries(disk_usage usage, uint64_t count) {
  assert_int_equal(usage.files, count);
  assert_int_equal(usage.bytes, count * FILE_BYTES);
}

static void flip(path file, size_t offset) {
  bytes content = read_whole(file);
  if (offset >= content.size) stop("too short: ", file.text, __FILE__, __LINE__);
  content.data[offset] ^= 1;
  write_whole(file, content.data, content.size);
  bytes_free(&content);
}

TEST(a_missing_directory_is_an_empty_cache_and_stays_missing) {
  disk *d = disk_with(0);
  disk_usage usage;
  store_entry entry;
  assert_entries(measured(d), 0);
  assert_listed(d, 0, "");
  assert_refused(disk_peek(d, key_of(0), &entry, &err), KILN_NOT_FOUND, "absent");
  assert_ok(disk_clear(d, &usage, &err));
  assert_ok(disk_export(d, path_to("bundle").text, &usage, &err));
  assert_ok(disk_import(d, path_to("bundle").text, &usage, &err));
  assert_entries(usage, 0);
  assert_false(exists(path_to("cache")));
  disk_close(d);
}

TEST(a_list_is_newest_first_and_only_a_hit_is_a_use) {
  disk *d = disk_with(5);
  store_entry entry;
  assert_ok(disk_peek(d, key_of(0), &entry, &err));
  consume(&entry, 0);
  assert_int_equal(count_damaged(d, false), 0);
  assert_true(hits(d, 1));
  assert_listed(d, 0, "14320");
  assert_listed(d, ENTRY_KERNEL, "13");
  assert_entries(measured(d), 5);
  disk_close(d);
}

static kiln_status refuse(void *state, const disk_item *item, kiln_error *err) {
  (void)item;
  ++*(int *)state;
  return FAIL(err, KILN_NOT_FOUND, "enough");
}

TEST(a_visitor_can_end_the_walk) {
  disk *d = disk_with(3);
  int visits = 0;
  assert_refused(disk_list(d, 0, refuse, &visits, &err), KILN_NOT_FOUND, "enough");
  assert_int_equal(visits, 1);
  disk_close(d);
}

TEST(verifying_finds_damage_and_removes_it_on_request) {
  disk *d = disk_with(4);
  flip(entry_path(0), FILE_BYTES - 1);
  set_age(entry_path(0), 1000);
  flip(entry_path(1), FILE_BYTES - PAYLOAD_BYTES - 1);
  assert_listed(d, 0, "?320");
  store_entry entry;
  assert_refused(disk_peek(d, key_of(0), &entry, &err), KILN_NOT_FOUND, "damaged");
  assert_int_equal(count_damaged(d, false), 2);
  assert_int_equal(count_damaged(d, true), 2);
  assert_listed(d, 0, "32");
  disk_close(d);
}

TEST(pruning_goes_by_idleness_files_and_bytes) {
  disk *d = disk_with(9);
  disk_usage removed;
  assert_ok(disk_prune(d, no_caps, DISK_NO_LIMIT, &removed, &err));
  assert_entries(removed, 0);
  assert_ok(disk_prune(d, no_caps, 7 * 60 + 50, &removed, &err));
  assert_entries(removed, 2);
  assert_ok(disk_prune(d, (disk_usage){6, DISK_NO_LIMIT}, DISK_NO_LIMIT, &removed, &err));
  assert_listed(d, 0, "876543");
  assert_ok(disk_prune(d, (disk_usage){6, 3 * FILE_BYTES}, 1000000, &removed, &err));
  assert_entries(removed, 3);
  assert_listed(d, 0, "876");
  disk_close(d);
}

static void leave_litter(void) {
  static const char *const names[] = {"old.draft", "old.0.lease", "old.notes", "new.draft"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    write_whole(path_to("cache/v1/work/%s", names[i]), "", 0);
    set_age(path_to("cache/v1/work/%s", names[i]), names[i][0] == 'o' ? 4000 : 3000);
  }
}

static void assert_swept(void) {
  assert_int_equal(count_files(path_to("cache/v1/work")), 2);
  assert_true(exists(path_to("cache/v1/work/old.notes")));
  assert_true(exists(path_to("cache/v1/work/new.draft")));
}

TEST(abandoned_files_go_at_a_disks_first_put_and_when_pruning) {
  disk_close(disk_with(1));
  leave_litter();
  disk *d = disk_with(1);
  assert_swept();
  leave_litter();
  disk_usage removed;
  assert_ok(disk_prune(d, no_caps, DISK_NO_LIMIT, &removed, &err));
  assert_swept();
  disk_close(d);
}

TEST(clearing_leaves_what_kiln_did_not_make) {
  disk *d = disk_with(3);
  path others[] = {path_to("cache/notes"), path_to("cache/v1/notes"), entry_path(0), entry_path(1)};
  memcpy(strchr(others[2].text, '\0'), "~", 2);
  *strrchr(others[3].text, '.') = '\0';
  for (size_t i = 0; i < COUNT_OF(others); i++) write_whole(others[i], "mine", 4);
  disk_usage removed;
  assert_ok(disk_clear(d, &removed, &err));
  assert_entries(removed, 3);
  assert_entries(measured(d), 0);
  for (size_t i = 0; i < COUNT_OF(others); i++) assert_true(exists(others[i]));
  disk_close(d);
}

/* Leaves the cache empty. */
static path bundle_of(disk *d, uint64_t count) {
  path bundle = path_to("bundle");
  disk_usage exported;
  assert_ok(disk_export(d, bundle.text, &exported, &err));
  assert_entries(exported, count);
  remove_tree(path_to("cache"));
  return bundle;
}

TEST(a_bundle_carries_the_sound_entries_oldest_first) {
  disk *d = disk_with(4);
  flip(entry_path(2), FILE_BYTES - 1);
  bytes oldest = read_whole(entry_path(0));
  path bundle = bundle_of(d, 3);
  bytes content = read_whole(bundle);
  assert_int_equal(content.size, 24 + 3 * FILE_BYTES);
  assert_memory_equal(content.data, "kilnbndl\1\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0", 24);
  assert_memory_equal(content.data + 24, oldest.data, FILE_BYTES);
  for (int again = 0; again < 2; again++) {
    disk_usage imported;
    assert_ok(disk_import(d, bundle.text, &imported, &err));
    assert_entries(imported, 3);
    assert_entries(measured(d), 3);
  }
  assert_true(hits(d, 0) && hits(d, 1) && hits(d, 3));
  bytes_free(&oldest), bytes_free(&content);
  disk_close(d);
}

TEST(importing_keeps_to_the_caps) {
  disk *d = disk_with(5);
  path bundle = bundle_of(d, 5);
  disk_close(d);
  for (uint64_t room = 0; room < 3; room++) {
    disk_options options = usual_options();
    options.caps.files = room;
    d = open_disk(options);
    disk_usage imported;
    assert_ok(disk_import(d, bundle.text, &imported, &err));
    assert_entries(measured(d), room);
    disk_close(d);
  }
}

static void assert_bundle_refused(disk *d, path bundle) {
  disk_usage imported;
  assert_refused(disk_import(d, bundle.text, &imported, &err), KILN_INVALID_ARGUMENT, bundle.text);
  assert_int_equal(count_damaged(d, false), 0);
}

TEST(every_truncation_and_flipped_byte_of_a_bundle_is_refused) {
  disk *d = disk_with(2);
  path bundle = bundle_of(d, 2);
  bytes sound = read_whole(bundle);
  for (size_t i = 0; i < sound.size; i++) {
    write_whole(bundle, sound.data, i);
    assert_bundle_refused(d, bundle);
    write_whole(bundle, sound.data, sound.size);
    flip(bundle, i);
    assert_bundle_refused(d, bundle);
  }
  write_whole(bundle, sound.data, sound.size + 1);
  assert_bundle_refused(d, bundle);
  assert_true(hits(d, 0) && hits(d, 1));
  bytes_free(&sound);
  disk_close(d);
}

TEST(a_bundle_must_be_a_regular_file) {
  disk *d = disk_with(1);
  path pipe = path_to("pipe"), nowhere = path_to("no/bundle");
  assert_int_equal(mkfifo(pipe.text, 0600), 0);
  disk_usage usage;
  assert_refused(disk_export(d, pipe.text, &usage, &err), KILN_INVALID_ARGUMENT, "regular file");
  assert_refused(disk_import(d, pipe.text, &usage, &err), KILN_INVALID_ARGUMENT, "regular file");
  assert_refused(disk_export(d, nowhere.text, &usage, &err), KILN_IO_ERROR, "No such file");
  assert_refused(disk_import(d, nowhere.text, &usage, &err), KILN_IO_ERROR, "No such file");
  disk_close(d);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_SANDBOX(a_missing_directory_is_an_empty_cache_and_stays_missing),
      IN_SANDBOX(a_list_is_newest_first_and_only_a_hit_is_a_use),
      IN_SANDBOX(a_visitor_can_end_the_walk),
      IN_SANDBOX(verifying_finds_damage_and_removes_it_on_request),
      IN_SANDBOX(pruning_goes_by_idleness_files_and_bytes),
      IN_SANDBOX(abandoned_files_go_at_a_disks_first_put_and_when_pruning),
      IN_SANDBOX(clearing_leaves_what_kiln_did_not_make),
      IN_SANDBOX(a_bundle_carries_the_sound_entries_oldest_first),
      IN_SANDBOX(importing_keeps_to_the_caps),
      IN_SANDBOX(every_truncation_and_flipped_byte_of_a_bundle_is_refused),
      IN_SANDBOX(a_bundle_must_be_a_regular_file),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
