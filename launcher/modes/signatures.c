#include "launcher/modes/modes.h"
#include "launcher/modes/schedule.h"
#include "launcher/rollout/route.h"

static kiln_status visit_cluster(const kiln_program *program, const kiln_compile_options *options,
                                 signature_visitor v, kiln_error *err) {
  signature s;
  TRY(route_signature(program, options, &s, err));
  return v.visit(v.state, &s, err);
}

static kiln_status visit_pieces(const schedule *s, const kiln_compile_options *options,
                                signature_visitor v, kiln_error *err) {
  for (size_t i = 0; i < s->cut->pieces.count; i++) {
    const piece *p = s->cut->pieces.items[i];
    if (p->kind != PIECE_CLUSTER) continue;
    kiln_compile_options own = options_of_piece(s, p, options);
    TRY(visit_cluster(s->tasks[i].program, &own, v, err));
  }
  return KILN_OK;
}

kiln_status modes_visit_signatures(const kiln_program *program, const kiln_compile_options *options,
                                   signature_visitor v, kiln_error *err) {
  if (options->mode == KILN_MODE_LAUNCH) return visit_cluster(program, options, v, err);
  cache_hold hold;
  TRY(schedule_hold(program, options, false, &hold, err));
  const schedule *s = hold.executable;
  kiln_status status =
      s->cut ? visit_pieces(s, options, v, err) : visit_cluster(program, options, v, err);
  cache_release(&hold);
  return status;
}
