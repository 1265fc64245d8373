/* A name's canonical spelling is its own canonical spelling. */
#include <string.h>

#include "devices/name.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = strndup((const char *)data, size);
  device_name name, again;
  kiln_error err;
  if (text && name_parse(text, &name, &err) == KILN_OK) {
    name_text canonical = name_format(&name);
    PROMISE(name_parse_full(canonical.text, &again, &err) == KILN_OK);
    PROMISE(!strcmp(name_format(&again).text, canonical.text) && name_refines(&name, &again));
  }
  free(text);
  return 0;
}
