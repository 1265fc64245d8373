/* What parses is printed, and that text parses to the same meaning. */
#include "jit/ir/ir.h"
#include "tests/fuzz/fuzz.h"

static void check_printed(const ir_function *entry) {
  bytes text = {0};
  digest before, after;
  ir_module *again;
  if (ir_print(entry->module, &text, NULL) == KILN_OK &&
      ir_digest(entry, &before, NULL) == KILN_OK) {
    const ir_function *same;
    PROMISE(ir_parse(text.data, text.size, "printed", &again, NULL) == KILN_OK);
    PROMISE(ir_find_entry(again, entry->name, &same, NULL) == KILN_OK);
    PROMISE(ir_digest(same, &after, NULL) == KILN_OK && digest_equal(before, after));
    ir_module_free(again);
  }
  bytes_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  ir_module *module;
  kiln_error err;
  if (ir_parse((const char *)data, size, "input", &module, &err) != KILN_OK) return 0;
  const ir_function *entry;
  if (ir_find_entry(module, NULL, &entry, &err) == KILN_OK) check_printed(entry);
  ir_module_free(module);
  return 0;
}
