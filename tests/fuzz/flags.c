/* A flag file, and the lists that its flags hold. */
#include <stdio.h>

#include "jit/cluster/cluster.h"
#include "launcher/rollout/members.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static flags values;
  char setting[64], value[16];
  snprintf(setting, sizeof setting, "--flag-file=/proc/self/fd/%d", as_file(data, size));
  kiln_error err;
  if (flags_read((const char *[]){setting}, 1, &values, &err) != KILN_OK) return 0;
  for (size_t i = 0; kiln_flag_at(i); i++) flags_format(&values, i, NULL, value, sizeof value);
  cluster_flags_check(&values.clustering, &err);
  list_member member;
  if (members_check("pjrt-allow", values.rollout.allow, &err) == KILN_OK &&
      members_find(values.rollout.allow, &(kiln_device_info){.type = "CPU"}, &member))
    PROMISE(member.share >= 0 && member.share <= PLACES);
  return 0;
}
