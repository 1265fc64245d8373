#include "cache/policy.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/numbers.h"

enum { RECORDS = 1024 };

typedef struct signature_record {
  int64_t interpreted_ns; /* since it was last compiled */
  bool has_run, has_failed;
} signature_record;

typedef struct family_record {
  int64_t compile_ns; /* of its latest compile; 0 before the first */
  int64_t debt_ns, as_of_ns;
} family_record;

typedef union record {
  family_record family;
  signature_record signature;
} record;

/* Searched from end to end, which costs little beside a run of the interpreter. */
typedef struct ledger {
  uint64_t added;
  uint64_t keys[RECORDS];
  record records[RECORDS];
} ledger;

struct policy {
  compile_policy kind;
  pthread_mutex_t lock;
  ledger signatures, families;
};

kiln_status policy_create(compile_policy kind, policy **out, kiln_error *err) {
  *out = calloc(1, sizeof **out);
  if (!*out) return FAIL_NO_MEMORY(err);
  (*out)->kind = kind;
  pthread_mutex_init(&(*out)->lock, NULL);
  return KILN_OK;
}

void policy_free(policy *p) {
  if (!p) return;
  pthread_mutex_destroy(&p->lock);
  free(p);
}

/* A full ledger forgets at random: in any order, a longer cycle of keys would never meet again. */
static record *record_of(ledger *l, uint64_t key) {
  for (size_t i = 0; i < l->added && i < RECORDS; i++)
    if (l->keys[i] == key) return &l->records[i];
  size_t place = l->added < RECORDS ? l->added : hash_mix(0, l->added) % RECORDS;
  l->added++;
  l->keys[place] = key;
  l->records[place] = (record){0};
  return &l->records[place];
}

static signature_record *signature_of(policy *p, const policy_case *c) {
  return &record_of(&p->signatures, c->key.low)->signature;
}

static family_record *family_of(policy *p, const policy_case *c, int64_t now_ns) {
  family_record *f = &record_of(&p->families, c->family)->family;
  int64_t passed = max64(now_ns - f->as_of_ns, 0);
  f->debt_ns = max64(f->debt_ns - passed / POLICY_REPAYMENT_DIVISOR, 0);
  f->as_of_ns += passed;
  return f;
}

static verdict judge(compile_policy kind, const policy_case *c, const signature_record *s,
                     const family_record *f) {
  int64_t compile_ns = f->compile_ns ? f->compile_ns : c->compile_ns;
  if (s->has_failed || c->interpret_ns >= compile_ns) return VERDICT_COMPILE;
  if (f->debt_ns > POLICY_ALLOWANCE_NS && s->interpreted_ns < compile_ns)
    return VERDICT_MEGAMORPHIC;
  if (kind == POLICY_ASYNC) return VERDICT_BACKGROUND;
  /* Most families never have a second signature, so the first does not wait. */
  return s->has_run || !f->compile_ns ? VERDICT_COMPILE : VERDICT_TOO_NEW;
}

verdict policy_decide(policy *p, const policy_case *c, int64_t now_ns) {
  pthread_mutex_lock(&p->lock);
  verdict v = judge(p->kind, c, signature_of(p, c), family_of(p, c, now_ns));
  pthread_mutex_unlock(&p->lock);
  return v;
}

void policy_note_fallback(policy *p, const policy_case *c, int64_t took_ns) {
  pthread_mutex_lock(&p->lock);
  signature_record *s = signature_of(p, c);
  s->has_run = true;
  s->interpreted_ns += took_ns;
  pthread_mutex_unlock(&p->lock);
}

void policy_note_compile(policy *p, const policy_case *c, int64_t took_ns, int64_t now_ns) {
  pthread_mutex_lock(&p->lock);
  signature_of(p, c)->interpreted_ns = 0;
  family_record *f = family_of(p, c, now_ns);
  f->compile_ns = took_ns;
  f->debt_ns += took_ns;
  pthread_mutex_unlock(&p->lock);
}

void policy_note_failure(policy *p, const policy_case *c) {
  pthread_mutex_lock(&p->lock);
  signature_of(p, c)->has_failed = true;
  pthread_mutex_unlock(&p->lock);
}
