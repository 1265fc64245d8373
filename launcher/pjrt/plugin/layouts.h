/* PJRT's extension for layouts, version 4: names and layouts only. kiln's are all row-major. */
#pragma once

#include "launcher/pjrt/abi.h"

enum { PJRT_Extension_Type_Layouts = 4 };

typedef struct PJRT_Layouts_MemoryLayout PJRT_Layouts_MemoryLayout;

// clang-format off
PJRT_ARGS(Layouts_Destroy, PJRT_Layouts_MemoryLayout *layout;);
PJRT_ARGS(Layouts_Serialize, PJRT_Layouts_MemoryLayout *layout;
  /* out */ PJRT_TEXT(serialized_bytes); void *serialized_layout;
  void (*serialized_layout_deleter)(void *););
/* The owner is a client or a topology. */
PJRT_ARGS(Layouts_Default, void *owner; PJRT_Buffer_Type type; const int64_t *dims; size_t num_dims;
  /* out */ PJRT_Layouts_MemoryLayout *layout;);
PJRT_ARGS(Layouts_OfBuffer, PJRT_Buffer *buffer; /* out */ PJRT_Layouts_MemoryLayout *layout;);
/* Of its parameters or its outputs. The list is the executable's. */
PJRT_ARGS(Layouts_OfExecutable, PJRT_Executable *executable;
  /* out */ size_t count; PJRT_Layouts_MemoryLayout **layouts;);
// clang-format on

typedef struct PJRT_Layouts_Extension {
  PJRT_Extension_Base base;
  PJRT_Error *(*destroy)(PJRT_Layouts_Destroy_Args *);
  PJRT_Error *(*serialize)(PJRT_Layouts_Serialize_Args *);
  PJRT_Error *(*default_of_client)(PJRT_Layouts_Default_Args *);
  PJRT_Error *(*of_buffer)(PJRT_Layouts_OfBuffer_Args *);
  PJRT_Error *(*default_of_topology)(PJRT_Layouts_Default_Args *);
  PJRT_Error *(*of_outputs)(PJRT_Layouts_OfExecutable_Args *);
  PJRT_Error *(*of_parameters)(PJRT_Layouts_OfExecutable_Args *);
} PJRT_Layouts_Extension;

extern PJRT_Layouts_Extension own_layouts;

/* A layout owns nothing. */
PJRT_Layouts_MemoryLayout *layout_of_rank(size_t rank);
