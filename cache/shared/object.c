#include "cache/shared/object.h"

#include <stdio.h>
#include <string.h>

object_name object_name_of(object_id id) {
  object_name name;
  digest_text key = digest_name(id.key.digest);
  if (id.lease)
    snprintf(name.text, sizeof name.text, "%s.%02x.%u.lease", key.text, id.key.kind, id.lease - 1);
  else
    snprintf(name.text, sizeof name.text, "%s.%02x" ENTRY_OBJECT_SUFFIX, key.text, id.key.kind);
  return name;
}

object_name object_digits_of(object_id id) {
  object_name name;
  snprintf(name.text, sizeof name.text, "%s%016x%016x", digest_name(id.key.digest).text,
           id.key.kind, id.lease);
  return name;
}

bool object_is_entry(const char *name, size_t length) {
  size_t suffix = strlen(ENTRY_OBJECT_SUFFIX);
  return length > suffix && !memcmp(name + length - suffix, ENTRY_OBJECT_SUFFIX, suffix);
}

object_id object_for_trial(void) {
  return (object_id){{ENTRY_ARTIFACT, {store_unique_number(), store_unique_number()}}, .lease = 1};
}
