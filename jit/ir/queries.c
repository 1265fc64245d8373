/* Questions about verified ops and functions. */
#include <stdlib.h>
#include <string.h>

#include "jit/ir/ir.h"

bool ir_op_is_dynamic(const ir_op *op) {
  static const char prefix[] = "stablehlo.dynamic_";
  if (op->code != OP_CUSTOM_CALL) return op_class_of(op->code) == CLASS_DYNAMIC;
  const char *target = op->custom_call.target;
  return strcmp(target, "shape_assertion") == 0 || strncmp(target, prefix, strlen(prefix)) == 0 ||
         ir_find_attribute(op, "indices_of_shape_operands");
}

bool ir_op_is_decomposed(const ir_op *op) {
  if (op->code != OP_CUSTOM_CALL) return op_class_of(op->code) == CLASS_DECOMPOSED;
  const char *target = op->custom_call.target;
  return strcmp(target, "ApproxTopK") == 0 || strcmp(target, "AllocateBuffer") == 0 ||
         strcmp(target, "cpu_csr_sparse_dense_ffi") == 0;
}

ir_function *const *ir_callees(const ir_op *op, int *count) {
  *count = op->code == OP_CUSTOM_CALL ? op->custom_call.num_functions : op->code == OP_CALL;
  return op->code == OP_CUSTOM_CALL ? op->custom_call.functions : &op->callee;
}

const ir_named_attribute *ir_find_attribute(const ir_op *op, const char *name) {
  const ir_custom_call *call = &op->custom_call;
  for (int i = 0; i < call->num_attributes; i++)
    if (strcmp(call->attributes[i].name, name) == 0) return &call->attributes[i];
  return NULL;
}

bool ir_integer_attribute(const ir_op *op, const char *name, int64_t *out) {
  const ir_named_attribute *a = ir_find_attribute(op, name);
  if (a && a->is_integer) *out = a->integer;
  return a && a->is_integer;
}

bool ir_float_attribute(const ir_op *op, const char *name, double *out) {
  const ir_named_attribute *a = ir_find_attribute(op, name);
  if (a && a->is_number) *out = a->number;
  return a && a->is_number;
}

typedef struct extern_search {
  arena arena;
  const ir_function *entry;
  bool *visited; /* by function index */
  VEC(const ir_op *) found;
} extern_search;

static void search_region(extern_search *s, const ir_region *region) {
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    if (op_class_of(op->code) == CLASS_EXTERN) {
      VEC_PUSH(&s->arena, &s->found, op);
    } else if (op->code != OP_CALL) {
      for (int r = 0; r < op->num_regions; r++) search_region(s, &op->regions[r]);
    } else if (op->callee->has_externs && !s->visited[op->callee->index]) {
      s->visited[op->callee->index] = true;
      search_region(s, &op->callee->body);
    }
  }
}

static kiln_status search_entry(void *state, kiln_error *err) {
  (void)err;
  extern_search *s = state;
  s->visited = NEW_ARRAY(&s->arena, bool, s->entry->module->functions.count);
  search_region(s, &s->entry->body);
  return KILN_OK;
}

kiln_status ir_list_externs(const ir_function *entry, const ir_op ***out, size_t *count,
                            kiln_error *err) {
  *out = NULL;
  *count = 0;
  if (!entry->has_externs) return KILN_OK;
  extern_search s = {.entry = entry};
  kiln_status status = arena_run(&s.arena, search_entry, &s, err);
  size_t size = s.found.count * sizeof *s.found.items;
  if (status == KILN_OK && size) {
    *out = (const ir_op **)malloc(size);
    if (*out) {
      memcpy((void *)*out, (const void *)s.found.items, size);
      *count = s.found.count;
    } else {
      status = FAIL_NO_MEMORY(err);
    }
  }
  arena_free(&s.arena);
  return status;
}
