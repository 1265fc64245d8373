#include "launcher/core/source.h"

#include <string.h>

#include "base/float_mode.h"
#include "jit/bytecode/bytecode.h"
#include "jit/decompose/decompose.h"
#include "jit/partition/partition.h"
#include "jit/shapes/shapes.h"

/* Each step replaces the module by a child of it, so what the earlier ones made stays valid. */
typedef struct reading {
  const program_source *source;
  const char *file_name;
  int32_t platform;
  ir_annotations annotations;
  ir_module *module;
  const ir_function *written, *entry; /* as the source has it, and as it is by now */
  const sharding *shardings;          /* NULL unless it was partitioned */
} reading;

static kiln_status read_module(reading *r, kiln_error *err) {
  const program_source *source = r->source;
  portable_artifact portable;
  if (!bytecode_find(source->data, source->size, &portable))
    return ir_read_annotated(source->data, source->size, r->file_name, &r->annotations, &r->module,
                             err);
  if (r->platform < 0) r->platform = portable.cpu_index;
  bytes text = {0};
  kiln_status status = bytecode_translate(&portable, &text, err);
  if (status == KILN_OK)
    status = ir_read_annotated(text.data ? text.data : "", text.size, r->file_name, &r->annotations,
                               &r->module, err);
  else
    error_prefix(err, "%s", r->file_name);
  bytes_free(&text);
  return status;
}

static kiln_status partition(reading *r, kiln_error *err) {
  ir_module *tiled;
  TRY(ir_partition(r->written, &r->annotations, &tiled, &r->shardings, err));
  ir_module_free(r->module);
  r->module = tiled;
  return KILN_OK;
}

static void put_label(const char *label, bytes *out) {
  if (!label) label = "";
  bytes_append(out, label, strlen(label) + 1);
}

/* A platform index has been built in. */
static int skipped_arguments(const reading *r) {
  return r->written->body.num_arguments - r->entry->body.num_arguments;
}

/* XLA takes a donated argument only if a result has its size, and scripts come to rely on that. */
static bool is_of_use(const ir_function *f, int argument) {
  kiln_type type = f->body.arguments[argument].type;
  for (int i = 0; f->is_static && i < f->body.num_yields; i++)
    if (type_bytes(f->body.yields[i]->type) == type_bytes(type)) return true;
  return false;
}

/* `index` counts the arguments and then the results, as they were written. */
static void put_value_labels(const reading *r, int index, bytes *out) {
  const ir_region *body = &r->written->body;
  int result = index - body->num_arguments;
  const ir_value *value = result < 0 ? &body->arguments[index] : body->yields[result];
  const annotation *a =
      annotation_of(&r->annotations, result < 0 ? (const void *)value : &body->yields[result]);
  put_label(a ? a->memory : NULL, out);
  if (r->shardings)
    sharding_print(&r->shardings[index], value->type.rank, r->annotations.num_devices, out);
  put_label(NULL, out);
  put_label(a && a->is_donor && is_of_use(r->entry, index - skipped_arguments(r)) ? "donor" : NULL,
            out);
}

static kiln_status put_labels(const reading *r, bytes *out, kiln_error *err) {
  const ir_region *body = &r->written->body;
  put_label(r->annotations.module_name, out);
  for (int i = skipped_arguments(r); i < body->num_arguments + body->num_yields; i++)
    put_value_labels(r, i, out);
  return bytes_check(out, err);
}

static kiln_status read_entry(reading *r, kiln_error *err) {
  TRY(read_module(r, err));
  TRY(ir_find_entry(r->module, r->source->entry_name, &r->written, err));
  if (r->annotations.num_devices > 1) TRY(partition(r, err));
  TRY(ir_decompose(&r->module, err));
  TRY(ir_find_entry(r->module, r->written->name, &r->entry, err));
  TRY(ir_choose_platform(&r->module, &r->entry, r->platform, err));
  return r->source->labels ? put_labels(r, r->source->labels, err) : KILN_OK;
}

kiln_status source_read(const program_source *source, ir_module **module, const ir_function **entry,
                        kiln_error *err) {
  reading r = {.source = source,
               .file_name = source->file_name ? source->file_name : "<program>",
               .platform = source->platform_index,
               .annotations.num_devices = source->num_partitions};
  float_mode callers = float_mode_reset();
  kiln_status status = read_entry(&r, err);
  float_mode_restore(callers);
  if (status != KILN_OK) {
    ir_module_free(r.module);
    return status;
  }
  *module = r.module;
  *entry = r.entry;
  return KILN_OK;
}
