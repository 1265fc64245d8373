/* A description says what a signature's key was made of, so that entries can be listed and misses
 * explained. It is stored beside the artifact, and never decides a hit.
 *
 *   description = {field "\t" value "\n"}
 *
 * A reader skips the fields that it does not know, and takes those that are absent for empty. */
#pragma once

#include <string.h>

#include "base/bytes.h"
#include "launcher/core/signature.h"

/* `entry` is the program's, parsed. */
kiln_status description_write(const signature *s, const ir_function *entry, bytes *out,
                              kiln_error *err);

/* Borrowed text with no NUL after it. */
typedef struct phrase {
  const char *text;
  int size;
} phrase;

/* The arguments for "%.*s". */
#define PHRASE(p) (p).size, (p).text

static inline bool phrase_equal(phrase a, phrase b) {
  return a.size == b.size && !memcmp(a.text, b.text, (size_t)a.size);
}

/* Returns what precedes the first `separator`, or else all, and moves `rest` past it. */
phrase phrase_take(phrase *rest, char separator);

typedef struct description {
  phrase file, function; /* of the program that was compiled first; not in the key */
  phrase outline;        /* a hash of the ops and their wiring, without types or attributes */
  phrase program, build; /* digests */
  phrase target, features;
  phrase path, client;                /* the second is the digest of a PJRT client */
  phrase flags;                       /* those that change code */
  phrase arguments, results, donated; /* lists of words */
} description;

/* Takes any bytes, and points into them. */
description description_read(const void *data, size_t size);

/* Appends one line: "model.mlir @main(f32[8,64]) for x86-64-v3". */
void description_summarise(const description *d, bytes *out);
