#include "cache/shared/breaker.h"

#include "base/numbers.h"
#include "cache/waiting.h"

enum { LONGEST_IN_FIRST_PAUSES = 64, NS_TO_FORGIVE_ONE = 20 };

bool breaker_trip(breaker *b, int64_t first_pause_ns, int64_t now_ns) {
  int64_t until_ns = b->until_ns, longest_ns = LONGEST_IN_FIRST_PAUSES * first_pause_ns;
  if (now_ns < until_ns) return false;
  bool has_returned = until_ns && now_ns - until_ns < longest_ns;
  int64_t pause_ns = has_returned ? min64(2 * b->pause_ns, longest_ns) : first_pause_ns;
  b->pause_ns = pause_ns;
  return atomic_compare_exchange_strong(&b->until_ns, &until_ns, now_ns + with_jitter(pause_ns));
}

int64_t delay_debt_add(delay_debt *d, int64_t ns, int64_t now_ns) {
  int64_t old_ns = d->forgiven_at_ns, new_ns;
  do {
    new_ns = max64(max64(old_ns, now_ns) + ns * NS_TO_FORGIVE_ONE, now_ns);
  } while (!atomic_compare_exchange_weak(&d->forgiven_at_ns, &old_ns, new_ns));
  return (new_ns - now_ns) / NS_TO_FORGIVE_ONE;
}
