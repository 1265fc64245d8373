#include "launcher/pjrt/plugin/callbacks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/numbers.h"
#include "base/types.h"

enum { ARRAY_ALIGNMENT = 16 };

/* Chunks */

static size_t room_for(kiln_type type) {
  return (size_t)round_up((int64_t)type_bytes(type), ARRAY_ALIGNMENT);
}

static size_t operands_size(const ir_op *op) {
  size_t size = ARRAY_ALIGNMENT;
  for (int i = 0; i < op->num_operands; i++) size += room_for(op->operands[i]->type);
  return size;
}

static size_t results_size(const ir_op *op) {
  size_t size = ARRAY_ALIGNMENT;
  for (int i = 0; i < op->num_results; i++) size += room_for(op->results[i].type);
  return size;
}

static void free_chunk(void *data, void *unused) {
  (void)unused;
  free(data);
}

static kiln_status refuse_channel(int64_t channel, kiln_error *err) {
  return FAIL(err, KILN_FAILED_PRECONDITION,
              "the execution was given no callback for channel %" PRId64
              " (a Python callback does not survive serialisation)",
              channel);
}

/* Sending */

static const PJRT_SendCallbackInfo *find_sender(const callback_server *s, int64_t channel) {
  for (size_t i = 0; s->options && i < s->options->num_send_ops; i++) {
    const PJRT_SendCallbackInfo *info = &s->options->send_callbacks[s->position][i];
    if (info->channel_id == channel) return info;
  }
  return NULL;
}

static kiln_status send_operands(const callback_server *s, int64_t channel, const ir_op *op,
                                 void *const *operands, kiln_error *err) {
  const PJRT_SendCallbackInfo *info = find_sender(s, channel);
  if (!info) return refuse_channel(channel, err);
  size_t size = operands_size(op);
  char *data = calloc(1, size), *at = data;
  if (!data) return FAIL_NO_MEMORY(err);
  for (int i = 0; i < op->num_operands; at += room_for(op->operands[i++]->type))
    if (room_for(op->operands[i]->type)) memcpy(at, operands[i], type_bytes(op->operands[i]->type));
  PJRT_CallbackError make_error = own_error_of_text;
  PJRT_Error *none = NULL, *error = info->send_callback(&(PJRT_Chunk){data, size, free_chunk, NULL},
                                                        &make_error, size, true, info->user_arg);
  if (!error) return KILN_OK;
  if (!atomic_compare_exchange_strong(s->failure, &none, error)) own_error_free(error);
  return FAIL(err, KILN_EXTERNAL, "a callback failed");
}

/* Receiving */

/* It lives on the stack of the thread that waits for its end. */
struct PJRT_CopyToDeviceStream {
  const ir_op *op;
  void *const *results;
  size_t size, received;
  PJRT_Event *end;
};

/* Gives each result its share of the chunk. */
static void distribute(const PJRT_CopyToDeviceStream *s, const PJRT_Chunk *chunk) {
  int64_t first = (int64_t)s->received, start = 0;
  for (int i = 0; i < s->op->num_results; start += (int64_t)room_for(s->op->results[i++].type)) {
    int64_t from = max64(start, first);
    int64_t to =
        min64(start + (int64_t)type_bytes(s->op->results[i].type), first + (int64_t)chunk->size);
    if (from < to)
      memcpy((char *)s->results[i] + (from - start), (char *)chunk->data + (from - first),
             (size_t)(to - from));
  }
}

static kiln_status add_chunk(PJRT_CopyToDeviceStream_AddChunk_Args *args, kiln_error *err) {
  PJRT_CopyToDeviceStream *s = args->stream;
  const PJRT_Chunk *chunk = args->chunk;
  bool fits = chunk->size <= s->size - s->received;
  if (fits) distribute(s, chunk);
  if (fits) s->received += chunk->size;
  chunk->deleter(chunk->data, chunk->deleter_arg);
  args->transfer_complete = &ready_event;
  return fits ? KILN_OK
              : FAIL(err, KILN_INVALID_ARGUMENT, "the stream takes only %zu bytes", s->size);
}

// clang-format off
ATTEMPT(CopyToDeviceStream_AddChunk, add_chunk(args, err))
ANSWER(CopyToDeviceStream_Destroy, event_fire(args->stream->end))
ANSWER(CopyToDeviceStream_TotalBytes, args->total_bytes = (int64_t)args->stream->size)
ANSWER(CopyToDeviceStream_CurrentBytes, args->current_bytes = (int64_t)args->stream->received)
ANSWER(CopyToDeviceStream_GranuleSize, args->granule_size_in_bytes = 1)
// clang-format on

static const PJRT_RecvCallbackInfo *find_receiver(const callback_server *s, int64_t channel) {
  for (size_t i = 0; i < s->options->num_recv_ops; i++) {
    const PJRT_RecvCallbackInfo *info = &s->options->recv_callbacks[s->position][i];
    if (info->channel_id == channel) return info;
  }
  return NULL;
}

static kiln_status receive_results(const callback_server *s, int64_t channel, const ir_op *op,
                                   void *const *results, kiln_error *err) {
  const PJRT_RecvCallbackInfo *info = find_receiver(s, channel);
  if (!info) return refuse_channel(channel, err);
  PJRT_CopyToDeviceStream stream = {op, results, results_size(op), .end = event_create()};
  if (!stream.end) return FAIL_NO_MEMORY(err);
  info->recv_callback(&stream, info->user_arg);
  event_finish(stream.end);
  if (stream.received == stream.size) return KILN_OK;
  return FAIL(err, KILN_EXTERNAL, "a callback gave %zu bytes, not %zu", stream.received,
              stream.size);
}

/* The server */

static bool is_callback(const extern_server *self, const ir_op *op) {
  (void)self;
  return op->code == OP_CUSTOM_CALL &&
         (!strcmp(op->custom_call.target, "kiln.callback") ||
          !strcmp(op->custom_call.target, "kiln.partitioned_callback"));
}

static kiln_status call_back(const extern_server *self, const ir_op *op, void *const *buffers,
                             const invocation *call, kiln_error *err) {
  (void)call;
  const callback_server *s = (const callback_server *)self;
  const char *config = op->custom_call.config.data;
  int64_t channel = config ? (int32_t)strtol(config, NULL, 10) : 0;
  float_mode launchs = float_mode_reset(); /* the caller's code expects subnormals */
  kiln_status status = send_operands(s, channel, op, buffers, err);
  if (status == KILN_OK && op->num_results)
    status = receive_results(s, channel + 1, op, buffers + op->num_operands, err);
  float_mode_restore(launchs);
  return status;
}

extern_server callback_server_before(const extern_server *next) {
  return (extern_server){next, is_callback, call_back};
}
