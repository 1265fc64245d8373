#include "launcher/core/source.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  ir_module *module;
  const ir_function *entry;
  kiln_error err;
  program_source source = {.data = data, .size = size, .platform_index = -1};
  if (source_read(&source, &module, &entry, &err) == KILN_OK) ir_module_free(module);
  return 0;
}
