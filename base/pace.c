/* Launches go in spells, and a spell is judged by its fastest. Threads are kept until they lose to
 * the last spell alone. Each loss in a row doubles the spell alone that follows it. */
#include "base/pace.h"

enum {
  FIRST_SPELL = 32, /* launches: fewer would not repay a trial */
  SHORT_SPELL = 4,
  MAX_DOUBLINGS = 6,
  SPELL_NS = 1000 * 1000,     /* time enough for a worker to wake */
  LONG_STEP_NS = 1000 * 1000, /* against which handing over is nothing */
  SURELY_FASTER_NS = 400,     /* for a unit of work, than one thread is */
};

static bool spell_is_over(const pace *p) {
  int64_t length = p->is_alone ? INT64_C(1) << p->losses : 1;
  int64_t launches = p->is_alone || p->alone_ns > 0 ? SHORT_SPELL * length : FIRST_SPELL;
  return p->launches >= launches && p->elapsed_ns >= SPELL_NS * length;
}

static void end_spell(pace *p) {
  if (p->is_alone) {
    p->alone_ns = p->best_ns;
    p->is_alone = false;
  } else if (p->alone_ns > 0) {
    p->is_alone = p->best_ns > p->alone_ns;
    p->losses = p->is_alone ? p->losses + (p->losses < MAX_DOUBLINGS) : 0;
  } else {
    p->is_alone = p->best_ns > SURELY_FASTER_NS;
  }
  p->launches = 0;
  p->elapsed_ns = 0;
}

void pace_record(pace *p, lap launch) {
  if (!launch.steps || (!launch.was_alone && launch.ns > launch.steps * LONG_STEP_NS)) return;
  if (atomic_exchange_explicit(&p->is_busy, true, memory_order_acquire)) return;
  if (launch.was_alone == p->is_alone) {
    double ns = (double)launch.ns / (double)launch.work;
    if (!p->launches++ || ns < p->best_ns) p->best_ns = ns;
    p->elapsed_ns += launch.ns;
    if (spell_is_over(p)) end_spell(p);
  }
  atomic_store_explicit(&p->is_busy, false, memory_order_release);
}
