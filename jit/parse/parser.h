/* A recursive-descent parser that works straight on the text, with no tokens in between.
 *
 * The cursor always rests on the start of a token or at the end. Everything is allocated in the
 * module's arena, so the first error simply ends the parse with a longjmp. */
#pragma once

#include <string.h>

#include "jit/ir/attributes.h"
#include "jit/ir/builder.h"
#include "jit/ir/sharding.h"

typedef struct span {
  const char *text;
  size_t length;
} span;

/* The arguments for "%.*s". */
#define SPAN_ARGS(s) (int)((s).length < 80 ? (s).length : 80), (s).text

static inline bool span_equal(span a, span b) {
  return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

static inline bool span_is(span s, const char *text) {
  return span_equal(s, (span){text, strlen(text)});
}

static inline bool span_starts_with(span s, const char *prefix) {
  return s.length >= strlen(prefix) && memcmp(s.text, prefix, strlen(prefix)) == 0;
}

/* A type as the text has it. The IR keeps only the tensors in it, its leaves. */
typedef struct written_type {
  enum { WRITTEN_TENSOR, WRITTEN_TUPLE, WRITTEN_TOKEN } kind;
  kiln_type tensor;
  const struct written_type **items;
  int num_items, num_leaves;
  int size, height; /* of the whole tree */
  bool has_token;
} written_type;
typedef VEC(const written_type *) type_list;

typedef struct written_value {
  const written_type *type;
  ir_value **leaves;
} written_value;

typedef struct value_list {
  written_value *items;
  int count;
} value_list;

/* What a piece of text stands for. The table that holds it says which member counts. */
typedef struct symbol {
  span name;
  bool is_defined;
  union {
    value_list values;
    struct {
      ir_function *function;
      const char *first_use;
    };
    const char *location_name; /* NULL if the location is not a name */
    const written_type *type;
    const struct mesh *mesh;
    struct {
      const char *text; /* where a resource's string is */
      const ir_op *first_user;
    };
  };
} symbol;

/* An argument whose name is that of a location alias, which may be defined further down. */
typedef struct pending_name {
  const char **name;
  const symbol *alias;
} pending_name;

/* A constant whose elements are at the end of the file. */
typedef struct pending_resource {
  const char *at;
  ir_op *op;
  symbol *resource;
} pending_resource;

typedef VEC(ir_op *) op_list;

typedef struct parser {
  const char *start, *cursor, *end;
  ir_module *module;
  ir_builder *builder;         /* if the text is just the attributes of an op for it */
  ir_annotations *annotations; /* NULL if nobody wants them */
  arena *arena;
  table values, functions, locations, types, type_aliases, meshes, resources;
  VEC(symbol *) scope; /* the values in sight, innermost last */
  VEC(symbol *) callees;
  VEC(pending_name) pending_names;
  VEC(pending_resource) pending_resources;
  op_list *block; /* where ops go */
  int depth;
  int64_t num_ops, spent; /* so far, for the limits */

  VEC(written_value) operands;           /* of the ops being read, innermost last */
  type_list operand_types, result_types; /* reused from op to op */

  /* Lines are counted up to `counted`, so that locating each op in turn takes linear time. */
  const char *counted, *line_start;
  uint32_t line;

  kiln_error *err;
  kiln_status status;
  ir_location error_location;
  jmp_buf on_failure;
} parser;

/* diagnostics.c */

_Noreturn void parse_fail(parser *p, kiln_status status, const char *at, const char *format, ...)
    PRINTF_LIKE(4);
#define INVALID(p, at, ...) parse_fail(p, KILN_INVALID_PROGRAM, at, __VA_ARGS__)
#define UNSUPPORTED(p, at, ...) parse_fail(p, KILN_UNSUPPORTED, at, __VA_ARGS__)
/* "expected WHAT, found ...", at the cursor. */
_Noreturn void parse_expected(parser *p, const char *what);
/* Adds p->error_location and the text there to the message. */
void parse_show_source(const parser *p, const char *file_name, kiln_error *err);

/* scan.c: characters and words. */

ir_location scan_locate(parser *p, const char *at);

static inline bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/* The character at `at`, or NUL past the end. */
static inline char scan_char(const parser *p, const char *at) {
  if (at >= p->end) return '\0';
  return *at;
}

static inline char scan_peek(const parser *p) {
  return scan_char(p, p->cursor);
}

/* Moves the cursor to the first token from `at` on. */
void scan_resume(parser *p, const char *at);

/* The scan_if functions consume what they name and return true, or else consume nothing. */
static inline bool scan_if(parser *p, char c) {
  if (scan_peek(p) != c) return false;
  scan_resume(p, p->cursor + 1);
  return true;
}
bool scan_if_word(parser *p, const char *word);
bool scan_if_arrow(parser *p);
void scan_expect(parser *p, char c);
void scan_expect_word(parser *p, const char *word);

/* Runs the statement that follows for each item of a comma-separated list in brackets. */
bool scan_list(parser *p, char open, char close);
bool scan_list_continues(parser *p, char close);
#define FOR_EACH_ITEM(p, open, close)                                                              \
  for (bool more = scan_list(p, open, close); more; more = scan_list_continues(p, close))

/* The identifier at the cursor, which stays. Empty if there is none. */
span scan_peek_word(const parser *p);
span scan_word(parser *p, const char *what);
/* What follows a sigil such as % or @. */
span scan_name(parser *p, char sigil);
/* Without its quotes, and with escapes decoded. */
span scan_string(parser *p);
const char *scan_string_copy(parser *p);
/* A word or a string. */
span scan_key(parser *p, const char *what);
/* A word, number, string or group in brackets: a value that a pretty form can go on after. */
span scan_skip_token(parser *p);
/* Skips from an opening bracket of any kind to its match. */
void scan_skip_group(parser *p);
/* Skips an attribute of any kind, up to a comma or closing bracket, or else to the line's end.
 * Returns its text. */
span scan_skip_value(parser *p, bool ends_with_line);

/* Finds or makes the entry for `name`. */
symbol *parse_symbol(parser *p, table *symbols, span name);

/* numbers.c */

int hex_digit_value(char c); /* -1 for any other character */
/* Leaves the cursor right after the last digit. */
uint64_t parse_digits(parser *p, int base);
int64_t parse_integer(parser *p);
/* `dtype` is not complex. */
scalar parse_element(parser *p, kiln_dtype dtype);
/* The `size` bytes that `hex` spells. Errors point to `at`. */
unsigned char *parse_hex_bytes(parser *p, const char *at, const char *hex, size_t size);

/* types.c */

kiln_dtype parse_element_type(parser *p);
const written_type *parse_type(parser *p);
kiln_type parse_tensor_type(parser *p);
/* A parenthesised list, or a single type. */
void parse_type_list(parser *p, type_list *out);
/* !alias = type */
void parse_type_alias(parser *p);
const written_type *written_tensor(parser *p, kiln_type type);
/* They differ at most where one has a `?`. */
bool written_types_agree(const written_type *a, const written_type *b);
type_text written_type_name(const written_type *type);

/* literals.c */

/* dense<...> : type. If `resource` is not NULL, dense_resource<name> : type too, which sets it. */
ir_constant parse_dense(parser *p, kiln_type *type, symbol **resource);
/* A number, bool or complex number, and its type. */
ir_constant parse_typed_element(parser *p, kiln_dtype *dtype);
/* {-# ... #-} */
void parse_resources(parser *p);
void parse_resolve_resources(parser *p);

/* ops.c: what all ops have in common. */

/* Where an op's attributes about sharding are in the text. Each is NULL if it has none. */
typedef struct sharding_places {
  const char *operands, *results, *manual_axes;
} sharding_places;

/* An op as it is being read. */
typedef struct op_draft {
  ir_op op;
  const struct op_syntax *syntax;
  const char *at;
  const attribute *attributes;
  uint32_t given;       /* a bit for each of `attributes` */
  size_t first_operand; /* in p->operands */
  value_list results;
  value_list yields;       /* of a region that was inlined */
  kiln_type constant_type; /* of the `value` attribute */
  symbol *resource;        /* that holds its elements */
  sharding_places shardings;
  VEC(annotation *) splits; /* of a manual computation's operands; NULL for a token's */

  /* Of an op that is read as a custom call. */
  VEC(ir_named_attribute) named;
  VEC(ir_function *) functions;
  ir_constant expected; /* a check's `value` */
  size_t num_replicas;  /* of run_parallel */
} op_draft;

typedef struct op_syntax {
  const char *name;
  opcode code; /* as which it is read. The attributes of a custom call can be anything */
  const attribute *attributes; /* NULL for those of `code` */
  /* Puts what stands for the op into the block. NULL for the op itself. */
  void (*finish)(parser *p, op_draft *draft);
  /* All that follows its name in the pretty form. NULL for that of `code`. */
  void (*pretty)(parser *p, op_draft *draft);
  bool inlines_region; /* its region takes its operands, and its ops go straight into the block */
  bool is_terminator;
} op_syntax;

/* Returns true for a terminator, whose operands are then put in *yields. */
bool parse_op(parser *p, value_list *yields);
value_list draft_operands(const parser *p, const op_draft *draft);
/* Adds a value from the text to the current op's. */
void parse_operand(parser *p);
/* '(' region,* ')' */
void parse_generic_regions(parser *p, op_draft *draft);
/* `: types`, in any of its forms. Checks the operands against it and makes the results. */
void parse_signature(parser *p, op_draft *draft);
void parse_make_results(parser *p, op_draft *draft, const written_type *const *types, size_t count);
/* Demands the attributes that are not optional, and gives the others their defaults. */
void parse_complete_attributes(parser *p, op_draft *draft);
/* Puts the draft's op into the block. */
void parse_emit(parser *p, op_draft *draft);
/* Puts an op of one result into the block, as part of what the draft stands for. Its operands are
 * copied. A zeroed type is inferred. */
ir_value *parse_emit_part(parser *p, const op_draft *draft, ir_op op, kiln_type type);
/* The draft's results are `values`, and it leaves no op behind. */
void parse_forward(parser *p, op_draft *draft, value_list values);
/* Demands this many operands, all tensors, and one result. Returns the first operand. */
ir_value *parse_expect_tensors(parser *p, const op_draft *draft, int count);

/* attributes.c */

int_list parse_int_list(parser *p);
/* The value of one of draft->attributes. */
void parse_attribute(parser *p, op_draft *draft, const attribute *a);
/* `keyword = value`, as pretty forms have it. */
void parse_keyword_attribute(parser *p, op_draft *draft);
/* Is called with the cursor on a value, or after a key that has none. Returns false to skip it. */
typedef bool entry_reader(parser *p, span key, void *state);
void parse_entry(parser *p, entry_reader *read, void *state);
/* An optional {...} or <{...}>. */
void parse_dictionary(parser *p, entry_reader *read, void *state);
/* The state is a draft. */
entry_reader parse_op_entry;
void parse_op_dictionary(parser *p, op_draft *draft);
void parse_skip_dictionary(parser *p);
/* An attribute that StableHLO has and kiln does without. */
bool parse_is_dispensable(span name);

/* locations.c */

/* Skips an optional loc(...). If it holds a name and `name` is not NULL, that will be stored. */
void parse_location(parser *p, const char **name);
/* #alias = attribute */
void parse_alias_definition(parser *p);
void parse_resolve_names(parser *p);

/* named.c: the attributes of custom calls, and of ops that are read like them. */

bool parse_call_entry(parser *p, op_draft *draft, span key);
/* The value of a keyword in a pretty form. */
void parse_call_clause(parser *p, op_draft *draft, span key);
/* Adds a number, spelled as MLIR does, unless the draft has that attribute. */
void parse_default_number(parser *p, op_draft *draft, const char *name, const char *text);
/* Sorts them into the draft's op, where ir_find_attribute sees them. */
void parse_complete_call(parser *p, op_draft *draft);

/* meshes.c */

/* All that follows `sdy.mesh`. */
void parse_mesh(parser *p, bool is_generic);
/* #stablehlo.replica_group_mesh_axes<...> */
int_matrix parse_mesh_groups(parser *p);
/* The most ids that a collective's groups may hold. */
enum { MAX_GROUP_IDS = 1 << 20 };

/* shardings.c */

static inline bool parse_is_sharded(const parser *p) {
  return p->annotations && p->annotations->num_devices > 1;
}

typedef VEC(span) name_list;
typedef VEC(const sharding *) sharding_list;

/* One sharding or a list of them, in either form. The cursor stays. If there is a list of `only`
 * some axes, the others are passed over. */
sharding_list parse_shardings_at(parser *p, const char *at, const name_list *only);
/* The first of them. NULL if `at` is, or if the program is for one device. */
const sharding *parse_sharding_at(parser *p, const char *at);

/* regions.c: values and blocks. */

typedef struct block_argument {
  span name;
  const written_type *type;
  const char *location; /* its loc(...) in the text, or NULL */
} block_argument;
typedef VEC(block_argument) argument_list;

/* Counts values, uses and ids towards their limit. Tuples, splats and meshes let a short text ask
 * for many. */
void parse_spend(parser *p, const char *at, int64_t count);
void parse_define(parser *p, span name, value_list values);
written_value parse_value(parser *p);
/* New values of these types. Their leaves are put in one array. */
value_list parse_new_values(parser *p, const written_type *const *types, size_t count,
                            ir_value **leaves, int *num_leaves);
ir_value **parse_flatten(parser *p, value_list values, int *num_leaves);
/* %name: type */
block_argument parse_argument(parser *p);
/* An optional loc(...) after an argument. */
void parse_argument_location(parser *p, block_argument *argument);
/* '(' (argument location?),* ')' */
void parse_arguments(parser *p, argument_list *arguments);

typedef struct terminator {
  const char *at;
  value_list yields;
} terminator;

/* { ^label(arguments): ops }, where the label adds to `arguments`. */
terminator parse_region(parser *p, ir_region *region, argument_list *arguments);
/* The same, for a syntax that inlines_region. */
void parse_inlined_region(parser *p, op_draft *draft, argument_list *arguments);
/* The region that applies `code` to two scalars. */
ir_region *parse_make_combiner(parser *p, const op_draft *draft, opcode code, kiln_dtype dtype);

/* annotations.c */

/* With the cursor on the value of an attribute, remembers the place if that is about sharding. */
void parse_note_sharding(const parser *p, op_draft *draft, span key);
void finish_constraint(parser *p, op_draft *draft);
void finish_manual(parser *p, op_draft *draft);
/* Turns a manual computation's operands into what its region takes. */
void parse_split_operands(parser *p, op_draft *draft, value_list values,
                          const argument_list *arguments);
/* False unless the custom call takes a tensor into or out of a manual computation. */
bool parse_finish_reshaping(parser *p, op_draft *draft);
/* Follows the emitting of any other custom call, which may be meant for one device. */
void parse_place_call(parser *p, const op_draft *draft);

/* syntax.c: the names of ops. */

const op_syntax *parse_op_name(parser *p);

/* pretty.c: all that follows an op's name in its pretty form. */

void parse_pretty_op(parser *p, op_draft *draft);
void parse_pretty_annotation(parser *p, op_draft *draft);
void parse_pretty_cast(parser *p, op_draft *draft);
void parse_pretty_check(parser *p, op_draft *draft);
void parse_pretty_composite(parser *p, op_draft *draft);
void parse_pretty_plain(parser *p, op_draft *draft);
void parse_pretty_tuple(parser *p, op_draft *draft);
void parse_pretty_tuple_element(parser *p, op_draft *draft);

/* calls.c: ops that are or may be calls. */

void finish_check(parser *p, op_draft *draft);
void finish_composite(parser *p, op_draft *draft);
void finish_custom_call(parser *p, op_draft *draft);
void finish_run_parallel(parser *p, op_draft *draft);

/* legacy.c: ops that newer ones can say. */

void finish_broadcast(parser *p, op_draft *draft);
void finish_cross_replica_sum(parser *p, op_draft *draft);
void finish_dot(parser *p, op_draft *draft);
void finish_einsum(parser *p, op_draft *draft);
void finish_index_select(parser *p, op_draft *draft);

/* functions.c */

/* All that follows `func.func`, which is at `at`. */
void parse_function(parser *p, const char *at);
/* @name, which may be defined further down. */
ir_function *parse_function_reference(parser *p);
void parse_resolve_functions(parser *p);
void parse_unwrap_names(parser *p);

/* module.c: the parts of an op in generic form that has no operands and results. */

void parse_empty_parentheses(parser *p);
void parse_empty_signature(parser *p);

/* foreign.c: refuses, by name, a file that is in another format. */
kiln_status parse_refuse_foreign(span file, const char *file_name, kiln_error *err);
