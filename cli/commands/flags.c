#include <string.h>

#include "cli/commands/commands.h"
#include "cli/report.h"

kiln_status command_flags(job *j, kiln_error *err) {
  (void)err;
  static const char row[] = "%-39s %-13s %s\n";
  j->report = json_array();
  if (!j->options->json) printf(row, "FLAG", "ORIGIN", "VALUE");
  const kiln_flag_info *flag;
  for (size_t i = 0; (flag = kiln_flag_at(i)); i++) {
    flag_state state = job_flag(j, flag->name);
    const char *origin = strcmp(state.origin, "caller") != 0 ? state.origin : "command line";
    j->report = report_append(j->report, json_pack("{ss so ss}", "name", flag->name, "value",
                                                   report_text(state.value), "origin", origin));
    if (!j->options->json) printf(row, flag->name, origin, state.value);
  }
  return KILN_OK;
}
