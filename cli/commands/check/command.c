/* Shares files among threads, and reports their cases in order as they come in. */
#include <errno.h>
#include <fts.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/commands/check/check.h"
#include "cli/commands/commands.h"
#include "cli/report.h"

typedef struct file {
  char *path;
  bool is_done;
  json_t *cases;
} file;

typedef struct suite {
  const options *options;
  file *files;
  size_t num_files;
  atomic_size_t next;
  pthread_mutex_t lock; /* for the rest, and for the files' outcomes */
  size_t num_reported, counts[NUM_VERDICTS];
  json_t *cases; /* of the reported files; NULL once memory has run out */
} suite;

static kiln_status add_file(suite *s, const char *path, kiln_error *err) {
  file *files = realloc(s->files, (s->num_files + 1) * sizeof *files);
  if (!files) return FAIL_NO_MEMORY(err);
  s->files = files;
  files[s->num_files] = (file){.path = strdup(path)};
  return files[s->num_files++].path ? KILN_OK : FAIL_NO_MEMORY(err);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
  return strcmp((*a)->fts_name, (*b)->fts_name);
}

static kiln_status add_entries(suite *s, FTS *walk, kiln_error *err) {
  for (const FTSENT *entry; (entry = fts_read(walk));) {
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
      return FAIL_IO(err, "cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
    const char *extension = strrchr(entry->fts_name, '.');
    if (entry->fts_info == FTS_F && extension && strcmp(extension, ".mlir") == 0)
      TRY(add_file(s, entry->fts_path, err));
  }
  return KILN_OK;
}

static kiln_status add_operand(suite *s, char *path, kiln_error *err) {
  struct stat about_path;
  if (stat(path, &about_path) != 0 || !S_ISDIR(about_path.st_mode)) return add_file(s, path, err);
  FTS *walk = fts_open((char *[]){path, NULL}, FTS_LOGICAL, by_name);
  if (!walk) return FAIL_IO(err, "cannot read %s: %s", path, strerror(errno));
  size_t before = s->num_files;
  kiln_status status = add_entries(s, walk, err);
  fts_close(walk);
  if (status != KILN_OK || s->num_files > before) return status;
  return FAIL_IO(err, "%s holds no .mlir file", path);
}

static const char *text_of(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static void report_case(suite *s, json_t *c) {
  verdict v = (verdict)json_integer_value(json_object_get(c, "verdict"));
  const char *word = v == PASSED ? "passed" : v == FAILED ? "failed" : "skipped";
  const char *function = text_of(c, "function");
  s->counts[v]++;
  if (v != PASSED && !s->options->json)
    printf("%s %s:%" JSON_INTEGER_FORMAT "%s%s: %s\n", v == FAILED ? "FAIL" : "SKIP",
           text_of(c, "file"), json_integer_value(json_object_get(c, "line")), function ? " @" : "",
           function ? function : "", text_of(c, "reason"));
  s->cases =
      report_append(s->cases, report_merge(json_incref(c), json_pack("{ss}", "verdict", word)));
}

static void finish_file(suite *s, file *f, json_t *cases) {
  pthread_mutex_lock(&s->lock);
  f->cases = cases;
  f->is_done = true;
  for (; s->num_reported < s->num_files && s->files[s->num_reported].is_done; s->num_reported++) {
    cases = s->files[s->num_reported].cases;
    if (!cases) s->cases = report_append(s->cases, NULL);
    for (size_t i = 0; i < json_array_size(cases); i++) report_case(s, json_array_get(cases, i));
    json_decref(cases);
  }
  fflush(stdout);
  pthread_mutex_unlock(&s->lock);
}

/* Each has a context of its own, whose host functions know which case is calling. */
typedef struct worker {
  suite *suite;
  checker checker;
  pthread_t thread;
} worker;

static void take_files(suite *s, checker *c) {
  for (size_t i; (i = s->next++) < s->num_files;)
    finish_file(s, &s->files[i], check_file(c, s->files[i].path));
}

static void *work(void *state) {
  worker *w = state;
  take_files(w->suite, &w->checker);
  return NULL;
}

/* The first worker is the calling thread, which takes on the share of any that cannot start. */
static void run_workers(suite *s, worker *workers, size_t count) {
  for (size_t i = 0; i < count; i++) workers[i].suite = s;
  size_t started = 1;
  while (started < count &&
         !pthread_create(&workers[started].thread, NULL, work, &workers[started]))
    started++;
  take_files(s, &workers[0].checker);
  for (size_t i = 1; i < started; i++) pthread_join(workers[i].thread, NULL);
}

static kiln_status run_suite(suite *s, size_t count, kiln_error *err) {
  if (!count) return KILN_OK;
  worker *workers = calloc(count, sizeof *workers);
  if (!workers) return FAIL_NO_MEMORY(err);
  kiln_status status = KILN_OK;
  size_t opened = 0;
  for (; status == KILN_OK && opened < count; opened++)
    status = checker_open(s->options, &workers[opened].checker, err);
  if (status == KILN_OK) run_workers(s, workers, count);
  for (size_t i = 0; i < opened; i++) job_close(&workers[i].checker.job);
  free(workers);
  return status;
}

static kiln_status conclude(job *j, const suite *s, kiln_error *err) {
  size_t passed = s->counts[PASSED], failed = s->counts[FAILED];
  size_t skipped = s->counts[REFUSED] + s->counts[UNCHECKED];
  j->report = json_pack("{sI sI sI sO}", "passed", (json_int_t)passed, "failed", (json_int_t)failed,
                        "skipped", (json_int_t)skipped, "cases", s->cases);
  if (!j->report) return FAIL_NO_MEMORY(err);
  j->reports_failure = true;
  if (!s->options->json) printf("%zu passed, %zu failed, %zu skipped\n", passed, failed, skipped);
  if (failed) return FAIL(err, KILN_INVALID_PROGRAM, "%zu case%s failed", failed, plural(failed));
  if (passed || s->counts[REFUSED]) return KILN_OK;
  return FAIL(err, KILN_INVALID_PROGRAM, "no case checks anything");
}

static kiln_status check_operands(job *j, suite *s, kiln_error *err) {
  const words *operands = &j->options->operands;
  for (size_t i = 0; i < operands->count; i++) TRY(add_operand(s, operands->items[i], err));
  size_t threads = (size_t)kiln_device_at(j->context, 0)->threads;
  TRY(run_suite(s, threads < s->num_files ? threads : s->num_files, err));
  return conclude(j, s, err);
}

kiln_status command_check(job *j, kiln_error *err) {
  suite s = {.options = j->options, .lock = PTHREAD_MUTEX_INITIALIZER, .cases = json_array()};
  kiln_status status = check_operands(j, &s, err);
  for (size_t i = 0; i < s.num_files; i++) free(s.files[i].path);
  free(s.files);
  json_decref(s.cases);
  return status;
}
