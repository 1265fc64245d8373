/* Stages that can run one after another on each block of rows, while it is in the cache. */
#pragma once

#include "jit/passes/kernel.h"

/* Narrows the kernel's depth so that `s` can follow its stages. False if no useful one is left. */
bool admit_to_rows(expr_pool *p, kernel *k, const stage *s);

/* Settles the depth and the rows of an item. */
void shape_rows(expr_pool *p, const target *t, kernel *k);
