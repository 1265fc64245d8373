/* Finds what passes between a region's pieces, where it dies, and whose storage can be reused. */
#include "base/types.h"
#include "jit/cluster/cutter.h"

typedef struct value_life {
  const piece *last_user; /* other than its maker; NULL once it has been listed as dead */
  const piece *captor;    /* the latest opened op whose regions use it */
  const piece *listed_by; /* the latest piece that has it for an input or an output... */
  int position;           /* ...and where */
  const ir_value *origin; /* the input of its cluster over which it can be computed */
  const ir_value *heir;   /* of an argument that may be overwritten: the yield to take its place */
} value_life;

typedef struct connector {
  cutter *cutter;
  cut *cut;
  cut_region *region;
} connector;

static value_life *life_of(const connector *n, const ir_value *value) {
  return &n->cutter->lives[value->id];
}

static bool is_function(const piece *p) {
  return p->kind == PIECE_CLUSTER || p->kind == PIECE_INTERPRETED;
}

static bool is_made_by(const connector *n, const ir_value *value, const piece *p) {
  const cut_op *producer = cut_value_of(n->cut, value)->producer;
  return producer && producer->piece == p;
}

/* Constants live to the end of the region that first needs them. */
static bool is_mortal(const connector *n, const ir_value *value) {
  const cut_value *v = cut_value_of(n->cut, value);
  return v->region == n->region && !v->constant && v->yielded_as == NO_POSITION;
}

static void give_slot(const connector *n, const ir_value *value) {
  cut_value *v = cut_value_of(n->cut, value);
  if (v->slot == NO_POSITION) v->slot = n->cut->num_slots++;
}

static void add_to(const connector *n, const piece *p, value_list *list, const ir_value *value) {
  life_of(n, value)->listed_by = p;
  life_of(n, value)->position = (int)list->count;
  give_slot(n, value);
  VEC_PUSH(&n->cut->arena, list, value);
}

static void find_inputs(const connector *n, piece *p, const cut_op *node) {
  for (size_t u = 0; u < node->uses.count; u++) {
    const ir_value *value = node->uses.items[u];
    const cut_value *v = cut_value_of(n->cut, value);
    if (is_made_by(n, value, p)) continue;
    value_life *life = life_of(n, value);
    bool is_operand = u < (size_t)node->op->num_operands;
    if (is_function(p) ? !v->constant && life->listed_by != p : is_operand)
      add_to(n, p, &p->inputs, value);
    if (!is_function(p) && !is_operand) life->captor = p;
    if (v->region == n->region) life->last_user = p;
  }
}

static void find_outputs(const connector *n, piece *p, const ir_op *op) {
  for (int i = 0; i < op->num_results; i++) {
    const ir_value *value = &op->results[i];
    bool is_needed = life_of(n, value)->last_user || !is_mortal(n, value);
    if (is_needed || !is_function(p)) add_to(n, p, &p->outputs, value);
    if (!is_needed && !is_function(p)) VEC_PUSH(&n->cut->arena, &p->dead_on_exit, value);
  }
}

static void find_deaths(const connector *n, piece *p, const cut_op *node) {
  for (size_t u = 0; u < node->uses.count; u++) {
    const ir_value *value = node->uses.items[u];
    value_life *life = life_of(n, value);
    if (life->last_user != p || !is_mortal(n, value)) continue;
    life->last_user = NULL;
    VEC_PUSH(&n->cut->arena, life->captor == p ? &p->dead_on_exit : &p->dead_on_entry, value);
  }
}

/* Donation. An argument goes to its heir. Anything else is donated only where the compiler can work
 * in place, since elsewhere it would have to copy. */

static bool can_donate(const connector *n, const piece *p, const ir_value *input) {
  const value_life *life = life_of(n, input);
  return life->last_user == p && is_mortal(n, input) &&
         (life->heir || cut_value_of(n->cut, input)->producer);
}

static bool can_overwrite(const ir_op *op, int operand, int result) {
  if (!type_equal(op->operands[operand]->type, op->results[result].type)) return false;
  if (op_class_of(op->code) == CLASS_ELEMENTWISE) return true;
  return operand == result &&
         (op->code == OP_DYNAMIC_UPDATE_SLICE || op->code == OP_SCATTER || op->code == OP_WHILE);
}

static void trace_origins(const connector *n, const piece *p, const ir_op *op) {
  for (int i = op->num_operands; i--;) {
    const ir_value *operand = op->operands[i];
    int result = op->num_results == 1 ? 0 : i;
    if (result >= op->num_results || !can_overwrite(op, i, result)) continue;
    const ir_value *origin = is_made_by(n, operand, p)   ? life_of(n, operand)->origin
                             : can_donate(n, p, operand) ? operand
                                                         : NULL;
    if (origin) life_of(n, &op->results[result])->origin = origin;
  }
}

static void pair(piece *p, bool *is_taken, int input, int output) {
  if (p->heirs[input] != NO_POSITION || is_taken[output]) return;
  p->heirs[input] = output;
  is_taken[output] = true;
}

/* The positions of the piece's outputs are current. */
static void choose_donations(const connector *n, piece *p) {
  p->heirs = NEW_ARRAY(&n->cut->arena, int32_t, p->inputs.count);
  bool *is_taken = NEW_ARRAY(&n->cutter->scratch, bool, p->outputs.count);
  for (int i = 0; i < (int)p->inputs.count; i++) {
    value_life *life = life_of(n, p->inputs.items[i]);
    life->position = i;
    p->heirs[i] = NO_POSITION;
    if (life->heir && is_made_by(n, life->heir, p) && can_donate(n, p, p->inputs.items[i]))
      pair(p, is_taken, i, life_of(n, life->heir)->position);
  }
  for (size_t i = 0; i < p->ops.count; i++) trace_origins(n, p, p->ops.items[i]->op);
  for (int i = 0; i < (int)p->outputs.count; i++) {
    const ir_value *origin = life_of(n, p->outputs.items[i])->origin;
    if (origin) pair(p, is_taken, life_of(n, origin)->position, i);
  }
}

void cutter_connect(cutter *k, cut_region *region, const int32_t *heirs) {
  if (!k->lives) k->lives = NEW_ARRAY(&k->scratch, value_life, k->cut->function->num_values);
  const connector n = {k, k->cut, region};
  const ir_region *source = region->source;
  region->first_slot = k->cut->num_slots;
  for (int i = 0; i < source->num_arguments; i++) {
    give_slot(&n, &source->arguments[i]);
    if (heirs && heirs[i] >= 0) life_of(&n, &source->arguments[i])->heir = source->yields[heirs[i]];
  }
  for (size_t i = 0; i < region->pieces.count; i++) {
    piece *p = region->pieces.items[i];
    for (size_t j = 0; j < p->ops.count; j++) find_inputs(&n, p, p->ops.items[j]);
  }
  for (size_t i = 0; i < region->pieces.count; i++) {
    piece *p = region->pieces.items[i];
    for (size_t j = 0; j < p->ops.count; j++) find_outputs(&n, p, p->ops.items[j]->op);
    if (p->kind == PIECE_CLUSTER) choose_donations(&n, p);
    for (size_t j = 0; j < p->ops.count; j++) find_deaths(&n, p, p->ops.items[j]);
  }
  for (int i = 0; i < source->num_yields; i++) give_slot(&n, source->yields[i]);
  region->end_slot = k->cut->num_slots;
}
