/* A recursive-descent parser that works straight on the text, with no tokens in between.
 *
 * The cursor always rests on the start of a token or at the end. Everything is allocated in the
 * module's arena, so the first error simply ends the parse with a longjmp. */
#pragma once

#include <string.h>

#include "base/table.h"
#include "jit/ir/attributes.h"

typedef struct span {
  const char *text;
  size_t length;
} span;

/* The arguments for "%.*s". */
#define SPAN_ARGS(s) (int)((s).length < 80 ? (s).length : 80), (s).text

static inline bool span_is(span s, const char *text) {
  return s.length == strlen(text) && memcmp(s.text, text, s.length) == 0;
}

/* What a piece of text stands for. The table that holds it says which member counts. */
typedef struct symbol {
  span name;
  bool is_defined;
  union {
    struct {
      ir_value *values;
      int64_t num_values;
    };
    struct {
      ir_function *function;
      const char *first_use;
    };
    const char *location_name; /* NULL if the location is not a name */
    kiln_type type;
    const struct op_syntax *syntax;
  };
} symbol;

/* An argument whose name is that of a location alias, which may be defined further down. */
typedef struct pending_name {
  const char **name;
  const symbol *alias;
} pending_name;

typedef VEC(kiln_type) type_list;

typedef struct parser {
  const char *start, *cursor, *end;
  ir_module *module;
  arena *arena;
  table values, functions, locations, types, ops;
  VEC(symbol *) scope; /* the values in sight, innermost last */
  VEC(symbol *) callees;
  VEC(pending_name) pending_names;
  int depth;

  /* Reused from op to op. */
  VEC(ir_value *) operands;
  type_list operand_types, result_types;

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
/* Skips from an opening bracket of any kind to its match. */
void scan_skip_group(parser *p);
/* Skips an attribute of any kind, up to a comma or closing bracket, or else to the line's end. */
void scan_skip_value(parser *p, bool ends_with_line);

/* Finds or makes the entry for `name`. */
symbol *parse_symbol(parser *p, table *symbols, span name);

/* literals.c: numbers, types and constants. */

int hex_digit_value(char c); /* -1 for any other character */
int64_t parse_integer(parser *p);
scalar parse_element(parser *p, kiln_dtype dtype);
kiln_type parse_type(parser *p);
/* A parenthesised list, or a single type. */
void parse_type_list(parser *p, type_list *out);
/* dense<...> : type */
ir_constant parse_dense(parser *p, kiln_type *type);

/* attributes.c */

/* An op as it is being read. */
typedef struct op_draft {
  ir_op *op;
  const struct op_syntax *syntax;
  const char *at;
  const attribute *attributes;
  uint32_t given;          /* a bit for each of `attributes` */
  kiln_type constant_type; /* of the `value` attribute */
  span call_target;
} op_draft;

int_list parse_int_list(parser *p);
/* The value of one of draft->attributes. */
void parse_attribute(parser *p, op_draft *draft, const attribute *a);
/* `keyword = value`, as pretty forms have it. */
void parse_keyword_attribute(parser *p, op_draft *draft);
/* An optional {...} or <{...}>. Calls `entry` with the cursor on each value; if that returns false,
 * the value is skipped. */
void parse_dictionary(parser *p, bool (*entry)(parser *p, span key, void *state), void *state);
void parse_op_dictionary(parser *p, op_draft *draft);
void parse_skip_dictionary(parser *p);
/* Skips an optional loc(...). If it holds a name and `name` is not NULL, that will be stored. */
void parse_location(parser *p, const char **name);
/* #alias = attribute */
void parse_alias_definition(parser *p);

/* regions.c: values, blocks and the generic form of ops. */

typedef struct op_syntax {
  const char *name;
  opcode code;
  enum {
    PLAIN_OP,
    RETURN_OP,
    DOT_OP,         /* stablehlo.dot */
    COMPOSITE_OP,   /* a call of its decomposition */
    SHARDING_OP,    /* the identity */
    CUSTOM_CALL_OP, /* the identity, if its target is Sharding */
  } role;
} op_syntax;

typedef struct block_argument {
  span name;
  kiln_type type;
  const char *location; /* its loc(...) in the text, or NULL */
} block_argument;
typedef VEC(block_argument) argument_list;

void parse_register_ops(parser *p);
const op_syntax *parse_op_name(parser *p);
ir_value *parse_value(parser *p);
/* Moves p->operands into the op. */
void parse_take_operands(parser *p, ir_op *op);
/* `: types`, in any of its forms. Checks the operands against it and makes the results. */
void parse_signature(parser *p, op_draft *draft);
void parse_make_results(parser *p, ir_op *op, const kiln_type *types, size_t count);
/* %name: type */
block_argument parse_argument(parser *p);
/* An optional loc(...) after an argument. */
void parse_argument_location(parser *p, block_argument *argument);
/* { ^label(arguments): ops }, where the label adds to `arguments`. Returns the terminator's place.
 */
const char *parse_region(parser *p, ir_region *region, argument_list *arguments);

/* pretty.c: all that follows an op's name in its pretty form. */
void parse_pretty_op(parser *p, op_draft *draft);

/* module.c: @name, which may be defined further down. */
ir_function *parse_function_reference(parser *p);
