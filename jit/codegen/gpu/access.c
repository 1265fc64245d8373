/* Loads and stores. Neighbouring elements move as one vector wherever their index shows that it is
 * aligned, and offsets are computed in 32 bits wherever their bounds allow. */
#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "jit/codegen/gpu/threads.h"
#include "jit/codegen/maths/flow.h"

home *home_of(const gpu_emitter *g, const buffer *b) {
  size_t i = g->homes.count;
  do assert(i > 0);
  while (g->homes.items[--i].buffer != b);
  return &g->homes.items[i];
}

LLVMValueRef shared_memory(gpu_emitter *g, size_t size) {
  LLVMTypeRef type = LLVMArrayType2(value_type(g->em.unit, KILN_U8, 1), size);
  LLVMValueRef memory =
      LLVMAddGlobalInAddressSpace(g->em.unit->module, type, "block", SHARED_SPACE);
  LLVMSetInitializer(memory, LLVMGetUndef(type));
  LLVMSetLinkage(memory, LLVMInternalLinkage);
  LLVMSetAlignment(memory, VECTOR_BYTES);
  return memory;
}

buffer *shared_buffer(gpu_emitter *g, kiln_dtype dtype, int64_t elements) {
  arena *a = g->em.exprs->arena;
  buffer *b = NEW(a, buffer);
  *b = (buffer){.dtype = dtype, .elements = elements};
  VEC_PUSH(a, &g->homes, (home){b, shared_memory(g, buffer_bytes(b)), .is_written = true});
  return b;
}

static expr offset_in_home(const gpu_emitter *g, const home *h, expr index) {
  expr_pool *p = g->em.exprs;
  return index_offset(p, h->part ? index_add(p, index, -h->part, g->group_index) : index,
                      -h->origin);
}

/* Addresses that differ by a constant share the rest. Leaves the builder at the result's level. */
static value address_of(gpu_emitter *g, buffer *b, expr index) {
  emitter *em = &g->em;
  expr_pool *p = em->exprs;
  const home *h = home_of(g, b);
  expr offset = offset_in_home(g, h, index), rest = index_offset(p, offset, -constant_term(offset));
  expr key = expr_intern(
      p, &(struct expr_node){.kind = EXPR_LOAD, .buffer = b, .num_args = 1, .args = &rest});
  value pointer;
  if (!recall(em, &em->pointers, key, &pointer)) {
    pointer = evaluate(em, index_is_narrow(rest) ? expr_convert(p, rest, KILN_I32) : rest);
    build_at(em, pointer.level);
    pointer.llvm = element_pointer(em, b->dtype, h->pointer, pointer.llvm);
    remember(em, &em->pointers, key, pointer);
  }
  build_at(em, pointer.level);
  LLVMValueRef step = value_constant(em->unit, KILN_I64, 1, (scalar)constant_term(offset));
  pointer.llvm = element_pointer(em, b->dtype, pointer.llvm, step);
  return pointer;
}

LLVMValueRef element_address(gpu_emitter *g, buffer *b, expr index) {
  value pointer = address_of(g, b, index);
  build_at(&g->em, top_level(&g->em));
  return pointer.llvm;
}

static int element_bytes(kiln_dtype dtype) {
  return (int)kiln_dtype_size(dtype);
}

/* Narrow elements travel packed in words. */
static LLVMTypeRef moved_type(const gpu_emitter *g, kiln_dtype dtype, int lanes) {
  llvm_unit *unit = g->em.unit;
  int size = element_bytes(dtype) * lanes;
  if (element_bytes(dtype) >= 4) return value_type(unit, dtype, lanes);
  return lanes_type(LLVMIntTypeInContext(unit->context, 8 * (unsigned)min64(size, 4)),
                    (int)ceil_div(size, 4));
}

static LLVMValueRef unpack(gpu_emitter *g, kiln_dtype dtype, LLVMValueRef moved, int lane) {
  int size = element_bytes(dtype), per_word = (int)ceil_div(4, size);
  num word = gpu_number(g, pick_lanes(&g->em, moved, lane / per_word, 1, 1, NULL, 1));
  if (size >= 4) return word.value;
  if (lane % per_word) word = shift_right(word, lane % per_word * 8 * size);
  word = resize_unsigned(word, 8 * size);
  return dtype == KILN_BOOL ? ne(word, 0).value : word.value;
}

static LLVMValueRef pack(gpu_emitter *g, kiln_dtype dtype, const LLVMValueRef *values, int lanes) {
  LLVMValueRef moved = LLVMGetPoison(moved_type(g, dtype, lanes));
  int size = element_bytes(dtype), per_word = (int)min64(ceil_div(4, size), lanes);
  for (int first = 0; first < lanes; first += per_word) {
    num word = gpu_number(g, values[first]);
    if (size < 4) word = resize_unsigned(word, 8 * size * per_word);
    for (int i = 1; i < per_word; i++) {
      num next = resize_unsigned(gpu_number(g, values[first + i]), width_of(word));
      word = bit_or(word, shift_left(next, 8 * size * i));
    }
    if (per_word == lanes) return word.value;
    moved = LLVMBuildInsertElement(g->em.builder, moved, word.value,
                                   index_value(&g->em, first / per_word), "");
  }
  return moved;
}

/* What the kernel never writes is marked so, and goes through the read-only cache. */
static num load_moved(gpu_emitter *g, const home *h, LLVMValueRef from, int lanes) {
  kiln_dtype dtype = h->buffer->dtype;
  LLVMValueRef load = LLVMBuildLoad2(g->em.builder, moved_type(g, dtype, lanes), from, "");
  LLVMSetAlignment(load, (unsigned)(element_bytes(dtype) * lanes));
  if (h->is_written) return gpu_number(g, load);
  LLVMContextRef context = g->em.unit->context;
  LLVMSetMetadata(load,
                  LLVMGetMDKindIDInContext(context, "invariant.load", strlen("invariant.load")),
                  LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, NULL, 0)));
  return gpu_number(g, load);
}

/* Loads `lanes` elements from that of `load` on. Leaves the builder at the result's level. */
static value load_run(gpu_emitter *g, expr load, int lanes) {
  emitter *em = &g->em;
  const home *h = home_of(g, load->buffer);
  value guard = load_guard(load) ? evaluate(em, load_guard(load)) : (value){0};
  value v = address_of(g, load->buffer, load->args[0]);
  v.level =
      (int)max64(max64(v.level, guard.level), load->args[0]->kind == EXPR_CONSTANT ? 0 : g->floor);
  /* What the stage itself writes is read afresh at each point. */
  if (stage_writes(em->stage, load->buffer)) v.level = top_level(em);
  build_at(em, v.level);
  if (guard.llvm && h->is_written) {
    detour d = detour_begin(gpu_number(g, guard.llvm), COMMON);
    num loaded = load_moved(g, h, v.llvm, lanes);
    detour_end(&d, em->unit);
    v.llvm = detour_merge(&d, loaded, gpu_number(g, LLVMConstNull(LLVMTypeOf(loaded.value)))).value;
    return v;
  }
  if (guard.llvm) v.llvm = LLVMBuildSelect(em->builder, guard.llvm, v.llvm, h->pointer, "");
  v.llvm = load_moved(g, h, v.llvm, lanes).value;
  return v;
}

value emit_gpu_load(emitter *em, expr load) {
  gpu_emitter *g = (gpu_emitter *)em;
  value v = load_run(g, load, 1);
  v.llvm = unpack(g, load->dtype, v.llvm, 0);
  return v;
}

static bool is_multiple(expr index, int factor) {
  if (index->kind != EXPR_SUM && index->kind != EXPR_CONSTANT) return false;
  for (int i = 0; i < index->num_args; i++)
    if (index->scales[i] % factor) return false;
  return index->value % factor == 0;
}

int vector_lanes(const gpu_emitter *g, const buffer *b, const expr *indices, int count) {
  const home *h = home_of(g, b);
  int most = (int)min64(min64(count, b->elements), VECTOR_BYTES / element_bytes(b->dtype)), run = 1;
  if (h->in_registers) return 1;
  while (run < most && indices[run] == index_offset(g->em.exprs, indices[0], run)) run++;
  run = (int)floor_pow2(run);
  while (run > 1 && !is_multiple(offset_in_home(g, h, indices[0]), run)) run /= 2;
  return run;
}

/* How many of the loads, from the first on, differ in nothing but their indices. */
static int count_alike(const gpu_emitter *g, const expr *loads, int count, expr *indices) {
  int alike = 0;
  value known;
  for (; alike < count && alike < MAX_LANES; alike++) {
    expr load = loads[alike];
    if (load->kind != EXPR_LOAD || load_guard(load) != load_guard(loads[0]) ||
        recall(&g->em, &g->em.values, load, &known))
      break;
    indices[alike] = load->args[0];
  }
  return alike;
}

void fetch(gpu_emitter *g, const expr *loads, int count) {
  emitter *em = &g->em;
  for (int first = 0, lanes; first < count; first += lanes) {
    expr indices[MAX_LANES] = {0};
    int alike = count_alike(g, loads + first, count - first, indices);
    lanes = alike > 1 ? vector_lanes(g, loads[first]->buffer, indices, alike) : 1;
    if (lanes == 1) {
      evaluate(em, loads[first]);
      continue;
    }
    value v = load_run(g, loads[first], lanes);
    for (int i = 0; i < lanes; i++)
      remember(em, &em->values, loads[first + i],
               (value){unpack(g, loads[first]->dtype, v.llvm, i), v.level});
    build_at(em, top_level(em));
  }
}

void fetch_copies(gpu_emitter *g, const expr_list *loads, rewriter *copies, int count, int lanes) {
  for (size_t i = 0; i < loads->count; i++)
    for (int first = 0; first < count; first += lanes) {
      expr images[MAX_LANES] = {0};
      for (int lane = 0; lane < lanes; lane++)
        images[lane] = rewrite(&copies[first + lane], loads->items[i]);
      fetch(g, images, lanes);
    }
}

void store_elements(gpu_emitter *g, buffer *b, const expr *indices, const LLVMValueRef *values,
                    int count) {
  bool is_repeated = g->threads == 1 && !home_of(g, b)->in_registers;
  guarded storer = open_guard(g, is_repeated ? eq(g->thread, 0) : true_number(g));
  for (int first = 0, lanes; first < count; first += lanes) {
    lanes = vector_lanes(g, b, indices + first, count - first);
    LLVMValueRef to = element_address(g, b, indices[first]);
    LLVMValueRef store =
        LLVMBuildStore(g->em.builder, pack(g, b->dtype, values + first, lanes), to);
    LLVMSetAlignment(store, (unsigned)(element_bytes(b->dtype) * lanes));
  }
  close_guard(g, &storer);
}

void store_copies(gpu_emitter *g, const output *o, rewriter *copies, const LLVMValueRef *values,
                  int lanes) {
  expr indices[MAX_LANES] = {0};
  for (int lane = 0; lane < lanes; lane++) indices[lane] = rewrite(&copies[lane], o->index);
  store_elements(g, o->buffer, indices, values, lanes);
}
