/* What a service holds is named objects: entries, and the records of their leases. */
#pragma once

#include "cache/store.h"

typedef struct object_id {
  store_key key;
  uint32_t lease; /* 0 for the entry; for a lease's record, its turn plus one */
} object_id;

#define ENTRY_OBJECT_SUFFIX ".kiln"

typedef struct object_name {
  char text[72];
} object_name;

/* "KEY.KIND.kiln" or "KEY.KIND.TURN.lease". */
object_name object_name_of(object_id id);
/* 64 hexadecimal digits, for services that take nothing else. */
object_name object_digits_of(object_id id);
bool object_is_entry(const char *name, size_t length);

/* A lease's record that no other process names, with which to try a service. */
object_id object_for_trial(void);
