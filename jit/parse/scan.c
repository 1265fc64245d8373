/* The lexical level. Nothing here depends on the locale, or on a NUL after the text. */
#include <stdio.h>

#include "jit/parse/parser.h"

static const char *find(const char *from, const char *end, char c) {
  const char *found = memchr(from, c, (size_t)(end - from));
  return found ? found : end;
}

ir_location scan_locate(parser *p, const char *at) {
  if (!p->line || at < p->counted) {
    p->counted = p->line_start = p->start;
    p->line = 1;
  }
  while ((p->counted = find(p->counted, at, '\n')) < at) {
    p->line_start = ++p->counted;
    p->line++;
  }
  return (ir_location){p->line, (uint32_t)(at - p->line_start) + 1};
}

static bool starts_comment(const parser *p, const char *at) {
  return *at == '/' && scan_char(p, at + 1) == '/';
}

/* As in MLIR, a lone CR also ends a comment. */
static const char *end_of_comment(const parser *p, const char *at) {
  while (at < p->end && *at != '\n' && *at != '\r') at++;
  return at;
}

static bool is_space(char c) {
  return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

void scan_resume(parser *p, const char *at) {
  while (at < p->end) {
    if (is_space(*at))
      at++;
    else if (starts_comment(p, at))
      at = end_of_comment(p, at);
    else
      break;
  }
  p->cursor = at;
}

static bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool continues_word(char c) {
  return is_letter(c) || is_digit(c) || c == '.' || c == '$';
}

span scan_peek_word(const parser *p) {
  const char *end = p->cursor;
  if (is_letter(scan_peek(p)))
    while (continues_word(scan_char(p, end))) end++;
  return (span){p->cursor, (size_t)(end - p->cursor)};
}

span scan_word(parser *p, const char *what) {
  span word = scan_peek_word(p);
  if (!word.length) parse_expected(p, what);
  scan_resume(p, word.text + word.length);
  return word;
}

bool scan_if_word(parser *p, const char *word) {
  if (scan_peek(p) != word[0] || !span_is(scan_peek_word(p), word)) return false;
  scan_resume(p, p->cursor + strlen(word));
  return true;
}

bool scan_if_arrow(parser *p) {
  if (scan_peek(p) != '-' || scan_char(p, p->cursor + 1) != '>') return false;
  scan_resume(p, p->cursor + 2);
  return true;
}

void scan_expect(parser *p, char c) {
  if (!scan_if(p, c)) parse_expected(p, (char[]){'\'', c, '\'', '\0'});
}

void scan_expect_word(parser *p, const char *word) {
  if (scan_if_word(p, word)) return;
  char quoted[32];
  snprintf(quoted, sizeof quoted, "'%s'", word);
  parse_expected(p, quoted);
}

bool scan_list(parser *p, char open, char close) {
  scan_expect(p, open);
  return !scan_if(p, close);
}

bool scan_list_continues(parser *p, char close) {
  if (scan_if(p, ',')) return !scan_if(p, close);
  scan_expect(p, close);
  return false;
}

/* MLIR wants quotes around a name that is not ASCII, but people do not. */
static bool continues_name(char c) {
  return continues_word(c) || c == '-' || (unsigned char)c >= 0x80;
}

span scan_name(parser *p, char sigil) {
  if (scan_peek(p) != sigil) scan_expect(p, sigil);
  const char *start = ++p->cursor, *end = start;
  if (sigil == '@' && scan_peek(p) == '"') return scan_string(p);
  while (continues_name(scan_char(p, end))) end++;
  if (end == start) INVALID(p, start - 1, "expected a name after '%c'", sigil);
  scan_resume(p, end);
  return (span){start, (size_t)(end - start)};
}

static const char *closing_quote(parser *p, const char *open) {
  /* Weights come as strings of many megabytes, which have no escapes. */
  const char *quote = find(open + 1, p->end, '"');
  if (quote < p->end && quote[-1] != '\\' && find(open, quote, '\n') == quote) return quote;
  for (const char *at = open + 1; at < p->end && *at != '\n'; at++) {
    if (*at == '"') return at;
    if (*at == '\\' && at + 1 < p->end) at++;
  }
  INVALID(p, open, "this string is never closed");
}

/* `*at` is on a backslash, and moves to the escape's last character. */
static char decode_escape(parser *p, const char **at) {
  char c = *++*at;
  if (c == 'n') return '\n';
  if (c == 't') return '\t';
  if (c == '"' || c == '\\') return c;
  int high = hex_digit_value(c), low = hex_digit_value(*++*at);
  if (high < 0 || low < 0) INVALID(p, *at - 2, "unknown escape in a string");
  return (char)(high << 4 | low);
}

span scan_string(parser *p) {
  if (scan_peek(p) != '"') parse_expected(p, "a string");
  const char *start = p->cursor + 1, *end = closing_quote(p, p->cursor);
  scan_resume(p, end + 1);
  if (find(start, end, '\\') == end) return (span){start, (size_t)(end - start)};
  char *decoded = NEW_ARRAY(p->arena, char, (size_t)(end - start));
  size_t length = 0;
  for (const char *at = start; at < end; at++, length++) {
    decoded[length] = *at;
    if (*at == '\\') decoded[length] = decode_escape(p, &at);
  }
  return (span){decoded, length};
}

const char *scan_string_copy(parser *p) {
  span text = scan_string(p);
  return arena_string(p->arena, text.text, text.length);
}

span scan_key(parser *p, const char *what) {
  return scan_peek(p) == '"' ? scan_string(p) : scan_word(p, what);
}

/* The last character of the string, comment, arrow or single character at `at`. */
static const char *last_of_lexeme(parser *p, const char *at) {
  if (*at == '"') return closing_quote(p, at);
  if (starts_comment(p, at)) return end_of_comment(p, at) - 1;
  return *at == '-' && scan_char(p, at + 1) == '>' ? at + 1 : at;
}

static int nesting_change(char c) {
  return (c == '(' || c == '[' || c == '{' || c == '<') -
         (c == ')' || c == ']' || c == '}' || c == '>');
}

static const char *last_of_group(parser *p, const char *open) {
  int64_t depth = 0;
  for (const char *at = open; at < p->end; at = last_of_lexeme(p, at) + 1) {
    depth += nesting_change(*at);
    if (!depth) return at;
  }
  INVALID(p, open, "this '%c' is never closed", *open);
}

void scan_skip_group(parser *p) {
  if (nesting_change(scan_peek(p)) <= 0) parse_expected(p, "an opening bracket");
  scan_resume(p, last_of_group(p, p->cursor) + 1);
}

span scan_skip_token(parser *p) {
  const char *start = p->cursor, *end = start;
  if (scan_peek(p) == '"')
    end = closing_quote(p, start) + 1;
  else if (nesting_change(scan_peek(p)) > 0)
    end = last_of_group(p, start) + 1;
  else
    while (continues_name(scan_char(p, end)) || scan_char(p, end) == '+') end++;
  if (end == start) parse_expected(p, "a value");
  scan_resume(p, end);
  return (span){start, (size_t)(end - start)};
}

span scan_skip_value(parser *p, bool ends_with_line) {
  const char *start = p->cursor, *at = start, *end = start;
  while (at < p->end && *at != ',' && nesting_change(*at) >= 0 &&
         !(ends_with_line && (*at == '\n' || *at == '\r'))) {
    bool is_blank = is_space(*at) || starts_comment(p, at);
    at = (nesting_change(*at) ? last_of_group(p, at) : last_of_lexeme(p, at)) + 1;
    if (!is_blank) end = at;
  }
  scan_resume(p, at);
  return (span){start, (size_t)(end - start)};
}

static bool is_named(const void *entry, const void *key) {
  return span_equal(((const symbol *)entry)->name, *(const span *)key);
}

symbol *parse_symbol(parser *p, table *symbols, span name) {
  uint64_t hash = hash_bytes(name.text, name.length);
  symbol *entry = table_find(symbols, hash, is_named, &name);
  if (entry) return entry;
  entry = NEW(p->arena, symbol);
  entry->name = name;
  table_add(p->arena, symbols, hash, entry);
  return entry;
}
