#include "launcher/core/explain.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "cache/disk.h"
#include "launcher/core/description.h"

/* Differences */

enum { MOST_DIFFERENCES_TOLD = 4 };

typedef struct differences {
  size_t count;
  bytes *text; /* NULL if they are only counted */
} differences;

PRINTF_LIKE(2) static void differ(differences *d, const char *format, ...) {
  if (d->count++ >= MOST_DIFFERENCES_TOLD || !d->text) return;
  char sentence[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(sentence, sizeof sentence, format, arguments);
  va_end(arguments);
  bytes_printf(d->text, "%s%s", d->count > 1 ? "; " : "", sentence);
}

static size_t count_words(phrase list) {
  size_t count = 0;
  for (; list.size; count++) phrase_take(&list, ' ');
  return count;
}

static void compare_types(differences *d, const char *role, phrase was, phrase now) {
  size_t count = count_words(was);
  if (count != count_words(now)) {
    differ(d, "the number of %ss was %zu, now %zu", role, count, count_words(now));
    return;
  }
  for (size_t i = 0; i < count; i++) {
    phrase old_type = phrase_take(&was, ' '), new_type = phrase_take(&now, ' ');
    if (!phrase_equal(old_type, new_type))
      differ(d, "%s %zu was %.*s, now %.*s", role, i, PHRASE(old_type), PHRASE(new_type));
  }
}

/* Other types make another program, so the rest of it can be compared only if they are alike. */
static void compare_programs(differences *d, const description *was, const description *now) {
  if (phrase_equal(was->program, now->program)) return;
  size_t before = d->count;
  bool same_ops = phrase_equal(was->outline, now->outline);
  if (!same_ops) differ(d, "the ops differ");
  compare_types(d, "argument", was->arguments, now->arguments);
  if (d->count == before + !same_ops) compare_types(d, "result", was->results, now->results);
  if (d->count == before) differ(d, "the same ops have other constants, attributes or inner types");
}

static void compare(differences *d, const description *was, const description *now) {
  compare_programs(d, was, now);
  if (!phrase_equal(was->donated, now->donated))
    differ(d, "the donated arguments were [%.*s], now [%.*s]", PHRASE(was->donated),
           PHRASE(now->donated));
  if (!phrase_equal(was->target, now->target))
    differ(d, "the target was %.*s, now %.*s", PHRASE(was->target), PHRASE(now->target));
  else if (!phrase_equal(was->features, now->features))
    differ(d, "the target %.*s had other features", PHRASE(was->target));
  if (was->path.size && !phrase_equal(was->path, now->path))
    differ(d, "the path was %.*s, now %.*s", PHRASE(was->path), PHRASE(now->path));
  else if (!phrase_equal(was->client, now->client))
    differ(d, "it was another build of the PJRT plugin, or another of its devices");
  if (!phrase_equal(was->flags, now->flags))
    differ(d, "the flags that change code were [%.*s], now [%.*s]", PHRASE(was->flags),
           PHRASE(now->flags));
  if (!phrase_equal(was->build, now->build))
    differ(d, "the build of kiln and LLVM was %.*s, now %.*s", PHRASE(was->build),
           PHRASE(now->build));
}

/* The nearest entry */

#define UNRELATED UINT64_MAX

/* Ranks by the same program, then the same ops, the fewest differences and the same file. */
static uint64_t distance(const description *was, const description *now) {
  bool same_ops = phrase_equal(was->outline, now->outline);
  bool same_file = now->file.size && phrase_equal(was->file, now->file);
  bool same_types =
      phrase_equal(was->arguments, now->arguments) && phrase_equal(was->results, now->results);
  if (!was->program.size || !(same_ops || same_file || same_types)) return UNRELATED;
  differences d = {0};
  compare(&d, was, now);
  uint64_t rank = !phrase_equal(was->program, now->program) + !same_ops;
  return rank << 48 | d.count << 1 | !same_file;
}

typedef struct search {
  description wanted;
  uint64_t least;
  bytes nearest;
} search;

/* Of equals the first stays, so they are offered with the most recent first. */
static void consider(search *s, const void *data, size_t size) {
  description candidate = description_read(data, size);
  uint64_t away = distance(&candidate, &s->wanted);
  if (away >= s->least) return;
  s->least = away;
  s->nearest.size = 0;
  bytes_append(&s->nearest, data, size);
}

static kiln_status consider_item(void *state, const disk_item *item, kiln_error *err) {
  (void)err;
  consider(state, item->description, item->description_size);
  return KILN_OK;
}

enum { MISSES_KEPT = 256 };

struct miss_log {
  pthread_mutex_t lock;
  size_t count; /* of all so far */
  bytes ring[MISSES_KEPT];
};

kiln_status miss_log_create(miss_log **out, kiln_error *err) {
  *out = calloc(1, sizeof **out);
  if (!*out) return FAIL_NO_MEMORY(err);
  pthread_mutex_init(&(*out)->lock, NULL);
  return KILN_OK;
}

void miss_log_free(miss_log *log) {
  if (!log) return;
  for (size_t i = 0; i < MISSES_KEPT; i++) bytes_free(&log->ring[i]);
  pthread_mutex_destroy(&log->lock);
  free(log);
}

static void log_miss(miss_log *log, const bytes *described) {
  pthread_mutex_lock(&log->lock);
  bytes *oldest = &log->ring[log->count++ % MISSES_KEPT];
  bytes_free(oldest);
  bytes_append(oldest, described->data, described->size);
  pthread_mutex_unlock(&log->lock);
}

static void search_log(search *s, miss_log *log) {
  pthread_mutex_lock(&log->lock);
  for (size_t age = 1; age <= MISSES_KEPT; age++) {
    const bytes *miss = &log->ring[(log->count - age) % MISSES_KEPT];
    consider(s, miss->data, miss->size);
  }
  pthread_mutex_unlock(&log->lock);
}

static kiln_status search_disk(search *s, disk *d, kiln_error *err) {
  TRY(disk_list(d, ENTRY_PROGRAM, consider_item, s, err));
  return disk_list(d, ENTRY_ARTIFACT, consider_item, s, err);
}

/* Explanations */

static void tell_nearest(const search *s, bytes *out) {
  description nearest = description_read(s->nearest.data, s->nearest.size);
  differences d = {.text = out};
  compare(&d, &nearest, &s->wanted);
  if (!d.count) {
    bytes_printf(out, "it was compiled before, but the entry is evicted, damaged or not in use");
    return;
  }
  if (d.count > MOST_DIFFERENCES_TOLD)
    bytes_printf(out, "; and %zu more", d.count - MOST_DIFFERENCES_TOLD);
  bytes_printf(out, " (nearest: ");
  description_summarise(&nearest, out);
  bytes_printf(out, ")");
}

kiln_status explain_miss(const kiln_context *context, const bytes *described, bytes *out,
                         kiln_error *err) {
  search s = {description_read(described->data, described->size), UNRELATED, {0}};
  if (context->miss_log) search_log(&s, context->miss_log);
  kiln_error trouble = {.status = KILN_OK};
  if (context->disk) search_disk(&s, context->disk, &trouble);
  s.nearest.failed |= trouble.status == KILN_OUT_OF_MEMORY;
  if (context->flags.no_cache)
    bytes_printf(out, "the cache is off");
  else if (s.nearest.size)
    tell_nearest(&s, out);
  else
    bytes_printf(out, "%s",
                 trouble.status != KILN_OK ? trouble.message : "nothing like it is cached");
  kiln_status status = bytes_check(&s.nearest, err);
  bytes_free(&s.nearest);
  return status == KILN_OK ? bytes_check(out, err) : status;
}

void explain_report_miss(const signature *s, const bytes *described) {
  const kiln_context *context = s->program->context;
  description wanted = description_read(described->data, described->size);
  bytes message = {0};
  description_summarise(&wanted, &message);
  if (context->miss_log) {
    bytes_printf(&message, ": ");
    if (explain_miss(context, described, &message, NULL) == KILN_OK)
      fprintf(stderr, "kiln: cache miss: %s\n", message.data);
    log_miss(context->miss_log, described);
  }
  REPORT(context->events, KILN_EVENT_MISS, .key = &s->key, .message = message.data);
  bytes_free(&message);
}
