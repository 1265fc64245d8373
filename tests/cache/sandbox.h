/* A cache directory of a test's own, and entries whose bytes follow from their numbers. */
#pragma once

#include <limits.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/bytes.h"
#include "cache/disk.h"
#include "tests/base/check.h"

/* Gives the test an empty sandbox, and removes it afterwards. */
#define IN_SANDBOX(test) cmocka_unit_test_setup_teardown(test, sandbox_create, sandbox_remove)
int sandbox_create(void **state);
int sandbox_remove(void **state);

typedef struct path {
  char text[PATH_MAX];
} path;

/* Relative to the sandbox, in which the cache is "cache". */
path path_to(const char *format, ...) PRINTF_LIKE(1);
path entry_path(int number);
void remove_tree(path p);
bool exists(path p);
struct stat stat_of(path p);
/* At any depth. */
int count_files(path p);
bytes read_whole(path p);
void write_whole(path p, const void *data, size_t size);
void set_age(path p, int seconds);

/* What the observer was told since the last open_disk. */
typedef struct news {
  atomic_int warnings, evictions, damages;
  _Atomic uint64_t evicted_bytes;
  char warning[sizeof(kiln_error)];
} news;
extern news heard;

/* No caps, and a timeout that no test outlasts. */
disk_options usual_options(void);
disk *open_disk(disk_options options);

enum { PAYLOAD_BYTES = 100, DESCRIPTION_BYTES = 8, FILE_BYTES = 172 };

store_key key_of(int number);
/* These four use no assertion, so threads and child processes may call them. */
bool put_sized(disk *d, int number, size_t payload_size);
bool put(disk *d, int number);
/* Frees the entry. Aborts if its bytes are not that number's. */
void consume(store_entry *entry, int number);
bool hits(disk *d, int number);

/* Entries first to first + count - 1, each used a minute after the one before. */
void put_aged(disk *d, int first, int count);
disk_usage measured(disk *d);
int count_damaged(disk *d, bool repair);

/* The child's exit status is what `body` returns. */
pid_t spawn(int (*body)(int argument), int argument);
/* The exit status, or minus the signal. */
int outcome_of(pid_t child);
