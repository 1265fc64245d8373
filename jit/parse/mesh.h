/* Meshes of devices. They serve shardings, and collectives that name their groups by axis. */
#pragma once

#include "jit/parse/parser.h"

typedef struct mesh {
  int rank;
  span names[KILN_MAX_RANK];
  int64_t sizes[KILN_MAX_RANK], size;
  VEC(int64_t) device_ids; /* none if they count up from 0 */
} mesh;

/* An axis or a part of one: `size` places of its mesh that lie `stride` apart. */
typedef struct mesh_axis {
  span name;
  int64_t stride, size;
} mesh_axis;
typedef VEC(mesh_axis) axis_list;

mesh *mesh_create(parser *p);
/* Reads the size of one more axis. */
void parse_mesh_size(parser *p, mesh *m, span name);
/* Demands an id for each device. */
void mesh_check_ids(parser *p, const mesh *m, const char *at);
mesh_axis mesh_axis_at(const mesh *m, int index);

/* @name, or a mesh that is written out in Shardy's or StableHLO's way. */
const mesh *parse_mesh_reference(parser *p);
/* "name" (':' '(' before ')' size)? */
mesh_axis parse_mesh_axis(parser *p, const mesh *m);

/* A group's members differ along these axes, of which the first is the major one, and agree along
 * the others. */
int_matrix mesh_groups(parser *p, const char *at, const mesh *m, axis_list axes);
