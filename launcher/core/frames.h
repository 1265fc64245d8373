/* A frame is the memory of one launch in flight. Those too large for the stack are kept between
 * launches and serve all executables of a device, so that their number follows the launches that
 * overlap and not the executables in the cache. */
#pragma once

#include <pthread.h>

#include "devices/device.h"

typedef struct frame_stock {
  device *device;
  pthread_mutex_t lock;
  struct frame_header *idle;
} frame_stock;

void frames_open(frame_stock *stock, device *d);
void frames_close(frame_stock *stock);

/* At least `size` bytes, aligned to PLAN_ALIGNMENT. NULL if memory runs out. */
void *frames_take(frame_stock *stock, size_t size);
void frames_return(frame_stock *stock, void *frame);
