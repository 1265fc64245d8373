#if defined(__x86_64__)
#define REAL float
#define VECTOR_BYTES 32
#define TRANSFORM fourier_f32_avx2
#include "devices/cpu/fourier/stockham.h"
#endif
