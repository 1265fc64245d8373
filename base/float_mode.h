/* kiln computes in its own floating-point mode whatever its caller's is: round to nearest,
 * exceptions masked, and subnormals kept unless it is asked to flush them, as operands and as
 * results. <fenv.h> would cost more than a whole small launch, so this reads the registers itself
 * and writes only those that differ. */
#pragma once

#include <stdbool.h>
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

enum { MXCSR_RAISED = 0x3f, MXCSR_DEFAULT = 0x1f80, MXCSR_FLUSH = 0x8040 };

static inline float_mode float_mode_of_kiln(float_mode current, bool flush) {
  return (float_mode){MXCSR_DEFAULT | (flush ? MXCSR_FLUSH : 0) | (current.mxcsr & MXCSR_RAISED),
                      0x37f};
}

static inline bool float_mode_flushes(float_mode mode) {
  return mode.mxcsr & MXCSR_FLUSH;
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

enum { FPCR_FLUSH = 1 << 24 };

static inline float_mode float_mode_of_kiln(float_mode current, bool flush) {
  (void)current;
  return flush ? FPCR_FLUSH : 0;
}

static inline bool float_mode_flushes(float_mode mode) {
  return mode & FPCR_FLUSH;
}

#else
#error "kiln runs on x86-64 and AArch64"
#endif

/* Returns the mode that the thread was in, for float_mode_leave. */
static inline float_mode float_mode_enter(bool flush) {
  float_mode callers = float_mode_get();
  float_mode_change(callers, float_mode_of_kiln(callers, flush));
  return callers;
}

/* Exception flags that were raised meanwhile may stay raised, as after any arithmetic. */
static inline void float_mode_leave(float_mode callers, bool flush) {
  float_mode_change(float_mode_of_kiln(callers, flush), callers);
}

/* The same pair, for work that always keeps subnormals. */
static inline float_mode float_mode_reset(void) {
  return float_mode_enter(false);
}

static inline void float_mode_restore(float_mode callers) {
  float_mode_leave(callers, false);
}
