/* The form in which scripts/fit_coefficients.py writes its tables. */
#pragma once

typedef enum precision { F32, F64 } precision;

/* A polynomial in x - centre, lowest power first. Tables hold one for each precision. */
typedef struct coefficients {
  double centre;
  int count;
  double values[32];
} coefficients;
