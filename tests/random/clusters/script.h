/* Random programs about order and placement rather than arithmetic: small integer tensors, so that
 * results are exact, among host calls, variables, control flow, calls and two devices. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

/* Each argument and each result is a tensor of LENGTH i32. */
enum { LENGTH = 4, NUM_ARGUMENTS = 4, NUM_RESULTS = 4 };

typedef struct script_variable {
  const char *container, *name; /* no container means the one that the program is bound with */
} script_variable;

enum { NUM_SCRIPT_VARIABLES = 4 };
extern const script_variable script_variables[NUM_SCRIPT_VARIABLES];

/* A number below `limit`, from a generator whose state is any 64 bits. */
int draw(uint64_t *random, int limit);

/* The host functions @effect and @pure each take and give one such tensor. */
void script_write(uint64_t *random, bool uses_variables, const char *second_device, bytes *out);
