#include "launcher/core/source.h"

#include "base/float_mode.h"
#include "jit/bytecode/bytecode.h"
#include "jit/shapes/shapes.h"

static kiln_status parse_bytecode(const portable_artifact *portable, const char *file_name,
                                  ir_module **out, kiln_error *err) {
  bytes text = {0};
  kiln_status status = bytecode_translate(portable, &text, err);
  if (status == KILN_OK)
    status = ir_parse(text.data ? text.data : "", text.size, file_name, out, err);
  else
    error_prefix(err, "%s", file_name);
  bytes_free(&text);
  return status;
}

static kiln_status read_entry(const program_source *source, ir_module **module,
                              const ir_function **entry, kiln_error *err) {
  const char *file_name = source->file_name ? source->file_name : "<program>";
  if (source->num_partitions > 1)
    return FAIL(err, KILN_UNSUPPORTED, "%s cannot be partitioned", file_name);
  int32_t platform = source->platform_index;
  portable_artifact portable;
  if (bytecode_find(source->data, source->size, &portable)) {
    TRY(parse_bytecode(&portable, file_name, module, err));
    if (platform < 0) platform = portable.cpu_index;
  } else {
    TRY(ir_parse(source->data, source->size, file_name, module, err));
  }
  kiln_status status = ir_find_entry(*module, source->entry_name, entry, err);
  if (status == KILN_OK) status = ir_choose_platform(module, entry, platform, err);
  if (status != KILN_OK) ir_module_free(*module);
  return status;
}

kiln_status source_read(const program_source *source, ir_module **module, const ir_function **entry,
                        kiln_error *err) {
  float_mode callers = float_mode_reset();
  kiln_status status = read_entry(source, module, entry, err);
  float_mode_restore(callers);
  return status;
}
