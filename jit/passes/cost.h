/* One measure of both the time that an op takes and the code that it makes. */
#pragma once

#include "jit/ir/scalar_op.h"

/* About how many simple instructions it is worth. */
int op_cost(const scalar_op *op);
