#define REAL double
#define VECTOR_BYTES 16
#define TRANSFORM fourier_f64
#include "devices/cpu/fourier/stockham.h"
