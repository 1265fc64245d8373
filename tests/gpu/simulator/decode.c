/* Turns each instruction's text into its action and the indices of its operands. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tests/gpu/simulator/reader.h"

static const struct suffix {
  const char *text;
  uint32_t flags;
  int value; /* the space, or the vector's length */
} suffixes[] = {
    {".rn", RN, 0},
    {".rz", RZ, 0},
    {".rm", RM, 0},
    {".rp", RP, 0},
    {".rni", RN | INTEGRAL, 0},
    {".rzi", RZ | INTEGRAL, 0},
    {".rmi", RM | INTEGRAL, 0},
    {".rpi", RP | INTEGRAL, 0},
    {".ftz", FTZ, 0},
    {".sat", SAT, 0},
    {".NaN", KEEP_NAN, 0},
    {".global", IN_SPACE, GLOBAL},
    {".shared", IN_SPACE, SHARED},
    {".shared::cta", IN_SPACE, SHARED},
    {".local", IN_SPACE, LOCAL},
    {".const", IN_SPACE, CONSTANT},
    {".param", IN_SPACE, PARAMETER},
    {".v2", VECTOR, 2},
    {".v4", VECTOR, 4},
    {".nc", NON_COHERENT, 0},
    {".volatile", ORDERED, 0},
    {".relaxed", ORDERED, 0},
    {".cta", HINT, 0},
    {".gpu", HINT, 0},
    {".sys", HINT, 0},
    {".aligned", HINT, 0},
};

/* An instruction while it is being read. */
typedef struct draft {
  instruction in;
  word opcode;
  char name[48];
  int length; /* of its vector */
} draft;

static void add_suffix(reader *r, draft *d, word w) {
  ptx_type type = ptx_type_named(w);
  if (type && !d->in.second_type) {
    *(d->in.type ? &d->in.second_type : &d->in.type) = type;
    return;
  }
  for (const struct suffix *s = suffixes; s < suffixes + COUNT_OF(suffixes); s++) {
    if (!word_is(w, s->text)) continue;
    d->in.suffixes |= s->flags;
    if (s->flags == IN_SPACE) d->in.space = (space)s->value;
    if (s->flags == VECTOR) d->length = s->value;
    return;
  }
  if (strlen(d->name) + w.length >= sizeof d->name)
    ptx_refuse(r, "unknown instruction %.*s", WORD_ARGS(d->opcode));
  strncat(d->name, w.text, w.length);
}

static bool fits(const form *f, const draft *d) {
  const instruction *in = &d->in;
  return *f->name == *d->name && strcmp(f->name, d->name) == 0 && f->types >> in->type & 1 &&
         !(in->suffixes & ~f->allowed) && (!f->needed || in->suffixes & f->needed) &&
         !in->second_type == !strchr(f->operands, 's');
}

static const form *read_opcode(reader *r, draft *d) {
  const char *end = d->opcode.text + d->opcode.length;
  for (const char *at = d->opcode.text; at < end;) {
    const char *dot = memchr(at + 1, '.', end - at - 1);
    word part = {at, (dot ? dot : end) - at};
    add_suffix(r, d, part);
    at += part.length;
  }
  const form *const tables[] = {access_forms, integer_forms, float_forms, control_forms};
  for (size_t i = 0; i < COUNT_OF(tables); i++)
    for (const form *f = tables[i]; f->name; f++)
      if (fits(f, d)) return f;
  ptx_refuse(r, "unknown instruction %.*s", WORD_ARGS(d->opcode));
}

static uint32_t literal_register(reader *r, uint64_t bits) {
  sim_code *code = r->code;
  for (size_t i = 0; i < code->literals.count; i++)
    if (code->literals.items[i].bits == bits) return code->literals.items[i].index;
  VEC_PUSH(r->arena, &code->literals, (literal){code->num_registers, bits});
  return code->num_registers++;
}

static uint32_t special_register(word name) {
  static const char *const names[] = {
      "%tid.x",  "%tid.y",  "%tid.z",    "%ctaid.x",  "%ctaid.y",  "%ctaid.z", "%ntid.x",
      "%ntid.y", "%ntid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z", "%laneid",  "%lanemask_lt"};
  for (uint32_t i = 0; i < COUNT_OF(names); i++)
    if (word_is(name, names[i])) return THREAD_X + i;
  return SINK;
}

typedef struct operand {
  uint32_t index;
  int width;
  bool is_register;
} operand;

static operand named_operand(reader *r, word name) {
  word stem = name;
  while (stem.length > 1 && isdigit((unsigned char)stem.text[stem.length - 1])) stem.length--;
  uint64_t number = strtoull(stem.text + stem.length, NULL, 10);
  symbol *s = ptx_lookup(r, stem);
  if (s && s->kind == REGISTERS && stem.length < name.length && number < s->count)
    return (operand){s->first + number, width_of(s->type), true};
  s = ptx_lookup(r, name);
  if (s && s->kind == REGISTERS && !s->count) return (operand){s->first, width_of(s->type), true};
  if (s && s->kind == VARIABLE)
    return (operand){literal_register(r, ptx_use_variable(r, s)), 64, false};
  if (!special_register(name)) ptx_refuse(r, "%.*s is not declared", WORD_ARGS(name));
  return (operand){special_register(name), 32, false};
}

/* Only loads, stores and conversions may keep a value in a wider register. */
static uint32_t read_register(reader *r, const draft *d, ptx_type type, bool is_result) {
  if (!is_result && ptx_at_number(r)) return literal_register(r, ptx_number(r, type));
  if (is_result && ptx_accept(r, "_")) return SINK;
  word name = ptx_word(r);
  operand o = named_operand(r, name);
  bool may_be_wider = type != PRED && (!o.is_register || strpbrk(d->in.form->operands, "Vvs"));
  if (o.width < width_of(type) || (o.width > width_of(type) && !may_be_wider))
    ptx_refuse(r, "%.*s has the wrong width for %.*s", WORD_ARGS(name), WORD_ARGS(d->opcode));
  if (is_result && !o.is_register) ptx_refuse(r, "%.*s cannot be written", WORD_ARGS(name));
  return o.index;
}

static void read_value(reader *r, draft *d, ptx_type type, bool is_result) {
  instruction *in = &d->in;
  uint8_t *count = is_result ? &in->num_results : &in->num_sources;
  if (*count == COUNT_OF(in->sources)) ptx_refuse(r, "too many operands");
  (is_result ? in->results : in->sources)[(*count)++] = read_register(r, d, type, is_result);
}

static void read_vector(reader *r, draft *d, ptx_type type, int length, bool is_result) {
  ptx_expect(r, "{");
  for (int i = 0; i < length; i++) {
    if (i) ptx_expect(r, ",");
    read_value(r, d, type, is_result);
  }
  ptx_expect(r, "}");
}

/* A mov with a vector on one side joins or splits a register. */
static void read_parts(reader *r, draft *d, bool is_result) {
  int length = 1;
  for (const char *c = r->at; *c && *c != '}'; c++) length += *c == ',';
  int width = width_of(d->in.type) / length;
  if ((length != 2 && length != 4) || width < 8 || !(BITS >> d->in.type & 1))
    ptx_refuse(r, "%.*s cannot have %d parts", WORD_ARGS(d->opcode), length);
  read_vector(r, d, width == 8 ? B8 : width == 16 ? B16 : B32, length, is_result);
  d->in.run = is_result ? ptx_unpack : ptx_pack;
}

/* A call's arguments are kept in registers, so their loads and stores are moves. */
static void read_argument(reader *r, draft *d, const symbol *s) {
  instruction *in = &d->in;
  if (in->space != PARAMETER || d->length || width_of(in->type) > width_of(s->type))
    ptx_refuse(r, "%.*s does not suit the argument", WORD_ARGS(d->opcode));
  if (in->num_results)
    in->sources[in->num_sources++] = s->first;
  else
    in->results[in->num_results++] = s->first;
  in->run = ptx_pass;
  if (ptx_accept(r, "+")) ptx_expect(r, "0");
}

static void read_address(reader *r, instruction *in, word name) {
  operand base = named_operand(r, name);
  if (base.width != 64 && (base.width != 32 || in->space <= GLOBAL))
    ptx_refuse(r, "%.*s is too narrow for an address", WORD_ARGS(name));
  in->base = base.index;
  in->is_uniform = !base.is_register && in->space >= CONSTANT;
  in->address_mask = base.width == 64 ? UINT64_MAX : UINT32_MAX;
  if (ptx_accept(r, "+")) in->offset = (int64_t)ptx_number(r, S64);
  if (in->offset != (int32_t)in->offset) ptx_refuse(r, "an offset has more than 32 bits");
}

static void read_place(reader *r, draft *d) {
  ptx_expect(r, "[");
  word name = ptx_word(r);
  const symbol *s = *name.text == '%' ? NULL : ptx_lookup(r, name);
  if (s && s->kind == ARGUMENT)
    read_argument(r, d, s);
  else
    read_address(r, &d->in, name);
  ptx_expect(r, "]");
}

uint32_t ptx_new_label(reader *r, word name) {
  VEC_PUSH(r->arena, &r->labels, (label){name, -1});
  return r->labels.count - 1;
}

void ptx_place_label(reader *r, uint32_t number) {
  label *l = &r->labels.items[number];
  if (l->position >= 0) ptx_refuse(r, "%.*s is defined twice", WORD_ARGS(l->name));
  r->block_start = r->code->instructions.count;
  l->position = (int64_t)r->block_start;
}

static uint32_t label_named(reader *r, word name) {
  symbol *s = ptx_lookup(r, name);
  if (s && s->kind != LABEL) ptx_refuse(r, "%.*s is not a label", WORD_ARGS(name));
  if (s && s->first > r->scope.first_label) return s->first;
  s = ptx_declare(r, name);
  s->kind = LABEL;
  return s->first = ptx_new_label(r, name);
}

static void read_operand(reader *r, draft *d, char letter) {
  instruction *in = &d->in;
  bool is_result = isupper(letter);
  switch (tolower(letter)) {
  case 'w': read_value(r, d, in->type + 1, is_result); break;
  case 'u': read_value(r, d, U32, is_result); break;
  case 's': read_value(r, d, in->second_type, false); break;
  case 'k': in->members = read_register(r, d, U32, false); break;
  case 'm': read_place(r, d); break;
  case 'l': in->offset = label_named(r, ptx_word(r)); break;
  case 'p':
    if (!is_result && ptx_accept(r, "!")) in->negated |= 1 << in->num_sources;
    read_value(r, d, PRED, is_result);
    break;
  default:
    if (tolower(letter) == 'v' && d->length)
      read_vector(r, d, in->type, d->length, is_result);
    else if (*r->at == '{' && strcmp(d->name, "mov") == 0)
      read_parts(r, d, is_result);
    else
      read_value(r, d, in->type, is_result);
  }
  if (is_result && strncmp(d->name, "shfl", 4) == 0 && ptx_accept(r, "|"))
    read_value(r, d, PRED, true);
}

static const char *flaw_of(const draft *d) {
  const instruction *in = &d->in;
  if (in->second_type) return ptx_conversion_flaw(in);
  if (d->length * width_of(in->type) > 128) return "a vector has at most 128 bits";
  if (in->suffixes & NON_COHERENT && in->space != GLOBAL) return ".nc needs .global";
  return NULL;
}

static bool writes(const instruction *in, uint32_t index) {
  for (int i = 0; i < in->num_results; i++)
    if (in->results[i] == index) return true;
  return false;
}

static bool is_contractible(const instruction *in, const char *name) {
  return REALS >> in->type & 1 && !(in->suffixes & ~FTZ) && in->run == in->form->run &&
         strcmp(in->form->name, name) == 0;
}

/* The multiplication nearby that made a register, if its factors still hold their values. */
static const instruction *product_in(const reader *r, uint32_t index) {
  const instruction *code = r->code->instructions.items;
  size_t end = r->code->instructions.count, at = end;
  while (at > r->block_start && !writes(&code[at - 1], index)) at--;
  if (at == r->block_start) return NULL;
  const instruction *product = &code[at - 1];
  if (product->guard || !is_contractible(product, "mul")) return NULL;
  for (const instruction *in = product; in < code + end; in++)
    if (writes(in, product->sources[0]) || writes(in, product->sources[1])) return NULL;
  return product;
}

/* The assembler may fuse a product and a sum that name no rounding, and usually does. */
static void contract(const reader *r, instruction *sum) {
  bool subtracts = is_contractible(sum, "sub");
  if (!subtracts && !is_contractible(sum, "add")) return;
  for (int side = 0; side < 2; side++) {
    const instruction *product = product_in(r, sum->sources[side]);
    if (!product) continue;
    sum->sources[2] = sum->sources[!side];
    memcpy(sum->sources, product->sources, 2 * sizeof *sum->sources);
    sum->negated = !subtracts ? 0 : side == 0 ? 1 << 2 : 1 << 0;
    sum->run = ptx_fused;
    return;
  }
}

/* A compare-and-swap loop begins with a plain load of its address. That is only a first guess, and
 * may race with other threads' swaps. */
static void excuse_first_guess(const reader *r, const instruction *swap) {
  for (size_t i = r->code->instructions.count; i-- > 0;) {
    instruction *in = &r->code->instructions.items[i];
    if (strcmp(in->form->name, "ld") != 0) continue;
    if (in->base == swap->base && in->offset == swap->offset) in->suffixes |= ORDERED;
  }
}

static void add_jump(reader *r, uint32_t target) {
  static const form jump = {"bra", .flow = BRANCH};
  VEC_PUSH(r->arena, &r->code->instructions,
           (instruction){&jump, .offset = target, .line = r->line, .text = ""});
}

/* A switch's table becomes a jump to each target, behind one jump over them all. */
static void read_branch_targets(reader *r) {
  uint32_t end = ptx_new_label(r, (word){0});
  add_jump(r, end);
  do add_jump(r, label_named(r, ptx_word(r)));
  while (ptx_accept(r, ","));
  ptx_expect(r, ";");
  ptx_place_label(r, end);
}

void ptx_decode(reader *r) {
  draft d = {.in = {.line = r->line, .text = r->at}};
  instruction *in = &d.in;
  if (ptx_accept(r, "@")) {
    in->guard_is_negated = ptx_accept(r, "!");
    operand guard = named_operand(r, ptx_word(r));
    if (guard.width != 1) ptx_refuse(r, "a guard must be a predicate");
    in->guard = guard.index;
  }
  d.opcode = ptx_word(r);
  if (!in->guard && ptx_accept(r, ":")) {
    ptx_place_label(r, label_named(r, d.opcode));
    if (ptx_accept(r, ".branchtargets")) read_branch_targets(r);
    return;
  }
  in->form = read_opcode(r, &d);
  in->run = in->form->run;
  if (flaw_of(&d)) ptx_refuse(r, "%.*s: %s", WORD_ARGS(d.opcode), flaw_of(&d));
  for (const char *letter = in->form->operands; *letter; letter++) {
    if (letter > in->form->operands) ptx_expect(r, ",");
    read_operand(r, &d, *letter);
  }
  ptx_expect(r, ";");
  if (strcmp(d.name, "ret") == 0) in->offset = r->scope.first_label;
  contract(r, in);
  if (strcmp(d.name, "atom.cas") == 0) excuse_first_guess(r, in);
  VEC_PUSH(r->arena, &r->code->instructions, *in);
  r->code->has_barriers |= in->form->flow == BLOCK_SYNC;
  if (in->form->flow == BRANCH) r->block_start = r->code->instructions.count;
}

void ptx_link(reader *r) {
  static const form end = {"exit", .flow = EXIT};
  sim_code *code = r->code;
  for (size_t i = 0; i < code->instructions.count; i++) {
    instruction *in = &code->instructions.items[i];
    if (in->form->flow != BRANCH && in->form->flow != SWITCH) continue;
    const label *target = &r->labels.items[in->offset];
    if (target->position < 0) ptx_refuse(r, "%.*s is not defined", WORD_ARGS(target->name));
    in->offset = target->position;
  }
  VEC_PUSH(r->arena, &code->instructions, (instruction){&end, .line = r->line, .text = ""});
  r->labels.count = r->block_start = 0;
}
