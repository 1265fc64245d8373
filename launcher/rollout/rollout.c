#include "launcher/rollout/rollout.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "kiln/rollout.h"
#include "launcher/core/arguments.h"
#include "launcher/rollout/members.h"

struct rollout {
  context_part part;
  pthread_mutex_t lock; /* covers the context's rollout flags, and the origins of all flags */
  char default_key[256];
};

static const char *const list_flags[NUM_MODES] = {"pjrt-allow-launch", "pjrt-allow-on-demand",
                                                  "pjrt-allow-auto-jit"};
static const char *const mode_flags[NUM_MODES] = {"use-device-api-for-xla-launch",
                                                  "use-device-api-for-compile-on-demand",
                                                  "use-device-api-for-auto-jit"};

/* One decision */

typedef struct question {
  const rollout_flags *settings;
  const char *key;
  const device_entry *entry;
  kiln_mode mode;
  char reason[512];
} question;

static question ask(const kiln_context *context, const device_entry *entry, kiln_mode mode) {
  const rollout_flags *settings = &context->flags.rollout;
  const char *key = *settings->key ? settings->key : context->rollout->default_key;
  return (question){settings, key, entry, mode, ""};
}

PRINTF_LIKE(3) static kiln_path answer(question *q, kiln_path path, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(q->reason, sizeof q->reason, format, arguments);
  va_end(arguments);
  return path;
}

/* If the list names the device, this also writes how that turned out. */
static bool takes_in(question *q, const char *flag, const char *list) {
  list_member m;
  if (!members_find(list, &q->entry->device->info, &m)) return false;
  int place = place_of_key(q->key);
  if (m.share == PLACES)
    snprintf(q->reason, sizeof q->reason, "--%s has %.*s", flag, m.length, m.text);
  else
    snprintf(q->reason, sizeof q->reason, "--%s has %.*s, %s the key '%.200s' is at %d.%02d%%",
             flag, m.length, m.text, place < m.share ? "and" : "but", q->key, place / 100,
             place % 100);
  return place < m.share;
}

static kiln_path decide(question *q) {
  const rollout_flags *settings = q->settings;
  const char *type = q->entry->device->info.type;
  if (q->entry->custom) return answer(q, KILN_PATH_ROLLOUT, "a custom device has no path");
  if (takes_in(q, "pjrt-deny", settings->deny)) return KILN_PATH_DIRECT;
  if (!strcmp(type, "GPU") && !settings->enable_device_api_for_gpu)
    return answer(q, KILN_PATH_DIRECT, "--enable-device-api-for-gpu is off");
  if (!q->entry->direct) return answer(q, KILN_PATH_PJRT, "only a plugin serves %s", type);
  if (settings->use_device_api) return answer(q, KILN_PATH_PJRT, "--use-device-api is on");
  if (!settings->use_device_api_for[q->mode])
    return answer(q, KILN_PATH_DIRECT, "--%s is off", mode_flags[q->mode]);
  answer(q, KILN_PATH_DIRECT, "no allow-list has it");
  bool is_listed = takes_in(q, "pjrt-allow", settings->allow) ||
                   takes_in(q, list_flags[q->mode], settings->allow_for[q->mode]);
  return is_listed ? KILN_PATH_PJRT : KILN_PATH_DIRECT;
}

/* All decisions */

/* A denial is refused whatever its percentage, so that it fails on all hosts and not on some. */
static kiln_status check_settings(const device_manager *m, const rollout_flags *settings,
                                  kiln_error *err) {
  TRY(members_check("pjrt-allow", settings->allow, err));
  TRY(members_check("pjrt-deny", settings->deny, err));
  for (int mode = 0; mode < NUM_MODES; mode++)
    TRY(members_check(list_flags[mode], settings->allow_for[mode], err));
  for (const device_entry *e = m->entries, *end = e + m->count; e < end; e++) {
    list_member denial;
    if (!e->direct && !e->custom && members_find(settings->deny, &e->device->info, &denial))
      return FAIL(err, KILN_INVALID_ARGUMENT,
                  "--pjrt-deny has %.*s, but only a plugin serves %s, so it has no other path",
                  denial.length, denial.text, e->device->info.type);
  }
  return KILN_OK;
}

static void publish(kiln_context *context) {
  const device_manager *m = &context->manager;
  for (device_entry *e = m->entries, *end = e + m->count; e < end; e++) {
    for (int mode = 0; mode < NUM_MODES; mode++) {
      question q = ask(context, e, mode);
      e->paths[mode] = decide(&q);
    }
  }
}

/* What all ranks of a job have in common: from Slurm, then PMIx and Open MPI, then other MPIs. */
static void find_default_key(char *key, size_t capacity) {
  static const char *const job_ids[] = {"SLURM_JOB_ID",   "SLURM_JOBID",
                                        "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
                                        "PMI_JOBID",      "PMI_KVSNAME"};
  for (size_t i = 0; i < COUNT_OF(job_ids); i++) {
    const char *id = getenv(job_ids[i]);
    if (id && snprintf(key, capacity, "%s", id) > 0) return;
  }
  gethostname(key, capacity - 1);
}

static void close_rollout(context_part *part) {
  struct rollout *r = (struct rollout *)part;
  pthread_mutex_destroy(&r->lock);
  free(r);
}

static void publish_for_gpus(context_part *part, kiln_context *context) {
  struct rollout *r = (struct rollout *)part;
  pthread_mutex_lock(&r->lock);
  publish(context);
  pthread_mutex_unlock(&r->lock);
}

kiln_status rollout_open(kiln_context *context, kiln_error *err) {
  TRY(check_settings(&context->manager, &context->flags.rollout, err));
  struct rollout *r = malloc(sizeof *r);
  if (!r) return FAIL_NO_MEMORY(err);
  *r = (struct rollout){.part = {.close = close_rollout, .meet_gpus = publish_for_gpus},
                        .lock = PTHREAD_MUTEX_INITIALIZER};
  find_default_key(r->default_key, sizeof r->default_key);
  context->rollout = r;
  context_add_part(context, &r->part);
  publish(context);
  return KILN_OK;
}

bool rollout_allows_fallback(kiln_context *context) {
  pthread_mutex_lock(&context->rollout->lock);
  bool allows = !context->flags.rollout.no_pjrt_fallback;
  pthread_mutex_unlock(&context->rollout->lock);
  return allows;
}

/* The public calls */

static const device_entry *entry_or_null(const kiln_context *context, kiln_device_id id,
                                         kiln_mode mode) {
  return kiln_device_at(context, id) && (unsigned)mode < NUM_MODES ? &context->manager.entries[id]
                                                                   : NULL;
}

kiln_path kiln_rollout_path(const kiln_context *context, kiln_device_id device_id, kiln_mode mode) {
  const device_entry *entry = entry_or_null(context, device_id, mode);
  return entry ? rollout_choose(entry, &(kiln_compile_options){.mode = mode}) : KILN_PATH_ROLLOUT;
}

size_t kiln_rollout_reason(kiln_context *context, kiln_device_id device_id, kiln_mode mode,
                           char *text, size_t capacity) {
  const device_entry *entry = entry_or_null(context, device_id, mode);
  if (!entry) return (size_t)snprintf(text, capacity, "there is no such device or mode");
  pthread_mutex_lock(&context->rollout->lock);
  question q = ask(context, entry, mode);
  decide(&q);
  pthread_mutex_unlock(&context->rollout->lock);
  return (size_t)snprintf(text, capacity, "%s", q.reason);
}

static kiln_status update_through(flags *draft, kiln_context *context, const char *const *settings,
                                  size_t count, kiln_error *err) {
  *draft = context->flags;
  TRY(flags_update_rollout(draft, settings, count, err));
  TRY(check_settings(&context->manager, &draft->rollout, err));
  context->flags.rollout = draft->rollout;
  memcpy(context->flags.origins, draft->origins, sizeof draft->origins);
  publish(context);
  return KILN_OK;
}

kiln_status kiln_rollout_update(kiln_context *context, const char *const *settings,
                                size_t num_settings, kiln_error *err) {
  REQUIRE(context);
  flags *draft = malloc(sizeof *draft);
  if (!draft) return FAIL_NO_MEMORY(err);
  pthread_mutex_lock(&context->rollout->lock);
  kiln_status status = update_through(draft, context, settings, num_settings, err);
  pthread_mutex_unlock(&context->rollout->lock);
  free(draft);
  return status;
}

size_t kiln_flag_value(kiln_context *context, size_t index, const char **origin, char *text,
                       size_t capacity) {
  if (!context) return flags_format(NULL, SIZE_MAX, origin, text, capacity);
  pthread_mutex_lock(&context->rollout->lock);
  size_t length = flags_format(&context->flags, index, origin, text, capacity);
  pthread_mutex_unlock(&context->rollout->lock);
  return length;
}
