/* The context of a client that has no host. All but a few of the client's options are flags. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "launcher/lapack/library.h"
#include "launcher/pjrt/plugin/interrupt.h"
#include "launcher/pjrt/plugin/objects.h"

/* Before a flag's name, it makes the option give way to KILN_FLAGS and to flag files. */
#define DEFAULT_PREFIX "default_"

typedef struct settings {
  arena *arena;
  VEC(const char *) given, defaults;
  bool prints_warnings;
} settings;

static kiln_status value_of(const PJRT_NamedValue *option, arena *a, const char **out,
                            kiln_error *err) {
  char number[24];
  switch (option->type) {
  case PJRT_NamedValue_kString:
    *out = arena_string(a, option->string_value, option->value_size);
    break;
  case PJRT_NamedValue_kBool: *out = option->bool_value ? "true" : "false"; break;
  case PJRT_NamedValue_kInt64:
    *out = arena_string(a, number,
                        (size_t)snprintf(number, sizeof number, "%" PRId64, option->int64_value));
    break;
  default:
    return FAIL(err, KILN_INVALID_ARGUMENT, "option '%.*s' must be a string, an integer or a bool",
                (int)option->name_size, option->name);
  }
  return KILN_OK;
}

static const char *spell_flag(arena *a, const char *name, const char *value) {
  size_t size = strlen(name) + strlen(value) + sizeof "--=";
  char *text = NEW_ARRAY(a, char, size);
  snprintf(text, size, "--%s=%s", name, value);
  for (char *c = text; *c != '='; c++)
    if (*c == '_') *c = '-';
  return text;
}

static kiln_status take_option(PJRT_Client *client, const PJRT_NamedValue *option, settings *s,
                               kiln_error *err) {
  const char *name = arena_string(s->arena, option->name, option->name_size), *value;
  TRY(value_of(option, s->arena, &value, err));
  if (!strcmp(name, "num_nodes") && strcmp(value, "1") != 0)
    return FAIL(err, KILN_UNSUPPORTED, "a client cannot span processes, as jax.distributed asks");
  if (!strcmp(name, "num_nodes") || !strcmp(name, "node_id")) return KILN_OK;
  if (!strcmp(name, "lapack_library"))
    lapack_prefer(value);
  else if (!strcmp(name, "interruptible"))
    client->is_interruptible = !strcmp(value, "true");
  else if (!strcmp(name, "print_warnings"))
    s->prints_warnings = !strcmp(value, "true");
  else if (!strncmp(name, DEFAULT_PREFIX, strlen(DEFAULT_PREFIX)))
    VEC_PUSH(s->arena, &s->defaults, spell_flag(s->arena, name + strlen(DEFAULT_PREFIX), value));
  else
    VEC_PUSH(s->arena, &s->given, spell_flag(s->arena, name, value));
  return KILN_OK;
}

/* Whether any source has set the flag that `setting` is for. */
static bool is_set(const flags *values, const char *setting) {
  const char *name = setting + strlen("--");
  size_t length = strcspn(name, "=");
  for (size_t i = 0; kiln_flag_at(i); i++) {
    const char *candidate = kiln_flag_at(i)->name;
    if (!strncmp(candidate, name, length) && !candidate[length])
      return values->origins[i] != FROM_DEFAULT;
  }
  return false;
}

static kiln_status add_defaults(settings *s, flags *values, kiln_error *err) {
  TRY(flags_read(s->given.items, s->given.count, values, err));
  for (size_t i = 0; i < s->defaults.count; i++)
    if (!is_set(values, s->defaults.items[i])) VEC_PUSH(s->arena, &s->given, s->defaults.items[i]);
  return KILN_OK;
}

static kiln_status choose_devices(PJRT_Client *client, kiln_error *err) {
  const char *type = client->context->flags.pjrt_device_type;
  if (!strcasecmp(type, "CPU")) return KILN_OK;
  if (*type && strcasecmp(type, "GPU") != 0)
    return FAIL(err, KILN_INVALID_ARGUMENT, "--pjrt-device-type must be CPU or GPU, not '%.40s'",
                type);
  kiln_device_id first;
  kiln_status status = kiln_device_find(client->context, "gpu:0", &first, err);
  client->is_for_gpus = status == KILN_OK && client->context->manager.entries[first].direct;
  if (status == KILN_OK && *type && !client->is_for_gpus)
    return FAIL(err, KILN_UNSUPPORTED, "the GPUs are those of another plugin");
  return *type ? status : KILN_OK;
}

static void print_warning(void *unused, const kiln_event_info *warning) {
  (void)unused;
  fprintf(stderr, "kiln: warning: %s\n", warning->message);
}

kiln_status client_open_context(PJRT_Client *client, const PJRT_NamedValue *options, size_t count,
                                kiln_error *err) {
  settings s = {.arena = &client->arena};
  VEC_PUSH(s.arena, &s.defaults, "--flush-subnormals=true"); /* as XLA does on a CPU */
  for (size_t i = 0; i < count; i++) TRY(take_option(client, &options[i], &s, err));
  TRY(add_defaults(&s, NEW(s.arena, flags), err));
  kiln_context_options wanted = {sizeof wanted, .flags = s.given.items, .num_flags = s.given.count};
  TRY(kiln_context_create(&wanted, &client->context, err));
  if (s.prints_warnings)
    TRY(kiln_listen(client->context, KILN_EVENT_BIT(KILN_EVENT_WARNING), print_warning, NULL, err));
  TRY(choose_devices(client, err));
  if (client->is_interruptible) interrupts_watch();
  return KILN_OK;
}
