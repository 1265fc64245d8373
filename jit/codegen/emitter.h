/* Expressions as LLVM values, for every back end.
 *
 * The emitter keeps a stack of levels, one for each loop or branch that is open. An expression is
 * emitted once, in the outermost level that has its inputs, so invariants leave their loops as they
 * are made and no LLVM pass has to move them. For that, a level's block stays open until the loop
 * inside it is closed.
 *
 * One variable at a time may run along the lanes of a vector. What depends on it is a vector, and
 * all else stays scalar. */
#pragma once

#include "jit/codegen/elementwise.h"
#include "jit/passes/stage.h"

typedef struct value {
  LLVMValueRef llvm;
  int level;
} value;

typedef struct level {
  LLVMBasicBlockRef block; /* where its code goes next; NULL if that is its parent's block */
  uint32_t serial;         /* tells it from earlier levels at the same depth */
} level;

typedef struct lane_state {
  int variable; /* -1 for none */
  int count;    /* a power of two; 1 is scalar code */
  int active;   /* the rest are padding, which is never loaded or stored */
  int step;     /* the variable's first lane is a multiple of this */
} lane_state;

typedef struct buffer_address {
  const buffer *buffer;
  LLVMValueRef pointer; /* to where its element 0 is, or would be */
} buffer_address;

typedef struct emitter {
  llvm_unit *unit;
  LLVMBuilderRef builder;
  expr_pool *exprs;
  LLVMValueRef function;
  LLVMTypeRef index_type, pointer_type;
  VEC(buffer_address) addresses;

  VEC(level) levels;
  uint32_t serials;
  int building; /* the level whose block the builder is in */

  const stage *stage;
  int stage_level; /* nothing leaves this one, since memory changes between stages */
  value variables[MAX_VARIABLES];
  const LLVMValueRef *formals;
  lane_state lanes;
  expr_map values, pointers;
  value (*load)(struct emitter *em, expr load); /* emit_load, unless a back end has its own */
} emitter;

/* control.c */

/* Starts an emitter at the top of `function`. */
void emitter_start(emitter *em, llvm_unit *unit, expr_pool *exprs, LLVMValueRef function);
int top_level(const emitter *em);
/* Points the builder at a level. Every other function here leaves it at the top one. */
void build_at(emitter *em, int depth);

/* A level within the same block: what is emitted in it is forgotten when it closes. */
void open_level(emitter *em);
void close_level(emitter *em);

typedef struct loop {
  LLVMValueRef counter, first, last, step;
  LLVMBasicBlockRef header;
} loop;

/* for (counter = first; counter <= last; counter += step) */
loop open_loop(emitter *em, LLVMValueRef first, LLVMValueRef last, int64_t step);
void close_loop(emitter *em, const loop *l);

typedef struct branch {
  LLVMValueRef condition;
  LLVMBasicBlockRef taken;
} branch;

branch open_branch(emitter *em, LLVMValueRef condition);
void close_branch(emitter *em, const branch *b);
/* Closes it as a while loop, which repeats if `again`. */
void close_repeating_branch(emitter *em, const branch *b, LLVMValueRef again);

LLVMValueRef index_value(const emitter *em, int64_t number);
LLVMValueRef stack_slot(emitter *em, LLVMTypeRef type);

/* values.c */

value evaluate(emitter *em, expr e);
/* The value in `lanes` lanes, repeated if it is a scalar. */
LLVMValueRef evaluate_in_lanes(emitter *em, expr e, int lanes);
int lane_count(LLVMValueRef v);
LLVMValueRef spread(emitter *em, LLVMValueRef v, int lanes);
/* Picks from the lanes of `a` followed by those of `b`, or by zeros for NULL. */
LLVMValueRef shuffle(emitter *em, LLVMValueRef a, LLVMValueRef b, const int *picks, int lanes);
/* Lane i of the result is lane first + i * stride of `a`, or, from `taken` on, lane i of `rest`,
 * which has the type of `a`. A result of one lane is a scalar. */
LLVMValueRef pick_lanes(emitter *em, LLVMValueRef a, int first, int stride, int taken,
                        LLVMValueRef rest, int lanes);

/* A value that stays good while its level is open. */
bool recall(const emitter *em, const expr_map *map, expr key, value *out);
void remember(emitter *em, expr_map *map, expr key, value v);

/* memory.c */

void bind_buffer(emitter *em, const buffer *b, LLVMValueRef pointer);
LLVMValueRef buffer_pointer(const emitter *em, const buffer *b);
LLVMValueRef element_pointer(emitter *em, kiln_dtype dtype, LLVMValueRef base, LLVMValueRef index);
LLVMValueRef load_scalar(emitter *em, kiln_dtype dtype, LLVMValueRef pointer);
value emit_load(emitter *em, expr load);

/* A load whose lanes lie far apart is cheap if its neighbours in memory are wanted too: a few
 * elements are loaded for each lane, and transposed in registers. */
enum { TRANSPOSED_LOADS = 4 };
bool can_transpose(expr load, int lane_variable, int along);
/* Evaluates loads of consecutive elements together, if the lanes allow it. */
void evaluate_transposed(emitter *em, const expr *loads);

void emit_store(emitter *em, buffer *b, expr index, LLVMValueRef v);
