/* An application that initialises MPI itself, on three ranks. It goes on using MPI whatever becomes
 * of kiln's collectives, and finalises it. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/ranks/require.h"

static const char sum_text[] =
    "func.func @main(%x: tensor<i32>) -> tensor<i32> {\n"
    "  %y = \"stablehlo.all_reduce\"(%x) ({ ^bb0(%p: tensor<i32>, %q: tensor<i32>):\n"
    "    %r = stablehlo.add %p, %q : tensor<i32>\n"
    "    stablehlo.return %r : tensor<i32>\n"
    "  }) {replica_groups = dense<> : tensor<0x0xi64>} : (tensor<i32>) -> tensor<i32>\n"
    "  return %y : tensor<i32>\n"
    "}";

static int rank;
static kiln_context *context;
static kiln_program *program;
static kiln_cancellation *cancellation;

static void begin(void) {
  REQUIRE_OK(kiln_context_create(NULL, &context, &err));
  REQUIRE_OK(kiln_ranks_join(context, NULL, &err));
  REQUIRE(kiln_rank_describe(context)->rank == rank && kiln_rank_describe(context)->size == 3);
  REQUIRE_OK(kiln_program_create(context, sum_text, strlen(sum_text), NULL, &program, &err));
}

static void end(void) {
  kiln_program_release(program);
  kiln_context_release(context);
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  REQUIRE(sum == 3);
}

static kiln_status sum_ranks(void) {
  int32_t own = rank + 1, sum = 0;
  kiln_tensor *x, *y = NULL;
  REQUIRE_OK(kiln_tensor_create(context, 0, (kiln_type){KILN_I32, 0, NULL}, &own, &x, &err));
  kiln_status status =
      kiln_interpret(program, &(kiln_call){sizeof(kiln_call), &x, 1, &y, 1, cancellation}, &err);
  if (status == KILN_OK) REQUIRE(kiln_tensor_read(y, &sum, 4, &err) == KILN_OK && sum == 6);
  kiln_tensor_release(x);
  kiln_tensor_release(y);
  return status;
}

static void *sum_on_another_thread(void *unused) {
  REQUIRE(sum_ranks() == KILN_FAILED_PRECONDITION && strstr(err.message, "only the main thread"));
  return unused;
}

static void misuse_is_refused_and_harms_nobody(void) {
  begin();
  REQUIRE(kiln_ranks_join(context, NULL, &err) == KILN_FAILED_PRECONDITION);
  pthread_t thread;
  pthread_create(&thread, NULL, sum_on_another_thread, NULL);
  pthread_join(thread, NULL);
  pid_t child = fork();
  if (!child) _exit(sum_ranks() != KILN_FAILED_PRECONDITION || !strstr(err.message, "forked"));
  int outcome;
  REQUIRE(waitpid(child, &outcome, 0) == child && !outcome);
  REQUIRE_OK(sum_ranks());
  REQUIRE_OK(kiln_ranks_leave(context, NULL, &err));
  REQUIRE(sum_ranks() == KILN_FAILED_PRECONDITION && strstr(err.message, "has left"));
  end();
}

static void the_applications_messages_stay_its_own(void) {
  begin();
  int got = -1;
  MPI_Request request;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  REQUIRE_OK(sum_ranks());
  MPI_Send(&rank, 1, MPI_INT, (rank + 1) % 3, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(got == (rank + 2) % 3);
  end();
}

static void a_failure_reaches_every_rank(void) {
  begin();
  if (rank == 1) {
    REQUIRE_OK(kiln_ranks_leave(context, &(kiln_error){KILN_IO_ERROR, "no data"}, &err));
  } else {
    REQUIRE(sum_ranks() == KILN_IO_ERROR && strstr(err.message, "rank 1 failed: no data"));
    REQUIRE(kiln_ranks_leave(context, NULL, &err) == KILN_IO_ERROR);
  }
  end();
}

static void *cancel_soon(void *unused) {
  usleep(200 * 1000);
  kiln_cancel(cancellation);
  return unused;
}

/* Rank 0 stays away until the others' waits have ended. */
static void a_cancellation_ends_every_wait(void) {
  begin();
  REQUIRE_OK(kiln_cancellation_create(&cancellation, &err));
  if (rank == 2) {
    pthread_t thread;
    pthread_create(&thread, NULL, cancel_soon, NULL);
    REQUIRE(sum_ranks() == KILN_CANCELLED);
    REQUIRE_OK(kiln_ranks_leave(context, &err, &err));
    pthread_join(thread, NULL);
  }
  if (rank == 1) REQUIRE(sum_ranks() == KILN_CANCELLED && strstr(err.message, "rank 2 failed"));
  MPI_Barrier(MPI_COMM_WORLD);
  kiln_cancellation_release(cancellation);
  end();
}

int main(int argc, char **argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  REQUIRE(level == MPI_THREAD_FUNNELED);
  misuse_is_refused_and_harms_nobody();
  the_applications_messages_stay_its_own();
  a_failure_reaches_every_rank();
  a_cancellation_ends_every_wait();
  REQUIRE(MPI_Finalize() == MPI_SUCCESS);
  printf("finalised\n");
  return 0;
}
