/* A file is the magic string, two version bytes, the header's length, the header and the elements.
 * The header is a Python dictionary:
 *
 *   header = "{" entry ("," entry)* [","] "}" ["#" comment]
 *   entry  = 'descr' ":" string | 'fortran_order' ":" ("True" | "False") | 'shape' ":" shape
 *   shape  = "(" [size ("," size)* [","]] ")"
 *
 * NumPy allows no other entry, so kiln names a type that NumPy lacks in the comment. */
#include "launcher/files/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "cache/disk/files.h"

#define MAGIC "\x93NUMPY"
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

enum {
  LENGTH_OFFSET = NPY_MAGIC_SIZE + 2,
  DATA_ALIGNMENT = 64,
  MAX_HEADER_BYTES = 16 << 10, /* NumPy's own limit is 10,000 */
};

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
  return FAIL(err, KILN_IO_ERROR, "the .npy header is malformed");
}

static kiln_status scan_shape(scanner *s, npy_header *h, kiln_error *err) {
  if (!accept(s, "(")) return malformed(err);
  h->rank = 0;
  for (bool more = true; !accept(s, ")"); more = accept(s, ",")) {
    if (h->rank == KILN_MAX_RANK)
      return FAIL(err, KILN_UNSUPPORTED, "the array has more than %d dimensions", KILN_MAX_RANK);
    if (!more || !scan_size(s, &h->dims[h->rank++])) return malformed(err);
  }
  return KILN_OK;
}

/* Element types */

/* NumPy's letter for the kind of type, or 'V' for plain bytes. */
static char kind_of(kiln_dtype dtype) {
  if (dtype == KILN_BOOL) return 'b';
  if (dtype_is_complex(dtype)) return 'c';
  if (dtype_is_narrow_integer(dtype)) return 'V';
  if (dtype_is_integer(dtype)) return dtype_is_signed(dtype) ? 'i' : 'u';
  return dtype == KILN_F16 || !dtype_is_narrow_float(dtype) ? 'f' : 'V';
}

bool npy_has_dtype(kiln_dtype dtype) {
  return kind_of(dtype) != 'V';
}

static bool has_code(kiln_dtype dtype, const char *code) {
  char own[24];
  snprintf(own, sizeof own, "%c%zu", kind_of(dtype), kiln_dtype_size(dtype));
  /* ml_dtypes passes this one off as a float of NumPy's. */
  return strcmp(code, own) == 0 || (dtype == KILN_F8E5M2 && strcmp(code, "f1") == 0);
}

static kiln_status refuse_dtype(const char *descr, char kind, kiln_error *err) {
  const char *what = kind == 'O'                  ? "Python objects"
                     : kind == 'S' || kind == 'U' ? "strings"
                     : kind == 'M' || kind == 'm' ? "dates or durations"
                                                  : NULL;
  if (what)
    return FAIL(err, KILN_UNSUPPORTED, "the array holds %s ('%s'), not numbers", what, descr);
  return FAIL(err, KILN_UNSUPPORTED, "the element type '%s' is not supported", descr);
}

static kiln_status scan_descr(scanner *s, npy_header *h, kiln_error *err) {
  if (accept(s, "["))
    return FAIL(err, KILN_UNSUPPORTED,
                "structured arrays are not supported: save each field as an array of its own");
  char descr[24];
  if (!scan_string(s, descr, sizeof descr)) return malformed(err);
  const char *code = *descr && strchr("<>|=", *descr) ? descr + 1 : descr;
  h->is_swapped = *descr == (NATIVE_ORDER == '<' ? '>' : '<');
  h->is_untyped = strcmp(code, "V1") == 0;
  if (h->is_untyped) code = "u1";
  for (h->dtype = KILN_BOOL; kiln_dtype_name(h->dtype); h->dtype++)
    if (has_code(h->dtype, code)) return KILN_OK;
  return refuse_dtype(descr, *code, err);
}

/* Any other comment is ignored. */
static void scan_comment(scanner *s, npy_header *h) {
  for (kiln_dtype t = KILN_BOOL; h->is_untyped && kiln_dtype_name(t); t++) {
    scanner rest = *s;
    if (!has_code(t, "V1") || !accept(&rest, kiln_dtype_name(t))) continue;
    skip_spaces(&rest);
    if (rest.next != rest.end) continue;
    h->dtype = t;
    h->is_untyped = false;
  }
  s->next = s->end;
}

/* Reading */

enum { HAS_DESCR = 1, HAS_ORDER = 2, HAS_SHAPE = 4, HAS_ALL = 7 };

static kiln_status scan_entry(scanner *s, npy_header *h, int *seen, kiln_error *err) {
  char key[16];
  if (!scan_string(s, key, sizeof key) || !accept(s, ":")) return malformed(err);
  if (strcmp(key, "descr") == 0) {
    *seen |= HAS_DESCR;
    return scan_descr(s, h, err);
  }
  if (strcmp(key, "fortran_order") == 0) {
    *seen |= HAS_ORDER;
    h->is_fortran_order = accept(s, "True");
    return h->is_fortran_order || accept(s, "False") ? KILN_OK : malformed(err);
  }
  *seen |= HAS_SHAPE;
  return strcmp(key, "shape") == 0 ? scan_shape(s, h, err) : malformed(err);
}

static kiln_status scan_header(scanner s, npy_header *h, kiln_error *err) {
  if (!accept(&s, "{")) return malformed(err);
  int seen = 0;
  for (bool more = true; !accept(&s, "}"); more = accept(&s, ",")) {
    if (!more) return malformed(err);
    TRY(scan_entry(&s, h, &seen, err));
  }
  if (accept(&s, "#")) scan_comment(&s, h);
  return seen == HAS_ALL && s.next == s.end ? KILN_OK : malformed(err);
}

bool npy_has_magic(const void *start, size_t size) {
  return size >= NPY_MAGIC_SIZE && memcmp(start, MAGIC, NPY_MAGIC_SIZE) == 0;
}

static kiln_status truncated(kiln_error *err) {
  return FAIL(err, KILN_IO_ERROR, "the file ends inside the .npy header");
}

/* Reads up to the header's text, and finds where that lies. */
static kiln_status read_preamble(npy_source *source, size_t *start, size_t *length,
                                 kiln_error *err) {
  uint8_t first[LENGTH_OFFSET + 4];
  size_t size = source->size < LENGTH_OFFSET ? source->size : LENGTH_OFFSET;
  TRY(source->read(source, first, size, err));
  if (!npy_has_magic(first, size)) return FAIL(err, KILN_IO_ERROR, "not a .npy file");
  if (source->size < sizeof first) return truncated(err);
  int major = first[NPY_MAGIC_SIZE], minor = first[NPY_MAGIC_SIZE + 1];
  if (major < 1 || major > 3 || minor != 0)
    return FAIL(err, KILN_UNSUPPORTED, ".npy version %d.%d is not supported", major, minor);
  int width = major == 1 ? 2 : 4;
  TRY(source->read(source, first + LENGTH_OFFSET, width, err));
  *start = LENGTH_OFFSET + width;
  *length = field_load(first + LENGTH_OFFSET, width);
  return *length > source->size - *start ? truncated(err) : KILN_OK;
}

kiln_status npy_read_header(npy_source *source, npy_header *out, kiln_error *err) {
  size_t start, length;
  TRY(read_preamble(source, &start, &length, err));
  /* What there is room for is read in any case, since it may show an array of records. */
  char text[MAX_HEADER_BYTES];
  size_t kept = length < sizeof text ? length : sizeof text;
  TRY(source->read(source, text, kept, err));
  *out = (npy_header){0};
  TRY(scan_header((scanner){text, text + kept}, out, err));
  if (kept != length)
    return FAIL(err, KILN_UNSUPPORTED, "the .npy header is longer than %zu bytes", kept);

  kiln_type type = npy_type(out);
  if (type_check(type, NULL) != KILN_OK)
    return FAIL(err, KILN_IO_ERROR, "%s is too large", type_name(type).text);
  uint64_t present = source->size - start - length;
  if (present != type_bytes(type))
    return FAIL(err, KILN_IO_ERROR, "%s takes %zu bytes, but %" PRIu64 " follow the header",
                type_name(type).text, type_bytes(type), present);
  return KILN_OK;
}

/* The first axis varies fastest in the file. */
static kiln_status read_fortran_order(npy_source *source, kiln_type type, char *data,
                                      kiln_error *err) {
  int64_t size = (int64_t)kiln_dtype_size(type.dtype);
  int64_t strides[KILN_MAX_RANK], index[KILN_MAX_RANK] = {0}, offset = 0;
  for (int64_t axis = type.rank, stride = size; axis--; stride *= type.dims[axis])
    strides[axis] = stride;
  char block[16 << 10];
  for (int64_t left = (int64_t)type_bytes(type), count; left; left -= count) {
    count = min64(left, sizeof block);
    TRY(source->read(source, block, count, err));
    for (int64_t at = 0; at < count; at += size) {
      memcpy(data + offset, block + at, size);
      for (int axis = 0; axis < type.rank; axis++) {
        offset += strides[axis];
        if (++index[axis] < type.dims[axis]) break;
        offset -= index[axis] * strides[axis];
        index[axis] = 0;
      }
    }
  }
  return KILN_OK;
}

static void swap_bytes(kiln_type type, char *data) {
  size_t size = kiln_dtype_size(dtype_part(type.dtype));
  for (char *end = data + type_bytes(type); data < end; data += size)
    for (char *low = data, *high = low + size - 1; low < high; low++, high--) {
      char byte = *low;
      *low = *high;
      *high = byte;
    }
}

kiln_status npy_read_elements(npy_source *source, const npy_header *h, void *data,
                              kiln_error *err) {
  kiln_type type = npy_type(h);
  TRY(h->is_fortran_order ? read_fortran_order(source, type, data, err)
                          : source->read(source, data, type_bytes(type), err));
  if (h->is_swapped) swap_bytes(type, data);
  return KILN_OK;
}

/* Writing */

void npy_write_header(kiln_type type, bytes *out) {
  enum { TEXT_OFFSET = LENGTH_OFFSET + 2 };
  size_t start = out->size, size = kiln_dtype_size(type.dtype);
  bytes_append(out, MAGIC "\1\0\0\0", TEXT_OFFSET);
  bytes_printf(out, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
               size == 1 ? '|' : NATIVE_ORDER, kind_of(type.dtype), size);
  for (int axis = 0; axis < type.rank; axis++) bytes_printf(out, "%" PRId64 ",", type.dims[axis]);
  bytes_printf(out, ")}");
  if (!npy_has_dtype(type.dtype)) bytes_printf(out, " # %s", kiln_dtype_name(type.dtype));
  int64_t used = (int64_t)(out->size - start), total = round_up(used + 1, DATA_ALIGNMENT);
  bytes_printf(out, "%*s", (int)(total - used), "\n");
  if (!out->failed)
    field_store((uint8_t *)out->data + start + LENGTH_OFFSET, 2, total - TEXT_OFFSET);
}
