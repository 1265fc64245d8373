/* The public calls that deal with a program's code but load none: printing it, filling the disk
 * cache with it, and saying whether that has it. */
#include <stdlib.h>

#include "jit/llvm/targets.h"
#include "kiln/cache.h"
#include "launcher/core/arguments.h"
#include "launcher/core/compile.h"
#include "launcher/core/description.h"
#include "launcher/core/explain.h"
#include "launcher/core/lookup.h"
#include "launcher/modes/modes.h"
#include "launcher/modes/summary.h"
#include "launcher/rollout/route.h"
#include "launcher/shapes/shapes.h"

static kiln_status hand_over_text(bytes *text, kiln_status status, char **out, kiln_error *err) {
  bytes_append(text, "", 0); /* so that nothing is "" */
  if (status == KILN_OK) status = bytes_check(text, err);
  if (status == KILN_OK)
    *out = text->data;
  else
    bytes_free(text);
  return status;
}

void kiln_text_release(char *text) {
  free(text);
}

static kiln_status print_stage(const kiln_program *program, kiln_compile_options options,
                               const char *target_name, const char *stage, bytes *out,
                               kiln_error *err) {
  static const char *const compiled[] = {
      [COMPILE_PLAN] = "plan", [COMPILE_LLVM] = "llvm", [COMPILE_ASM] = "asm"};
  const ir_function *entry;
  TRY(program_function(program, &entry, err));
  target chosen = *program->context->manager.entries[options.device].target;
  if (target_name) TRY(target_resolve(target_name, &chosen, err));
  if (!strcmp(stage, "ir")) return ir_print(entry->module, out, err);
  if (!strcmp(stage, "clusters") || !strcmp(stage, "dot"))
    return modes_emit(program, &options, *stage == 'd', out, err);
  if (!strcmp(stage, "ptx")) {
    if (!target_is_gpu(&chosen))
      return FAIL(err, KILN_INVALID_ARGUMENT,
                  "only a GPU has PTX: name one, or a target such as sm_90");
    stage = compiled[COMPILE_ASM];
  }
  options.path = KILN_PATH_DIRECT;
  signature s;
  TRY(route_signature(program, &options, &s, err));
  for (compile_stage i = COMPILE_PLAN; i <= COMPILE_ASM; i++)
    if (!strcmp(stage, compiled[i])) return compile_print(&s, &chosen, i, out, err);
  return FAIL(err, KILN_INVALID_ARGUMENT,
              "unknown stage '%s': expected ir, clusters, dot, plan, llvm, asm or ptx", stage);
}

kiln_status kiln_emit(const kiln_program *program, const kiln_compile_options *options,
                      const char *target_name, const char *stage, char **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(stage);
  kiln_compile_options known;
  TRY(compile_options_read(program, options, &known, err));
  bool prints_source = !program->is_static && !known.argument_types && !strcmp(stage, "ir");
  kiln_program *physical = prints_source ? program_retain(program) : NULL;
  if (!physical) TRY(program_for_options(program, &known, &physical, err));
  bytes text = {0};
  kiln_status status = print_stage(physical, known, target_name, stage, &text, err);
  kiln_program_release(physical);
  return hand_over_text(&text, status, out, err);
}

/* Of the static program that the options make. */
static kiln_status visit_signatures(const kiln_program *program, const kiln_compile_options *given,
                                    kiln_compile_options *known, signature_visitor v,
                                    kiln_error *err) {
  TRY(compile_options_read(program, given, known, err));
  kiln_program *physical;
  TRY(program_for_options(program, known, &physical, err));
  kiln_status status = modes_visit_signatures(physical, known, v, err);
  kiln_program_release(physical);
  return status;
}

static kiln_status fill_cluster(void *sum, const signature *s, kiln_error *err) {
  kiln_executable_info part;
  TRY(lookup_fill(s, &part, err));
  summary_add(sum, &part);
  return KILN_OK;
}

kiln_status kiln_cache_fill(const kiln_program *program, const kiln_compile_options *options,
                            kiln_executable_info *info, size_t info_size, kiln_error *err) {
  if (info_size) REQUIRE(info);
  kiln_compile_options known;
  kiln_executable_info filled = {0};
  TRY(visit_signatures(program, options, &known, (signature_visitor){fill_cluster, &filled}, err));
  if (!info_size) return KILN_OK;
  summary_finish(&filled, program->context, &known);
  info_write(info, info_size, &filled, sizeof filled);
  return KILN_OK;
}

static kiln_status explain_signature(const signature *s, bytes *out, kiln_error *err) {
  const ir_function *entry;
  TRY(program_function(s->program, &entry, err));
  bytes described = {0};
  kiln_status status = description_write(s, entry, &described, err);
  if (status == KILN_OK) status = explain_miss(s->program->context, &described, out, err);
  bytes_free(&described);
  return status;
}

typedef struct finding {
  const char *tier; /* the slowest that is needed, or NULL once a cluster has missed */
  bytes text;
} finding;

static kiln_status look_for_cluster(void *state, const signature *s, kiln_error *err) {
  finding *f = state;
  if (!f->tier) return KILN_OK;
  const char *tier = lookup_peek(s);
  if (!tier || strcmp(tier, "memory") != 0) f->tier = tier;
  return tier ? KILN_OK : explain_signature(s, &f->text, err);
}

kiln_status kiln_cache_explain(const kiln_program *program, const kiln_compile_options *options,
                               bool *is_hit, char **text, kiln_error *err) {
  REQUIRE(text);
  *text = NULL;
  REQUIRE(is_hit);
  kiln_compile_options known;
  finding f = {.tier = "memory"};
  kiln_status status =
      visit_signatures(program, options, &known, (signature_visitor){look_for_cluster, &f}, err);
  if (f.tier) bytes_printf(&f.text, "%s", f.tier);
  TRY(hand_over_text(&f.text, status, text, err));
  *is_hit = f.tier != NULL;
  return KILN_OK;
}
