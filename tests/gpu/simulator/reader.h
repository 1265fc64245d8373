/* Reading PTX: its words, and the names that it has declared so far. */
#pragma once

#include <setjmp.h>

#include "base/table.h"
#include "tests/gpu/simulator/code.h"

typedef struct word {
  const char *text;
  size_t length;
} word;
#define WORD_ARGS(w) (int)(w).length, (w).text

typedef struct symbol {
  word name;
  enum { REGISTERS, VARIABLE, LABEL } kind;
  ptx_type type;
  uint32_t first, count; /* registers. `count` is 0 for one that has no number in its name */
  region variable;
  sim_address address;  /* of a global variable */
  const sim_code *user; /* the last kernel to use a variable, which knows it as region `first` */
  int64_t position;     /* of a label, or -1 */
} symbol;

typedef struct reader {
  arena *arena;
  const char *at; /* past all space, in text that ends with a NUL */
  int line;
  table module_names, kernel_names;
  sim_code *code;
  size_t block_start; /* the first instruction that no label or branch separates from the next */
  VEC(symbol *) labels;
  jmp_buf on_error;
  kiln_error *err;
} reader;

_Noreturn void ptx_refuse(reader *r, const char *format, ...) PRINTF_LIKE(2);

void ptx_skip_space(reader *r);
/* Takes a mark, or a whole word, if it is next. */
bool ptx_accept(reader *r, const char *text);
void ptx_expect(reader *r, const char *text);
/* A name, a directive, or an opcode with its suffixes. */
word ptx_word(reader *r);
bool word_is(word w, const char *text);
/* NO_TYPE if it is none. */
ptx_type ptx_type_named(word w);

bool ptx_at_number(const reader *r);
/* The bits of a constant of that type. */
uint64_t ptx_number(reader *r, ptx_type type);

symbol *ptx_lookup(const reader *r, word name);
/* In the kernel, if one is being read. It replaces any symbol of that name there. */
symbol *ptx_declare(reader *r, word name);
/* Makes a variable one of the kernel's regions, and returns its address in its own space. */
uint64_t ptx_use_variable(reader *r, symbol *s);

/* Reads an instruction or a label into the kernel. */
void ptx_decode(reader *r);
/* Ends the kernel's instructions. */
void ptx_link(reader *r);
