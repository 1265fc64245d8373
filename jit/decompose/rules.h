/* What each decomposed op is made of. */
#pragma once

#include "jit/decompose/term.h"

/* Functions of reals take f32 or f64. */

enum { EXP_LIMIT = 709 }; /* up to here, e^x is a finite f64 */

/* real.c */

term real_acos(term x);
term real_acosh(term x);
term real_asin(term x);
term real_asinh(term x);
term real_atan(term x);
term real_atanh(term x);
term real_cosh(term x);
term real_sinh(term x);
term real_exp2(term x);
term real_log2(term x);

/* Below this, a few squares can be added without overflow. */
double square_limit(term x);

/* complex.c: these take c128, and complex_conj takes c64 too. */

term complex_acos(term z);
term complex_acosh(term z);
term complex_asin(term z);
term complex_asinh(term z);
term complex_asin_kernel(term z);
term complex_atan(term z);
term complex_atanh(term z);
term complex_conj(term z);
term complex_cosh(term z);
term complex_sinh(term z);
term complex_exp2(term z);
term complex_log2(term z);

/* special.c */

term special_bessel_i1e(term x);
term special_digamma(term x);
term special_lgamma(term x);
term special_polygamma(term n, term x);
term special_zeta(term s, term q);

/* bits.c: these take every type that their ops do. */

term bits_mulhi(term a, term b);
term bits_next_after(term from, term toward);

/* The rest take the op's operands as `in`, and give its results in `out`. */

typedef void op_rule(ir_cloner *c, const ir_op *op, const term *in, term *out);

op_rule decompose_elementwise;    /* elementwise.c: special functions and broadcasting ops */
op_rule decompose_batch_norm;     /* batch_norm.c */
op_rule decompose_ragged_dot;     /* ragged_dot.c */
op_rule decompose_scan;           /* scan.c */
op_rule decompose_approx_top_k;   /* approx_top_k.c */
op_rule decompose_sparse_product; /* sparse.c */
