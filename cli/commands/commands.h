/* Each command leaves its report in the job, and prints for people unless --json is given. */
#pragma once

#include "cli/job.h"

kiln_status command_run(job *j, kiln_error *err);
kiln_status command_bench(job *j, kiln_error *err);
kiln_status command_compile(job *j, kiln_error *err);
kiln_status command_check(job *j, kiln_error *err);
kiln_status command_inspect(job *j, kiln_error *err);
kiln_status command_devices(job *j, kiln_error *err);
kiln_status command_flags(job *j, kiln_error *err);
kiln_status command_rollout(job *j, kiln_error *err);
kiln_status compare_paths(job *j, kiln_error *err);

kiln_status command_cache_stats(job *j, kiln_error *err);
kiln_status command_cache_list(job *j, kiln_error *err);
kiln_status command_cache_verify(job *j, kiln_error *err);
kiln_status command_cache_prune(job *j, kiln_error *err);
kiln_status command_cache_clear(job *j, kiln_error *err);
kiln_status command_cache_explain(job *j, kiln_error *err);
kiln_status command_cache_export(job *j, kiln_error *err);
kiln_status command_cache_import(job *j, kiln_error *err);
