/* Counts and disturbs kiln's file operations, which the linker routes here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef enum fault_kind {
  FAULT_NONE,
  FAULT_ONCE,
  FAULT_FROM_THEN_ON,
  FAULT_KILL, /* SIGKILL before the operation, or halfway through a write */
} fault_kind;

/* Zero disturbs nothing. */
typedef struct file_faults {
  fault_kind kind;
  int64_t after; /* operations that go well first */
  int error;
  bool is_halting; /* reads and writes are interrupted, and move a few bytes at a time */
  bool hides_locks, refuses_locks; /* as mounts do that keep locks to a host, or have none */
  uid_t owner;                     /* if not 0, of every open file */
} file_faults;

/* Also restarts the count. */
void file_faults_set(file_faults wanted);
/* Called, if set, after each test for a lock. */
extern void (*after_lock_test)(void);
int64_t file_operations(void);
int open_descriptors(void);
