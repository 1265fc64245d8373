#define REAL float
#define VECTOR_BYTES 16
#define TRANSFORM fourier_f32
#include "devices/cpu/fourier/stockham.h"
