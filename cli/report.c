#include "cli/report.h"

#include <stdlib.h>
#include <string.h>

json_t *report_text(const char *text) {
  json_t *string = json_string(text);
  if (string) return string;
  char *ascii = strdup(text);
  for (char *c = ascii; c && *c; c++)
    if (*c & 0x80) *c = '?';
  string = json_string(ascii);
  free(ascii);
  return string;
}

json_t *report_events(const kiln_context *context) {
  json_t *counts = json_object();
  for (kiln_event_kind kind = 0; kiln_event_name(kind); kind++) {
    json_int_t count = (json_int_t)kiln_event_count(context, kind);
    counts = report_merge(counts, json_pack("{sI}", kiln_event_name(kind), count));
  }
  return counts;
}

json_t *report_route(const kiln_context *context, const kiln_executable_info *info) {
  const kiln_device_info *device = kiln_device_at(context, info->device);
  // clang-format off
  return json_pack("{ss si ss ss ss}",
                   "device", device->name,
                   "device_id", device->id,
                   "mode", info->mode,
                   "path", info->path,
                   "cache", info->cache);
  // clang-format on
}

json_t *report_executable(const kiln_context *context, const kiln_executable_info *info) {
  // clang-format off
  json_t *figures = json_pack("{sI sI sI sI sf sf}",
                              "clusters", (json_int_t)info->clusters,
                              "kernels", (json_int_t)info->kernels,
                              "temporary_bytes", (json_int_t)info->temporary_bytes,
                              "scratch_bytes", (json_int_t)info->scratch_bytes,
                              "compile_ms", info->compile_ms,
                              "load_ms", info->load_ms);
  // clang-format on
  return report_merge(report_route(context, info), figures);
}

json_t *report_append(json_t *list, json_t *item) {
  if (json_array_append_new(list, item) == 0) return list;
  json_decref(list);
  return NULL;
}

json_t *report_merge(json_t *object, json_t *more) {
  if (json_object_update_new(object, more) == 0) return object;
  json_decref(object);
  return NULL;
}
