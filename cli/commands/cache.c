/* The commands under `kiln cache`. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cli/commands/commands.h"
#include "cli/report.h"

typedef struct label {
  char text[32];
} label;

static label size_label(uint64_t bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double size = (double)bytes;
  size_t unit = 0;
  for (; bytes >= 1024; bytes /= 1024, unit++) size /= 1024;
  label out;
  snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, size, units[unit]);
  return out;
}

static label time_label(int64_t ns) {
  time_t seconds = ns / 1000000000;
  struct tm local;
  label out = {"?"};
  if (localtime_r(&seconds, &local)) strftime(out.text, sizeof out.text, "%F %T", &local);
  return out;
}

static const char *entries_noun(uint64_t count) {
  return count == 1 ? "entry" : "entries";
}

static json_t *report_usage(kiln_cache_usage usage) {
  return json_pack("{sI sI}", "entries", (json_int_t)usage.entries, "bytes",
                   (json_int_t)usage.bytes);
}

static kiln_status tell_done(job *j, const char *verb, kiln_cache_usage usage) {
  j->report = report_usage(usage);
  if (!j->options->json)
    printf("%s %" PRIu64 " %s (%s)\n", verb, usage.entries, entries_noun(usage.entries),
           size_label(usage.bytes).text);
  return KILN_OK;
}

static kiln_status tell_of_disk(job *j, kiln_error *err) {
  kiln_cache_usage used, caps;
  TRY(kiln_cache_measure(j->context, &used, &caps, err));
  const char *directory = kiln_cache_directory(j->context);
  if (!directory) return FAIL_IO(err, "the cache has no directory; name one with --cache-dir");
  json_t *rest = json_pack("{so sI sI}", "directory", report_text(directory), "max_entries",
                           (json_int_t)caps.entries, "max_bytes", (json_int_t)caps.bytes);
  j->report = report_merge(report_usage(used), rest);
  if (!j->options->json)
    printf("directory  %s\nentries    %" PRIu64 " of %" PRIu64 "\nsize       %s of %s\n", directory,
           used.entries, caps.entries, size_label(used.bytes).text, size_label(caps.bytes).text);
  return KILN_OK;
}

static bool is_shared_read_only(const job *j) {
  return !strcmp(job_flag(j, "shared-cache-read-only").value, "true");
}

static void print_shared(const job *j, const kiln_shared_cache_info *info) {
  if (info->is_counted)
    printf("entries    %" PRIu64 "\nsize       %s\n", info->used.entries,
           size_label(info->used.bytes).text);
  else
    puts("entries    unknown, since it does not list them");
  const char *leases = info->can_lease ? "yes" : "no, so ranks that miss together all compile";
  printf("round trip %.2f ms\nleases     %s\nkeys       %zu%s\n", info->round_trip_ms,
         is_shared_read_only(j) ? "no, since it is read-only" : leases, info->keys,
         info->keys ? "" : ", so whoever can write to it is trusted");
}

static json_t *report_shared(const job *j, const kiln_shared_cache_info *info) {
  json_t *usage =
      info->is_counted ? report_usage(info->used) : json_pack("{sn sn}", "entries", "bytes");
  return report_merge(usage, json_pack("{sf sb sb sI}", "round_trip_ms", info->round_trip_ms,
                                       "can_lease", info->can_lease, "read_only",
                                       is_shared_read_only(j), "keys", (json_int_t)info->keys));
}

static kiln_status tell_of_shared(job *j, const char *url, kiln_error *err) {
  kiln_shared_cache_info info;
  kiln_status status = kiln_cache_survey_shared(j->context, &info, sizeof info, err);
  bool works = status == KILN_OK;
  json_t *details =
      works ? report_shared(j, &info) : json_pack("{so}", "error", report_text(err->message));
  json_t *shared =
      report_merge(json_pack("{so sb}", "url", report_text(url), "usable", works), details);
  j->report = report_merge(j->report, json_pack("{so}", "shared", shared));
  j->reports_failure = !works;
  if (works && !j->options->json) {
    printf("%sshared     %s\n", kiln_cache_directory(j->context) ? "\n" : "", url);
    print_shared(j, &info);
  }
  return status;
}

kiln_status command_cache_stats(job *j, kiln_error *err) {
  flag_state url = job_flag(j, "shared-cache");
  if (!*url.value || kiln_cache_directory(j->context))
    TRY(tell_of_disk(j, err));
  else
    j->report = json_object();
  return *url.value ? tell_of_shared(j, url.value, err) : KILN_OK;
}

/* Adds the entry to the report, which is a list, or prints it. */
static void show_entry(void *state, const kiln_cache_entry_info *entry) {
  job *j = state;
  if (!j->options->json) {
    const char *summary = entry->is_damaged ? "DAMAGED" : entry->summary;
    printf("%-8s  %s  %10s  %s%s%s\n", entry->kind, entry->key, size_label(entry->bytes).text,
           time_label(entry->used_ns).text, *summary ? "  " : "", summary);
    return;
  }
  // clang-format off
  j->report = report_append(j->report, json_pack("{ss ss sI sI sb so}",
                                                 "kind", entry->kind,
                                                 "key", entry->key,
                                                 "bytes", (json_int_t)entry->bytes,
                                                 "used_ns", (json_int_t)entry->used_ns,
                                                 "damaged", entry->is_damaged,
                                                 "summary", report_text(entry->summary)));
  // clang-format on
}

kiln_status command_cache_list(job *j, kiln_error *err) {
  j->report = json_array();
  return kiln_cache_list(j->context, show_entry, j, err);
}

typedef struct audit {
  job *job;
  kiln_cache_usage checked;
  uint64_t damaged;
} audit;

static void audit_entry(void *state, const kiln_cache_entry_info *entry) {
  audit *a = state;
  a->checked.entries++;
  a->checked.bytes += entry->bytes;
  a->damaged += entry->is_damaged;
  if (entry->is_damaged) show_entry(a->job, entry);
}

kiln_status command_cache_verify(job *j, kiln_error *err) {
  audit a = {.job = j};
  j->report = json_array();
  TRY(kiln_cache_verify(j->context, audit_entry, &a, err));
  json_t *damaged = json_pack("{so}", "damaged", j->report);
  tell_done(j, "checked", a.checked);
  j->report = report_merge(j->report, damaged);
  j->reports_failure = a.damaged > 0;
  if (!a.damaged) return KILN_OK;
  return FAIL_IO(err, "found %" PRIu64 " damaged %s", a.damaged, entries_noun(a.damaged));
}

kiln_status command_cache_prune(job *j, kiln_error *err) {
  double seconds = j->options->max_idle_days * 24 * 60 * 60;
  uint64_t max_idle_s = seconds < (double)UINT64_MAX ? (uint64_t)seconds : UINT64_MAX;
  kiln_cache_usage removed;
  TRY(kiln_cache_prune(j->context, max_idle_s, &removed, err));
  return tell_done(j, "removed", removed);
}

kiln_status command_cache_clear(job *j, kiln_error *err) {
  kiln_cache_usage removed;
  TRY(kiln_cache_clear(j->context, &removed, err));
  return tell_done(j, "removed", removed);
}

kiln_status command_cache_export(job *j, kiln_error *err) {
  kiln_cache_usage exported;
  TRY(kiln_cache_export(j->context, j->options->operands.items[0], &exported, err));
  return tell_done(j, "exported", exported);
}

kiln_status command_cache_import(job *j, kiln_error *err) {
  kiln_cache_usage imported;
  if (kiln_cache_import(j->context, j->options->operands.items[0], &imported, err) == KILN_OK)
    return tell_done(j, "imported", imported);
  /* A damaged bundle is a wrong argument to the library, but a failed file to the command. */
  if (kiln_cache_directory(j->context)) err->status = KILN_IO_ERROR;
  return err->status;
}

kiln_status command_cache_explain(job *j, kiln_error *err) {
  TRY(job_read_program(j, j->options->operands.items[0], err));
  TRY(job_prepare_call(j, ONLY_TYPES_OF_MISSING, err));
  bool is_hit;
  char *text;
  TRY(kiln_cache_explain(j->program, &j->placement, &is_hit, &text, err));
  j->report = json_pack("{sb so}", "hit", is_hit, is_hit ? "cache" : "reason", report_text(text));
  if (!j->options->json) printf("%s: %s\n", is_hit ? "hit" : "miss", text);
  kiln_text_release(text);
  return KILN_OK;
}
