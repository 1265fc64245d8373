/* Turns a program on whole tensors into the one that each of several devices runs on its tiles. */
#pragma once

#include "jit/ir/sharding.h"

/* `entry` is of the module that `annotations` were read with. The new module is a child of that,
 * and has just the one public function. *shardings are those of its arguments and then its results,
 * and live as long as it does. */
kiln_status ir_partition(const ir_function *entry, const ir_annotations *annotations,
                         ir_module **module, const sharding **shardings, kiln_error *err);
