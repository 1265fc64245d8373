#if defined(__x86_64__)
#define REAL double
#define VECTOR_BYTES 32
#define TRANSFORM fourier_f64_avx2
#include "devices/cpu/fourier/stockham.h"
#endif
