/* The parts of the shared tier that need no service. */
#include <stdlib.h>

#include "cache/shared/breaker.h"
#include "cache/shared/seal.h"
#include "cache/shared/services/web.h"
#include "tests/cache/sandbox.h"

#define OLD "0123456789abcdef0123456789abcdef"
#define NEW "a passphrase, which is also long enough"

static kiln_status read_ring(const char *text, keyring *out, kiln_error *err) {
  write_whole(path_to("keys"), text, strlen(text));
  return keyring_read(path_to("keys").text, out, err);
}

static keyring ring_of(const char *text) {
  keyring ring;
  assert_ok(read_ring(text, &ring, &err));
  return ring;
}

static const object_id sample_id = {{ENTRY_ARTIFACT, {1, 2}}, 0};

static bytes sealed_by(keyring ring) {
  bytes sealed = {0};
  seal_object(&ring, sample_id, &(store_entry){"about", "code", 5, 4}, &sealed);
  return sealed;
}

static bool opens(keyring ring, object_id id, bytes sealed) {
  store_entry e;
  if (!seal_open(&ring, id, &sealed, &e)) return false;
  assert_true(e.description_size == 5 && !memcmp(e.description, "about", 5));
  assert_true(e.payload_size == 4 && !memcmp(e.payload, "code", 4));
  return true;
}

TEST(every_bit_and_the_length_are_covered) {
  keyring rings[] = {ring_of(OLD), {0}};
  for (size_t r = 0; r < COUNT_OF(rings); r++) {
    bytes sealed = sealed_by(rings[r]);
    assert_true(opens(rings[r], sample_id, sealed));
    size_t covered = sealed.size - (rings[r].count ? 0 : TAG_BYTES);
    for (size_t bit = 0; bit < 8 * covered; bit++) {
      sealed.data[bit / 8] ^= (char)(1 << bit % 8);
      assert_false(opens(rings[r], sample_id, sealed));
      sealed.data[bit / 8] ^= (char)(1 << bit % 8);
    }
    for (size_t size = 0; size <= sealed.size + 1; size++)
      assert_int_equal(opens(rings[r], sample_id, (bytes){.data = sealed.data, .size = size}),
                       size == sealed.size);
    bytes_free(&sealed);
  }
}

TEST(an_object_opens_only_under_its_own_name) {
  keyring ring = ring_of(OLD);
  bytes sealed = sealed_by(ring);
  object_id others[] = {{{ENTRY_KERNEL, {1, 2}}, 0},
                        {{ENTRY_ARTIFACT, {3, 2}}, 0},
                        {{ENTRY_ARTIFACT, {1, 3}}, 0},
                        {{ENTRY_ARTIFACT, {1, 2}}, 1}};
  for (size_t i = 0; i < COUNT_OF(others); i++) assert_false(opens(ring, others[i], sealed));
  bytes_free(&sealed);
}

TEST(the_first_key_signs_and_any_verifies) {
  bytes sealed = sealed_by(ring_of(NEW "\n" OLD)), unsigned_one = sealed_by((keyring){0});
  assert_true(
      opens(ring_of("\xEF\xBB\xBF# old\r\n" OLD "\r\n\r\n  " NEW " \r\n"), sample_id, sealed));
  assert_true(opens((keyring){0}, sample_id, sealed));
  assert_false(opens(ring_of(OLD), sample_id, sealed));
  assert_false(opens(ring_of(OLD), sample_id, unsigned_one));
  bytes_free(&sealed);
  bytes_free(&unsigned_one);
}

TEST(a_bad_key_file_is_explained) {
  keyring ring;
  assert_refused(read_ring(OLD "\nshort", &ring, &err), KILN_INVALID_ARGUMENT,
                 "keys:2: a key is 32");
  assert_refused(read_ring(OLD "\x01", &ring, &err), KILN_INVALID_ARGUMENT, "ASCII");
  assert_refused(read_ring("# " OLD "\n\n", &ring, &err), KILN_INVALID_ARGUMENT, "holds no key");
#define FOUR(text) text text text text
  assert_refused(read_ring(FOUR(FOUR(OLD "\n")) OLD, &ring, &err), KILN_INVALID_ARGUMENT,
                 "than 16");
  assert_refused(keyring_read("/dev/zero", &ring, &err), KILN_INVALID_ARGUMENT, "too large");
  assert_refused(keyring_read(path_to(".").text, &ring, &err), KILN_IO_ERROR, "Is a directory");
}

TEST(a_url_comes_apart) {
  url u;
  assert_ok(url_parse("rediss://m%65:a/b?c@d@[::1]:6380/x%20y//?k=v&k=%26", &u, &err));
  assert_string_equal(u.scheme, "rediss");
  assert_string_equal(u.user, "me");
  assert_string_equal(u.password, "a/b?c@d");
  assert_string_equal(u.host, "::1");
  assert_int_equal(u.port, 6380);
  assert_string_equal(u.path, "/x y");
  assert_string_equal(url_option(&u, "k", ""), "&");
}

/* Making a service contacts nothing. */
static void assert_base(const char *text, const char *expected) {
  url u;
  service *made = NULL;
  assert_ok(url_parse(text, &u, &err));
  assert_ok(service_create(&(service_options){&u, "", true}, &made, &err));
  assert_string_equal(((web_service *)made)->base.data, expected);
  service_free(made);
}

TEST(s3_finds_its_endpoint) {
  clearenv();
  assert_base("s3://b", "https://b.s3.us-east-1.amazonaws.com/");
  setenv("AWS_DEFAULT_REGION", "cn-north-1", 1);
  assert_base("s3://b/p", "https://b.s3.cn-north-1.amazonaws.com.cn/p/");
  setenv("AWS_REGION", "eu-west-1", 1);
  assert_base("s3://b.c/p q/", "https://s3.eu-west-1.amazonaws.com/b.c/p%20q/");
  assert_base("s3://b?region=r&style=path", "https://s3.r.amazonaws.com/b/");
  setenv("AWS_ENDPOINT_URL", "http://localhost:1/", 1);
  assert_base("s3://b/p", "http://localhost:1/b/p/");
  setenv("AWS_ENDPOINT_URL_S3", "https://localhost", 1);
  assert_base("s3://b/p?style=host", "https://b.localhost/p/");
}

TEST(a_breaker_doubles_its_pause_until_the_trouble_stays_away) {
  enum { FIRST = 1000 };
  breaker b = {0};
  int64_t now = 1;
  for (int trip = 0; trip < 10; trip++, now = b.until_ns) {
    int64_t pause = (int64_t)FIRST << min64(trip, 6);
    assert_false(breaker_is_open(&b, now));
    assert_true(breaker_trip(&b, FIRST, now));
    assert_false(breaker_trip(&b, FIRST, now + 1));
    assert_true(breaker_is_open(&b, now + pause / 2 - 1));
    assert_false(breaker_is_open(&b, now + 3 * pause / 2));
  }
  now += 64 * FIRST;
  breaker_trip(&b, FIRST, now);
  assert_false(breaker_is_open(&b, now + 3 * FIRST / 2));
}

TEST(delays_add_up_unless_they_are_paid_back_or_far_apart) {
  delay_debt d = {0};
  int64_t now = 1000;
  assert_int_equal(delay_debt_add(&d, -500, now), 0); /* prompt answers earn no credit */
  assert_int_equal(delay_debt_add(&d, 100, now), 100);
  assert_int_equal(delay_debt_add(&d, 100, now + 200), 190);
  assert_int_equal(delay_debt_add(&d, -50, now + 200), 140);
  assert_int_equal(delay_debt_add(&d, 100, now + 100000), 100);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_SANDBOX(every_bit_and_the_length_are_covered),
      IN_SANDBOX(an_object_opens_only_under_its_own_name),
      IN_SANDBOX(the_first_key_signs_and_any_verifies),
      IN_SANDBOX(a_bad_key_file_is_explained),
      cmocka_unit_test(a_url_comes_apart),
      cmocka_unit_test(s3_finds_its_endpoint),
      cmocka_unit_test(a_breaker_doubles_its_pause_until_the_trouble_stays_away),
      cmocka_unit_test(delays_add_up_unless_they_are_paid_back_or_far_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
