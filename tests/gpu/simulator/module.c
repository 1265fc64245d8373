/* A module's directives: its target, its variables, and the frames of its kernels. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tests/gpu/simulator/memory.h"
#include "tests/gpu/simulator/reader.h"

/* The limits of every GPU from sm_70 on, in bytes. */
enum {
  MAX_PARAMETERS = 4096,
  MAX_STATIC_SHARED = 48 << 10,
  MAX_CONSTANT = 64 << 10,
  MAX_LOCAL = 512 << 10,
};
enum { MAX_DECLARED_REGISTERS = 1 << 20, MAX_ALIGNMENT = 256, MAX_CALL_DEPTH = 8 };

struct sim_module {
  arena arena;
  VEC(sim_kernel) kernels;
  VEC(sim_address) globals;
};

typedef struct loader {
  reader reader;
  sim_module *module;
  const char *text;
  size_t length, constant_bytes;
  int device_sm;
  VEC(bookmark) entries;
} loader;

static uint64_t read_size(reader *r, uint64_t most) {
  uint64_t size = ptx_number(r, U64);
  if (size > most) ptx_refuse(r, "%zu is more than the limit of %zu", (size_t)size, (size_t)most);
  return size;
}

static ptx_type read_type(reader *r) {
  word w = ptx_word(r);
  if (!ptx_type_named(w)) ptx_refuse(r, "%.*s is not a type", WORD_ARGS(w));
  return ptx_type_named(w);
}

static void read_registers(reader *r, int kind) {
  ptx_type type = read_type(r);
  do {
    word name = ptx_word(r);
    uint32_t count = 0;
    if (ptx_accept(r, "<")) {
      count = read_size(r, MAX_DECLARED_REGISTERS);
      ptx_expect(r, ">");
    }
    if (ptx_is_redeclared(r, name)) continue;
    *ptx_declare(r, name) = (symbol){name, kind, type, r->code->num_registers, .count = count};
    r->code->num_registers += max64(count, 1);
  } while (ptx_accept(r, ","));
}

/* Elements that the text leaves out stay zero. */
static void read_initialiser(reader *r, const symbol *s, uint8_t *bytes) {
  if (!ptx_accept(r, "=")) return;
  bool is_list = ptx_accept(r, "{");
  size_t size = width_of(s->type) / 8, offset = 0;
  do {
    if (offset == s->variable.size) ptx_refuse(r, "too many values for %s", s->variable.name);
    uint64_t bits = ptx_number(r, s->type);
    memcpy(bytes + offset, &bits, size);
    offset += size;
  } while (is_list && ptx_accept(r, ","));
  if (is_list) ptx_expect(r, "}");
}

static void make_global(loader *l, symbol *s) {
  VEC_PUSH(&l->module->arena, &l->module->globals, 0);
  s->address = sim_allocate(ANY_DEVICE, s->variable.size);
  if (!s->address) ptx_refuse(&l->reader, "no memory for %s", s->variable.name);
  l->module->globals.items[l->module->globals.count - 1] = s->address;
  read_initialiser(&l->reader, s, memset(sim_bytes(s->address, 0), 0, s->variable.size));
}

static void make_constant(loader *l, symbol *s) {
  l->constant_bytes += s->variable.size;
  if (l->constant_bytes > MAX_CONSTANT) ptx_refuse(&l->reader, "too much constant memory");
  uint8_t *bytes = NEW_ARRAY(&l->module->arena, uint8_t, s->variable.size);
  read_initialiser(&l->reader, s, bytes);
  s->variable.initial = bytes;
}

static symbol *read_variable(loader *l, space where) {
  reader *r = &l->reader;
  size_t alignment = ptx_accept(r, ".align") ? read_size(r, MAX_ALIGNMENT) : 0;
  ptx_type type = read_type(r);
  if (type == PRED) ptx_refuse(r, "a predicate cannot be in memory");
  if (where == PARAMETER && ptx_accept(r, ".ptr")) {
    ptx_accept(r, ".global");
    if (ptx_accept(r, ".align")) ptx_number(r, U64);
  }
  word name = ptx_word(r);
  size_t element = width_of(type) / 8, count = 1;
  if (ptx_accept(r, "[")) {
    count = read_size(r, INT32_MAX);
    ptx_expect(r, "]");
  }
  if (where == LOCAL && ptx_is_redeclared(r, name)) return ptx_lookup(r, name);
  symbol *s = ptx_declare(r, name);
  s->kind = VARIABLE;
  s->type = type;
  s->variable = (region){arena_string(r->arena, name.text, name.length), where, count * element,
                         .alignment = alignment ? alignment : element};
  if (where == GLOBAL) make_global(l, s);
  if (where == CONSTANT) make_constant(l, s);
  return s;
}

static bool read_declaration(loader *l) {
  static const char *const names[] = {
      [GLOBAL] = ".global", [SHARED] = ".shared", [LOCAL] = ".local", [CONSTANT] = ".const"};
  for (int where = GLOBAL; where <= CONSTANT; where++) {
    if (!ptx_accept(&l->reader, names[where])) continue;
    read_variable(l, (space)where);
    ptx_expect(&l->reader, ";");
    return true;
  }
  return false;
}

static void read_parameters(loader *l, sim_kernel *kernel) {
  reader *r = &l->reader;
  VEC(size_t) sizes = {0};
  ptx_expect(r, "(");
  while (!ptx_accept(r, ")")) {
    if (sizes.count) ptx_expect(r, ",");
    ptx_expect(r, ".param");
    symbol *s = read_variable(l, PARAMETER);
    ptx_use_variable(r, s);
    VEC_PUSH(r->arena, &sizes, s->variable.size);
  }
  kernel->num_parameters = sizes.count;
  kernel->parameter_sizes = sizes.items;
}

static void read_block_size(reader *r, sim_kernel *kernel, uint32_t sizes[3]) {
  for (int axis = 0; axis < 3; axis++)
    sizes[axis] = !axis || ptx_accept(r, ",") ? read_size(r, MAX_BLOCK_THREADS) : 1;
  kernel->max_threads = min64(kernel->max_threads, sizes[0] * sizes[1] * sizes[2]);
}

static void read_tuning(reader *r, sim_kernel *kernel) {
  for (uint32_t most[3];;) {
    if (ptx_accept(r, ".maxntid"))
      read_block_size(r, kernel, most);
    else if (ptx_accept(r, ".reqntid"))
      read_block_size(r, kernel, r->code->required_block);
    else if (ptx_accept(r, ".minnctapersm") || ptx_accept(r, ".maxnreg"))
      ptx_number(r, U32);
    else
      return;
  }
}

static bookmark here(const reader *r) {
  return (bookmark){r->at, r->line};
}

static void go_to(reader *r, bookmark place) {
  r->at = place.at;
  r->line = place.line;
}

/* The registers of a call's result or of its arguments. */
typedef VEC(uint32_t) argument_list;

static argument_list read_arguments(reader *r) {
  argument_list list = {0};
  if (!ptx_accept(r, "(")) return list;
  while (!ptx_accept(r, ")")) {
    if (list.count) ptx_expect(r, ",");
    word name = ptx_word(r);
    const symbol *s = ptx_lookup(r, name);
    if (!s || s->kind != ARGUMENT) ptx_refuse(r, "%.*s is not an argument", WORD_ARGS(name));
    VEC_PUSH(r->arena, &list, s->first);
  }
  return list;
}

static void bind_arguments(reader *r, argument_list list) {
  if (!list.count && *r->at != '(') return;
  ptx_expect(r, "(");
  for (size_t i = 0; i < list.count; i++) {
    if (i) ptx_expect(r, ",");
    ptx_expect(r, ".param");
    ptx_type type = read_type(r);
    word name = ptx_word(r);
    *ptx_declare(r, name) = (symbol){name, ARGUMENT, type, .first = list.items[i]};
  }
  ptx_expect(r, ")");
}

static void read_body(loader *l);

static void read_call(loader *l) {
  reader *r = &l->reader;
  argument_list result = read_arguments(r);
  if (result.count) ptx_expect(r, ",");
  word name = ptx_word(r);
  ptx_accept(r, ",");
  argument_list arguments = read_arguments(r);
  symbol *callee = ptx_lookup(r, name);
  if (!callee || callee->kind != FUNCTION) ptx_refuse(r, "%.*s is not defined", WORD_ARGS(name));
  if (r->scope.depth == MAX_CALL_DEPTH) ptx_refuse(r, "calls are recursive, or nest too deeply");
  if (callee->user != r->code) callee->names = (table){0};
  callee->user = r->code;

  bookmark after = here(r);
  scope callers = r->scope;
  r->scope = (scope){&callee->names, .depth = callers.depth + 1};
  go_to(r, callee->definition);
  bind_arguments(r, result);
  ptx_word(r);
  bind_arguments(r, arguments);
  read_body(l);
  r->scope = callers;
  go_to(r, after);
}

static void read_statement(loader *l) {
  reader *r = &l->reader;
  if (ptx_accept(r, ".reg")) {
    read_registers(r, REGISTERS);
  } else if (ptx_accept(r, ".param")) {
    read_registers(r, ARGUMENT);
  } else if (ptx_accept(r, ".pragma")) {
    ptx_expect(r, "\"nounroll\"");
  } else if (ptx_accept(r, "call.uni") || ptx_accept(r, "call")) {
    read_call(l);
  } else {
    if (*r->at != '.' || !read_declaration(l)) ptx_decode(r);
    return;
  }
  ptx_expect(r, ";");
}

static void read_body(loader *l) {
  reader *r = &l->reader;
  r->scope.first_label = ptx_new_label(r, (word){0});
  ptx_expect(r, "{");
  for (int depth = 1; depth;) {
    if (ptx_accept(r, "{"))
      depth++;
    else if (ptx_accept(r, "}"))
      depth--;
    else
      read_statement(l);
  }
  ptx_place_label(r, r->scope.first_label);
}

/* Passes a kernel or a function by. False if it had no body. */
static bool skip_definition(reader *r) {
  for (int depth = 0; *r->at;) {
    char mark = *r->at++;
    ptx_skip_space(r);
    depth += (mark == '{') - (mark == '}');
    if (!depth && (mark == '}' || mark == ';')) return mark == '}';
  }
  ptx_refuse(r, "the text ends within a definition");
}

static void note_function(reader *r) {
  bookmark definition = here(r);
  if (ptx_accept(r, "("))
    while (!ptx_accept(r, ")")) ptx_word(r);
  word name = ptx_word(r);
  if (skip_definition(r))
    *ptx_declare(r, name) = (symbol){name, FUNCTION, .definition = definition};
}

static size_t bytes_in(reader *r, space where, size_t most, const char *what) {
  int64_t total = 0;
  for (size_t i = 0; i < r->code->regions.count; i++) {
    const region *v = &r->code->regions.items[i];
    if (v->space == where) total = round_up(total, (int64_t)v->alignment) + (int64_t)v->size;
  }
  if ((size_t)total > most)
    ptx_refuse(r, "%zu bytes of %s are more than the limit of %zu", (size_t)total, what, most);
  return total;
}

static void read_kernel(loader *l) {
  reader *r = &l->reader;
  word name = ptx_word(r);
  r->scope = (scope){.names = NEW(r->arena, table)};
  r->code = NEW(r->arena, sim_code);
  r->code->num_registers = FIRST_REGISTER;
  sim_kernel kernel = {arena_string(r->arena, name.text, name.length),
                       .max_threads = MAX_BLOCK_THREADS, .code = r->code};
  if (sim_find(l->module, kernel.name)) ptx_refuse(r, "%s is defined twice", kernel.name);
  read_parameters(l, &kernel);
  read_tuning(r, &kernel);
  read_body(l);
  ptx_link(r);
  bytes_in(r, PARAMETER, MAX_PARAMETERS, "parameters");
  kernel.shared_bytes = bytes_in(r, SHARED, MAX_STATIC_SHARED, "shared memory");
  kernel.local_bytes = bytes_in(r, LOCAL, MAX_LOCAL, "local memory");
  VEC_PUSH(r->arena, &l->module->kernels, kernel);
}

/* Code for a target with a letter, such as sm_90a, runs on no later GPU. */
static kiln_status read_header(loader *l) {
  reader *r = &l->reader;
  ptx_skip_space(r);
  ptx_expect(r, ".version");
  ptx_word(r);
  ptx_expect(r, ".target");
  word name = ptx_word(r);
  if (strncmp(name.text, "sm_", 3) != 0) ptx_refuse(r, "%.*s is no target", WORD_ARGS(name));
  char *end;
  long sm = strtol(name.text + 3, &end, 10);
  ptx_expect(r, ".address_size");
  ptx_expect(r, "64");
  if (sm == l->device_sm || (sm < l->device_sm && !isalpha((unsigned char)*end))) return KILN_OK;
  return FAIL(r->err, KILN_UNSUPPORTED, "PTX for %.*s does not run on sm_%d", WORD_ARGS(name),
              l->device_sm);
}

static kiln_status read_module(loader *l) {
  reader *r = &l->reader;
  TRY(read_header(l));
  while (*r->at) {
    if (!ptx_accept(r, ".visible")) ptx_accept(r, ".weak");
    if (read_declaration(l)) continue;
    if (ptx_accept(r, ".func")) {
      note_function(r);
      continue;
    }
    ptx_expect(r, ".entry");
    VEC_PUSH(r->arena, &l->entries, here(r));
    skip_definition(r);
  }
  /* Only now, since a kernel may come before the functions that it calls. */
  for (size_t i = 0; i < l->entries.count; i++) {
    go_to(r, l->entries.items[i]);
    read_kernel(l);
  }
  return KILN_OK;
}

static kiln_status load(void *state, kiln_error *err) {
  loader *l = state;
  arena *a = &l->module->arena;
  l->reader = (reader){a, arena_string(a, l->text, l->length), .line = 1, .err = err};
  l->reader.scope.names = &l->reader.module_names;
  if (setjmp(l->reader.on_error)) return KILN_INVALID_PROGRAM;
  return read_module(l);
}

kiln_status sim_load(const char *ptx, size_t length, int sm, sim_module **out, kiln_error *err) {
  loader l = {.module = calloc(1, sizeof *l.module), ptx, length, .device_sm = sm};
  if (!l.module) return FAIL_NO_MEMORY(err);
  kiln_status status = arena_run(&l.module->arena, load, &l, err);
  if (status != KILN_OK) sim_unload(l.module);
  *out = status == KILN_OK ? l.module : NULL;
  return status;
}

void sim_unload(sim_module *module) {
  if (!module) return;
  for (size_t i = 0; i < module->globals.count; i++) sim_free(module->globals.items[i]);
  arena_free(&module->arena);
  free(module);
}

const sim_kernel *sim_find(const sim_module *module, const char *name) {
  for (size_t i = 0; i < module->kernels.count; i++)
    if (strcmp(module->kernels.items[i].name, name) == 0) return &module->kernels.items[i];
  return NULL;
}
