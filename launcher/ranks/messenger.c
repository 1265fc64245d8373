/* message = header {band}, each part padded to MESSAGE_UNIT
 *
 * A collective is one round of messages with bands of the operands, and for an all_reduce that is
 * shared out, a second with shares of the results. No message is sent that would have no band. */
#include "launcher/ranks/messenger.h"

#include <string.h>

#include "base/numbers.h"
#include "base/types.h"

typedef struct header {
  _Alignas(MESSAGE_UNIT) digest meeting;
  opcode code;
  uint32_t line;
} header;

typedef struct delivery {
  const visit *visit;
  bool is_of_shares;
} delivery;

static band band_of(delivery d, int index, int from, int to) {
  return d.is_of_shares ? visit_share(d.visit, index, from) : visit_band(d.visit, index, from, to);
}

static size_t element_size(delivery d, int index) {
  const ir_op *op = d.visit->op;
  return kiln_dtype_size((d.is_of_shares ? &op->results[index] : op->operands[index])->type.dtype);
}

static char *array_of(delivery d, int index) {
  return d.visit->buffers[index + (d.is_of_shares ? d.visit->op->num_operands : 0)];
}

static size_t padded_size(delivery d, int index, int from, int to) {
  int64_t elements = band_elements(band_of(d, index, from, to));
  return (size_t)round_up(elements * (int64_t)element_size(d, index), MESSAGE_UNIT);
}

/* 0 if there is no message. */
static size_t message_size(delivery d, int from, int to) {
  size_t size = 0;
  for (int i = 0; i < d.visit->op->num_results; i++) size += padded_size(d, i, from, to);
  return size && !(d.is_of_shares && from == to) ? sizeof(header) + size : 0;
}

/* Then one copy of the message serves both. */
static bool gets_the_same(delivery d, int to, int other) {
  for (int i = 0; i < d.visit->op->num_results; i++) {
    band a = band_of(d, i, d.visit->group.own, to), b = band_of(d, i, d.visit->group.own, other);
    if (a.first != b.first || a.width != b.width) return false;
  }
  return true;
}

static void pack(delivery d, int to, char *at) {
  const visit *v = d.visit;
  *(header *)at = (header){v->meeting, v->op->code, v->op->location.line};
  at += sizeof(header);
  for (int i = 0; i < v->op->num_results; at += padded_size(d, i++, v->group.own, to)) {
    band b = band_of(d, i, v->group.own, to);
    size_t size = element_size(d, i), run = b.width * size;
    for (int64_t row = 0; run && row < b.rows; row++)
      memcpy(at + row * run, array_of(d, i) + (row * b.columns + b.first) * size, run);
  }
}

/* The world's buffer holds the table of what was found, the transfers, and then the messages. */
typedef struct layout {
  char *buffer; /* NULL while the size is being measured */
  size_t size;
  const char **found;
  transfer *transfers;
  int count;
} layout;

static char *take(layout *l, size_t size) {
  char *start = l->buffer ? l->buffer + l->size : NULL;
  l->size += (size_t)round_up((int64_t)size, MESSAGE_UNIT);
  return start;
}

static void add_transfer(layout *l, transfer t) {
  if (l->buffer) l->transfers[l->count++] = t;
}

static void note_bands(delivery d, layout *l, int from, const char *message) {
  int count = d.visit->op->num_results;
  const char *at = message + sizeof(header);
  for (int i = 0; i < count; at += padded_size(d, i++, from, d.visit->group.own))
    l->found[from * count + i] = at;
}

static void lay_out_receives(delivery d, layout *l) {
  const process_group *group = &d.visit->group;
  for (int from = 0; from < group->count; from++) {
    size_t size = message_size(d, from, group->own);
    if (!size || from == group->own) continue;
    char *message = take(l, size);
    add_transfer(l, (transfer){.peer = group->members[from], .data = message, .size = size});
    if (message) note_bands(d, l, from, message);
  }
}

/* Each member begins with itself and goes round, so that not all send to the same one first. */
static void lay_out_sends(delivery d, layout *l) {
  const process_group *group = &d.visit->group;
  char *message = NULL;
  for (int step = 0, last = -1; step < group->count; step++) {
    int to = (group->own + step) % group->count;
    size_t size = message_size(d, group->own, to);
    if (!size) continue;
    if (last < 0 || !gets_the_same(d, to, last)) {
      message = take(l, size);
      if (message) pack(d, to, message);
    }
    last = to;
    if (to != group->own)
      add_transfer(l, (transfer){group->members[to], true, message, .size = size});
    else if (message)
      note_bands(d, l, to, message);
  }
}

static void lay_out(delivery d, layout *l) {
  size_t members = d.visit->group.count;
  l->found = (const char **)take(l, members * d.visit->op->num_results * sizeof *l->found);
  l->transfers = (transfer *)take(l, 2 * members * sizeof *l->transfers);
  lay_out_receives(d, l);
  lay_out_sends(d, l);
}

static kiln_status check_headers(const visit *v, const layout *l, kiln_error *err) {
  for (const transfer *t = l->transfers; t < l->transfers + l->count && !t->is_send; t++) {
    const header *h = (const header *)t->data;
    if (!digest_equal(h->meeting, v->meeting))
      return FAIL(err, KILN_FAILED_PRECONDITION,
                  "rank %d is at another collective than rank %d: %s on line %u", t->peer,
                  v->group.members[v->group.own], op_name(h->code), h->line);
  }
  return KILN_OK;
}

static kiln_status deliver(messenger *m, delivery d, kiln_error *err) {
  layout measured = {0}, l = {0};
  lay_out(d, &measured);
  TRY(world_buffer(m->world, measured.size, &l.buffer, err));
  lay_out(d, &l);
  m->found = l.found;
  TRY(world_transfer(m->world, l.transfers, l.count, d.visit->op, d.visit->cancellation, err));
  return check_headers(d.visit, &l, err);
}

/* The transport */

/* A rank that fails half-way through a collective is out of step for good. */
static kiln_status give_back(messenger *m, kiln_status status, const kiln_error *failure,
                             kiln_error *err) {
  if (status != KILN_OK) world_fail(m->world, failure);
  if (status != KILN_OK && err) *err = *failure;
  m->is_busy = false;
  return status;
}

kiln_status messenger_claim(messenger *m, kiln_error *err) {
  if (!atomic_exchange(&m->is_busy, true)) return KILN_OK;
  return FAIL(err, KILN_FAILED_PRECONDITION,
              "another launch is in a collective, and a rank must reach them one at a time");
}

static kiln_status enter(transport *t, const visit *v, kiln_error *err) {
  messenger *m = (messenger *)t;
  TRY(messenger_claim(m, err));
  kiln_error failure;
  kiln_status status = world_check(m->world, &failure);
  if (status == KILN_OK) status = deliver(m, (delivery){v, false}, &failure);
  return status == KILN_OK ? KILN_OK : give_back(m, status, &failure, err);
}

static const char *find(transport *t, const visit *v, int index, int from) {
  return ((messenger *)t)->found[from * v->op->num_results + index];
}

static kiln_status exchange_shares(messenger *m, const visit *v, kiln_error *err) {
  delivery d = {v, true};
  if (!message_size(d, 0, 1)) return KILN_OK; /* the first member's share is the largest */
  TRY(deliver(m, d, err));
  for (int from = 0; from < v->group.count; from++) {
    for (int i = 0; from != v->group.own && i < v->op->num_results; i++) {
      band share = visit_share(v, i, from);
      size_t size = element_size(d, i);
      if (share.width)
        memcpy(array_of(d, i) + share.first * size, find(&m->transport, v, i, from),
               share.width * size);
    }
  }
  return KILN_OK;
}

static kiln_status leave(transport *t, const visit *v, kiln_status outcome, kiln_error *err) {
  messenger *m = (messenger *)t;
  kiln_error failure;
  if (outcome == KILN_OK)
    outcome = exchange_shares(m, v, &failure);
  else
    error_set(&failure, outcome, "%s", err ? err->message : "a combiner failed");
  return give_back(m, outcome, &failure, err);
}

void messenger_open(messenger *m, world *w) {
  *m = (messenger){{.packs = true, .enter = enter, .find = find, .leave = leave}, .world = w};
}
