#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/buffer.h"

enum { HELP_COLUMN = 28, HELP_WIDTH = 80 };

typedef enum option_kind { SWITCH, TEXT, LIST, INTEGER, AMOUNT } option_kind;

typedef struct option {
  const char *name;
  size_t offset; /* of its field in `options` */
  option_kind kind;
  unsigned commands;
  char letter;
  const char *value_name, *help;
} option;

#define FIELD(name) #name, offsetof(options, name)

enum { LAUNCHES = RUN | BENCH | ROLLOUT, COMPILES = LAUNCHES | COMPILE | EXPLAIN };

static const option table[] = {
    {"input", offsetof(options, inputs), LIST, COMPILES, 'i', "INPUT",
     "The next arguments: a .npy file, an .npz file of arr_0, arr_1, ... or of the arguments' "
     "names, or a literal such as 2.5 or '[[1,2],[3,4]]'"},
    {FIELD(convert), SWITCH, COMPILES, 0, NULL,
     "Convert inputs to the arguments' element types, such as f64 to f32"},
    {FIELD(random), SWITCH, LAUNCHES, 0, NULL, "Make up the arguments that -i leaves out"},
    {FIELD(seed), INTEGER, LAUNCHES, 0, "N", "The seed for --random (default: 0)"},
    {"shape", offsetof(options, shapes), LIST, COMPILES, 0, "DIMS",
     "The dimensions, such as 8,64, of the next argument that has a ? and no input"},
    {"constant", offsetof(options, constants), LIST, COMPILES, 0, "ARGUMENT",
     "Build this argument's input into the code; by name or position"},
    {"donate", offsetof(options, donations), LIST, RUN | COMPILE | EXPLAIN, 0, "ARGUMENT",
     "Let a result take this argument's memory"},
    {"bucket", offsetof(options, buckets), LIST, COMPILES, 0, "DIMENSION",
     "Round this ? up to a power of two; by JAX's name for it, or as ARGUMENT:N"},
    {FIELD(layout), TEXT, COMPILES, 0, "LAYOUT",
     "How the device keeps tensors: identity, column_major or padded"},
    {FIELD(output), TEXT, RUN, 'o', "FILE",
     "Write the results to an .npz file, or a lone one to a .npy file, instead of printing them"},
    {FIELD(entry), TEXT, COMPILES | INSPECT, 0, "FUNCTION",
     "The entry function (default: main, or else the only public one)"},
    {FIELD(device), TEXT, COMPILES | CHECK, 0, "NAME", "The device (default: cpu:0)"},
    {FIELD(interpret), SWITCH, RUN | CHECK, 0, NULL, "Evaluate op by op, without the compiler"},
    {FIELD(repeat), INTEGER, RUN, 0, "N",
     "Run N times, asking the cache each time, and report on each run"},
    {FIELD(seconds), AMOUNT, BENCH | ROLLOUT, 0, "S", "How long to time launches for (default: 1)"},
    {FIELD(profile), SWITCH, BENCH, 0, NULL, "Also time each kernel, with its GFLOP/s and GB/s"},
    {FIELD(emit), TEXT, COMPILE, 0, "STAGE",
     "Print a stage: ir, clusters, dot, plan, llvm, asm or ptx"},
    {FIELD(compare), TEXT, ROLLOUT, 0, "PROGRAM",
     "Run it on both paths, and report differences and timings"},
    {FIELD(tolerance), AMOUNT, ROLLOUT, 0, "T",
     "How far floats may differ, as a share of a result's largest (default: 0.0001)"},
    {"max-idle-days", offsetof(options, max_idle_days), AMOUNT, PRUNE, 0, "DAYS",
     "Also remove the entries that were unused for longer than this"},
    {FIELD(json), SWITCH, ~0U, 0, NULL, "Print one JSON value and nothing else"},
    {FIELD(help), SWITCH, ~0U, 'h', NULL, "Print this help"},
    {0},
};

__attribute__((format(printf, 3, 4))) static kiln_status add_word(words *list, kiln_error *err,
                                                                  const char *format, ...) {
  char **items = realloc(list->items, (list->count + 1) * sizeof *items);
  if (!items) return FAIL_NO_MEMORY(err);
  list->items = items;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&items[list->count], format, arguments);
  va_end(arguments);
  if (length < 0) return FAIL_NO_MEMORY(err);
  list->count++;
  return KILN_OK;
}

static void free_words(words *list) {
  for (size_t i = 0; i < list->count; i++) free(list->items[i]);
  free(list->items);
}

bool option_is(const char *text, const char *name) {
  for (; *name; text++, name++)
    if ((*text == '_' ? '-' : *text) != *name) return false;
  return *text == '\0' || *text == '=';
}

static const option *find_option(command_id command, const char *word) {
  for (const option *o = table; o->name; o++) {
    bool matches = word[1] == '-' ? option_is(word + 2, o->name) : word[1] == o->letter && !word[2];
    if (matches && (o->commands & command)) return o;
  }
  return NULL;
}

static const kiln_flag_info *find_flag(const char *word) {
  const kiln_flag_info *flag;
  for (size_t i = 0; word[1] == '-' && (flag = kiln_flag_at(i)); i++)
    if (option_is(word + 2, flag->name)) return flag;
  return NULL;
}

static kiln_status parse_integer(const option *o, const char *text, uint64_t *out,
                                 kiln_error *err) {
  char *end;
  errno = 0;
  *out = strtoull(text, &end, 10);
  if (isdigit((unsigned char)*text) && !*end && !errno) return KILN_OK;
  return FAIL_USAGE(err, "--%s takes a whole number, not '%s'", o->name, text);
}

static kiln_status parse_amount(const option *o, const char *text, double *out, kiln_error *err) {
  char *end;
  *out = strtod(text, &end);
  if (end != text && !*end && isfinite(*out) && *out >= 0) return KILN_OK;
  return FAIL_USAGE(err, "--%s takes a number that is 0 or more, not '%s'", o->name, text);
}

static kiln_status store(const option *o, const char *value, options *out, kiln_error *err) {
  void *field = (char *)out + o->offset;
  if (!value != (o->kind == SWITCH))
    return FAIL_USAGE(err, "--%s %s", o->name, value ? "takes no value" : "needs a value");
  switch (o->kind) {
  case SWITCH: *(bool *)field = true; break;
  case TEXT: *(const char **)field = value; break;
  case LIST: return add_word(field, err, "%s", value);
  case INTEGER: return parse_integer(o, value, field, err);
  case AMOUNT: return parse_amount(o, value, field, err);
  }
  return KILN_OK;
}

static kiln_status pass_on(const kiln_flag_info *flag, const char *value, options *out,
                           kiln_error *err) {
  if (value) return add_word(&out->flags, err, "--%s=%s", flag->name, value);
  if (flag->value_name) return FAIL_USAGE(err, "--%s needs a value", flag->name);
  return add_word(&out->flags, err, "--%s", flag->name);
}

/* What follows the '=' in `word`, or else the next word if one is wanted. */
static const char *take_value(const char *word, bool wanted, char *const **rest) {
  const char *equals = strchr(word, '=');
  if (equals) return equals + 1;
  return wanted && **rest ? *(*rest)++ : NULL;
}

/* Whether so many edits turn `typed`, up to any '=', into `name`. */
static bool is_near(const char *typed, const char *name, int edits) {
  for (; *name && *typed == *name; name++) typed++;
  bool has_more = *typed && *typed != '=';
  if (!has_more && !*name) return true;
  return edits > 0 && ((has_more && is_near(typed + 1, name, edits - 1)) ||
                       (*name && is_near(typed, name + 1, edits - 1)) ||
                       (has_more && *name && is_near(typed + 1, name + 1, edits - 1)));
}

static const char *nearest_name(command_id command, const char *typed) {
  for (int edits = 0; edits <= 3; edits++) {
    for (const option *o = table; o->name; o++)
      if ((o->commands & command) && is_near(typed, o->name, edits)) return o->name;
    const kiln_flag_info *flag;
    for (size_t i = 0; (flag = kiln_flag_at(i)); i++)
      if (is_near(typed, flag->name, edits)) return flag->name;
  }
  return NULL;
}

static kiln_status parse_option(command_id command, const char *word, char *const **rest,
                                options *out, kiln_error *err) {
  const option *o = find_option(command, word);
  if (o) return store(o, take_value(word, o->kind != SWITCH, rest), out, err);
  const kiln_flag_info *flag = find_flag(word);
  if (flag) return pass_on(flag, take_value(word, flag->value_name, rest), out, err);
  if (!strncmp(word, "--tf_xla_", strlen("--tf_xla_")))
    return add_word(&out->flags, err, "%s", word);
  if (find_option(~command, word))
    return FAIL_USAGE(err, "this command does not take %s; --help lists its options", word);
  const char *meant = word[1] == '-' ? nearest_name(command, word + 2) : NULL;
  int length = (int)strcspn(word, "="); /* the value may hold a password */
  if (meant) return FAIL_USAGE(err, "unknown option %.*s; did you mean --%s?", length, word, meant);
  return FAIL_USAGE(err, "unknown option %.*s; --help lists the options", length, word);
}

static size_t count_standard_streams(const words *paths) {
  size_t count = 0;
  for (size_t i = 0; i < paths->count; i++) count += is_standard_stream(paths->items[i]);
  return count;
}

static kiln_status check(const options *o, kiln_error *err) {
  if (o->repeat > 1 && o->donations.count)
    return FAIL_USAGE(err, "--donate uses an input up, so it cannot go with --repeat");
  if (o->repeat == 0) return FAIL_USAGE(err, "--repeat takes a number that is 1 or more");
  if (o->json && (o->emit || (o->output && is_standard_stream(o->output))))
    return FAIL_USAGE(err, "--json and %s both need the standard output",
                      o->emit ? "--emit" : "-o -");
  if (count_standard_streams(&o->operands) + count_standard_streams(&o->inputs) > 1)
    return FAIL_USAGE(err, "only one file can come from the standard input");
  return KILN_OK;
}

static bool mentions_flag(const options *o, const char *flag) {
  for (size_t i = 0; i < o->flags.count; i++)
    if (option_is(o->flags.items[i] + 2, flag)) return true;
  return false;
}

kiln_status options_parse(command_id command, char *const *arguments, options *out,
                          kiln_error *err) {
  *out = (options){.repeat = 1, .seconds = 1, .max_idle_days = INFINITY, .tolerance = 1e-4};
  for (bool operands_only = false; *arguments;) {
    const char *word = *arguments++;
    if (operands_only || word[0] != '-' || is_standard_stream(word))
      TRY(add_word(&out->operands, err, "%s", word));
    else if (strcmp(word, "--") == 0)
      operands_only = true;
    else
      TRY(parse_option(command, word, &arguments, out, err));
  }
  /* A benchmark measures the compiler, never the cache. */
  if (command == BENCH) TRY(add_word(&out->flags, err, "--no-cache"));
  /* A check is of generated code, which folding would leave out. Its many programs are not worth
   * keeping, unless a place is named for them. */
  if (command == CHECK) TRY(add_word(&out->flags, err, "--no-constant-folding"));
  if (command == CHECK && !mentions_flag(out, "cache-dir"))
    TRY(add_word(&out->flags, err, "--no-disk-cache"));
  if (command == CHECK && !mentions_flag(out, "shared-cache"))
    TRY(add_word(&out->flags, err, "--shared-cache="));
  return check(out, err);
}

void options_free(options *o) {
  words *lists[] = {&o->operands,  &o->inputs,  &o->shapes, &o->constants,
                    &o->donations, &o->buckets, &o->flags};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) free_words(lists[i]);
}

static void print_entry(char letter, const char *name, const char *value_name, const char *help) {
  int column = letter ? printf("  -%c, ", letter) : printf("      ");
  column += printf("--%s %s", name, value_name ? value_name : "");
  for (const char *word = help; *word; word += strspn(word, " ")) {
    int length = (int)strcspn(word, " ");
    if (column > (word == help ? HELP_COLUMN - 1 : HELP_WIDTH - length - 1)) {
      putchar('\n');
      column = 0;
    }
    column += printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, word);
    word += length;
  }
  putchar('\n');
}

void options_print_help(command_id command) {
  puts("Options:");
  for (const option *o = table; o->name; o++)
    if (o->commands & command) print_entry(o->letter, o->name, o->value_name, o->help);

  puts("\nLibrary flags, which $KILN_FLAGS and a flag file also set:");
  const kiln_flag_info *flag;
  for (size_t i = 0; (flag = kiln_flag_at(i)); i++)
    print_entry(0, flag->name, flag->value_name, flag->help);
}
