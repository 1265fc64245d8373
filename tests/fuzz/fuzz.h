/* A fuzz target hands bytes to one reader, and aborts if what comes back breaks a promise. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define PROMISE(condition) ((condition) ? (void)0 : abort())

/* A descriptor of a file with these bytes, until the next call. */
static inline int as_file(const void *data, size_t size) {
  static int fd = -1;
  if (fd < 0) fd = memfd_create("input", 0);
  PROMISE(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
  return fd;
}
