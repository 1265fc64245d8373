/* A file is the magic string, two version bytes, the header's length, the header and the elements.
 * The header is a Python dictionary:
 *
 *   header = "{" entry ("," entry)* [","] "}"
 *   entry  = 'descr' ":" string | 'fortran_order' ":" ("True" | "False") | 'shape' ":" shape
 *   shape  = "(" [size ("," size)* [","]] ")"
 */
#include "cli/formats/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

enum { MAGIC_SIZE = sizeof MAGIC - 1, LENGTH_OFFSET = MAGIC_SIZE + 2, DATA_ALIGNMENT = 64 };

typedef struct header {
  char descr[16];
  bool fortran_order;
  int32_t rank;
  int64_t dims[KILN_MAX_RANK];
  size_t data_offset;
} header;

typedef struct scanner {
  const char *next, *end;
} scanner;

static void skip_spaces(scanner *s) {
  while (s->next < s->end && isspace((unsigned char)*s->next)) s->next++;
}

static bool accept(scanner *s, const char *token) {
  skip_spaces(s);
  size_t length = strlen(token);
  if ((size_t)(s->end - s->next) < length || memcmp(s->next, token, length) != 0) return false;
  s->next += length;
  return true;
}

/* Printable characters only, since messages quote the result. */
static bool scan_string(scanner *s, char *text, size_t capacity) {
  if (!accept(s, "'") && !accept(s, "\"")) return false;
  char quote = s->next[-1];
  for (size_t length = 0; length < capacity && s->next < s->end; length++) {
    char c = *s->next++;
    text[length] = c == quote ? '\0' : c;
    if (c == quote) return true;
    if (!isprint((unsigned char)c)) break;
  }
  return false;
}

static bool scan_size(scanner *s, int64_t *size) {
  skip_spaces(s);
  const char *start = s->next;
  for (*size = 0; s->next < s->end && isdigit((unsigned char)*s->next); s->next++)
    if (__builtin_mul_overflow(*size, 10, size) ||
        __builtin_add_overflow(*size, *s->next - '0', size))
      return false;
  if (s->next == start) return false;
  accept(s, "L"); /* as Python 2 wrote long integers */
  return true;
}

static kiln_status malformed(kiln_error *err) {
  return FAIL_IO(err, "the .npy header is malformed");
}

static kiln_status scan_shape(scanner *s, header *h, kiln_error *err) {
  if (!accept(s, "(")) return malformed(err);
  h->rank = 0;
  for (bool more = true; !accept(s, ")"); more = accept(s, ",")) {
    if (h->rank == KILN_MAX_RANK)
      return FAIL(err, KILN_UNSUPPORTED, "the array has more than %d dimensions", KILN_MAX_RANK);
    if (!more || !scan_size(s, &h->dims[h->rank++])) return malformed(err);
  }
  return KILN_OK;
}

enum { HAS_DESCR = 1, HAS_ORDER = 2, HAS_SHAPE = 4, HAS_ALL = 7 };

static kiln_status scan_entry(scanner *s, header *h, int *seen, kiln_error *err) {
  char key[16];
  if (!scan_string(s, key, sizeof key) || !accept(s, ":")) return malformed(err);
  if (strcmp(key, "descr") == 0) {
    *seen |= HAS_DESCR;
    if (accept(s, "[")) return FAIL(err, KILN_UNSUPPORTED, "structured arrays are not supported");
    return scan_string(s, h->descr, sizeof h->descr) ? KILN_OK : malformed(err);
  }
  if (strcmp(key, "fortran_order") == 0) {
    *seen |= HAS_ORDER;
    h->fortran_order = accept(s, "True");
    return h->fortran_order || accept(s, "False") ? KILN_OK : malformed(err);
  }
  *seen |= HAS_SHAPE;
  return strcmp(key, "shape") == 0 ? scan_shape(s, h, err) : malformed(err);
}

static kiln_status scan_header(scanner s, header *h, kiln_error *err) {
  if (!accept(&s, "{")) return malformed(err);
  int seen = 0;
  for (bool more = true; !accept(&s, "}"); more = accept(&s, ",")) {
    if (!more) return malformed(err);
    TRY(scan_entry(&s, h, &seen, err));
  }
  skip_spaces(&s);
  return seen == HAS_ALL && s.next == s.end ? KILN_OK : malformed(err);
}

static kiln_status read_header(const buffer *file, header *h, kiln_error *err) {
  static const char truncated[] = "the file ends inside the .npy header";
  if (!is_npy(file)) return FAIL_IO(err, "not a .npy file");
  if (file->size < LENGTH_OFFSET + 4) return FAIL_IO(err, truncated);
  const uint8_t *bytes = (const uint8_t *)file->data;
  int major = bytes[MAGIC_SIZE], minor = bytes[MAGIC_SIZE + 1];
  if (major < 1 || major > 3 || minor != 0)
    return FAIL(err, KILN_UNSUPPORTED, ".npy version %d.%d is not supported", major, minor);

  size_t start = LENGTH_OFFSET + (major == 1 ? 2 : 4), length = 0;
  for (size_t i = start; i > LENGTH_OFFSET; i--) length = length << 8 | bytes[i - 1];
  if (length > file->size - start) return FAIL_IO(err, truncated);
  h->data_offset = start + length;
  return scan_header((scanner){file->data + start, file->data + h->data_offset}, h, err);
}

static label type_code(kiln_dtype dtype) {
  label code;
  snprintf(code.text, sizeof code.text, "%c%zu", kind_of(dtype), kiln_dtype_size(dtype));
  return code;
}

static kiln_status find_dtype(const char *descr, kiln_dtype *out, kiln_error *err) {
  const char *code = *descr && strchr("<>|=", *descr) ? descr + 1 : descr;
  for (*out = KILN_BOOL; kiln_dtype_name(*out); ++*out)
    if (strcmp(code, type_code(*out).text) == 0) return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED,
              "the element type '%s' is not supported: use bool, an integer, float32 or float64",
              descr);
}

static void copy_from_fortran_order(const char *source, array *a) {
  size_t size = kiln_dtype_size(a->dtype);
  for (size_t from = 0; from < a->count; from++) {
    size_t to = 0, rest = from;
    for (int32_t axis = 0; axis < a->rank; axis++) {
      to = to * a->dims[axis] + rest % a->dims[axis];
      rest /= a->dims[axis];
    }
    memcpy(a->data + to * size, source + from * size, size);
  }
}

static void swap_bytes(array *a) {
  size_t size = kiln_dtype_size(a->dtype);
  for (size_t i = 0; i < a->count; i++)
    for (char *low = a->data + i * size, *high = low + size - 1; low < high; low++, high--) {
      char byte = *low;
      *low = *high;
      *high = byte;
    }
}

bool is_npy(const buffer *file) {
  return file->size >= MAGIC_SIZE && memcmp(file->data, MAGIC, MAGIC_SIZE) == 0;
}

kiln_status npy_decode(const buffer *file, array *out, kiln_error *err) {
  header h = {0};
  TRY(read_header(file, &h, err));
  kiln_type type = {.rank = h.rank, .dims = h.dims};
  TRY(find_dtype(h.descr, &type.dtype, err));

  size_t count, present = file->size - h.data_offset;
  if (!count_elements(type, &count)) return FAIL_IO(err, "%s is too large", type_label(type).text);
  size_t needed = count * kiln_dtype_size(type.dtype);
  if (present != needed)
    return FAIL_IO(err, "%s takes %zu bytes, but %zu follow the header", type_label(type).text,
                   needed, present);

  TRY(array_create(type, out, err));
  if (h.fortran_order)
    copy_from_fortran_order(file->data + h.data_offset, out);
  else
    memcpy(out->data, file->data + h.data_offset, needed);
  if (h.descr[0] == (NATIVE_ORDER == '<' ? '>' : '<')) swap_bytes(out);
  return KILN_OK;
}

kiln_status npy_encode(const array *a, buffer *file, kiln_error *err) {
  enum { TEXT_OFFSET = LENGTH_OFFSET + 2, MAX_SIZE_TEXT = 24 };
  char head[3 * DATA_ALIGNMENT + KILN_MAX_RANK * MAX_SIZE_TEXT] = MAGIC "\1";
  char *end = head + TEXT_OFFSET;
  end += sprintf(end, "{'descr': '%c%.3s', 'fortran_order': False, 'shape': (",
                 kiln_dtype_size(a->dtype) == 1 ? '|' : NATIVE_ORDER, type_code(a->dtype).text);
  for (int32_t axis = 0; axis < a->rank; axis++) end += sprintf(end, "%" PRId64 ",", a->dims[axis]);
  end = stpcpy(end, ")}");
  while ((end + 1 - head) % DATA_ALIGNMENT != 0) *end++ = ' ';
  *end++ = '\n';

  size_t size = end - head, length = size - TEXT_OFFSET;
  head[LENGTH_OFFSET] = (char)(length & 0xff);
  head[LENGTH_OFFSET + 1] = (char)(length >> 8);
  TRY(buffer_append(file, head, size, err));
  return buffer_append(file, a->data, array_bytes(a), err);
}
