/* What kiln's host and kiln's client say to each other beyond the standard API. These structs hold
 * the launcher's own objects, so they pass only within one copy of the library: the host sends them
 * to a table whose chain of extensions holds that very copy's `own_mark`. */
#pragma once

#include "launcher/core/compile.h"
#include "launcher/pjrt/abi.h"

/* "kiln", far from the types that PJRT numbers from 0. */
enum { OWN_EXTENSION = 0x6b696c6e };

extern PJRT_Extension_Base own_mark;

/* On Client_Create. The client uses the host's devices, threads and kernels. It does not hold the
 * context, which owns it. */
typedef struct hosted_client {
  PJRT_Extension_Base base;
  kiln_context *context;
  bool is_for_gpus; /* which the host has found; or else for the CPUs */
} hosted_client;

/* On Client_Compile and Executable_DeserializeAndLoad. The host brings its program to each later
 * call, so the executable keeps none, and its serialised form has no text to parse. */
typedef struct hosted_executable {
  PJRT_Extension_Base base;
  const kiln_program *program;
  const compile_job *job;        /* to compile; serialised bytes outlive what is loaded from them */
  const struct executable *code; /* out */
} hosted_executable;

/* On LoadedExecutable_Execute. On a GPU, the call's own tensors stand in for lists of buffers. */
typedef struct hosted_launch {
  PJRT_Extension_Base base;
  const kiln_program *program;
  const invocation *call; /* for its cancellation and its servers */
  void *const *results;   /* where each is to be written, or NULL for new memory */
} hosted_launch;

#define OWN_EXTENSION_BASE(T) {sizeof(T), OWN_EXTENSION, NULL}

/* NULL if the chain has none. */
static inline void *own_extension_in(PJRT_Extension_Base *chain) {
  while (chain && chain->type != OWN_EXTENSION) chain = chain->next;
  return chain;
}
