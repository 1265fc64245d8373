/* Why a signature missed: how its description differs from the nearest one in the cache. */
#pragma once

#include "base/bytes.h"
#include "launcher/core/signature.h"

/* The descriptions of a context's latest misses, which the disk tier may not have. */
typedef struct miss_log miss_log;

kiln_status miss_log_create(miss_log **out, kiln_error *err);
/* Accepts NULL. */
void miss_log_free(miss_log *log);

/* In both, `described` is from description_write. */

/* Appends one line. It reads the description of every entry on disk. */
kiln_status explain_miss(const kiln_context *context, const bytes *described, bytes *out,
                         kiln_error *err);

/* Reports KILN_EVENT_MISS. If the context has a miss log, it also explains the miss there and on
 * the standard error. */
void explain_report_miss(const signature *s, const bytes *described);
