#include "tests/gpu/simulation/kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"

static kiln_status load_trial(const trial *t, sim_module **out, kiln_error *err) {
  char *text;
  int length = asprintf(&text,
                        ".version 7.8\n.target sm_90\n.address_size 64\n%s\n"
                        ".visible .entry trial(.param .u64 buffer) {\n"
                        "  .reg .pred %%p<10>; .reg .b16 %%h<10>;\n"
                        "  .reg .b32 %%r<10>; .reg .b64 %%rd<10>;\n"
                        "  .shared .align 4 .b8 tile[256];\n"
                        "  mov.u32 %%r0, %%tid.x; mov.u32 %%r1, %%ctaid.x;\n"
                        "  ld.param.u64 %%rd0, [buffer]; mad.wide.u32 %%rd1, %%r0, 4, %%rd0;\n"
                        "  %s\n"
                        "}\n",
                        t->declarations ? t->declarations : "", t->body);
  if (length < 0) return FAIL_NO_MEMORY(err);
  kiln_status status = sim_load(text, (size_t)length, 90, out, err);
  free(text);
  return status;
}

kiln_status run_trial(trial *t, kiln_error *err) {
  sim_module *module;
  TRY(load_trial(t, &module, err));
  sim_address buffer = sim_allocate(0, sizeof t->buffer);
  memcpy(sim_bytes(buffer, sizeof t->buffer), t->buffer, sizeof t->buffer);
  sim_launch launch = {.grid = {t->blocks ? t->blocks : 1, 1, 1},
                       .block = {t->threads ? t->threads : 1, 1, 1},
                       .parameters = (void *[]){&buffer}};
  kiln_status status = sim_run(sim_find(module, "trial"), &launch, err);
  memcpy(t->buffer, sim_bytes(buffer, sizeof t->buffer), sizeof t->buffer);
  sim_free(buffer);
  sim_unload(module);
  return status;
}
