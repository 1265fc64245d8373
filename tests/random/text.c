/* Writing MLIR's generic form. */
#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tests/random/generator.h"

typedef struct allocation {
  struct allocation *previous;
  max_align_t data[];
} allocation;

void *allocate(generator *g, size_t size) {
  allocation *a = calloc(1, sizeof *a + size);
  if (!a) abort();
  a->previous = g->program->memory;
  g->program->memory = a;
  return a->data;
}

void program_free(program *p) {
  while (p->memory) {
    allocation *a = p->memory;
    p->memory = a->previous;
    free(a);
  }
}

const char *format(generator *g, const char *pattern, ...) {
  va_list args;
  va_start(args, pattern);
  size_t size = (size_t)vsnprintf(NULL, 0, pattern, args) + 1;
  va_end(args);
  char *text = allocate(g, size);
  va_start(args, pattern);
  vsnprintf(text, size, pattern, args);
  va_end(args);
  return text;
}

static const char *joined(generator *g, const char *list, const char *item) {
  return *list ? format(g, "%s, %s", list, item) : item;
}

static const char *items_text(generator *g, numbers list) {
  const char *text = "";
  for (int i = 0; i < list.rank; i++) text = joined(g, text, format(g, "%" PRId64, list.dims[i]));
  return text;
}

const char *list_text(generator *g, numbers list) {
  return format(g, "[%s]", items_text(g, list));
}

const char *array_text(generator *g, numbers list) {
  return format(g, "array<i64%s%s>", list.rank ? ": " : "", items_text(g, list));
}

const char *padding_text(generator *g, numbers low, numbers high) {
  const char *text = "";
  for (int i = 0; i < low.rank; i++)
    text = joined(g, text, list_text(g, (numbers){2, {low.dims[i], high.dims[i]}}));
  return format(g, "dense<%s> : tensor<%dx2xi64>", low.rank ? format(g, "[%s]", text) : "",
                low.rank);
}

static const char *names_text(generator *g, value *const *list, int count) {
  const char *text = "";
  for (int i = 0; i < count; i++) text = joined(g, text, list[i]->name);
  return text;
}

static const char *types_text(generator *g, value *const *list, int count) {
  const char *text = "";
  for (int i = 0; i < count; i++) text = joined(g, text, list[i]->type);
  return text;
}

static const char *parameters_text(generator *g, value *const *list, int count) {
  const char *text = "";
  for (int i = 0; i < count; i++)
    text = joined(g, text, format(g, "%s: %s", list[i]->name, list[i]->type));
  return text;
}

static const char *element_text(generator *g, kiln_dtype dtype) {
  const char *name = kiln_dtype_name(dtype);
  if (dtype == KILN_BOOL) return "i1";
  if (dtype_is_unsigned(dtype)) return format(g, "ui%s", name + 1);
  if (dtype_is_complex(dtype)) return format(g, "complex<%s>", kiln_dtype_name(dtype_part(dtype)));
  if (dtype < KILN_F8E3M4) return name;
  char *capitals = (char *)format(g, "%s", name);
  for (char *c = capitals + 1; *c; c++) *c = (char)toupper(*c);
  return capitals;
}

/* Of an exotic float, it is only known whether it is SMALL. */
static facts facts_for(kiln_dtype dtype, facts known) {
  if (!is_inexact(dtype)) return exactly(0);
  bool is_small = satisfies(&(value){.dtype = dtype, .facts = known}, SMALL);
  return is_exotic_float(dtype) && !is_small ? (facts){.bound = INFINITY} : known;
}

value *declare(generator *g, kiln_dtype dtype, shape s, facts known) {
  const char *dims = "", *element = element_text(g, dtype);
  for (int d = 0; d < s.rank; d++) dims = format(g, "%s%" PRId64 "x", dims, s.dims[d]);
  value *v = allocate(g, sizeof *v);
  *v = (value){format(g, "%%%d", g->next_id++), format(g, "tensor<%s%s>", dims, element), dtype, s,
               .facts = facts_for(dtype, known)};
  return v;
}

static void write_use(generator *g, const char *op, value *const *list, int count,
                      const char *rest) {
  for (int i = 0; i < count; i++) list[i]->is_used = true;
  fprintf(g->out, "\"%s%s\"(%s) %s%s: (%s) -> ", strchr(op, '.') ? "" : "stablehlo.", op,
          names_text(g, list, count), rest, *rest ? " " : "", types_text(g, list, count));
}

void write_op(generator *g, values results, const char *op, values operands, const char *rest) {
  fprintf(g->out, "%*s%s = ", 2 * g->depth, "", names_text(g, results.items, results.count));
  write_use(g, op, operands.items, operands.count, rest);
  fprintf(g->out, "(%s)\n", types_text(g, results.items, results.count));
}

value *emit(generator *g, value *result, const char *op, values operands, const char *rest) {
  write_op(g, VALUES(result), op, operands, rest);
  return result;
}

static void write_return(generator *g, const char *op, value *const *list, int count) {
  fprintf(g->out, "%*s", 2 * g->depth, "");
  write_use(g, op, list, count, "");
  fputs("()\n", g->out);
}

void open_scope(generator *g, scope *s) {
  *s = (scope){.outer = g->out, .pool_end = g->pool_end};
  g->out = open_memstream(&s->text, &s->size);
  if (!g->out) abort();
  g->depth++;
}

static const char *close_scope(generator *g, scope *s) {
  fclose(g->out);
  g->out = s->outer;
  g->pool_end = s->pool_end;
  g->depth--;
  const char *text = format(g, "%s", s->text);
  free(s->text);
  return text;
}

const char *close_region(generator *g, scope *s, values arguments, values yields) {
  write_return(g, "return", yields.items, yields.count);
  const char *ops = close_scope(g, s);
  return format(g, "{ ^bb0(%s):\n%s%*s}", parameters_text(g, arguments.items, arguments.count), ops,
                2 * g->depth, "");
}

void finish_function(generator *g, scope *s, const char *name, value *const *parameters,
                     int num_parameters, value *const *results, int num_results) {
  write_return(g, "func.return", results, num_results);
  const char *ops = close_scope(g, s);
  g->functions = format(g, "func.func %s(%s) -> (%s) {\n%s}\n%s", name,
                        parameters_text(g, parameters, num_parameters),
                        types_text(g, results, num_results), ops, g->functions);
}
