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

/* A place in the text to come back to. */
typedef struct bookmark {
  const char *at; /* past all space, in text that ends with a NUL */
  int line;
} bookmark;

typedef struct symbol {
  word name;
  enum { REGISTERS, ARGUMENT, VARIABLE, LABEL, FUNCTION } kind;
  ptx_type type;
  /* Of registers, or of the one that holds a call's argument. `count` is 0 if the name has no
   * number in it. A label's `first` is its number, and a variable's is its region in `user`. */
  uint32_t first, count;
  const sim_code *user; /* the last kernel to use a variable or a function */
  region variable;
  sim_address address; /* of a global variable */
  bookmark definition; /* of a function */
  table names;         /* those within a function, as `user` knows them */
} symbol;

typedef struct label {
  word name;
  int64_t position; /* -1 until it is defined */
} label;

/* A kernel's body, or a function's. Each call decodes the function again, in its caller's place. */
typedef struct scope {
  table *names;
  int depth;            /* of calls */
  uint32_t first_label; /* the end of the body, where `ret` goes. Its own labels follow */
} scope;

typedef struct reader {
  arena *arena;
  const char *at;
  int line;
  table module_names;
  scope scope;
  sim_code *code;
  size_t block_start; /* the first instruction that no label or branch separates from the next */
  VEC(label) labels;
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
/* In the innermost scope. It replaces any symbol of that name there. */
symbol *ptx_declare(reader *r, word name);
/* Whether this very text has declared the name before, in an earlier call of a function. */
bool ptx_is_redeclared(const reader *r, word name);
/* Makes a variable one of the kernel's regions, and returns its address in its own space. */
uint64_t ptx_use_variable(reader *r, symbol *s);

/* Reads an instruction or a label into the kernel. */
void ptx_decode(reader *r);
uint32_t ptx_new_label(reader *r, word name);
/* Makes a label stand for the next instruction. */
void ptx_place_label(reader *r, uint32_t number);
/* Ends the kernel's instructions. */
void ptx_link(reader *r);
