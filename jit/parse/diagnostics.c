/* Errors as a compiler shows them: file, line and column, the message, and the text at fault. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "jit/parse/parser.h"

/* How much of a long line is shown on each side of the caret. */
enum { CONTEXT_BYTES = 80 };

void parse_fail(parser *p, kiln_status status, const char *at, const char *format, ...) {
  char message[sizeof p->err->message];
  va_list args;
  va_start(args, format);
  vsnprintf(message, sizeof message, format, args);
  va_end(args);
  p->status = FAIL(p->err, status, "%s", message);
  p->error_location = scan_locate(p, at);
  longjmp(p->on_failure, 1);
}

void parse_expected(parser *p, const char *what) {
  span word = scan_peek_word(p);
  unsigned char c = (unsigned char)scan_peek(p);
  if (p->cursor == p->end) INVALID(p, p->end, "expected %s, but the text ends", what);
  if (word.length) INVALID(p, p->cursor, "expected %s, found '%.*s'", what, SPAN_ARGS(word));
  if (c > ' ' && c <= '~') INVALID(p, p->cursor, "expected %s, found '%c'", what, c);
  INVALID(p, p->cursor, "expected %s, found the byte 0x%02X", what, c);
}

static bool continues_character(char c) {
  return ((unsigned char)c & 0xC0) == 0x80;
}

/* The part of the line around `at`, cut between characters. */
static span excerpt(const parser *p, const char *line, const char *at) {
  const char *from = at - line > CONTEXT_BYTES ? at - CONTEXT_BYTES : line, *to = at;
  while (from < at && (*from == ' ' || continues_character(*from))) from++;
  while (to < p->end && to - at < CONTEXT_BYTES && *to != '\n' && *to != '\r') to++;
  while (to > at && continues_character(scan_char(p, to))) to--;
  return (span){from, (size_t)(to - from)};
}

void parse_show_source(const parser *p, const char *file_name, kiln_error *err) {
  if (!err || !p->error_location.line) return;
  ir_location where = p->error_location;
  const char *line = p->start;
  for (uint32_t number = 1; number < where.line; line++) number += *line == '\n';
  const char *at = line + where.column - 1;
  span source = excerpt(p, line, at);
  char shown[2 * CONTEXT_BYTES + 1] = "";
  int indent = 0;
  for (size_t i = 0; i < source.length; i++) {
    unsigned char c = (unsigned char)source.text[i];
    shown[i] = (char)(c < ' ' || c == 0x7F ? ' ' : c);
    indent += source.text + i < at && !continues_character(shown[i]);
  }
  kiln_error cause = *err;
  error_set(err, cause.status, "%s:%" PRIu32 ":%" PRIu32 ": %s\n  %s\n  %*s^", file_name,
            where.line, where.column, cause.message, shown, indent, "");
}
