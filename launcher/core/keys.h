/* The cache's keys. Every one begins with a `key_base`, which stands for the builds of
 * kiln and LLVM, the target, and the other flags that change code. That of a spelling is the CPUs'.
 * Those of kernels and signatures are their device's, so a GPU's owe nothing to the host's CPU. A
 * signature's key is formed in signature.c. */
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
