#include "devices/set.h"

#include "tests/base/check.h"

static arena memory;

static kiln_status check_bitmaps(void *state, kiln_error *err) {
  (void)state, (void)err;
  device_set a = {0}, b = {0};
  device_set_union(&memory, &a, &b);
  assert_true(device_set_is_empty(&a));
  assert_int_equal(device_set_next(&a, 0), NO_DEVICE);
  static const kiln_device_id members[] = {0, 5, 63, 64, 127, 700};
  for (size_t i = COUNT_OF(members); i--;) device_set_insert(&memory, i % 2 ? &b : &a, members[i]);
  device_set_insert(&memory, &a, 5);
  device_set_union(&memory, &a, &b);
  assert_false(device_set_is_empty(&a));
  kiln_device_id from = 0;
  for (size_t i = 0; i < COUNT_OF(members); from = members[i++] + 1)
    assert_int_equal(device_set_next(&a, from), members[i]);
  assert_int_equal(device_set_next(&a, from), NO_DEVICE);
  return KILN_OK;
}

TEST(sets_unite_and_iterate_in_ascending_order) {
  assert_ok(arena_run(&memory, check_bitmaps, NULL, &err));
  arena_free(&memory);
}

typedef struct picking {
  const char *names[3];
  const char *picked[2]; /* without mixing, then with; NULL for a failure */
} picking;

static const picking pickings[] = {
    {{NULL}, {NULL}},
    {{"cpu:2"}, {"cpu:2", "cpu:2"}},
    {{"npu:2"}, {"npu:2", "npu:2"}},
    {{"cpu:1", "gpu:3"}, {"gpu:3", "gpu:3"}},
    {{"gpu:2", "gpu:5"}, {NULL}},
    {{"cpu:2", "cpu:3", "gpu:1"}, {NULL}},
    {{"/gpu:*", "/job:w/gpu:1"}, {"/job:w/gpu:1", "/job:w/gpu:1"}},
    {{"/gpu:1", "/device:GPU:1"}, {"gpu:1", "gpu:1"}},
    {{"/job:w/gpu:*", "/gpu:1"}, {NULL}},
    {{"/job:w/gpu:*", "/gpu:1", "/job:w/gpu:1"}, {"/job:w/gpu:1", "/job:w/gpu:1"}},
    {{"npu:0", "cpu:0"}, {NULL, "npu:0"}},
    {{"npu:0", "gpu:0"}, {NULL}},
    {{"/device:NPU:0", "/job:w/device:NPU:0"}, {NULL}},
};

/* Ids follow the order in which names are met, so each order needs a cache of its own. */
static void check_picking(const picking *p, const int *order, bool mix) {
  device_ids *ids;
  assert_ok(ids_create(&NAME_ANY, &ids, &err));
  device_set set = {0};
  kiln_device_id id, expected;
  for (size_t i = 0; i < COUNT_OF(p->names); i++) {
    if (!p->names[order[i]]) continue;
    assert_ok(ids_intern(ids, p->names[order[i]], &id, &err));
    device_set_insert(&memory, &set, id);
  }
  if (p->picked[mix]) {
    assert_ok(device_set_pick(&set, ids, mix, &id, &err));
    assert_ok(ids_intern(ids, p->picked[mix], &expected, &err));
    assert_int_equal(id, expected);
  } else {
    assert_refused(device_set_pick(&set, ids, mix, &id, &err), KILN_INVALID_ARGUMENT, "device");
  }
  ids_free(ids);
}

static kiln_status check_pickings(void *state, kiln_error *err) {
  (void)state, (void)err;
  static const int orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
  for (size_t i = 0; i < COUNT_OF(pickings); i++)
    for (size_t order = 0; order < COUNT_OF(orders); order++)
      for (int mix = 0; mix < 2; mix++) check_picking(&pickings[i], orders[order], mix);
  return KILN_OK;
}

TEST(picking_is_the_same_in_every_order) {
  assert_ok(arena_run(&memory, check_pickings, NULL, &err));
  arena_free(&memory);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sets_unite_and_iterate_in_ascending_order),
      cmocka_unit_test(picking_is_the_same_in_every_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
