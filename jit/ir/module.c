#include <stdlib.h>
#include <string.h>

#include "jit/ir/ir.h"

ir_module *ir_module_create(void) {
  ir_module *module = calloc(1, sizeof *module);
  if (!module) return NULL;
  module->references = 1;
  module->num_replicas = module->num_partitions = 1;
  return module;
}

ir_module *ir_module_retain(const ir_module *module) {
  ir_module *shared = (ir_module *)module;
  refcount_retain(&shared->references);
  return shared;
}

void ir_module_free(ir_module *module) {
  if (!module || !refcount_release(&module->references)) return;
  for (size_t i = 0; i < module->lenders.count; i++) ir_module_free(module->lenders.items[i]);
  arena_free(&module->arena);
  free(module);
}

kiln_status ir_find_entry(const ir_module *module, const char *name, const ir_function **out,
                          kiln_error *err) {
  const ir_function *last_public = NULL;
  size_t num_public = 0;
  for (size_t i = 0; i < module->functions.count; i++) {
    *out = module->functions.items[i];
    if (strcmp((*out)->name, name ? name : "main") == 0) return KILN_OK;
    if (!(*out)->is_public) continue;
    last_public = *out;
    num_public++;
  }
  *out = !name && num_public == 1 ? last_public : NULL;
  if (*out) return KILN_OK;
  if (name) return FAIL(err, KILN_NOT_FOUND, "%s has no function @%s", module->file_name, name);
  if (!num_public)
    return FAIL(err, KILN_NOT_FOUND, "%s has no @main and no public function", module->file_name);
  return FAIL(err, KILN_NOT_FOUND,
              "%s has no @main and %zu public functions: name the entry, such as \"%s\"",
              module->file_name, num_public, last_public->name);
}
