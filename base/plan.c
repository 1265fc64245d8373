#include "base/plan.h"

#include <inttypes.h>
#include <stdio.h>

kernel_symbol kernel_symbol_of(digest kernel) {
  kernel_symbol symbol;
  snprintf(symbol.text, sizeof symbol.text, "kernel_%016" PRIx64 "%016" PRIx64, kernel.high,
           kernel.low);
  return symbol;
}
