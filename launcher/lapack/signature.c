/* Matches the types of a call with a routine's signature. */
#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "launcher/lapack/routine.h"

/* LAPACK counts elements, and workspaces somewhat larger, in 32 bits. */
enum { MAX_ELEMENTS = INT_MAX / 2 };

typedef struct matcher {
  const char *words[MAX_ARRAYS];
  size_t num_operands, num_words;
  kiln_dtype dtype;
  kiln_type batch;
  int64_t sizes['z' + 1]; /* by letter; -1 until it has been met */
} matcher;

static size_t word_length(const char *word) {
  return strcspn(word, " ");
}

static void split_signature(const routine *r, matcher *m) {
  for (const char *word = r->signature; *word; word += strspn(word, " ")) {
    if (*word == '-')
      m->num_operands = m->num_words;
    else
      m->words[m->num_words++] = word;
    word += word_length(word);
  }
}

size_t routine_arity(const routine *r) {
  matcher m = {0};
  split_signature(r, &m);
  return m.num_operands;
}

static kiln_dtype dtype_for(const matcher *m, char kind) {
  if (kind == 'I' || kind == '!') return KILN_I32;
  if (kind == 'R') return dtype_part(m->dtype);
  return kind == 'C' ? dtype_complex(dtype_part(m->dtype)) : m->dtype;
}

static bool has_size(matcher *m, char letter, int64_t size) {
  if (letter == 'k') return size == min64(m->sizes['m'], m->sizes['n']);
  if (letter == 'p') return size == max64(m->sizes['n'] - 1, 0);
  int64_t *known = &m->sizes[(int)letter];
  if (*known < 0) *known = size;
  return *known == size;
}

static bool matches(matcher *m, const char *word, kiln_type type) {
  if (*word >= '0' && *word <= '3') word = m->words[*word - '0'];
  int rank = (int)word_length(word) - 1, batch_rank = *word == 'S' ? 0 : m->batch.rank;
  if (type.dtype != dtype_for(m, *word) || type.rank != batch_rank + rank) return false;
  for (int d = 0; d < batch_rank; d++)
    if (type.dims[d] != m->batch.dims[d]) return false;
  for (int d = 0; d < rank; d++)
    if (!has_size(m, word[1 + d], type.dims[batch_rank + d])) return false;
  return true;
}

static kiln_status bind_array(matcher *m, size_t i, kiln_type type, matrix *out, kiln_error *err) {
  bool is_operand = i < m->num_operands;
  if (!matches(m, m->words[i], type))
    return FAIL(err, KILN_INVALID_PROGRAM, "%s %zu cannot be %s", is_operand ? "operand" : "result",
                is_operand ? i : i - m->num_operands, type_name(type).text);
  int rank = type.rank - m->batch.rank;
  int64_t rows = rank > 0 ? type.dims[m->batch.rank] : 1;
  int64_t columns = rank > 1 ? type.dims[m->batch.rank + 1] : 1;
  if (max64(rows, 1) * max64(columns, 1) > MAX_ELEMENTS)
    return FAIL(err, KILN_UNSUPPORTED, "%s is too large for LAPACK", type_name(type).text);
  *out = (matrix){NULL, type.dtype, (int)rows, (int)columns, (int)max64(rows, 1)};
  return KILN_OK;
}

kiln_status routine_bind(const routine *r, const kiln_host_call_info *call, bound_call *out,
                         kiln_error *err) {
  matcher m = {0};
  split_signature(r, &m);
  if (call->num_operands != m.num_operands || call->num_results != m.num_words - m.num_operands)
    return FAIL(err, KILN_INVALID_PROGRAM, "it takes %zu operands and gives %zu results",
                m.num_operands, m.num_words - m.num_operands);
  memset(m.sizes, -1, sizeof m.sizes);
  m.batch = call->operands[0].type;
  m.dtype = m.batch.dtype;
  m.batch.rank = (int)max64(m.batch.rank - ((int)strcspn(r->signature, " ") - 1), 0);
  out->batch = type_elements(m.batch);
  for (size_t i = 0; i < m.num_words; i++) {
    kiln_type type =
        i < m.num_operands ? call->operands[i].type : call->results[i - m.num_operands].type;
    out->kinds[i] = *m.words[i];
    TRY(bind_array(&m, i, type, &out->arrays[i], err));
  }
  return KILN_OK;
}
