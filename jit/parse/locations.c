/* Debug locations, which matter only where they name an argument. */
#include "jit/parse/parser.h"

/* loc("name") and loc("name"(...)) are names, but loc("file":1:2) is not. */
static void parse_location_name(parser *p, const char **name) {
  scan_expect(p, '(');
  if (scan_peek(p) == '#') {
    pending_name pending = {name, parse_symbol(p, &p->locations, scan_name(p, '#'))};
    VEC_PUSH(p->arena, &p->pending_names, pending);
  } else if (scan_peek(p) == '"') {
    span text = scan_string(p);
    if (scan_peek(p) != ':') *name = arena_string(p->arena, text.text, text.length);
  }
}

void parse_location(parser *p, const char **name) {
  if (!scan_if_word(p, "loc")) return;
  const char *group = p->cursor;
  if (name) parse_location_name(p, name);
  p->cursor = group;
  scan_skip_group(p);
}

void parse_alias_definition(parser *p) {
  symbol *alias = parse_symbol(p, &p->locations, scan_name(p, '#'));
  scan_expect(p, '=');
  if (span_is(scan_peek_word(p), "loc"))
    parse_location(p, &alias->location_name);
  else
    scan_skip_value(p, true);
}

void parse_resolve_names(parser *p) {
  for (size_t i = 0; i < p->pending_names.count; i++) {
    pending_name pending = p->pending_names.items[i];
    if (pending.alias->location_name) *pending.name = pending.alias->location_name;
  }
}
