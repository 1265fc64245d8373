/* Programs and tensors for the tests of shapes. */
#pragma once

#include "kiln/shapes.h"
#include "tests/launcher/fixture.h"

#define F32(...)                                                                                   \
  ((kiln_type){KILN_F32, COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}})
#define TYPES(...) ((kiln_type[]){__VA_ARGS__})

/* As JAX exports `lambda x, y: x * y[:, None]` for the shapes (b, 3) and (b,), with b <= 100. */
extern const char scaled_rows[];

/* An f32 tensor, of the first device, that counts up from `first` in row-major order. */
kiln_tensor *counting(kiln_type type, float first);
/* Element i of an f32 tensor, in row-major order. */
float element(const kiln_tensor *tensor, size_t i);
bool is_consumed(const kiln_tensor *tensor);

/* Fails unless `product` is scaled_rows of counting(1) and counting(2). */
void assert_scaled(const kiln_tensor *product, int64_t rows);

/* One call on a new context with no disk tier, for fail_each_allocation. `prepare` may be NULL. */
kiln_status run_scaled_rows_afresh(kiln_status (*prepare)(kiln_context *c, kiln_error *err),
                                   const kiln_compile_options *options, kiln_error *err);
