#include "launcher/core/source.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  ir_module *module;
  const ir_function *entry;
  kiln_error err;
  for (int partitions = 1; partitions <= 4; partitions *= 4) {
    bytes labels = {0};
    program_source source = {data, size, NULL, NULL, -1, partitions, &labels};
    if (source_read(&source, &module, &entry, &err) == KILN_OK) ir_module_free(module);
    bytes_free(&labels);
  }
  return 0;
}
