#include "cache/shared/services/xml.h"

#include <stdio.h>
#include <string.h>

xml_text xml_next(xml_text *rest, const char *name) {
  char opening[32], closing[32];
  size_t length = (size_t)snprintf(opening, sizeof opening, "<%s>", name);
  snprintf(closing, sizeof closing, "</%s>", name);
  const char *start = rest->data ? memmem(rest->data, rest->size, opening, length) : NULL;
  if (!start) return (xml_text){0};
  start += length;
  const char *end = rest->data + rest->size;
  const char *stop = memmem(start, (size_t)(end - start), closing, length + 1);
  if (!stop) return (xml_text){0};
  *rest = (xml_text){stop, (size_t)(end - stop)};
  return (xml_text){start, (size_t)(stop - start)};
}

xml_text xml_first(xml_text whole, const char *name) {
  return xml_next(&whole, name);
}

bool xml_is(xml_text text, const char *word) {
  return text.data && text.size == strlen(word) && !memcmp(text.data, word, text.size);
}
