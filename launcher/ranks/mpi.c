#include "launcher/ranks/mpi.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* Loading */

/* Open MPI 3 to 5; MPICH as Debian names it; MPICH, Intel MPI and MVAPICH; Cray MPICH. */
static const struct {
  const char *file;
  job_launcher launcher;
} known[] = {{"libmpi.so.40", OPEN_MPI},
             {"libmpich.so.12", HYDRA},
             {"libmpi.so.12", HYDRA},
             {"libmpi_gnu.so.12", SLURM}};

/* Symbols are looked up in the whole process, since a program that links Open MPI has the only live
 * copy of its predefined objects. So a library that Python loaded privately is made global. */
static bool is_loaded(void) {
  for (size_t i = 0; i < COUNT_OF(known) && !dlsym(RTLD_DEFAULT, "MPI_Initialized"); i++)
    dlopen(known[i].file, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
  return dlsym(RTLD_DEFAULT, "MPI_Initialized");
}

bool mpi_is_running(void) {
  int flag = false;
  if (is_loaded()) ((int (*)(int *))dlsym(RTLD_DEFAULT, "MPI_Initialized"))(&flag);
  return flag;
}

static kiln_status load(job_launcher launcher, kiln_error *err) {
  if (is_loaded()) return KILN_OK;
  const char *chosen = secure_getenv("KILN_MPI");
  bool is_chosen = chosen && *chosen;
  if (is_chosen && dlopen(chosen, RTLD_NOW | RTLD_GLOBAL)) return KILN_OK;
  for (size_t i = 0; !is_chosen && i < COUNT_OF(known); i++)
    if ((launcher == SLURM || launcher == known[i].launcher) &&
        dlopen(known[i].file, RTLD_NOW | RTLD_GLOBAL))
      return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED,
              "MPI cannot be opened (%s): install Open MPI or MPICH, or name the library in "
              "KILN_MPI",
              dlerror());
}

static mpi_handle object_named(const char *name) {
  return (mpi_handle)dlsym(RTLD_DEFAULT, name);
}

static kiln_status choose_abi(mpi_library *mpi, kiln_error *err) {
  mpi->comm_world = object_named("ompi_mpi_comm_world");
  if (mpi->comm_world) {
    mpi->byte = object_named("ompi_mpi_byte");
    mpi->errors_return = object_named("ompi_mpi_errors_return");
    mpi->status_ignore = NULL;
    mpi->any_source = -1;
    return KILN_OK;
  }
  char version[MPI_TEXT_BYTES] = "";
  mpi->Get_library_version(version, &(int){0});
  if (!strstr(version, "MPICH") && !strstr(version, "Intel(R) MPI") && !strstr(version, "MVAPICH"))
    return FAIL(err, KILN_UNSUPPORTED, "this MPI has the ABI of neither Open MPI nor MPICH: %.200s",
                version);
  mpi->comm_world = 0x44000000;
  mpi->byte = 0x4c00010d;
  mpi->errors_return = 0x54000001;
  mpi->status_ignore = (void *)1;
  mpi->any_source = -2;
  return KILN_OK;
}

static kiln_status find_functions(mpi_library *mpi, kiln_error *err) {
#define MPI_SLOT(name, ...) {"MPI_" #name, offsetof(mpi_library, name)},
  static const struct {
    const char *name;
    size_t offset;
  } slots[] = {MPI_FUNCTIONS(MPI_SLOT)};
  for (size_t i = 0; i < COUNT_OF(slots); i++) {
    void *function = dlsym(RTLD_DEFAULT, slots[i].name);
    if (!function) return FAIL(err, KILN_UNSUPPORTED, "the MPI library has no %s", slots[i].name);
    memcpy((char *)mpi + slots[i].offset, &function, sizeof function);
  }
  return KILN_OK;
}

/* Initialising */

static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER;
static int users;
static bool is_ours;

static kiln_status start(job_launcher launcher, mpi_library *mpi, kiln_error *err) {
  TRY(load(launcher, err));
  TRY(find_functions(mpi, err));
  TRY(choose_abi(mpi, err));
  int is_finalised, is_initialised;
  mpi->Finalized(&is_finalised);
  mpi->Initialized(&is_initialised);
  if (is_finalised)
    return FAIL(err, KILN_FAILED_PRECONDITION,
                "MPI has been finalised, and cannot start again: to join more than once, "
                "initialise it yourself");
  if (!is_initialised) {
    TRY(mpi_check(mpi, mpi->Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0}), err));
    mpi->Comm_set_errhandler(mpi->comm_world, mpi->errors_return);
    is_ours = true;
  }
  users++;
  return KILN_OK;
}

kiln_status mpi_acquire(job_launcher launcher, mpi_library *out, kiln_error *err) {
  pthread_mutex_lock(&users_lock);
  kiln_status status = start(launcher, out, err);
  pthread_mutex_unlock(&users_lock);
  return status;
}

void mpi_release(const mpi_library *mpi) {
  pthread_mutex_lock(&users_lock);
  if (!--users && is_ours) mpi->Finalize();
  pthread_mutex_unlock(&users_lock);
}

kiln_status mpi_check(const mpi_library *mpi, int code, kiln_error *err) {
  if (code == MPI_SUCCESS) return KILN_OK;
  char text[MPI_TEXT_BYTES] = "";
  mpi->Error_string(code, text, &(int){0});
  return FAIL(err, KILN_EXTERNAL, "MPI failed: %.900s", text);
}
