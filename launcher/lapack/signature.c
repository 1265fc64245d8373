/* Matches the types of a call with a routine's signature. */
#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "launcher/lapack/routine.h"

/* LAPACK counts elements, and workspaces somewhat larger, in 32 bits. */
enum { MAX_ELEMENTS = INT_MAX / 2 };

routine_form routine_form_of(const routine *r) {
  routine_form form = {0};
  for (const char *word = r->signature; *word; word += strspn(word, " ")) {
    size_t length = strcspn(word, " ");
    if (*word == '-') {
      form.num_operands = form.num_words;
    } else {
      form.ranks[form.num_words] = (int)length - 1;
      form.words[form.num_words++] = word;
    }
    word += length;
  }
  return form;
}

typedef struct matcher {
  const routine_form *form;
  kiln_dtype dtype;
  kiln_type batch;
  int64_t sizes['z' - 'm' + 1]; /* by letter; -1 until it has been met */
} matcher;

static int64_t *size_named(matcher *m, char letter) {
  return &m->sizes[letter - 'm'];
}

static kiln_dtype dtype_for(const matcher *m, char kind) {
  if (kind == 'I' || kind == '!') return KILN_I32;
  if (kind == 'R') return dtype_part(m->dtype);
  return kind == 'C' ? dtype_complex(dtype_part(m->dtype)) : m->dtype;
}

static bool has_size(matcher *m, char letter, int64_t size) {
  if (letter == 'k') return size == min64(*size_named(m, 'm'), *size_named(m, 'n'));
  if (letter == 'p') return size == max64(*size_named(m, 'n') - 1, 0);
  int64_t *known = size_named(m, letter);
  if (*known < 0) *known = size;
  return *known == size;
}

static bool matches(matcher *m, size_t i, kiln_type type) {
  char kind = *m->form->words[i];
  if (kind >= '0' && kind <= '3') i = (size_t)(kind - '0');
  const char *word = m->form->words[i];
  int rank = m->form->ranks[i], batch_rank = *word == 'S' ? 0 : m->batch.rank;
  if (type.dtype != dtype_for(m, *word) || type.rank != batch_rank + rank) return false;
  for (int d = 0; d < batch_rank; d++)
    if (type.dims[d] != m->batch.dims[d]) return false;
  for (int d = 0; d < rank; d++)
    if (!has_size(m, word[1 + d], type.dims[batch_rank + d])) return false;
  return true;
}

static kiln_status bind_array(matcher *m, size_t i, kiln_type type, matrix *out, kiln_error *err) {
  bool is_operand = i < m->form->num_operands;
  if (!matches(m, i, type))
    return FAIL(err, KILN_INVALID_PROGRAM, "%s %zu cannot be %s", is_operand ? "operand" : "result",
                is_operand ? i : i - m->form->num_operands, type_name(type).text);
  int rank = type.rank - m->batch.rank;
  int64_t rows = rank > 0 ? type.dims[m->batch.rank] : 1;
  int64_t columns = rank > 1 ? type.dims[m->batch.rank + 1] : 1;
  if (max64(rows, 1) * max64(columns, 1) > MAX_ELEMENTS)
    return FAIL(err, KILN_UNSUPPORTED, "%s is too large for LAPACK", type_name(type).text);
  *out = (matrix){NULL, type.dtype, (int)rows, (int)columns, (int)max64(rows, 1)};
  return KILN_OK;
}

kiln_status routine_bind(const routine_form *form, const kiln_host_call_info *call, bound_call *out,
                         kiln_error *err) {
  matcher m = {.form = form};
  if (call->num_operands != form->num_operands ||
      call->num_results != form->num_words - form->num_operands)
    return FAIL(err, KILN_INVALID_PROGRAM, "it takes %zu operands and gives %zu results",
                form->num_operands, form->num_words - form->num_operands);
  memset(m.sizes, -1, sizeof m.sizes);
  m.batch = call->operands[0].type;
  m.dtype = m.batch.dtype;
  m.batch.rank = (int)max64(m.batch.rank - form->ranks[0], 0);
  out->batch = type_elements(m.batch);
  for (size_t i = 0; i < form->num_words; i++) {
    kiln_type type = i < form->num_operands ? call->operands[i].type
                                            : call->results[i - form->num_operands].type;
    out->kinds[i] = *form->words[i];
    TRY(bind_array(&m, i, type, &out->arrays[i], err));
  }
  return KILN_OK;
}
