#include "tests/gpu/simulator/reader.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

_Noreturn void ptx_refuse(reader *r, const char *format, ...) {
  char reason[400];
  va_list args;
  va_start(args, format);
  vsnprintf(reason, sizeof reason, format, args);
  va_end(args);
  error_set(r->err, KILN_INVALID_PROGRAM, "PTX line %d: %s", r->line, reason);
  longjmp(r->on_error, 1);
}

void ptx_skip_space(reader *r) {
  for (;; r->at++) {
    if (r->at[0] == '/' && r->at[1] == '/') r->at += strcspn(r->at, "\n");
    if (!isspace((unsigned char)*r->at)) return;
    r->line += *r->at == '\n';
  }
}

static bool is_in_word(char c) {
  return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%' || c == '.';
}

static void advance(reader *r, size_t length) {
  r->at += length;
  ptx_skip_space(r);
}

bool ptx_accept(reader *r, const char *text) {
  size_t length = strlen(text);
  if (strncmp(r->at, text, length) != 0 || (is_in_word(*text) && is_in_word(r->at[length])))
    return false;
  advance(r, length);
  return true;
}

_Noreturn static void refuse_next(reader *r, const char *expected) {
  ptx_refuse(r, "expected %s at `%.*s`", expected, (int)strcspn(r->at, "\n"), r->at);
}

void ptx_expect(reader *r, const char *text) {
  if (!ptx_accept(r, text)) refuse_next(r, text);
}

word ptx_word(reader *r) {
  const char *end = r->at;
  while (is_in_word(*end) || (end[0] == ':' && end[1] == ':')) end += *end == ':' ? 2 : 1;
  if (end == r->at) refuse_next(r, "a word");
  word w = {r->at, end - r->at};
  advance(r, w.length);
  return w;
}

bool word_is(word w, const char *text) {
  return *w.text == *text && strncmp(w.text, text, w.length) == 0 && !text[w.length];
}

ptx_type ptx_type_named(word w) {
  static const char *const names[NUM_PTX_TYPES] = {
      "",    ".pred", ".b8",  ".b16", ".b32", ".b64",  ".u8",  ".u16", ".u32",   ".u64",
      ".s8", ".s16",  ".s32", ".s64", ".f16", ".bf16", ".f32", ".f64", ".f16x2", ".bf16x2"};
  for (int t = PRED; t < NUM_PTX_TYPES; t++)
    if (word_is(w, names[t])) return (ptx_type)t;
  return NO_TYPE;
}

bool ptx_at_number(const reader *r) {
  return isdigit((unsigned char)*r->at) || *r->at == '-';
}

uint64_t ptx_number(reader *r, ptx_type type) {
  if (!ptx_at_number(r)) refuse_next(r, "a number");
  bool is_negative = ptx_accept(r, "-");
  word w = ptx_word(r);
  int prefix = w.length > 2 && *w.text == '0' ? tolower(w.text[1]) : 0;
  int float_width = prefix == 'f' ? 32 : prefix == 'd' ? 64 : 0;
  char *end;
  uint64_t bits = float_width ? strtoull(w.text + 2, &end, 16) : strtoull(w.text, &end, 0);
  bool fits = float_width ? float_width == width_of(type) && !is_negative : !is_float_type(type);
  if (end + (*end == 'U') != w.text + w.length || !fits)
    ptx_refuse(r, "%.*s is not a constant of the right type", WORD_ARGS(w));
  return type == PRED ? bits != 0 : is_negative ? -bits : bits;
}

static bool has_name(const void *entry, const void *key) {
  const word *a = &((const symbol *)entry)->name, *b = key;
  return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

static symbol *find(const table *names, word name) {
  return table_find(names, hash_bytes(name.text, name.length), has_name, &name);
}

symbol *ptx_lookup(const reader *r, word name) {
  symbol *s = find(r->scope.names, name);
  return s ? s : find(&r->module_names, name);
}

symbol *ptx_declare(reader *r, word name) {
  table *names = r->scope.names;
  symbol *s = find(names, name);
  if (!s) {
    s = NEW(r->arena, symbol);
    table_add(r->arena, names, hash_bytes(name.text, name.length), s);
  }
  *s = (symbol){.name = name};
  return s;
}

bool ptx_is_redeclared(const reader *r, word name) {
  const symbol *s = find(r->scope.names, name);
  return s && s->name.text == name.text;
}

uint64_t ptx_use_variable(reader *r, symbol *s) {
  if (s->variable.space == GLOBAL) return s->address;
  if (s->user != r->code) {
    if (r->code->regions.count == MAX_REGIONS) ptx_refuse(r, "too many variables");
    s->user = r->code;
    s->first = r->code->regions.count;
    VEC_PUSH(r->arena, &r->code->regions, s->variable);
  }
  return region_address(&s->variable, s->first);
}
