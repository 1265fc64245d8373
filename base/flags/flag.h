/* One flag's definition, and what the readers of flags share. */
#pragma once

#include "base/flags.h"
#include "kiln/context.h"

typedef enum flag_kind {
  FLAG_SWITCH,
  FLAG_COUNT,
  FLAG_SIZE,
  FLAG_CHOICE,
  FLAG_TEXT,
  FLAG_LIST,     /* text that may be empty */
  FLAG_REPEATED, /* a list to which each repeat in one source adds */
  FLAG_URL,      /* text that may be empty, and may hold a password */
} flag_kind;

typedef struct flag {
  kiln_flag_info info; /* a choice's value_name lists its words: "strict|lazy|async" */
  size_t offset;
  flag_kind kind;
  int32_t least, most; /* of a count */
} flag;

/* table.c */

extern const flags default_flags;
/* NULL past the last. */
const flag *flag_numbered(size_t index);
size_t flag_number(const flag *f);
/* The error suggests the nearest name. */
kiln_status flag_find(const char *name, size_t length, const flag **out, kiln_error *err);

/* values.c */

/* `value` is NULL if none was written. */
kiln_status flag_set(flags *values, const flag *f, const char *value, flag_origin origin,
                     kiln_error *err);
/* Whether `text` is true, false, 1 or 0, in any letter case. */
bool flag_read_bool(const char *text, bool *out);

/* secrets.c */

/* Ends the text after the scheme of any URL in it. */
void flag_cut_url(char *text);
/* Returns `status`, having done that to its message. */
kiln_status flag_hide_urls(kiln_status status, kiln_error *err);

/* tensorflow.c */

/* A flag's name and value, both ending in NUL. */
typedef struct flag_setting {
  const char *name, *value;
} flag_setting;

bool is_tensorflow_flag(const char *name);
/* Turns a `tf_xla_` setting into kiln's. Its name becomes NULL if it changes nothing, and
 * KILN_NOT_FOUND says that kiln lacks the feature. */
kiln_status translate_tensorflow_flag(const flags *values, flag_setting *setting, kiln_error *err);
