/* The CPU's ROUTINE_FOURIER_F32 and ROUTINE_FOURIER_F64. */
#pragma once

#include "base/plan.h"

/* Does one item of the step. */
typedef void fourier_function(const plan_step *step, void *const *buffers, int64_t item,
                              void *scratch);

/* All that are for one type give the same bits. */
fourier_function fourier_f32, fourier_f64, fourier_f32_avx2, fourier_f64_avx2;

static inline fourier_function *fastest_fourier(plan_routine routine) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2"))
    return routine == ROUTINE_FOURIER_F32 ? fourier_f32_avx2 : fourier_f64_avx2;
#endif
  return routine == ROUTINE_FOURIER_F32 ? fourier_f32 : fourier_f64;
}
