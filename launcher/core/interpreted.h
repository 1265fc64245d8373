/* Launches that the interpreter runs, on tensors in the host's memory. */
#pragma once

#include "launcher/core/signature.h"

/* `program` is static. It runs where the call's tensors are, and nothing is donated. */
kiln_status interpret_program(const kiln_program *program, const invocation *call, kiln_error *err);

/* Takes and donates tensors just as the compiled signature would. */
kiln_status interpret_signature(const signature *s, const invocation *call, kiln_error *err);
