#include <string.h>

#include "cli/commands/commands.h"
#include "cli/report.h"

static json_t *report_device(const kiln_device_info *device) {
  // clang-format off
  return json_pack("{si ss ss si ss si so ss* ss*}",
                   "id", device->id,
                   "name", device->name,
                   "type", device->type,
                   "ordinal", device->ordinal,
                   "target", device->target,
                   "threads", device->threads,
                   "description", report_text(device->description),
                   "uuid", device->uuid,
                   "cpus", device->cpus);
  // clang-format on
}

static void print_device(const kiln_device_info *device) {
  printf("%2d  %-45s  %-10s  %7d  %s", device->id, device->name, device->target, device->threads,
         device->description);
  if (device->uuid) printf(", %s", device->uuid);
  if (device->cpus && *device->cpus) printf(", near CPUs %s", device->cpus);
  putchar('\n');
}

/* The library gives the reason when it is asked for a GPU. */
static void explain_lack_of_gpus(kiln_context *context) {
  kiln_device_id id;
  kiln_error refusal;
  if (kiln_device_find(context, "gpu:0", &id, &refusal) == KILN_OK) return;
  const char *reason = strstr(refusal.message, "There is no GPU");
  if (reason) fprintf(stderr, "%s\n", reason);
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
      print_device(device);
  }
  fflush(stdout);
  explain_lack_of_gpus(j->context);
  return KILN_OK;
}
