/* Runs a target on files, in a build without libFuzzer. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv) {
  static uint8_t input[1 << 20];
  for (int i = 1; i < argc; i++) {
    FILE *file = fopen(argv[i], "rb");
    PROMISE(file);
    size_t size = fread(input, 1, sizeof input, file);
    fclose(file);
    LLVMFuzzerTestOneInput(input, size);
  }
  return argc < 2;
}
