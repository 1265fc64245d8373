/* PJRT's functions carry no state, so a process wraps one plugin, and for good. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cache/disk.h"
#include "launcher/pjrt/plugin/objects.h"
#include "launcher/pjrt/wrap/cached.h"
#include "launcher/pjrt/wrap/identity.h"
#include "launcher/pjrt/wrap/wrap.h"

static struct {
  const PJRT_Api *table; /* NULL unless the flag is set */
  wrap_mark mark;
  plugin_library library;
  digest stamp;       /* of its file, before it was loaded */
  kiln_error failure; /* why it did not load */
  wrapper wrapper;    /* its context is NULL if there can be no cache */
} front = {.mark.base = {sizeof(wrap_mark), WRAP_EXTENSION}};

/* An application that does not know of kiln has no other way to hear it. */
static void warn(const char *message) {
  fprintf(stderr, "kiln: warning: %s\n", message);
}

static void hear_warning(void *state, const kiln_event_info *warning) {
  (void)state;
  warn(warning->message);
}

/* Compiling */

/* The job runs on the other plugin's devices and threads, and keeps the CPUs that it has. */
static kiln_status open_context(kiln_context **out, kiln_error *err) {
  kiln_context_options options = {sizeof options, (const char *[]){"--no-rank-binding"}, 1, NULL};
  TRY(context_begin(&options, out, err));
  TRY(context_finish(*out, err));
  TRY(kiln_listen(*out, KILN_EVENT_BIT(KILN_EVENT_WARNING), hear_warning, NULL, err));
  return identify_wrapped(&front.library, front.stamp, disk_store((*out)->disk),
                          &front.wrapper.build, err);
}

static void open_cache(void) {
  kiln_context *context = NULL;
  kiln_error err;
  if (open_context(&context, &err) == KILN_OK) {
    front.wrapper.context = context;
    return;
  }
  kiln_context_release(context);
  error_prefix(&err, "the wrapped plugin's compiles are not cached");
  warn(err.message);
}

static PJRT_Error *compile(PJRT_Client_Compile_Args *args) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_cache);
  if (!front.wrapper.context) return front.wrapper.api->PJRT_Client_Compile(args);
  return cached_compile(&front.wrapper, args);
}

/* The table */

static PJRT_Error *refuse_client(PJRT_Client_Create_Args *args) {
  (void)args;
  return own_error(front.failure.status, &front.failure);
}

/* Of the plugin's own length, which may be more or less than kiln's. */
static kiln_status copy_table(const char *file, PJRT_Api **out, kiln_error *err) {
  front.stamp = file_stamp(file);
  TRY(library_open(file, &front.library, err));
  const PJRT_Api *api = front.library.api;
  if (api->struct_size <= offsetof(PJRT_Api, PJRT_Client_Compile) || !api->PJRT_Client_Compile)
    return FAIL(err, KILN_UNSUPPORTED, "it has no PJRT_Client_Compile");
  *out = malloc(api->struct_size);
  if (!*out) return FAIL_NO_MEMORY(err);
  memcpy(*out, api, api->struct_size);
  (*out)->PJRT_Client_Compile = compile;
  front.wrapper.api = front.mark.wrapped = api;
  return KILN_OK;
}

/* A job that asked for another plugin must not run on kiln's client instead. */
static const PJRT_Api *make_table(const char *file, const PJRT_Api *own) {
  static PJRT_Api refusing;
  PJRT_Api *table;
  if (copy_table(file, &table, &front.failure) != KILN_OK) {
    error_prefix(&front.failure, "--pjrt-wrap %.400s", file);
    warn(front.failure.message);
    refusing = *own;
    refusing.PJRT_Client_Create = refuse_client;
    table = &refusing;
  }
  front.mark.base.next = table->extension_start;
  table->extension_start = &front.mark.base;
  return table;
}

/* Flags that cannot be read are for kiln's client to report. The lock is recursive because the file
 * may be this very library, which then wraps its own client. */
const PJRT_Api *wrap_api(const PJRT_Api *own) {
  static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  static bool has_begun;
  static flags settings;
  pthread_mutex_lock(&lock);
  if (!has_begun) {
    has_begun = true;
    if (flags_read(NULL, 0, &settings, NULL) == KILN_OK && *settings.pjrt_wrap)
      front.table = make_table(settings.pjrt_wrap, own);
  }
  const PJRT_Api *table = front.table ? front.table : own;
  pthread_mutex_unlock(&lock);
  return table;
}
