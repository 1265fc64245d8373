#include <inttypes.h>

#include "cli/array.h"
#include "cli/commands/commands.h"
#include "cli/report.h"

/* kiln_program_argument or kiln_program_result. */
typedef const kiln_value_info *value_getter(const kiln_program *program, size_t index);

/* "" if it has none, as in every result. */
static const char *dimension_name(const kiln_program *program, value_getter *get, size_t index,
                                  int32_t axis) {
  return get == kiln_program_argument ? kiln_program_dimension_name(program, index, axis) : "";
}

static json_t *report_dimension_names(const kiln_program *program, value_getter *get,
                                      size_t index) {
  json_t *names = json_array();
  for (int32_t axis = 0; axis < get(program, index)->type.rank; axis++) {
    const char *name = dimension_name(program, get, index, axis);
    names = report_append(names, *name ? report_text(name) : json_null());
  }
  return json_pack("{so}", "dimension_names", names);
}

static json_t *report_value(const kiln_program *program, value_getter *get, size_t index) {
  const kiln_value_info *value = get(program, index);
  json_t *shape = json_array();
  for (int32_t axis = 0; axis < value->type.rank; axis++) {
    int64_t size = value->type.dims[axis];
    shape = report_append(shape, size == KILN_DYNAMIC ? json_null() : json_integer(size));
  }
  json_t *entry = json_pack("{so ss so}", "name", report_text(value->name), "dtype",
                            kiln_dtype_name(value->type.dtype), "shape", shape);
  if (type_is_open(value->type))
    entry = report_merge(entry, report_dimension_names(program, get, index));
  return value->alias < 0 ? entry : report_merge(entry, json_pack("{si}", "alias", value->alias));
}

static json_t *report_values(const kiln_program *program, value_getter *get) {
  json_t *list = json_array();
  for (size_t i = 0; get(program, i); i++)
    list = report_append(list, report_value(program, get, i));
  return list;
}

static void print_type(const kiln_program *program, value_getter *get, size_t index) {
  kiln_type type = get(program, index)->type;
  printf("%s[", kiln_dtype_name(type.dtype));
  for (int32_t axis = 0; axis < type.rank; axis++) {
    const char *name = dimension_name(program, get, index, axis);
    if (axis) putchar(',');
    if (type.dims[axis] == KILN_DYNAMIC)
      fputs(*name ? name : "?", stdout);
    else
      printf("%" PRId64, type.dims[axis]);
  }
  putchar(']');
}

static void print_values(const kiln_program *program, const char *role, value_getter *get) {
  const kiln_value_info *value;
  for (size_t i = 0; (value = get(program, i)); i++) {
    printf("%s %zu: ", role, i);
    print_type(program, get, i);
    if (*value->name) printf(" %s", value->name);
    if (value->alias >= 0) printf(" (aliases result %d)", value->alias);
    putchar('\n');
  }
}

kiln_status command_inspect(job *j, kiln_error *err) {
  TRY(job_read_program(j, j->options->operands.items[0], err));
  const char *entry = kiln_program_entry(j->program);
  if (j->options->json) {
    j->report = json_pack("{so so so}", "entry", report_text(entry), "arguments",
                          report_values(j->program, kiln_program_argument), "results",
                          report_values(j->program, kiln_program_result));
    return KILN_OK;
  }
  printf("entry: @%s\n", entry);
  print_values(j->program, "argument", kiln_program_argument);
  print_values(j->program, "result", kiln_program_result);
  return KILN_OK;
}
