#include "jit/ir/sharding.h"

#include <string.h>

static bool keeps_piece(int_matrix groups, const cut *c) {
  for (int i = 0; i < groups.rows * groups.columns; i++)
    if (i % groups.columns && c->pieces[groups.items[i]] != c->pieces[groups.items[i - 1]])
      return false;
  return true;
}

bool cuts_cross(const cut *a, const cut *b) {
  return keeps_piece(a->groups, b) && keeps_piece(b->groups, a);
}

bool tiling_admits(const tiling *t, const cut *c) {
  for (int d = 0; d < KILN_MAX_RANK; d++)
    if (t->cuts[d] && !cuts_cross(t->cuts[d], c)) return false;
  return true;
}

/* Printing */

static int count_pieces(const cut *c) {
  return c ? c->count : 1;
}

/* In row-major order, with the terms as a last dimension. */
static int64_t tile_of(const sharding *s, int rank, int device) {
  int64_t tile = 0;
  for (int d = 0; d <= rank; d++) {
    const cut *c = d < rank ? s->tiling.cuts[d] : s->terms;
    if (c) tile = tile * c->count + c->pieces[device];
  }
  return tile;
}

static void print_devices(const sharding *s, int rank, int num_devices, int tiles, bytes *out) {
  const char *separator = "";
  for (int tile = 0; tile < tiles; tile++)
    for (int device = 0; device < num_devices; device++) {
      if (tile_of(s, rank, device) != tile) continue;
      bytes_printf(out, "%s%d", separator, device);
      separator = ",";
    }
}

void sharding_print(const sharding *s, int rank, int num_devices, bytes *out) {
  int terms = count_pieces(s->terms), tiles = terms;
  for (int d = 0; d < rank; d++) tiles *= count_pieces(s->tiling.cuts[d]);
  if (tiles == 1 || terms == num_devices) {
    bytes_printf(out, "{%s}", s->terms ? "unreduced" : "replicated");
    return;
  }
  int copies = num_devices / tiles;
  bytes_printf(out, "{devices=[");
  for (int d = 0; d < rank; d++)
    bytes_printf(out, "%s%d", d ? "," : "", count_pieces(s->tiling.cuts[d]));
  if (terms > 1) bytes_printf(out, "%s%d", rank ? "," : "", terms);
  if (copies > 1) bytes_printf(out, ",%d", copies);
  bytes_printf(out, "]");
  print_devices(s, rank, num_devices, tiles, out);
  if (terms > 1)
    bytes_printf(out, " last_tile_dims={unreduced%s}}", copies > 1 ? ", replicated" : "");
  else
    bytes_printf(out, "%s}", copies > 1 ? " last_tile_dim_replicate" : "");
}

/* The tables */

static bool is_about(const void *entry, const void *subject) {
  return ((const annotation *)entry)->subject == subject;
}

annotation *annotation_add(arena *a, ir_annotations *all, const void *subject,
                           annotation_role role) {
  annotation *made = NEW(a, annotation);
  *made = (annotation){.subject = subject, .role = role};
  table_add(a, &all->subjects, hash_mix(0, (uintptr_t)subject), made);
  return made;
}

const annotation *annotation_of(const ir_annotations *all, const void *subject) {
  return table_find(&all->subjects, hash_mix(0, (uintptr_t)subject), is_about, subject);
}

static bool has_groups(const void *entry, const void *key) {
  const int_matrix *a = &((const cut *)entry)->groups, *b = key;
  return a->columns == b->columns &&
         memcmp(a->items, b->items, sizeof *a->items * a->rows * a->columns) == 0;
}

/* With its rows in the order of their first devices. It has no items if it is not fit for a cut. */
static int_matrix sorted_groups(arena *a, int_matrix groups, int num_devices) {
  if (groups.rows * groups.columns != num_devices) return (int_matrix){0};
  const int64_t **entries = NEW_ARRAY(a, const int64_t *, num_devices); /* by device */
  for (const int64_t *id = groups.items; id < groups.items + num_devices; id++) {
    if (*id < 0 || *id >= num_devices || entries[*id]) return (int_matrix){0};
    entries[*id] = id;
  }
  int64_t *items = NEW_ARRAY(a, int64_t, num_devices), *row = items;
  for (int device = 0; device < num_devices; device++) {
    if ((entries[device] - groups.items) % groups.columns) continue;
    memcpy(row, entries[device], groups.columns * sizeof *row);
    row += groups.columns;
  }
  return (int_matrix){items, groups.rows, groups.columns};
}

const cut *cut_of_groups(arena *a, ir_annotations *all, int_matrix groups) {
  groups = sorted_groups(a, groups, all->num_devices);
  if (!groups.items) return NULL;
  uint64_t hash = hash_bytes(groups.items, all->num_devices * sizeof *groups.items);
  cut *found = table_find(&all->cuts, hash, has_groups, &groups);
  if (found) return found;
  int64_t *pieces = NEW_ARRAY(a, int64_t, all->num_devices);
  for (int i = 0; i < all->num_devices; i++) pieces[groups.items[i]] = i % groups.columns;
  found = NEW(a, cut);
  *found = (cut){groups.columns, groups, pieces};
  table_add(a, &all->cuts, hash, found);
  return found;
}
