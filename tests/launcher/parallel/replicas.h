/* Shorthand for tests of parallel devices, in the manner of fixture.h. */
#pragma once

#include "kiln/custom.h"
#include "tests/launcher/fixture.h"

#define COMBINER(op, element)                                                                      \
  "({ ^bb0(%p: tensor<" element ">, %q: tensor<" element ">):\n"                                   \
  "  %r = stablehlo." op " %p, %q : tensor<" element ">\n"                                         \
  "  stablehlo.return %r : tensor<" element "> })"
#define EVERYONE "replica_groups = dense<> : tensor<0x0xi64>"
#define SUM_OF(value, type)                                                                        \
  "\"stablehlo.all_reduce\"(" value ") " COMBINER("add", "f32") " {" EVERYONE "} : (" type         \
                                                                ") -> " type "\n"
#define MAIN(from, to, body)                                                                       \
  "func.func @main(%x: " from ") -> " to " {\n" body "  return %y : " to "\n}"

/* A new device whose components are the two CPUs by turns. */
kiln_device_id grid_of(size_t replicas, size_t partitions);

/* `data` has the parts one after another. */
kiln_tensor *packed_from(kiln_device_id id, kiln_type type, const void *data);
void assert_parts(const kiln_tensor *packed, const void *expected);

/* f32x8 parts, each of which is one value throughout. */
kiln_tensor *packed_fills(kiln_device_id id, const float *values);
void assert_fills(const kiln_tensor *packed, const float *values);
#define FLOATS(...) ((const float[]){__VA_ARGS__})
