/* Modules that JAX exported for several platforms. Their first argument picks one by its place in a
 * list that the text does not hold, so the branches must give the CPU away. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "jit/shapes/refiner.h"

/* More than JAX has. */
enum { MAX_PLATFORMS = 16 };

bool takes_platform(const ir_function *f) {
  return f->body.num_arguments && f->global_constants[0] &&
         strcmp(f->global_constants[0], IR_PLATFORM_INDEX) == 0;
}

static int most_branches_on(const ir_region *region, const ir_value *index) {
  int most = 0;
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    if (op->code == OP_CASE && op->operands[0] == index) most = (int)max64(most, op->num_regions);
    if (op->code == OP_CONVERT && op->operands[0] == index) index = op->results;
    for (int k = 0; k < op->num_regions; k++)
      most = (int)max64(most, most_branches_on(&op->regions[k], index));
  }
  return most;
}

/* 0 if no branch is seen to be on the index. */
static int count_platforms(const ir_module *module) {
  int count = 0;
  for (size_t i = 0; i < module->functions.count; i++) {
    const ir_function *f = module->functions.items[i];
    if (takes_platform(f)) count = (int)max64(count, most_branches_on(&f->body, f->body.arguments));
  }
  return count;
}

static kiln_status bind_platform(const ir_function *entry, int32_t index, ir_module **module,
                                 const ir_function **bound, kiln_error *err) {
  const void **constants = calloc(entry->body.num_arguments, sizeof *constants);
  if (!constants) return FAIL_NO_MEMORY(err);
  kiln_dtype dtype = entry->body.arguments->type.dtype;
  scalar data;
  scalar_store(dtype, &data, 0, scalar_from_int(dtype, index));
  constants[0] = &data;
  refine_request request = {.constants = constants, .is_partial = true};
  kiln_status status = ir_refine(entry, &request, module, bound, err);
  free(constants);
  return status;
}

/* From the least likely to be the CPU to the most. */
typedef enum evidence { CALLS_ACCELERATOR, CALLS_NEITHER, CALLS_LAPACK } evidence;

typedef struct candidate {
  evidence evidence;
  digest meaning;
} candidate;

bool is_accelerator_target(const char *target) {
  static const char *const prefixes[] = {
      "cu_",        "cublas",  "cusolver",   "cusparse",  "__cudnn", "__cublas",
      "hip_",       "hipblas", "hipsolver",  "hipsparse", "oneapi",  "cuhybrid_",
      "hiphybrid_", "__gpu$",  "mosaic_gpu", "triton_",   "tpu_",    "LuDecomposition"};
  for (size_t i = 0; i < COUNT_OF(prefixes); i++)
    if (strncmp(target, prefixes[i], strlen(prefixes[i])) == 0) return true;
  return false;
}

static evidence evidence_of(const char *target) {
  if (is_accelerator_target(target)) return CALLS_ACCELERATOR;
  return strncmp(target, "lapack_", strlen("lapack_")) == 0 ? CALLS_LAPACK : CALLS_NEITHER;
}

static kiln_status weigh(const ir_function *bound, candidate *out, kiln_error *err) {
  TRY(ir_digest(bound, &out->meaning, err));
  const ir_op **externs;
  size_t count;
  TRY(ir_list_externs(bound, &externs, &count, err));
  out->evidence = CALLS_NEITHER;
  for (size_t i = 0; i < count && out->evidence == CALLS_NEITHER; i++)
    if (externs[i]->code == OP_CUSTOM_CALL)
      out->evidence = evidence_of(externs[i]->custom_call.target);
  free(externs);
  return KILN_OK;
}

/* The platforms that could be the CPU must all come to one program. Where no branch shows how many
 * there are, the index must be seen to make no difference. */
static kiln_status infer_platform(const ir_function *entry, int count, int32_t *out,
                                  kiln_error *err) {
  candidate best = {0};
  bool is_unique = false;
  for (int32_t i = 0; i < (count && count < MAX_PLATFORMS ? count : MAX_PLATFORMS); i++) {
    ir_module *module;
    const ir_function *bound;
    TRY(bind_platform(entry, i, &module, &bound, err));
    candidate c;
    kiln_status status = weigh(bound, &c, err);
    ir_module_free(module);
    TRY(status);
    if (i == 0 || c.evidence > best.evidence) {
      best = c;
      *out = i;
      is_unique = true;
    } else if (c.evidence == best.evidence && !digest_equal(c.meaning, best.meaning)) {
      is_unique = false;
    }
  }
  if (is_unique) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT,
              "%s was exported for several platforms, and does not say which is the CPU: give "
              "--platform-index=N, where N is the place of \"cpu\" in the export's `platforms`, "
              "counted from 0",
              entry->module->file_name);
}

kiln_status ir_choose_platform(ir_module **module, const ir_function **entry, int32_t index,
                               kiln_error *err) {
  if (!takes_platform(*entry)) return KILN_OK;
  const char *file = (*module)->file_name;
  kiln_type type = (*entry)->body.arguments->type;
  if (type.rank || !dtype_is_integer(type.dtype))
    return FAIL(err, KILN_INVALID_PROGRAM, "%s: the platform index is %s, not one integer", file,
                type_name(type).text);
  int count = count_platforms(*module);
  if (count && index >= count)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "--platform-index is %d, but %s was exported for %d platforms", index, file, count);
  if (index < 0) TRY(infer_platform(*entry, count, &index, err));
  ir_module *chosen;
  const ir_function *bound;
  TRY(bind_platform(*entry, index, &chosen, &bound, err));
  ir_module_free(*module);
  *module = chosen;
  *entry = bound;
  return KILN_OK;
}
