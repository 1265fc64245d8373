/* artifact = header {section} {bytes of each section, aligned so that they are used in place} */
#include "launcher/core/artifact.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "launcher/core/signature.h"

#define MAGIC "kilnart"
enum { VERSION = 4 }; /* of this format, the plan's structs and the kernels' calling convention */

enum { STEPS, SLOTS, KERNELS, FATES, CONSTANTS, FIRST_OBJECT };

typedef struct section {
  uint64_t offset, size;
} section;

typedef struct header {
  char magic[sizeof MAGIC];
  uint32_t version, num_sections;
  uint64_t num_results, temporary_bytes, scratch_bytes;
  section sections[];
} header;

/* Packing */

typedef struct span {
  const void *data;
  size_t size;
} span;

static span source_of(const artifact_contents *contents, const bytes *objects, size_t index) {
  const plan *p = &contents->plan;
  switch (index) {
  case STEPS: return (span){p->steps, p->num_steps * sizeof *p->steps};
  case SLOTS: return (span){p->slots, p->num_slots * sizeof *p->slots};
  case KERNELS: return (span){p->kernels, p->num_kernels * sizeof *p->kernels};
  case FATES: return (span){contents->fates, contents->num_arguments * sizeof *contents->fates};
  case CONSTANTS: return (span){p->constants, p->constant_bytes};
  default: return (span){objects[index - FIRST_OBJECT].data, objects[index - FIRST_OBJECT].size};
  }
}

static size_t padded(size_t size) {
  return (size_t)round_up((int64_t)size, PLAN_ALIGNMENT);
}

kiln_status artifact_pack(const artifact_contents *contents, const bytes *objects, artifact *out,
                          kiln_error *err) {
  const plan *p = &contents->plan;
  size_t count = FIRST_OBJECT + p->num_kernels;
  size_t offset = padded(sizeof(header) + count * sizeof(section)), size = offset;
  for (size_t i = 0; i < count; i++) size += padded(source_of(contents, objects, i).size);
  char *data = memory_allocate(size);
  if (!data) return FAIL_NO_MEMORY(err);
  header *h = memset(data, 0, offset);
  *h = (header){MAGIC, VERSION, count, contents->num_results, p->temporary_bytes, p->scratch_bytes};
  for (size_t i = 0; i < count; i++) {
    span from = source_of(contents, objects, i);
    h->sections[i] = (section){offset, from.size};
    if (from.size) memcpy(data + offset, from.data, from.size);
    memset(data + offset + from.size, 0, padded(from.size) - from.size);
    offset += padded(from.size);
  }
  *out = (artifact){data, size};
  return KILN_OK;
}

/* Unpacking */

static bool sections_fit(const header *h, size_t size) {
  if (h->num_sections < FIRST_OBJECT || h->num_sections > (size - sizeof *h) / sizeof(section))
    return false;
  for (const section *s = h->sections; s < h->sections + h->num_sections; s++)
    if (s->offset % PLAN_ALIGNMENT || s->offset > size || s->size > size - s->offset) return false;
  return h->sections[KERNELS].size == (h->num_sections - FIRST_OBJECT) * sizeof(digest);
}

static const void *start_of(const header *h, size_t index) {
  return (const char *)h + h->sections[index].offset;
}

static artifact_contents contents_of(const header *h) {
  plan p = {.steps = start_of(h, STEPS),
            .slots = start_of(h, SLOTS),
            .kernels = start_of(h, KERNELS),
            .constants = start_of(h, CONSTANTS),
            .num_steps = h->sections[STEPS].size / sizeof(plan_step),
            .num_slots = h->sections[SLOTS].size / sizeof(plan_slot),
            .num_kernels = h->num_sections - FIRST_OBJECT,
            .constant_bytes = h->sections[CONSTANTS].size,
            .temporary_bytes = h->temporary_bytes,
            .scratch_bytes = h->scratch_bytes};
  return (artifact_contents){p, h->sections[FATES].size / sizeof(int32_t), h->num_results,
                             start_of(h, FATES)};
}

static bool slot_is_sound(const artifact_contents *c, plan_slot slot) {
  switch ((plan_space)slot.space) {
  case SPACE_ARGUMENT: return slot.index < c->num_arguments;
  case SPACE_RESULT: return slot.index < c->num_results;
  case SPACE_CONSTANT: return slot.offset <= c->plan.constant_bytes;
  case SPACE_TEMPORARY: return slot.offset <= c->plan.temporary_bytes;
  case SPACE_CANCEL_FLAG: return !slot.offset;
  case SPACE_SCRATCH: return slot.offset < c->plan.scratch_bytes;
  }
  return false;
}

/* How many steps lie directly inside `parent`, or 0 if they are not all blocks that fit there. */
static size_t count_blocks(const plan_step *parent) {
  size_t blocks = 0, at = 1;
  for (; at <= parent->nested && parent[at].kind == STEP_BLOCK; blocks++)
    at += 1 + (size_t)parent[at].nested;
  return at == 1 + (size_t)parent->nested ? blocks : 0;
}

static bool routine_is_sound(const plan *p, const plan_step *s) {
  if (!s->size || s->size > INT32_MAX ||
      routine_scratch_bytes(s->callee, s->size) > p->scratch_bytes)
    return false;
  if (routine_is_fourier(s->callee)) return s->num_slots == 5 && s->inner > 0;
  return s->callee <= ROUTINE_ARGSORT_U64 && s->num_slots == 2 && s->kept > 0 && s->kept <= s->size;
}

static bool slices_are_sound(const plan_step *s) {
  for (const plan_step *inner = s + 1; inner <= s + s->nested; inner++)
    if (!step_is_work(inner) || inner->num_slots > PLAN_MAX_SLICE_SLOTS) return false;
  return s->num_slots == 1 && s->items > 0 && s->items <= INT32_MAX;
}

static bool step_is_sound(const plan *p, size_t index) {
  const plan_step *s = &p->steps[index];
  if (s->nested >= p->num_steps - index) return false;
  if ((size_t)s->first_slot + s->num_slots > p->num_slots) return false;
  switch ((plan_step_kind)s->kind) {
  case STEP_KERNEL: return s->callee < p->num_kernels;
  case STEP_ROUTINE: return routine_is_sound(p, s);
  case STEP_COPY: return s->num_slots == 2;
  case STEP_DOT:
    return s->num_slots == 3 && s->size <= p->constant_bytes &&
           sizeof(plan_dot) <= p->constant_bytes - s->size;
  case STEP_EXTERN: /* the loader, which has the program, checks its callee and slots */
  case STEP_BLOCK: return true;
  case STEP_LOOP: return s->num_slots == 1;
  case STEP_BRANCH: return s->num_slots == 1 && count_blocks(s) > 0;
  case STEP_SLICES: return slices_are_sound(s);
  }
  return false;
}

static kiln_status damaged(const char *part, size_t index, kiln_error *err) {
  return FAIL(err, KILN_INTERNAL, "the artifact is malformed at %s %zu", part, index);
}

static kiln_status check_indices(const artifact_contents *c, kiln_error *err) {
  for (size_t i = 0; i < c->num_arguments; i++)
    if (c->fates[i] < NOT_DONATED || c->fates[i] >= (int64_t)c->num_results)
      return damaged("argument", i, err);
  for (size_t i = 0; i < c->plan.num_slots; i++)
    if (!slot_is_sound(c, c->plan.slots[i])) return damaged("slot", i, err);
  for (size_t i = 0; i < c->plan.num_steps; i++)
    if (!step_is_sound(&c->plan, i)) return damaged("step", i, err);
  return KILN_OK;
}

kiln_status artifact_unpack(const artifact *source, artifact_contents *out, kiln_error *err) {
  const header *h = source->data;
  if (source->size < sizeof *h || memcmp(h->magic, MAGIC, sizeof MAGIC) != 0)
    return damaged("byte", 0, err);
  if (h->version != VERSION)
    return FAIL(err, KILN_UNSUPPORTED, "the artifact has version %u, and kiln reads version %d",
                h->version, VERSION);
  if (!sections_fit(h, source->size)) return damaged("byte", sizeof *h, err);
  *out = contents_of(h);
  return check_indices(out, err);
}

kernel_object artifact_object(const artifact *source, size_t kernel) {
  const header *h = source->data;
  const digest *kernels = start_of(h, KERNELS);
  return (kernel_object){kernels[kernel], start_of(h, FIRST_OBJECT + kernel),
                         h->sections[FIRST_OBJECT + kernel].size};
}
