/* Between tensors and a plugin's buffers. */
#pragma once

#include "launcher/pjrt/host/plugin.h"

/* A buffer made from the host's memory, which stays in use until `done` is ready. */
typedef struct sent_buffer {
  PJRT_Buffer *buffer;
  PJRT_Event *done;
} sent_buffer;

kiln_status buffer_send(const plugin_device *d, kiln_type type, const void *host,
                        PJRT_HostBufferSemantics semantics, sent_buffer *out, kiln_error *err);
/* Copies the elements to `host` in row-major order. */
kiln_status buffer_fetch(const plugin *p, PJRT_Buffer *buffer, kiln_type type, void *host,
                         kiln_error *err);

/* A buffer of a tensor on one of kiln's GPUs, which the plugin must not overwrite. It is a view of
 * the same memory, where the two agree on the form. */
kiln_status buffer_view(const plugin_device *d, const kiln_tensor *tensor, sent_buffer *out,
                        kiln_error *err);

/* The elements of a ready buffer, if it holds them as `like` would on its device; else NULL. They
 * stay there until buffer_conceal. */
void *buffer_expose(const plugin *p, PJRT_Buffer *buffer, const kiln_tensor *like);
void buffer_conceal(const plugin *p, PJRT_Buffer *buffer);

/* Gives a tensor the buffer in place of its storage. On a device that kiln drives, `data` is what
 * buffer_expose gave; on any other it is NULL, and the storage is opaque. */
void tensor_take_buffer(kiln_tensor *tensor, PJRT_Buffer *buffer, void *data);
/* NULL unless the tensor has the opaque storage of a plugin's device. */
PJRT_Buffer *tensor_buffer(const kiln_tensor *tensor);

tensor_uploader upload_by_plugin;
