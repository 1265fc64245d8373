/* A cut for people: as a listing, and in Graphviz's language. */
#include <inttypes.h>
#include <string.h>

#include "jit/cluster/cutter.h"

typedef struct printer {
  const cut *cut;
  placement_names names;
  bytes *out;
  bool is_dot;
} printer;

static const char *const reasons[] = {
    [EXCLUDED_HOST_CALL] = "it is a host call",
    [EXCLUDED_VARIABLE] = "it reads or assigns a variable",
    [EXCLUDED_REPLICAS] = "it needs the other replicas",
    [EXCLUDED_HOLDS_EXTERN] = "it holds a host call or a collective",
    [EXCLUDED_NOT_LISTED] = "it is not in --ops-to-cluster",
    [EXCLUDED_DENIED] = "it is in --cluster-exclude-ops",
    [EXCLUDED_NO_FUEL] = "--clustering-fuel ran out",
    [EXCLUDED_TOO_SMALL] = "its cluster would be below --min-cluster-size",
    [EXCLUDED_HOLDS_EXCLUDED] = "it holds an op that stays out",
    [EXCLUDED_SPANS_DEVICES] = "it holds ops of several devices",
    [EXCLUDED_TOO_LARGE] = "it is above --max-cluster-size",
    [EXCLUDED_OP_BY_OP] = "on_demand runs the ops in it one by one",
};

static const char *const kinds[] = {[PIECE_CLUSTER] = "cluster",
                                    [PIECE_INTERPRETED] = "interpreted",
                                    [PIECE_EXTERN] = "extern",
                                    [PIECE_CONTROL] = "control"};

/* Users' text. Only plain ASCII stands for itself, less what a DOT label gives a meaning to. */
static void put_text(const printer *p, const char *text) {
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c >= ' ' && *c <= '~' && !strchr("\"\\&", *c))
      bytes_append(p->out, c, 1);
    else
      bytes_printf(p->out, p->is_dot ? "\\\\%02X" : "\\%02X", *c);
  }
}

static void put_op(const printer *p, const ir_op *op) {
  bytes_printf(p->out, "%s", op_name(op->code));
  if (op->code == OP_CUSTOM_CALL) {
    bytes_printf(p->out, " @");
    put_text(p, op->custom_call.target);
  }
  if (op_touches_variable(op) && *variable_call_name(op)) {
    bytes_printf(p->out, " of ");
    put_text(p, variable_call_name(op));
  }
  if (op->location.line) bytes_printf(p->out, ", line %u", op->location.line);
}

static const char *plural(int64_t count) {
  return count == 1 ? "" : "s";
}

static void put_heading(const printer *p, const piece *cluster) {
  int64_t size = 0;
  for (size_t i = 0; i < cluster->ops.count; i++) size += cluster->ops.items[i]->size;
  bytes_printf(p->out, "cluster %zu: %" PRId64 " op%s on ", cluster->clusters_before, size,
               plural(size));
  put_text(p, p->names.name(p->names.state, cluster->placement));
}

/* The listing */

static void list_region(const printer *p, const cut_region *region, int indent);

static void list_cluster(const printer *p, const piece *cluster, int indent) {
  size_t donated = 0;
  for (size_t i = 0; i < cluster->inputs.count; i++) donated += cluster->heirs[i] != NO_POSITION;
  bytes_printf(p->out, "%*s", indent, "");
  put_heading(p, cluster);
  bytes_printf(p->out, " (%zu in, %zu out, %zu in place)\n", cluster->inputs.count,
               cluster->outputs.count, donated);
  for (size_t i = 0; i < cluster->ops.count; i++) {
    bytes_printf(p->out, "%*s", indent + 2, "");
    put_op(p, cluster->ops.items[i]->op);
    bytes_printf(p->out, "\n");
  }
}

static void list_excluded(const printer *p, const cut_op *node, int indent) {
  bytes_printf(p->out, "%*s%s ", indent, "", kinds[node->piece->kind]);
  put_op(p, node->op);
  bytes_printf(p->out, ": %s\n", reasons[node->exclusion]);
  for (int r = 0; node->regions && r < node->op->num_regions; r++) {
    if (node->op->code == OP_WHILE)
      bytes_printf(p->out, "%*s%s:\n", indent + 2, "", r ? "body" : "condition");
    else
      bytes_printf(p->out, "%*sbranch %d:\n", indent + 2, "", r);
    list_region(p, &node->regions[r], indent + 4);
  }
}

static void list_region(const printer *p, const cut_region *region, int indent) {
  for (size_t i = 0; i < region->pieces.count; i++) {
    const piece *next = region->pieces.items[i];
    if (next->kind == PIECE_CLUSTER)
      list_cluster(p, next, indent);
    else
      for (size_t j = 0; j < next->ops.count; j++) list_excluded(p, next->ops.items[j], indent);
  }
}

void cut_print(const cut *c, placement_names names, bytes *out) {
  const printer p = {c, names, out, false};
  size_t excluded = 0;
  for (size_t i = 0; i < c->pieces.count; i++)
    if (c->pieces.items[i]->kind != PIECE_CLUSTER) excluded += c->pieces.items[i]->ops.count;
  bytes_printf(out, "@");
  put_text(&p, c->function->name);
  bytes_printf(out, ": %zu cluster%s, %zu op%s outside\n", c->num_clusters,
               plural((int64_t)c->num_clusters), excluded, plural((int64_t)excluded));
  list_region(&p, &c->body, 0);
}

/* The graph. An op is named by its piece and its distance from that one's first op, an argument by
 * its id. */

static void put_node_name(const printer *p, const cut_op *node) {
  bytes_printf(p->out, "op%zu_%td", node->piece->number, node - node->piece->ops.items[0]);
}

static void draw_region(const printer *p, const cut_region *region);

static void draw_op(const printer *p, const cut_op *node) {
  bytes_printf(p->out, "  \"");
  put_node_name(p, node);
  bytes_printf(p->out, "\" [label=\"");
  put_op(p, node->op);
  if (node->exclusion)
    bytes_printf(p->out, "\\n%s\", style=dashed];\n", reasons[node->exclusion]);
  else
    bytes_printf(p->out, "\"];\n");
  for (int r = 0; node->regions && r < node->op->num_regions; r++) {
    bytes_printf(p->out,
                 "  subgraph cluster_%zu_region_%d {\n  style=dotted; label=\"region %d of ",
                 node->piece->number, r, r);
    put_op(p, node->op);
    bytes_printf(p->out, "\";\n");
    draw_region(p, &node->regions[r]);
    bytes_printf(p->out, "  }\n");
  }
}

static void draw_region(const printer *p, const cut_region *region) {
  for (int i = 0; i < region->source->num_arguments; i++)
    bytes_printf(p->out, "  \"v%u\" [label=\"argument %d\", shape=plaintext];\n",
                 region->source->arguments[i].id, i);
  for (size_t i = 0; i < region->pieces.count; i++) {
    const piece *next = region->pieces.items[i];
    if (next->kind == PIECE_CLUSTER) {
      bytes_printf(p->out, "  subgraph cluster_%zu {\n  style=filled; label=\"", next->number);
      put_heading(p, next);
      bytes_printf(p->out, "\";\n");
    }
    for (size_t j = 0; j < next->ops.count; j++) draw_op(p, next->ops.items[j]);
    if (next->kind == PIECE_CLUSTER) bytes_printf(p->out, "  }\n");
  }
}

/* Edges come after all subgraphs, since one inside would pull both its ends in. */
static void draw_edges(const printer *p, const cut_op *node) {
  size_t count = node->regions ? (size_t)node->op->num_operands : node->uses.count;
  for (size_t u = 0; u < count; u++) {
    const cut_value *v = cut_value_of(p->cut, node->uses.items[u]);
    if (v->constant) continue;
    bytes_printf(p->out, "  \"");
    if (v->producer)
      put_node_name(p, v->producer);
    else
      bytes_printf(p->out, "v%u", node->uses.items[u]->id);
    bytes_printf(p->out, "\" -> \"");
    put_node_name(p, node);
    bytes_printf(p->out, "\";\n");
  }
}

void cut_print_dot(const cut *c, placement_names names, bytes *out) {
  const printer p = {c, names, out, true};
  bytes_printf(out, "digraph \"");
  put_text(&p, c->function->name);
  bytes_printf(out, "\" {\n  node [shape=box];\n");
  draw_region(&p, &c->body);
  for (size_t i = 0; i < c->pieces.count; i++)
    for (size_t j = 0; j < c->pieces.items[i]->ops.count; j++)
      draw_edges(&p, c->pieces.items[i]->ops.items[j]);
  bytes_printf(out, "}\n");
}
