/* The few calls of MPI that kiln makes, from a library that is opened at run time.
 *
 * Nearly every MPI has one of two ABIs: Open MPI's, whose handles are addresses, or MPICH's, whose
 * handles are ints. On kiln's architectures either is passed in a whole register and stored at the
 * start of a word, so one declaration fits both, and one build of kiln serves both. */
#pragma once

#include <stdint.h>

#include "devices/rank/rank.h"

/* Zero it before MPI writes one. */
typedef uintptr_t mpi_handle;

/* Room for either ABI's. */
typedef struct mpi_status {
  uint64_t opaque[8];
} mpi_status;

enum { MPI_SUCCESS = 0, MPI_THREAD_SERIALIZED = 2, MPI_TEXT_BYTES = 8192 };

// clang-format off
#define MPI_FUNCTIONS(X)                                                                           \
  X(Get_library_version, char *text, int *length)                                                  \
  X(Initialized, int *flag)                                                                        \
  X(Finalized, int *flag)                                                                          \
  X(Init_thread, int *argc, char ***argv, int wanted, int *level)                                  \
  X(Query_thread, int *level)                                                                      \
  X(Is_thread_main, int *flag)                                                                     \
  X(Finalize, void)                                                                                \
  X(Error_string, int code, char *text, int *length)                                               \
  X(Comm_dup, mpi_handle comm, mpi_handle *copy)                                                   \
  X(Comm_free, mpi_handle *comm)                                                                   \
  X(Comm_rank, mpi_handle comm, int *rank)                                                         \
  X(Comm_size, mpi_handle comm, int *size)                                                         \
  X(Comm_set_errhandler, mpi_handle comm, mpi_handle handler)                                      \
  X(Type_contiguous, int count, mpi_handle element, mpi_handle *type)                              \
  X(Type_commit, mpi_handle *type)                                                                 \
  X(Type_free, mpi_handle *type)                                                                   \
  X(Isend, const void *data, int count, mpi_handle type, int to, int tag, mpi_handle comm,         \
    mpi_handle *request)                                                                           \
  X(Irecv, void *data, int count, mpi_handle type, int from, int tag, mpi_handle comm,             \
    mpi_handle *request)                                                                           \
  X(Iprobe, int from, int tag, mpi_handle comm, int *has_come, mpi_status *status)                 \
  X(Get_count, const mpi_status *status, mpi_handle type, int *count)                              \
  X(Ibarrier, mpi_handle comm, mpi_handle *request)                                                \
  X(Test, mpi_handle *request, int *is_done, void *status)                                         \
  X(Cancel, mpi_handle *request)
// clang-format on

#define MPI_FIELD(name, ...) int (*name)(__VA_ARGS__);
typedef struct mpi_library {
  mpi_handle comm_world, byte, errors_return;
  void *status_ignore;
  int any_source;
  MPI_FUNCTIONS(MPI_FIELD)
} mpi_library;

/* Whether the application has loaded an MPI and initialised it. */
bool mpi_is_running(void);

/* Finds the MPI that the process has, or else loads the one in $KILN_MPI or the launcher's, and
 * initialises it unless the application has. */
kiln_status mpi_acquire(job_launcher launcher, mpi_library *out, kiln_error *err);
/* The last release finalises an MPI that kiln initialised, which waits for all ranks. */
void mpi_release(const mpi_library *mpi);

/* Turns what a call returned into a status. */
kiln_status mpi_check(const mpi_library *mpi, int code, kiln_error *err);
