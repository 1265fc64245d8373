/* Decides whether a signature that no tier has is compiled now, later or not yet.
 *
 * The megamorphic guard watches families: programs with the same ops, whatever their shapes and
 * constants. A family owes the time that its compiles really took, and a tenth of the time that
 * passes pays that off. While it owes more than its allowance, a signature must earn its compile by
 * spending as long in the interpreter. */
#pragma once

#include "base/flags.h"
#include "base/hash.h"

/* Threads may share one. It has a fixed size, and forgets to make room. */
typedef struct policy policy;

enum { POLICY_ALLOWANCE_NS = 250000000, POLICY_REPAYMENT_DIVISOR = 10 };

typedef struct policy_case {
  digest key;
  uint64_t family;
  int64_t interpret_ns, compile_ns; /* estimates; a family's real compile time overrides the last */
} policy_case;

/* All but the first leave this run to the interpreter. */
typedef enum verdict {
  VERDICT_COMPILE,
  VERDICT_BACKGROUND,
  VERDICT_TOO_NEW,
  VERDICT_MEGAMORPHIC,
} verdict;

/* `kind` is lazy or async. */
kiln_status policy_create(compile_policy kind, policy **out, kiln_error *err);
/* Accepts NULL. */
void policy_free(policy *p);

verdict policy_decide(policy *p, const policy_case *c, int64_t now_ns);

void policy_note_fallback(policy *p, const policy_case *c, int64_t took_ns);
void policy_note_compile(policy *p, const policy_case *c, int64_t took_ns, int64_t now_ns);
/* From now on the signature is compiled in the foreground, where its caller sees the error. */
void policy_note_failure(policy *p, const policy_case *c);
