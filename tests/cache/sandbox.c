#include "tests/cache/sandbox.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char sandbox[256];
static path cache_path;
news heard;

int sandbox_create(void **state) {
  (void)state;
  const char *parent = getenv("TMPDIR");
  snprintf(sandbox, sizeof sandbox, "%s/kiln-disk-XXXXXX", parent ? parent : "/tmp");
  if (!mkdtemp(sandbox)) return -1;
  cache_path = path_to("cache");
  umask(022);
  return setenv("HOME", path_to("home").text, 1) | unsetenv("XDG_CACHE_HOME");
}

int sandbox_remove(void **state) {
  (void)state;
  remove_tree(path_to("."));
  return rmdir(sandbox);
}

path path_to(const char *format, ...) {
  path p;
  int length = snprintf(p.text, sizeof p.text, "%s/", sandbox);
  va_list args;
  va_start(args, format);
  vsnprintf(p.text + length, sizeof p.text - (size_t)length, format, args);
  va_end(args);
  return p;
}

path entry_path(int number) {
  store_key key = key_of(number);
  return path_to("cache/v1/%02x/%016" PRIx64 "%016" PRIx64 ".%02x",
                 (unsigned)(key.digest.high >> 56), key.digest.high, key.digest.low, key.kind);
}

static int remove_one(const char *name, const struct stat *about, int type, struct FTW *at) {
  (void)about, (void)type, (void)at;
  remove(name);
  return 0;
}

void remove_tree(path p) {
  nftw(p.text, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

bool exists(path p) {
  return access(p.text, F_OK) == 0;
}

struct stat stat_of(path p) {
  struct stat about;
  assert_int_equal(lstat(p.text, &about), 0);
  return about;
}

static int files_seen;

static int count_one(const char *name, const struct stat *about, int type, struct FTW *at) {
  (void)name, (void)about, (void)at;
  files_seen += type != FTW_D;
  return 0;
}

int count_files(path p) {
  files_seen = 0;
  nftw(p.text, count_one, 8, FTW_PHYS);
  return files_seen;
}

bytes read_whole(path p) {
  int fd = open(p.text, O_RDONLY);
  if (fd < 0) stop("cannot read ", p.text, __FILE__, __LINE__);
  bytes content = {0};
  char block[4096];
  for (ssize_t size; (size = read(fd, block, sizeof block)) > 0;)
    bytes_append(&content, block, (size_t)size);
  close(fd);
  return content;
}

void write_whole(path p, const void *data, size_t size) {
  unlink(p.text); /* ext4 would flush a file that is truncated and rewritten */
  int fd = open(p.text, O_WRONLY | O_CREAT, 0600);
  if (fd < 0) stop("cannot write ", p.text, __FILE__, __LINE__);
  assert_int_equal(write(fd, data, size), size);
  close(fd);
}

void set_age(path p, int seconds) {
  struct timespec then = {.tv_sec = time(NULL) - seconds};
  assert_int_equal(utimensat(AT_FDCWD, p.text, (struct timespec[]){then, then}, 0), 0);
}

static void hear_warning(void *state, const char *message) {
  news *n = state;
  n->warnings++;
  snprintf(n->warning, sizeof n->warning, "%s", message);
}

static void hear_eviction(void *state, store_key key, uint64_t size) {
  (void)key;
  news *n = state;
  n->evictions++;
  n->evicted_bytes += size;
}

static void hear_damage(void *state, store_key key) {
  (void)key;
  ((news *)state)->damages++;
}

disk_options usual_options(void) {
  return (disk_options){.directory = cache_path.text,
                        .caps = {DISK_NO_LIMIT, DISK_NO_LIMIT},
                        .lease_timeout_ms = 3600000,
                        .observer = {hear_warning, hear_eviction, hear_damage, &heard}};
}

disk *open_disk(disk_options options) {
  heard = (news){0};
  disk *d;
  assert_ok(disk_open(&options, &d, &err));
  return d;
}

store_key key_of(int number) {
  return (store_key){number % 2 ? ENTRY_KERNEL : ENTRY_ARTIFACT, digest_of(&number, sizeof number)};
}

static uint8_t payload_byte(int number, size_t index) {
  return (uint8_t)hash_mix((uint64_t)number, index);
}

bool put_sized(disk *d, int number, size_t payload_size) {
  uint8_t payload[payload_size + 1];
  for (size_t i = 0; i < payload_size; i++) payload[i] = payload_byte(number, i);
  int32_t description[] = {number, (int32_t)payload_size};
  return store_put(disk_store(d), key_of(number),
                   &(store_entry){description, payload, sizeof description, payload_size});
}

bool put(disk *d, int number) {
  return put_sized(d, number, PAYLOAD_BYTES);
}

void consume(store_entry *entry, int number) {
  int32_t description[] = {number, (int32_t)entry->payload_size};
  bool is_right = entry->description_size == sizeof description &&
                  memcmp(entry->description, description, sizeof description) == 0;
  for (size_t i = 0; i < entry->payload_size; i++)
    is_right &= ((uint8_t *)entry->payload)[i] == payload_byte(number, i);
  if (!is_right) {
    print_error("a wrong hit for entry %d\n", number);
    abort();
  }
  store_entry_free(entry);
}

bool hits(disk *d, int number) {
  store_entry entry;
  if (!store_get(disk_store(d), key_of(number), &entry)) return false;
  consume(&entry, number);
  return true;
}

void put_aged(disk *d, int first, int count) {
  for (int i = 0; i < count; i++) {
    assert_true(put(d, first + i));
    set_age(entry_path(first + i), 60 * (count - i));
  }
}

disk_usage measured(disk *d) {
  disk_usage usage;
  assert_ok(disk_measure(d, &usage, &err));
  return usage;
}

static kiln_status count_if_damaged(void *state, const disk_item *item, kiln_error *err) {
  (void)err;
  *(int *)state += item->is_damaged;
  return KILN_OK;
}

int count_damaged(disk *d, bool repair) {
  int count = 0;
  assert_ok(disk_verify(d, repair, count_if_damaged, &count, &err));
  return count;
}

pid_t spawn(int (*body)(int argument), int argument) {
  pid_t child = fork();
  assert_true(child >= 0);
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL); /* a test that fails leaves no child behind */
  _exit(body(argument));
}

int outcome_of(pid_t child) {
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
