/* As much of XML as S3's replies need: elements without attributes, found by name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct xml_text {
  const char *data; /* NULL for none */
  size_t size;
} xml_text;

/* What the next element of that name holds, which a '<' follows. It moves `rest` past that. */
xml_text xml_next(xml_text *rest, const char *name);
xml_text xml_first(xml_text whole, const char *name);
bool xml_is(xml_text text, const char *word);
