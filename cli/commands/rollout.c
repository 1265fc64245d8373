/* Each device's path in each mode, and why. */
#include "cli/commands/commands.h"
#include "cli/report.h"

static const char row[] = "%-45s  %-9s  %-6s  %s\n";

static void show_decision(job *j, const kiln_device_info *device, kiln_mode mode) {
  char reason[512];
  kiln_rollout_reason(j->context, device->id, mode, reason, sizeof reason);
  const char *path = kiln_path_name(kiln_rollout_path(j->context, device->id, mode));
  if (!j->options->json) printf(row, device->name, kiln_mode_name(mode), path, reason);
  // clang-format off
  j->report = report_append(j->report, json_pack("{ss si ss ss so}",
                                                 "device", device->name,
                                                 "device_id", device->id,
                                                 "mode", kiln_mode_name(mode),
                                                 "path", path,
                                                 "reason", report_text(reason)));
  // clang-format on
}

kiln_status command_rollout(job *j, kiln_error *err) {
  if (j->options->compare) return compare_paths(j, err);
  j->report = json_array();
  if (!j->options->json) printf(row, "DEVICE", "MODE", "PATH", "REASON");
  const kiln_device_info *device;
  for (kiln_device_id id = 0; (device = kiln_device_at(j->context, id)); id++) {
    if (j->options->device && id != j->placement.device) continue;
    for (kiln_mode mode = 0; kiln_mode_name(mode); mode++) show_decision(j, device, mode);
  }
  return KILN_OK;
}
