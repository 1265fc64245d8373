/* interface = header {value} {dimension} {token's place} labels names
 * labels    = [module's name {value's memory, value's sharding, "donor" or nothing}]
 * names     = function's name {value's name {name of a `?` in it}}
 *
 * Each label and name ends in NUL. Only arguments have names for their `?`s. */
#include "launcher/core/interface.h"

#include <string.h>

#include "base/types.h"
#include "jit/shapes/shapes.h"

typedef struct packed_value {
  int16_t dtype, rank;
  int32_t alias;
} packed_value;

static kiln_value_info value_of(const ir_function *f, int index) {
  int result = index - f->body.num_arguments;
  if (result >= 0)
    return (kiln_value_info){f->result_names[result], f->body.yields[result]->type, -1};
  return (kiln_value_info){f->argument_names[index], f->body.arguments[index].type,
                           f->aliases[index]};
}

static void put_name(const char *name, bytes *out) {
  bytes_append(out, name, strlen(name) + 1);
}

static const char *next_name(const char *name) {
  return name + strlen(name) + 1;
}

static int count_open(kiln_type type, int32_t num_dims) {
  int count = 0;
  for (int32_t d = 0; d < num_dims; d++) count += type.dims[d] == KILN_DYNAMIC;
  return count;
}

static void put_names(const ir_function *entry, const char *dimension_name, bytes *out) {
  put_name(entry->name, out);
  for (int i = 0; i < entry->body.num_arguments; i++) {
    kiln_value_info v = value_of(entry, i);
    put_name(v.name, out);
    for (int left = count_open(v.type, v.type.rank); left; left--) {
      put_name(dimension_name, out);
      dimension_name = next_name(dimension_name);
    }
  }
  for (int i = 0; i < entry->body.num_yields; i++) put_name(entry->result_names[i], out);
}

static void put_list(int_list list, bytes *out) {
  bytes_append(out, list.items, list.count * sizeof *list.items);
}

kiln_status interface_write(const ir_function *entry, const bytes *labels, bytes *out,
                            kiln_error *err) {
  interface_header h = {.num_arguments = entry->body.num_arguments,
                        .num_results = entry->body.num_yields,
                        .num_token_arguments = entry->token_arguments.count,
                        .num_token_results = entry->token_results.count,
                        .labels_size = labels->size,
                        .is_static = entry->is_static,
                        .has_externs = entry->has_externs};
  TRY(ir_digest(entry, &h.program, err));
  int count = entry->body.num_arguments + entry->body.num_yields;
  for (int i = 0; i < count; i++) h.num_dims += value_of(entry, i).type.rank;
  bytes_append(out, &h, sizeof h);
  for (int i = 0; i < count; i++) {
    kiln_value_info v = value_of(entry, i);
    bytes_append(out, &(packed_value){v.type.dtype, v.type.rank, v.alias}, sizeof(packed_value));
  }
  for (int i = 0; i < count; i++) {
    kiln_type type = value_of(entry, i).type;
    put_list((int_list){type.dims, type.rank}, out);
  }
  put_list(entry->token_arguments, out);
  put_list(entry->token_results, out);
  bytes_append(out, labels->data, labels->size);
  bytes dimension_names = {0};
  kiln_status status = ir_name_dimensions(entry, &dimension_names, err);
  if (status == KILN_OK) put_names(entry, dimension_names.data, out);
  bytes_free(&dimension_names);
  return status == KILN_OK ? bytes_check(out, err) : status;
}

static size_t offset_of_tokens(const interface_header *h) {
  return sizeof *h + (h->num_arguments + h->num_results) * sizeof(packed_value) +
         h->num_dims * sizeof(int64_t);
}

static size_t offset_of_labels(const interface_header *h) {
  return offset_of_tokens(h) + (h->num_token_arguments + h->num_token_results) * sizeof(int64_t);
}

const interface_header *interface_open(const bytes *interface) {
  const interface_header *h = (const interface_header *)interface->data;
  size_t size = interface->size;
  if (size < sizeof *h || h->num_arguments > size || h->num_results > size || h->num_dims > size ||
      h->num_token_arguments > size || h->num_token_results > size || h->labels_size > size)
    return NULL;
  return offset_of_labels(h) + h->labels_size < size ? h : NULL;
}

const int64_t *interface_tokens(const bytes *interface) {
  return (const int64_t *)(interface->data +
                           offset_of_tokens((const interface_header *)interface->data));
}

static const char *take_label(const char **at, const char *end) {
  if (*at >= end) return "";
  const char *label = *at;
  *at = next_name(label);
  return label;
}

const char *interface_read_labels(const bytes *interface, value_labels *values) {
  const interface_header *h = (const interface_header *)interface->data;
  const char *at = interface->data + offset_of_labels(h), *end = at + h->labels_size;
  const char *module = take_label(&at, end);
  for (size_t i = 0; i < h->num_arguments + h->num_results; i++) {
    values[i].memory = take_label(&at, end);
    values[i].sharding = take_label(&at, end);
    values[i].is_donor = *take_label(&at, end);
  }
  return module;
}

const char *interface_read(const bytes *interface, kiln_value_info *values) {
  const interface_header *h = (const interface_header *)interface->data;
  size_t count = h->num_arguments + h->num_results;
  const packed_value *packed = (const packed_value *)(h + 1);
  const int64_t *dims = (const int64_t *)(packed + count), *dims_end = dims + h->num_dims;
  const char *function = interface->data + offset_of_labels(h) + h->labels_size, *name = function;
  const char *end = interface->data + interface->size;
  for (size_t i = 0; i < count; i++) {
    name = next_name(name);
    kiln_type type = {packed[i].dtype, packed[i].rank, dims};
    if (name >= end || type.rank > dims_end - dims || type_check_dynamic(type, NULL) != KILN_OK)
      return NULL;
    values[i] = (kiln_value_info){name, type, packed[i].alias};
    dims += type.rank;
    for (int left = i < h->num_arguments ? count_open(type, type.rank) : 0; left; left--) {
      name = next_name(name);
      if (name >= end) return NULL;
    }
  }
  return function;
}

const char *kiln_program_dimension_name(const kiln_program *program, size_t argument,
                                        int32_t dimension) {
  const kiln_value_info *v = kiln_program_argument(program, argument);
  if (!v || dimension < 0 || dimension >= v->type.rank) return NULL;
  if (v->type.dims[dimension] != KILN_DYNAMIC) return "";
  const char *name = v->name;
  for (int left = count_open(v->type, dimension + 1); left; left--) name = next_name(name);
  return name;
}
