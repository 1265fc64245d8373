#include "cli/commands/commands.h"
#include "cli/report.h"

static json_t *report_device(const kiln_device_info *device) {
  // clang-format off
  return json_pack("{si ss ss si ss si so}",
                   "id", device->id,
                   "name", device->name,
                   "type", device->type,
                   "ordinal", device->ordinal,
                   "target", device->target,
                   "threads", device->threads,
                   "description", report_text(device->description));
  // clang-format on
}

kiln_status command_devices(job *j, kiln_error *err) {
  (void)err;
  j->report = json_array();
  if (!j->options->json)
    printf("%2s  %-45s  %-10s  %7s  %s\n", "ID", "NAME", "TARGET", "THREADS", "HARDWARE");
  for (size_t id = 0; id < kiln_device_count(j->context); id++) {
    const kiln_device_info *device = kiln_device_at(j->context, (kiln_device_id)id);
    if (j->options->json)
      j->report = report_append(j->report, report_device(device));
    else
      printf("%2d  %-45s  %-10s  %7d  %s\n", device->id, device->name, device->target,
             device->threads, device->description);
  }
  return KILN_OK;
}
