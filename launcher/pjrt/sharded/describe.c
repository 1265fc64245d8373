/* JAX asks for the optimised program, turns it into HLO and reads two attributes of the module. */
#include <inttypes.h>

#include "jit/ir/attributes.h"
#include "launcher/pjrt/sharded/sharded.h"

/* The arguments or the results, with their tokens. */
typedef struct side {
  const char *noun;
  const kiln_value_info *values;
  const value_labels *labels;
  int_list tokens;
  size_t count;
} side;

/* `value` is an index into the side's, or -1 for a token. */
typedef void value_writer(bytes *out, const side *s, size_t place, int64_t value);

static void put_each(bytes *out, const side *s, value_writer *put) {
  int tokens = 0;
  for (size_t place = 0; place < s->count; place++) {
    bool is_token = tokens < s->tokens.count && s->tokens.items[tokens] == (int64_t)place;
    if (place) bytes_printf(out, ", ");
    put(out, s, place, is_token ? -1 : (int64_t)place - tokens);
    tokens += is_token;
  }
}

static void put_sharding(bytes *out, const side *s, size_t place, int64_t value) {
  (void)place;
  const char *text = value < 0 ? "" : s->labels[value].sharding;
  bytes_printf(out, "%s", *text ? text : "{replicated}");
}

static void put_quoted(bytes *out, const side *s, size_t place, int64_t value) {
  bytes_printf(out, "\"");
  put_sharding(out, s, place, value);
  bytes_printf(out, "\"");
}

static void put_type(bytes *out, const side *s, size_t place, int64_t value) {
  (void)place;
  if (value < 0) {
    bytes_printf(out, "!stablehlo.token");
    return;
  }
  kiln_type type = s->values[value].type;
  bytes_printf(out, "tensor<");
  for (int d = 0; d < type.rank; d++) bytes_printf(out, "%" PRId64 "x", type.dims[d]);
  bytes_printf(out, "%s>", ir_dtype_name(type.dtype));
}

static void put_name(bytes *out, const side *s, size_t place, int64_t value) {
  (void)value;
  bytes_printf(out, "%%%s%zu", s->noun, place);
}

static void put_parameter(bytes *out, const side *s, size_t place, int64_t value) {
  put_name(out, s, place, value);
  bytes_printf(out, ": ");
  put_type(out, s, place, value);
}

static void put_list(bytes *out, const char *before, const side *s, value_writer *put,
                     const char *after) {
  bytes_printf(out, "%s", before);
  put_each(out, s, put);
  bytes_printf(out, "%s", after);
}

/* The body has to be valid and nothing more, so it is one custom call. */
static void put_main(bytes *out, const side *arguments, const side *results) {
  put_list(out, "  func.func @main(", arguments, put_parameter, ")");
  put_list(out, " -> (", results, put_type, ") {\n    ");
  if (results->count) {
    put_list(out, "", results, put_name, " = stablehlo.custom_call @kiln.program");
    put_list(out, "(", arguments, put_name, ") : ");
    put_list(out, "(", arguments, put_type, ") -> ");
    put_list(out, "(", results, put_type, ")\n    ");
  }
  put_list(out, "\"func.return\"(", results, put_name, ") : ");
  put_list(out, "(", results, put_type, ") -> ()\n  }\n");
}

void sharded_describe(const kiln_program *program, bytes *out) {
  size_t first = program->num_arguments;
  side arguments = {"argument", program->values, program->labels, program->token_arguments,
                    first + program->token_arguments.count};
  side results = {"result", program->values + first, program->labels + first,
                  program->token_results, program->num_results + program->token_results.count};
  bool is_tuple = results.count != 1;
  put_list(out, "module attributes {mhlo.spmd_parameters_shardings = [", &arguments, put_quoted,
           "]");
  if (results.count)
    put_list(out,
             is_tuple ? ", mhlo.spmd_output_sharding = \"{" : ", mhlo.spmd_output_sharding = \"",
             &results, put_sharding, is_tuple ? "}\"" : "\"");
  bytes_printf(out, "} {\n");
  put_main(out, &arguments, &results);
  bytes_printf(out, "}\n");
}
