#include "launcher/core/frames.h"

#include <stdalign.h>

/* Just before its frame. */
typedef struct frame_header {
  alignas(PLAN_ALIGNMENT) struct frame_header *next;
  size_t size;
} frame_header;

void frames_open(frame_stock *stock, device *d) {
  *stock = (frame_stock){d, PTHREAD_MUTEX_INITIALIZER, NULL};
}

static void discard(device *d, frame_header *header) {
  d->driver->deallocate(d, header, sizeof *header + header->size);
}

void frames_close(frame_stock *stock) {
  while (stock->idle) {
    frame_header *header = stock->idle;
    stock->idle = header->next;
    discard(stock->device, header);
  }
  pthread_mutex_destroy(&stock->lock);
}

/* The most recently used that is large enough, or else one to give up for a larger. */
static frame_header *take_idle(frame_stock *stock, size_t size) {
  pthread_mutex_lock(&stock->lock);
  frame_header **link = &stock->idle;
  while (*link && (*link)->size < size && (*link)->next) link = &(*link)->next;
  frame_header *header = *link;
  if (header) *link = header->next;
  pthread_mutex_unlock(&stock->lock);
  return header;
}

void *frames_take(frame_stock *stock, size_t size) {
  device *d = stock->device;
  frame_header *header = take_idle(stock, size);
  if (header && header->size >= size) return header + 1;
  if (header) discard(d, header);
  header = d->driver->allocate(d, sizeof *header + size);
  if (!header) return NULL;
  header->size = size;
  return header + 1;
}

void frames_return(frame_stock *stock, void *frame) {
  frame_header *header = (frame_header *)frame - 1;
  pthread_mutex_lock(&stock->lock);
  header->next = stock->idle;
  stock->idle = header;
  pthread_mutex_unlock(&stock->lock);
}
