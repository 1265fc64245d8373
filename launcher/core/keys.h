/* The cache's keys. Every one begins with the context's `key_base`, which stands for the builds of
 * kiln and LLVM, the target, and the other flags that change code. A signature's key is formed in
 * signature.c. */
#pragma once

#include "base/flags.h"
#include "base/hash.h"
#include "base/target.h"

/* Stands for kiln's sources and the version of LLVM that is running. */
digest key_of_build(void);
digest key_of_target(digest build, const target *t, const flags *settings);

/* A spelling is a program's very bytes, and the name, or NULL, that picks its entry function. */
digest key_of_spelling(digest base, const void *text, size_t size, const char *entry);
digest key_of_kernel(digest base, digest kernel);
