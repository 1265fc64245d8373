/* A key is the BLAKE2b-256 of its secret, and a tag is the keyed BLAKE2b-256 of the data. */
#include "cache/shared/keyring.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cache/shared/library.h"

enum { SHORTEST_SECRET = 32, LARGEST_FILE = 16384 };

#ifdef KILN_HAS_SODIUM
#include <sodium.h>

static struct {
  __typeof__(sodium_init) *init;
  __typeof__(sodium_memcmp) *compare;
  __typeof__(crypto_generichash) *hash;
} sodium;

static bool start_sodium(void) {
  return sodium.init() >= 0;
}

static kiln_status load_sodium(kiln_error *err) {
  static const library_symbol symbols[] = {{"sodium_init", &sodium.init},
                                           {"sodium_memcmp", &sodium.compare},
                                           {"crypto_generichash", &sodium.hash},
                                           {NULL, NULL}};
  static optional_library library = {
      .files = {"libsodium.so.26", "libsodium.so.23"}, .symbols = symbols, .start = start_sodium};
  return optional_library_load(&library, err);
}

/* `key` may be NULL. */
static void blake2b(const uint8_t *key, const void *data, size_t size, uint8_t *out) {
  sodium.hash(out, TAG_BYTES, data, size, key, key ? KEYRING_KEY_BYTES : 0);
}

static bool tags_equal(const uint8_t *a, const uint8_t *b) {
  return sodium.compare(a, b, TAG_BYTES) == 0;
}
#else
static kiln_status load_sodium(kiln_error *err) {
  return FAIL(err, KILN_UNSUPPORTED, "keys need libsodium, and kiln was built without it");
}

/* No ring can have a key. */
#define blake2b(key, data, size, out)                                                              \
  ((void)(key), (void)(data), (void)(size), memset(out, 0, TAG_BYTES))
#define tags_equal(a, b) ((void)(a), (void)(b), false)
#endif

static bool is_blank(char c) {
  return c == ' ' || c == '\t' || c == '\r';
}

static kiln_status add_line(keyring *ring, const char *line, const char *end, kiln_error *err) {
  while (line < end && is_blank(*line)) line++;
  while (line < end && is_blank(end[-1])) end--;
  if (line == end || *line == '#') return KILN_OK;
  bool is_secret = end - line >= SHORTEST_SECRET;
  for (const char *at = line; at < end; at++) is_secret &= *at >= ' ' && *at <= '~';
  if (!is_secret)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "a key is %d or more characters of ASCII; `openssl rand -hex 32` makes one",
                SHORTEST_SECRET);
  if (ring->count == KEYRING_MOST_KEYS)
    return FAIL(err, KILN_INVALID_ARGUMENT, "there are more than %d keys", KEYRING_MOST_KEYS);
  blake2b(NULL, line, (size_t)(end - line), ring->keys[ring->count++]);
  return KILN_OK;
}

static kiln_status add_lines(keyring *ring, const char *path, const char *text, size_t size,
                             kiln_error *err) {
  const char *end = text + size;
  if (size >= 3 && !memcmp(text, "\xEF\xBB\xBF", 3)) text += 3;
  for (int number = 1; text < end; number++) {
    const char *line_end = memchr(text, '\n', (size_t)(end - text));
    if (!line_end) line_end = end;
    if (add_line(ring, text, line_end, err) != KILN_OK) {
      error_prefix(err, "%s:%d", path, number);
      return KILN_INVALID_ARGUMENT;
    }
    text = line_end + (line_end < end);
  }
  return ring->count ? KILN_OK : FAIL(err, KILN_INVALID_ARGUMENT, "%s holds no key", path);
}

/* It may be a pipe. stdio is avoided, since it would leave a copy on the heap. */
static kiln_status read_secrets(const char *path, char *text, size_t *size, kiln_error *err) {
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t count = fd < 0 ? -1 : 1;
  for (*size = 0; count > 0 && *size < LARGEST_FILE; *size += count > 0 ? (size_t)count : 0)
    count = TEMP_FAILURE_RETRY(read(fd, text + *size, LARGEST_FILE - *size));
  kiln_status status = KILN_OK;
  if (count < 0) status = FAIL(err, KILN_IO_ERROR, "cannot read the key file %s: %m", path);
  if (count > 0) status = FAIL(err, KILN_INVALID_ARGUMENT, "%s is too large for a key file", path);
  if (fd >= 0) close(fd);
  return status;
}

kiln_status keyring_read(const char *path, keyring *out, kiln_error *err) {
  *out = (keyring){0};
  TRY(load_sodium(err));
  char text[LARGEST_FILE];
  size_t size;
  kiln_status status = read_secrets(path, text, &size, err);
  if (status == KILN_OK) status = add_lines(out, path, text, size, err);
  explicit_bzero(text, sizeof text);
  return status;
}

void keyring_sign(const keyring *ring, const void *data, size_t size, uint8_t tag[TAG_BYTES]) {
  if (ring->count)
    blake2b(ring->keys[0], data, size, tag);
  else
    memset(tag, 0, TAG_BYTES);
}

bool keyring_accepts(const keyring *ring, const void *data, size_t size,
                     const uint8_t tag[TAG_BYTES]) {
  for (size_t i = 0; i < ring->count; i++) {
    uint8_t expected[TAG_BYTES];
    blake2b(ring->keys[i], data, size, expected);
    if (tags_equal(expected, tag)) return true;
  }
  return ring->count == 0;
}
