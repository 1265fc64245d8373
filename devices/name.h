/* TensorFlow's device names, and the short form "cpu:0". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

enum { NAME_UNSET = -1, NAME_WORD_BYTES = 64 };

/* Every field is optional: an unset word is "", and an unset number is NAME_UNSET. */
typedef struct device_name {
  char job[NAME_WORD_BYTES], type[NAME_WORD_BYTES];
  int32_t replica, task, id;
} device_name;

#define NAME_ANY ((device_name){.replica = NAME_UNSET, .task = NAME_UNSET, .id = NAME_UNSET})

/* "/job:w/replica:0/task:1/device:GPU:3", with the fields in any order and any left out. */
kiln_status name_parse_full(const char *text, device_name *out, kiln_error *err);
/* "GPU:3". The type keeps its case. */
kiln_status name_parse_local(const char *text, device_name *out, kiln_error *err);
/* What users write: a full name, or a local one with its type in any case. Refuses "". */
kiln_status name_parse(const char *text, device_name *out, kiln_error *err);

/* The canonical spelling. An id without a type has none, and is left out. */
typedef struct name_text {
  char text[2 * NAME_WORD_BYTES + 64];
} name_text;
name_text name_format(const device_name *name);

/* Every field that is set in `coarse` is set to the same in `fine`. */
bool name_refines(const device_name *fine, const device_name *coarse);
/* No field is set in both and differs. */
bool name_compatible(const device_name *a, const device_name *b);
/* Job, replica and task are all set, and equal. */
bool name_same_address_space(const device_name *a, const device_name *b);

/* Fills the unset fields of `name` from `base`. */
void name_complete(device_name *name, const device_name *base);

/* What a merge does when types or ids conflict. A conflict of job, replica or task always fails. */
typedef enum merge_rule {
  MERGE_STRICT,   /* fails */
  MERGE_SOFT,     /* unsets the id, and the type too if the types conflict */
  MERGE_OVERRIDE, /* takes the other's */
} merge_rule;

/* Adds the fields of `other` to `name`, which a failure leaves as it was. */
kiln_status name_merge(device_name *name, const device_name *other, merge_rule rule,
                       kiln_error *err);
