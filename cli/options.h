/* The words after the command's name. One table drives their parsing and the help. */
#pragma once

#include "cli/failure.h"

/* Bits, so that an option can list the commands that take it. */
typedef enum command_id {
  RUN = 1,
  BENCH = 2,
  COMPILE = 4,
  INSPECT = 8,
  EXPLAIN = 16,
  PRUNE = 32,
  CHECK = 64,
  ROLLOUT = 128,
  PLAIN = 256, /* any with only the common options */
} command_id;

/* Owns its strings. */
typedef struct words {
  char **items;
  size_t count;
} words;

typedef struct options {
  words operands, inputs, shapes, constants, donations, buckets;
  words flags; /* the library's, each as "--name=value" or "--name" */
  const char *output, *device, *entry, *emit, *layout, *compare; /* NULL unless given */
  bool random, convert, interpret, profile, json, help;
  uint64_t seed, repeat;
  double seconds, max_idle_days, tolerance;
} options;

/* `arguments` ends in NULL, and must outlive *out. Free that also after a failure. */
kiln_status options_parse(command_id command, char *const *arguments, options *out,
                          kiln_error *err);
void options_free(options *o);

/* Whether `text`, up to any '=', is `name`. In it '_' may stand for '-'. */
bool option_is(const char *text, const char *name);

/* Lists the command's options, then the library's flags. */
void options_print_help(command_id command);
