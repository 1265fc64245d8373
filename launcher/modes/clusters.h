/* One cluster: compiling it ahead, and launching it with the interpreter to fall back on. */
#pragma once

#include "launcher/stages.h"

/* Zero is a cluster that each launch looks up. */
typedef struct ready_cluster {
  kiln_executable *executable;
  kiln_path path; /* that it was asked for on. Once the rollout says otherwise, it is not used */
} ready_cluster;

/* Succeeds with no executable if the cluster is to be interpreted. */
kiln_status cluster_compile(const kiln_program *program, const kiln_compile_options *options,
                            ready_cluster *out, kiln_error *err);

typedef struct cluster_call {
  const kiln_program *program;
  const kiln_compile_options *options;
  const ready_cluster *ready; /* may be NULL */
  invocation_step *interpret; /* stands in if there can be no code */
  const void *state;
} cluster_call;

kiln_status cluster_launch(const cluster_call *c, const invocation *call, kiln_error *err);

/* For a program that is one cluster. */
kiln_status cluster_launch_whole(const kiln_program *program, const kiln_compile_options *options,
                                 const ready_cluster *ready, const invocation *call,
                                 kiln_error *err);

/* The one that is named, or else the rollout's at this moment. */
kiln_path cluster_path(const kiln_context *context, const kiln_compile_options *options);
