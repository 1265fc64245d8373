/* Capture and graphs, which are always chains here. */
#include <stdlib.h>

#include "tests/gpu/driver/driver.h"

struct cu_executable_s {
  handle handle;
  cu_graph source; /* whose nodes name its own */
  cu_node first, last;
};

cu_result cuStreamBeginCapture_v2(cu_stream s, unsigned mode) {
  ENTER(NEEDS_CONTEXT);
  if (!s) return CAPTURE_UNSUPPORTED;
  handle_check(s, "stream");
  if (mode != CU_CAPTURE_RELAXED) return NOT_SUPPORTED;
  if (s->is_blocking) stand_in_misuse("any work on the legacy stream would spoil this capture");
  if (s->capture) return ILLEGAL_STATE;
  s->capture = handle_create("graph", sizeof *s->capture);
  return CU_OK;
}

static void destroy_graph(cu_graph g) {
  handle_destroy(g, "graph");
  nodes_free(g->first);
}

/* The capture ends even if this fails. */
cu_result cuStreamEndCapture(cu_stream s, cu_graph *out) {
  __attribute__((cleanup(call_end))) cu_result code = call_begin(__func__, NEEDS_CONTEXT);
  handle_check(s, "stream");
  cu_graph g = s->capture;
  if (!g) return ILLEGAL_STATE;
  s->capture = NULL;
  if (g->is_spoilt) code = CAPTURE_INVALIDATED;
  if (code) destroy_graph(g);
  *out = code ? NULL : g;
  return code;
}

cu_result cuStreamGetCaptureInfo_v2(cu_stream s, unsigned *status, uint64_t *id, cu_graph *graph,
                                    const cu_node **last_nodes, size_t *count) {
  ENTER(NEEDS_CONTEXT);
  handle_check(s, "stream");
  if (id || graph) return NOT_SUPPORTED;
  *status = !s->capture ? 0 : s->capture->is_spoilt ? 2 : 1;
  if (*status != 1) return CU_OK;
  *last_nodes = &s->capture->last;
  *count = s->capture->last != NULL;
  return CU_OK;
}

cu_result cuGraphDestroy(cu_graph g) {
  ENTER(NEEDS_CONTEXT);
  destroy_graph(g);
  return CU_OK;
}

static bool has_valid_copies(cu_node first) {
  for (cu_node n = first; n; n = n->next)
    if (n->work.kind == WORK_COPY && !copy_is_valid(&n->work)) return false;
  return true;
}

static void take_work(cu_executable e, cu_graph g) {
  nodes_free(e->first);
  e->first = NULL;
  for (cu_node n = g->first; n; n = n->next)
    nodes_append(&e->first, &e->last, work_duplicate(n->work));
}

cu_result cuGraphInstantiateWithFlags(cu_executable *out, cu_graph g, unsigned long long flags) {
  ENTER(NEEDS_CONTEXT);
  handle_check(g, "graph");
  if (flags || !has_valid_copies(g->first)) return CU_INVALID_VALUE;
  *out = handle_create("graph's executable", sizeof **out);
  (*out)->source = g;
  take_work(*out, g);
  return CU_OK;
}

cu_result cuGraphExecDestroy(cu_executable e) {
  ENTER(NEEDS_CONTEXT);
  handle_destroy(e, "graph's executable");
  nodes_free(e->first);
  return CU_OK;
}

cu_result cuGraphLaunch(cu_executable e, cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  handle_check(e, "graph's executable");
  if (!has_valid_copies(e->first)) stand_in_misuse("a graph copies memory that was freed");
  cu_result code = CU_OK;
  for (cu_node n = e->first; n && !code; n = n->next) {
    if (n->work.kind == WORK_KERNEL) kernel_check_loaded(&n->work);
    code = stream_submit(stream_of(s), work_duplicate(n->work));
  }
  return code;
}

cu_result cuGraphExecUpdate_v2(cu_executable e, cu_graph g, cu_update_outcome *outcome) {
  ENTER(NEEDS_CONTEXT);
  handle_check(e, "graph's executable");
  handle_check(g, "graph");
  cu_node old = e->first, next = g->first;
  for (; old && next && old->work.kind == next->work.kind; old = old->next) next = next->next;
  *outcome = (cu_update_outcome){.reason = old || next, .node = next};
  if (old || next || !has_valid_copies(g->first)) return UPDATE_FAILURE;
  take_work(e, g);
  return CU_OK;
}

cu_result cuGraphExecKernelNodeSetParams_v2(cu_executable e, cu_node n,
                                            const cu_kernel_node *kernel) {
  ENTER(NEEDS_CONTEXT);
  handle_check(e, "graph's executable");
  handle_check(e->source, "graph");
  cu_node own = e->first, theirs = e->source->first;
  for (; theirs && theirs != n; theirs = theirs->next) own = own->next;
  if (!theirs || own->work.kind != WORK_KERNEL) stand_in_misuse("that is no kernel of the graph's");
  work w;
  cu_result code = kernel_describe(kernel, &w);
  if (code) return code;
  free(own->work.data);
  own->work = w;
  return CU_OK;
}
