/* Random StableHLO programs with their inputs. A seed gives the same program everywhere. */
#pragma once

#include <stdbool.h>

#include "kiln/types.h"

enum { MAX_RANK = 6, MAX_ARGUMENTS = 48, MAX_RESULTS = 256 };

typedef struct shape {
  int rank;
  int64_t dims[MAX_RANK];
} shape;

/* What is known of a float tensor under every evaluation that kiln allows: any order of sums, fused
 * multiply-adds, and maths functions a few ULP off. Two evaluations x and y of an element satisfy
 * |x - y| <= error + relative_error * |y|. */
typedef struct facts {
  double bound; /* on magnitudes; infinite if there may be infinities or NaNs */
  double error, relative_error;
  bool integral;
  bool bitwise; /* even the signs of zeros and NaNs are the same */
} facts;

typedef struct value {
  const char *name, *type; /* as MLIR text */
  kiln_dtype dtype;
  shape shape;
  facts facts;
  const void *data; /* of an argument */
  bool is_used;
} value;

typedef struct program_options {
  uint64_t seed;
  int max_steps;   /* 0 for no limit. With fewer steps, the program is a prefix of the whole */
  bool return_all; /* makes a result of every step's values, in order */
  bool is_exotic;  /* also has narrow and complex types, and the rarer ops */
} program_options;

typedef struct program {
  const char *text;
  int num_steps;
  bool is_large; /* enough to be tiled and threaded */
  int num_arguments, num_results;
  value *arguments[MAX_ARGUMENTS], *results[MAX_RESULTS];
  struct allocation *memory;
} program;

program program_generate(program_options options);
void program_free(program *p);

int64_t elements_of(shape s);
size_t bytes_of(const value *v);

/* The next number of the sequence that `state` stands for. */
uint64_t random_next(uint64_t *state);
