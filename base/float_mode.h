/* kiln computes in the default floating-point mode whatever its caller's is: round to nearest,
 * subnormals kept, exceptions masked. <fenv.h> would cost more than a whole small launch, so this
 * reads the registers itself and writes only those that differ. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)

/* Kernels follow MXCSR. The C library takes its rounding direction from the x87 control word. */
typedef struct float_mode {
  uint32_t mxcsr;
  uint16_t x87;
} float_mode;

static inline float_mode float_mode_get(void) {
  float_mode mode;
  __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(mode.mxcsr), "=m"(mode.x87) : : "memory");
  return mode;
}

static inline void float_mode_change(float_mode from, float_mode to) {
  if (from.mxcsr != to.mxcsr) __asm__ volatile("ldmxcsr %0" : : "m"(to.mxcsr) : "memory");
  if (from.x87 != to.x87) __asm__ volatile("fnclex; fldcw %0" : : "m"(to.x87) : "memory");
}

static inline float_mode float_mode_default(float_mode current) {
  enum { RAISED_FLAGS = 0x3f };
  return (float_mode){0x1f80 | (current.mxcsr & RAISED_FLAGS), 0x37f};
}

#elif defined(__aarch64__)

typedef uint64_t float_mode;

static inline float_mode float_mode_get(void) {
  float_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode) : : "memory");
  return mode;
}

static inline void float_mode_change(float_mode from, float_mode to) {
  if (from != to) __asm__ volatile("msr fpcr, %0" : : "r"(to) : "memory");
}

static inline float_mode float_mode_default(float_mode current) {
  (void)current;
  return 0;
}

#else
#error "kiln runs on x86-64 and AArch64"
#endif

/* Returns the mode that the thread was in, for float_mode_restore. */
static inline float_mode float_mode_reset(void) {
  float_mode callers = float_mode_get();
  float_mode_change(callers, float_mode_default(callers));
  return callers;
}

/* Exception flags that were raised meanwhile may stay raised, as after any arithmetic. */
static inline void float_mode_restore(float_mode callers) {
  float_mode_change(float_mode_default(callers), callers);
}
