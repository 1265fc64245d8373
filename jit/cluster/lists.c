/* The allow- and deny-lists: names of ops and of groups, with commas between. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "jit/cluster/cutter.h"

enum {
  GROUP_PW = 1 << 0,
  GROUP_VIEW = 1 << 1,
  GROUP_RED = 1 << 2,
  GROUP_WINDOW = 1 << 3,
  GROUP_SORT = 1 << 4,
  GROUP_INDEX = 1 << 5,
  GROUP_DOT = 1 << 6,
  GROUP_CONTROL = 1 << 7,
};

static const struct {
  const char *name;
  unsigned members;
} groups[] = {
    {"PW", GROUP_PW | GROUP_VIEW},
    {"VIEW", GROUP_VIEW},
    {"RED", GROUP_RED},
    {"PWRED", GROUP_PW | GROUP_VIEW | GROUP_RED},
    {"REDUCEWINDOW", GROUP_WINDOW},
    {"SORT", GROUP_SORT},
    {"INDEX", GROUP_INDEX},
    {"DOT", GROUP_DOT},
    {"CONTROL", GROUP_CONTROL},
    {"FUSIBLE", GROUP_PW | GROUP_VIEW | GROUP_RED | GROUP_WINDOW | GROUP_SORT | GROUP_INDEX},
};

static const struct {
  opcode code;
  unsigned group;
} memberships[] = {
    {OP_MAP, GROUP_PW},
    {OP_BROADCAST_IN_DIM, GROUP_VIEW},
    {OP_CONCATENATE, GROUP_VIEW},
    {OP_IOTA, GROUP_VIEW},
    {OP_OPTIMIZATION_BARRIER, GROUP_VIEW},
    {OP_PAD, GROUP_VIEW},
    {OP_RESHAPE, GROUP_VIEW},
    {OP_REVERSE, GROUP_VIEW},
    {OP_SLICE, GROUP_VIEW},
    {OP_TRANSPOSE, GROUP_VIEW},
    {OP_REDUCE, GROUP_RED},
    {OP_REDUCE_WINDOW, GROUP_WINDOW},
    {OP_SELECT_AND_SCATTER, GROUP_WINDOW},
    {OP_SORT, GROUP_SORT},
    {OP_TOP_K, GROUP_SORT},
    {OP_DYNAMIC_SLICE, GROUP_INDEX},
    {OP_DYNAMIC_UPDATE_SLICE, GROUP_INDEX},
    {OP_GATHER, GROUP_INDEX},
    {OP_SCATTER, GROUP_INDEX},
    {OP_CONVOLUTION, GROUP_DOT},
    {OP_DOT_GENERAL, GROUP_DOT},
    {OP_CASE, GROUP_CONTROL},
    {OP_IF, GROUP_CONTROL},
    {OP_WHILE, GROUP_CONTROL},
};

static void add_groups(op_set *set, unsigned members) {
  for (int code = 0; members & GROUP_PW && code < NUM_OPCODES; code++)
    set->has[code] |= op_class_of(code) == CLASS_ELEMENTWISE;
  for (size_t i = 0; i < COUNT_OF(memberships); i++)
    if (memberships[i].group & members) set->has[memberships[i].code] = true;
}

suggestion suggest_op(const char *typed) {
  suggestion s = {.typed = typed, .length = strlen(typed)};
  for (int code = 0; code < NUM_OPCODES; code++) {
    const char *name = strchr(typed, '.') ? op_name(code) : strchr(op_name(code), '.') + 1;
    suggestion_offer(&s, name, strlen(name));
  }
  return s;
}

static const char *nearest_name(const char *typed) {
  suggestion s = suggest_op(typed);
  for (size_t i = 0; i < COUNT_OF(groups); i++)
    suggestion_offer(&s, groups[i].name, strlen(groups[i].name));
  return s.best;
}

/* "sort" is the op and "SORT" the group, but any case will do for a group that no op rivals. */
static kiln_status add_name(op_set *set, const char *name, kiln_error *err) {
  opcode code;
  if (op_find(name, &code)) {
    if (op_class_of(code) == CLASS_DYNAMIC || op_class_of(code) == CLASS_DECOMPOSED)
      return FAIL(err, KILN_INVALID_ARGUMENT,
                  "%s becomes other ops before clustering: name those, which --emit clusters shows",
                  op_name(code));
    set->has[code] = true;
    return KILN_OK;
  }
  for (size_t i = 0; i < COUNT_OF(groups); i++) {
    if (strcasecmp(name, groups[i].name) != 0) continue;
    add_groups(set, groups[i].members);
    return KILN_OK;
  }
  return FAIL(err, KILN_INVALID_ARGUMENT, "unknown op or group '%s'; did you mean '%s'?", name,
              nearest_name(name));
}

static kiln_status read_list(const char *flag, const char *list, op_set *set, kiln_error *err) {
  static const char separators[] = ", \t";
  while (*(list += strspn(list, separators))) {
    size_t length = strcspn(list, separators);
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)length, list);
    list += length;
    if (add_name(set, name, err) == KILN_OK) continue;
    error_prefix(err, "--%s", flag);
    return KILN_INVALID_ARGUMENT;
  }
  return KILN_OK;
}

kiln_status cutter_read_lists(cutter *k, kiln_error *err) {
  const cluster_flags *limits = k->options->limits;
  for (int code = 0; code < NUM_OPCODES; code++) k->allowed.has[code] = !limits || !*limits->ops;
  if (!limits) return KILN_OK;
  TRY(read_list("ops-to-cluster", limits->ops, &k->allowed, err));
  return read_list("cluster-exclude-ops", limits->exclude_ops, &k->denied, err);
}

kiln_status cluster_flags_check(const cluster_flags *limits, kiln_error *err) {
  return cutter_read_lists(&(cutter){.options = &(cut_options){.limits = limits}}, err);
}
