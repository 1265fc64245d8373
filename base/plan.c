#include "base/plan.h"

#include <stdio.h>

kernel_symbol kernel_symbol_of(digest kernel) {
  kernel_symbol symbol;
  snprintf(symbol.text, sizeof symbol.text, "kernel_%s", digest_name(kernel).text);
  return symbol;
}
