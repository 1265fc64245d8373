/* A few threads for work that nobody waits on. There is no queue: what finds them all busy is
 * refused, and is offered again if it is still wanted. */
#pragma once

#include "base/hash.h"
#include "base/status.h"

typedef struct background background;

kiln_status background_create(int most, background **out, kiln_error *err);
/* Waits for the work under way. Accepts NULL. */
void background_free(background *b);

/* False if work for `key` is under way, or no thread can be had. */
bool background_start(background *b, digest key, void (*work)(void *state), void *state);
