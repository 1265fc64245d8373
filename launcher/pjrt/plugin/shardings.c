/* The extension for shardings. A program has them as HLO's text, and PJRT wants protocol buffers.
 *
 * OpSharding = 1: type, 3: tile counts, 4: devices, 6: the last count is of copies,
 *              8: the type that each of the last counts stands for */
#include <stdlib.h>
#include <string.h>

#include "launcher/pjrt/plugin/executable.h"
#include "launcher/pjrt/protobuf.h"

enum { TYPE_REPLICATED = 0, TYPE_TILED = 3, TYPE_UNREDUCED = 6 };

/* Takes numbers with commas between them, and returns what follows. */
static const char *put_numbers(bytes *out, int field, const char *text) {
  for (char *end;; text = end + 1) {
    proto_put_number(out, field, strtoll(text, &end, 10));
    if (*end != ',') return end;
  }
}

/* `text` is as sharding_print writes it, or empty. */
static void put_sharding(bytes *out, const char *text) {
  const char *counts = strchr(text, '[');
  bool is_unreduced = strstr(text, "unreduced");
  proto_put_number(out, 1, counts ? TYPE_TILED : is_unreduced ? TYPE_UNREDUCED : TYPE_REPLICATED);
  if (!counts) return;
  const char *devices = put_numbers(out, 3, counts + 1);
  const char *rest = *devices ? put_numbers(out, 4, devices + 1) : "";
  if (strstr(rest, "last_tile_dim_replicate")) proto_put_number(out, 6, true);
  if (is_unreduced) proto_put_number(out, 8, TYPE_UNREDUCED);
  if (strstr(rest, "replicated")) proto_put_number(out, 8, TYPE_REPLICATED);
}

typedef struct listing {
  PJRT_Shardings_OfExecutable_Args *args;
  const boundary_side *side;
  size_t first; /* of the side's values, among the program's */
  bytes message;
} listing;

static kiln_status list_shardings(void *state, kiln_error *err) {
  listing *l = state;
  PJRT_Executable *e = l->args->executable;
  /* In HLO even a tuple of no outputs has a sharding. */
  size_t count = l->side->count + (l->side == &e->outputs && !l->side->count);
  const char **messages = NEW_ARRAY(&e->arena, const char *, count);
  size_t *sizes = NEW_ARRAY(&e->arena, size_t, count);
  for (size_t i = 0; i < count; i++) {
    int32_t place = l->side->count ? l->side->places[i] : TOKEN_PLACE;
    bool is_whole = e->num_devices == 1 || place == TOKEN_PLACE;
    l->message.size = 0;
    put_sharding(&l->message, is_whole ? "" : e->program->labels[l->first + place].sharding);
    TRY(bytes_check(&l->message, err));
    sizes[i] = l->message.size;
    messages[i] = arena_copy(&e->arena, l->message.data, sizes[i], 1);
  }
  l->args->count = count;
  l->args->shardings = messages;
  l->args->sharding_sizes = sizes;
  return KILN_OK;
}

static PJRT_Error *of_side(listing l) {
  kiln_error err;
  kiln_status status = executable_extend(l.args->executable, list_shardings, &l, &err);
  bytes_free(&l.message);
  return own_error(status, &err);
}

static PJRT_Error *of_parameters(PJRT_Shardings_OfExecutable_Args *args) {
  return of_side((listing){args, &args->executable->parameters, .first = 0});
}

static PJRT_Error *of_outputs(PJRT_Shardings_OfExecutable_Args *args) {
  const PJRT_Executable *e = args->executable;
  return of_side((listing){args, &e->outputs, .first = e->program ? e->program->num_arguments : 0});
}

PJRT_Shardings_Extension own_shardings = {
    {sizeof own_shardings, PJRT_Extension_Type_Shardings, NULL}, of_parameters, of_outputs};
