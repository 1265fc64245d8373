#include "launcher/core/description.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/types.h"

/* Writing */

typedef struct outliner {
  uint64_t hash;
  bool *seen; /* for each function */
} outliner;

static void outline_values(outliner *o, ir_value *const *values, int count) {
  for (int i = 0; i < count; i++) o->hash = hash_mix(o->hash, values[i]->id);
}

static void outline_region(outliner *o, const ir_region *region) {
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    o->hash = hash_mix(o->hash, op->code);
    outline_values(o, op->operands, op->num_operands);
    for (int r = 0; r < op->num_regions; r++) outline_region(o, &op->regions[r]);
    if (op->code != OP_CALL || o->seen[op->callee->index]) continue;
    o->seen[op->callee->index] = true;
    outline_region(o, &op->callee->body);
  }
  outline_values(o, region->yields, region->num_yields);
}

static kiln_status put_outline(const ir_function *entry, bytes *out, kiln_error *err) {
  outliner o = {.seen = calloc(entry->module->functions.count, sizeof *o.seen)};
  if (!o.seen) return FAIL_NO_MEMORY(err);
  outline_region(&o, &entry->body);
  free(o.seen);
  bytes_printf(out, "outline\t%016" PRIx64 "\n", o.hash);
  return KILN_OK;
}

/* The user's text must neither end the line nor command a terminal. */
static void put_label(const char *field, const char *text, bytes *out) {
  bytes_printf(out, "%s\t", field);
  for (; text && *text; text++) bytes_append(out, iscntrl((unsigned char)*text) ? "?" : text, 1);
  bytes_printf(out, "\n");
}

static void put_types(const char *field, const kiln_value_info *values, size_t count, bytes *out) {
  bytes_printf(out, "%s\t", field);
  for (size_t i = 0; i < count; i++)
    bytes_printf(out, "%s%s", i ? " " : "", type_name(values[i].type).text);
  bytes_printf(out, "\n");
}

/* "0 2->1" if arguments 0 and 2 are donated, and the second asks for result 1. */
static kiln_status put_donations(const signature *s, bytes *out, kiln_error *err) {
  const kiln_program *p = s->program;
  bool *is_donated = calloc(p->num_arguments + 1, sizeof *is_donated);
  if (!is_donated) return FAIL_NO_MEMORY(err);
  for (size_t i = 0; i < s->num_donated; i++) is_donated[s->donated[i]] = true;
  bytes_printf(out, "donated\t");
  for (size_t i = 0, listed = 0; i < p->num_arguments; i++) {
    if (!is_donated[i]) continue;
    bytes_printf(out, "%s%zu", listed++ ? " " : "", i);
    if (p->values[i].alias >= 0) bytes_printf(out, "->%d", p->values[i].alias);
  }
  bytes_printf(out, "\n");
  free(is_donated);
  return KILN_OK;
}

static void put_flags(const flags *settings, bytes *out) {
  const char *set[] = {settings->flush_subnormals ? "--flush-subnormals" : NULL,
                       settings->no_constant_folding ? "--no-constant-folding" : NULL,
                       settings->haste == HASTE_NONE ? "--haste=none" : NULL,
                       settings->haste == HASTE_ALL ? "--haste=all" : NULL};
  bytes_printf(out, "flags\t");
  for (size_t i = 0, listed = 0; i < COUNT_OF(set); i++)
    if (set[i]) bytes_printf(out, "%s%s", listed++ ? " " : "", set[i]);
  bytes_printf(out, "\n");
}

kiln_status description_write(const signature *s, const ir_function *entry, bytes *out,
                              kiln_error *err) {
  const kiln_program *p = s->program;
  const kiln_context *context = p->context;
  put_label("file", p->file_name, out);
  put_label("function", entry->name, out);
  TRY(put_outline(entry, out, err));
  put_label("program", digest_name(p->digest).text, out);
  bytes_printf(out, "build\t%s+%.12s\n", kiln_version(), digest_name(context->build).text);
  const device_entry *home = signature_entry(s);
  put_label("target", home->target->name, out);
  put_label("features", digest_name(digest_of(home->target, sizeof *home->target)).text, out);
  put_label("path", kiln_path_name(s->path->kind), out);
  if (s->path != home->direct) put_label("client", digest_name(s->path->identity).text, out);
  put_flags(&context->flags, out);
  put_types("arguments", p->values, p->num_arguments, out);
  put_types("results", p->values + p->num_arguments, p->num_results, out);
  TRY(put_donations(s, out, err));
  return bytes_check(out, err);
}

/* Reading */

phrase phrase_take(phrase *rest, char separator) {
  const char *end = memchr(rest->text, separator, (size_t)rest->size);
  phrase first = {rest->text, end ? (int)(end - rest->text) : rest->size};
  int taken = first.size + (end != NULL);
  *rest = (phrase){rest->text + taken, rest->size - taken};
  return first;
}

static phrase field_of(phrase all, const char *name) {
  phrase wanted = {name, (int)strlen(name)};
  while (all.size) {
    phrase line = phrase_take(&all, '\n');
    if (phrase_equal(phrase_take(&line, '\t'), wanted)) return line;
  }
  return (phrase){"", 0};
}

description description_read(const void *data, size_t size) {
  phrase all = {data, (int)min64((int64_t)size, INT_MAX)};
  return (description){.file = field_of(all, "file"),
                       .function = field_of(all, "function"),
                       .outline = field_of(all, "outline"),
                       .program = field_of(all, "program"),
                       .build = field_of(all, "build"),
                       .target = field_of(all, "target"),
                       .features = field_of(all, "features"),
                       .path = field_of(all, "path"),
                       .client = field_of(all, "client"),
                       .flags = field_of(all, "flags"),
                       .arguments = field_of(all, "arguments"),
                       .results = field_of(all, "results"),
                       .donated = field_of(all, "donated")};
}

void description_summarise(const description *d, bytes *out) {
  enum { MOST_TYPES = 3 };
  bytes_printf(out, "%.*s%s@%.*s(", PHRASE(d->file), d->file.size ? " " : "", PHRASE(d->function));
  phrase rest = d->arguments;
  for (int i = 0; i < MOST_TYPES && rest.size; i++) {
    phrase type = phrase_take(&rest, ' ');
    bytes_printf(out, "%.*s%s", PHRASE(type), rest.size ? ", " : "");
  }
  bytes_printf(out, "%s) for %.*s", rest.size ? "..." : "", PHRASE(d->target));
}
