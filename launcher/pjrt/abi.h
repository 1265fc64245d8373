/* The part of the PJRT C API that kiln calls or serves, as of version 0.81: names and layouts only.
 * tests/launcher/pjrt/test_abi.py holds every one of them to the published header.
 *
 * Each function takes one struct. Below, the fields after an `out` mark are its results.
 * Structs only ever grow, and `struct_size` says how much of one the sender knows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PJRT_API_MAJOR = 0, PJRT_API_MINOR = 81 };

typedef struct PJRT_Buffer PJRT_Buffer;
typedef struct PJRT_Client PJRT_Client;
typedef struct PJRT_CopyToDeviceStream PJRT_CopyToDeviceStream;
typedef struct PJRT_Device PJRT_Device;
typedef struct PJRT_DeviceAssignmentSerialized PJRT_DeviceAssignmentSerialized;
typedef struct PJRT_DeviceDescription PJRT_DeviceDescription;
typedef struct PJRT_Error PJRT_Error;
typedef struct PJRT_Event PJRT_Event;
typedef struct PJRT_Executable PJRT_Executable;
typedef struct PJRT_LoadedExecutable PJRT_LoadedExecutable;
typedef struct PJRT_Memory PJRT_Memory;
typedef struct PJRT_SerializedExecutable PJRT_SerializedExecutable;

typedef enum PJRT_Error_Code {
  PJRT_Error_Code_CANCELLED = 1,
  PJRT_Error_Code_UNKNOWN = 2,
  PJRT_Error_Code_INVALID_ARGUMENT = 3,
  PJRT_Error_Code_NOT_FOUND = 5,
  PJRT_Error_Code_RESOURCE_EXHAUSTED = 8,
  PJRT_Error_Code_FAILED_PRECONDITION = 9,
  PJRT_Error_Code_UNIMPLEMENTED = 12,
  PJRT_Error_Code_INTERNAL = 13,
  PJRT_Error_Code_UNAVAILABLE = 14,
} PJRT_Error_Code;

// clang-format off
typedef enum PJRT_Buffer_Type {
  PJRT_Buffer_Type_INVALID, PJRT_Buffer_Type_PRED,
  PJRT_Buffer_Type_S8, PJRT_Buffer_Type_S16, PJRT_Buffer_Type_S32, PJRT_Buffer_Type_S64,
  PJRT_Buffer_Type_U8, PJRT_Buffer_Type_U16, PJRT_Buffer_Type_U32, PJRT_Buffer_Type_U64,
  PJRT_Buffer_Type_F16, PJRT_Buffer_Type_F32, PJRT_Buffer_Type_F64, PJRT_Buffer_Type_BF16,
  PJRT_Buffer_Type_C64, PJRT_Buffer_Type_C128,
  PJRT_Buffer_Type_F8E5M2, PJRT_Buffer_Type_F8E4M3FN, PJRT_Buffer_Type_F8E4M3B11FNUZ,
  PJRT_Buffer_Type_F8E5M2FNUZ, PJRT_Buffer_Type_F8E4M3FNUZ,
  PJRT_Buffer_Type_S4, PJRT_Buffer_Type_U4, PJRT_Buffer_Type_TOKEN,
  PJRT_Buffer_Type_S2, PJRT_Buffer_Type_U2,
  PJRT_Buffer_Type_F8E4M3, PJRT_Buffer_Type_F8E3M4, PJRT_Buffer_Type_F8E8M0FNU,
  PJRT_Buffer_Type_F4E2M1FN,
} PJRT_Buffer_Type;

typedef enum PJRT_HostBufferSemantics {
  PJRT_HostBufferSemantics_kImmutableOnlyDuringCall,
  PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes,
  PJRT_HostBufferSemantics_kImmutableZeroCopy,
  PJRT_HostBufferSemantics_kMutableZeroCopy,
} PJRT_HostBufferSemantics;

typedef enum PJRT_NamedValue_Type {
  PJRT_NamedValue_kString, PJRT_NamedValue_kInt64, PJRT_NamedValue_kInt64List,
  PJRT_NamedValue_kFloat, PJRT_NamedValue_kBool,
} PJRT_NamedValue_Type;

typedef enum PJRT_Buffer_MemoryLayout_Type {
  PJRT_Buffer_MemoryLayout_Type_Tiled, PJRT_Buffer_MemoryLayout_Type_Strides,
} PJRT_Buffer_MemoryLayout_Type;

/* Any struct may carry a chain of these, and a reader skips the types that it does not know. */
typedef struct PJRT_Extension_Base {
  size_t struct_size;
  int type;
  struct PJRT_Extension_Base *next;
} PJRT_Extension_Base;

#define PJRT_STRUCT(name, ...)                                                                     \
  typedef struct PJRT_##name {                                                                     \
    size_t struct_size;                                                                            \
    PJRT_Extension_Base *extension_start;                                                          \
    __VA_ARGS__                                                                                    \
  } PJRT_##name
#define PJRT_ARGS(function, ...) PJRT_STRUCT(function##_Args, __VA_ARGS__)
/* Not NUL-terminated. */
#define PJRT_TEXT(name) const char *name; size_t name##_size

PJRT_STRUCT(Api_Version, int major_version; int minor_version;);
PJRT_STRUCT(NamedValue, PJRT_TEXT(name); PJRT_NamedValue_Type type;
  union { const char *string_value; int64_t int64_value; const int64_t *int64_array_value;
          float float_value; bool bool_value; };
  size_t value_size;);
PJRT_STRUCT(Program, char *code; size_t code_size; PJRT_TEXT(format););
PJRT_STRUCT(Buffer_MemoryLayout_Tiled, const int64_t *minor_to_major; size_t minor_to_major_size;
  const int64_t *tile_dims; const size_t *tile_dim_sizes; size_t num_tiles;);
PJRT_STRUCT(Buffer_MemoryLayout_Strides, const int64_t *byte_strides; size_t num_byte_strides;);
PJRT_STRUCT(Buffer_MemoryLayout,
  union { PJRT_Buffer_MemoryLayout_Tiled tiled; PJRT_Buffer_MemoryLayout_Strides strides; };
  PJRT_Buffer_MemoryLayout_Type type;);

/* How a running program sends data to its caller, and receives some. Whoever is given a chunk calls
 * its deleter, and whoever is given a stream destroys it. */
typedef struct PJRT_Chunk {
  void *data; size_t size; void (*deleter)(void *data, void *deleter_arg); void *deleter_arg;
} PJRT_Chunk;
typedef PJRT_Error *(*PJRT_CallbackError)(PJRT_Error_Code code, const char *message, size_t size);
typedef PJRT_Error *(*PJRT_SendCallback)(PJRT_Chunk *chunk, PJRT_CallbackError *make_error,
                                         size_t total_size, bool is_last, void *user_arg);
typedef void (*PJRT_RecvCallback)(PJRT_CopyToDeviceStream *stream, void *user_arg);
typedef struct PJRT_SendCallbackInfo {
  int64_t channel_id; void *user_arg; PJRT_SendCallback send_callback;
} PJRT_SendCallbackInfo;
typedef struct PJRT_RecvCallbackInfo {
  int64_t channel_id; void *user_arg; PJRT_RecvCallback recv_callback;
} PJRT_RecvCallbackInfo;

/* The callbacks are by device. */
PJRT_STRUCT(ExecuteOptions,
  PJRT_SendCallbackInfo **send_callbacks; PJRT_RecvCallbackInfo **recv_callbacks;
  size_t num_send_ops; size_t num_recv_ops;
  int launch_id; const int64_t *non_donatable_input_indices; size_t num_non_donatable_input_indices;
  void *context; const char *call_location; size_t num_tasks; int *task_ids;
  int64_t *incarnation_ids;);

PJRT_ARGS(Error_Destroy, PJRT_Error *error;);
PJRT_ARGS(Error_Message, const PJRT_Error *error; /* out */ PJRT_TEXT(message););
PJRT_ARGS(Error_GetCode, const PJRT_Error *error; /* out */ PJRT_Error_Code code;);

PJRT_ARGS(Plugin_Initialize, );
PJRT_ARGS(Plugin_Attributes, /* out */ const PJRT_NamedValue *attributes; size_t num_attributes;);

typedef void (*PJRT_Event_OnReadyCallback)(PJRT_Error *error, void *user_arg);
PJRT_ARGS(Event_Destroy, PJRT_Event *event;);
PJRT_ARGS(Event_IsReady, PJRT_Event *event; /* out */ bool is_ready;);
PJRT_ARGS(Event_Error, PJRT_Event *event;);
PJRT_ARGS(Event_Await, PJRT_Event *event;);
PJRT_ARGS(Event_OnReady, PJRT_Event *event; PJRT_Event_OnReadyCallback callback; void *user_arg;);

PJRT_ARGS(Client_Create, const PJRT_NamedValue *create_options; size_t num_options;
  void *kv_get_callback; void *kv_get_user_arg; void *kv_put_callback; void *kv_put_user_arg;
  /* out */ PJRT_Client *client; /* in */ void *kv_try_get_callback; void *kv_try_get_user_arg;);
PJRT_ARGS(Client_Destroy, PJRT_Client *client;);
PJRT_ARGS(Client_PlatformName, PJRT_Client *client; /* out */ PJRT_TEXT(platform_name););
PJRT_ARGS(Client_ProcessIndex, PJRT_Client *client; /* out */ int process_index;);
PJRT_ARGS(Client_PlatformVersion, PJRT_Client *client; /* out */ PJRT_TEXT(platform_version););
PJRT_ARGS(Client_Devices, PJRT_Client *client;
  /* out */ PJRT_Device *const *devices; size_t num_devices;);
PJRT_ARGS(Client_AddressableDevices, PJRT_Client *client;
  /* out */ PJRT_Device *const *addressable_devices; size_t num_addressable_devices;);
PJRT_ARGS(Client_LookupDevice, PJRT_Client *client; int id; /* out */ PJRT_Device *device;);
PJRT_ARGS(Client_LookupAddressableDevice, PJRT_Client *client; int local_hardware_id;
  /* out */ PJRT_Device *addressable_device;);
PJRT_ARGS(Client_AddressableMemories, PJRT_Client *client;
  /* out */ PJRT_Memory *const *addressable_memories; size_t num_addressable_memories;);
PJRT_ARGS(Client_Compile, PJRT_Client *client; const PJRT_Program *program;
  PJRT_TEXT(compile_options); /* out */ PJRT_LoadedExecutable *executable;);
PJRT_ARGS(Client_BufferFromHostBuffer, PJRT_Client *client; const void *data; PJRT_Buffer_Type type;
  const int64_t *dims; size_t num_dims; const int64_t *byte_strides; size_t num_byte_strides;
  PJRT_HostBufferSemantics host_buffer_semantics; PJRT_Device *device; PJRT_Memory *memory;
  PJRT_Buffer_MemoryLayout *device_layout;
  /* out */ PJRT_Event *done_with_host_buffer; PJRT_Buffer *buffer;);
PJRT_ARGS(Client_CreateViewOfDeviceBuffer, PJRT_Client *client; void *device_buffer_ptr;
  const int64_t *dims; size_t num_dims; PJRT_Buffer_Type element_type;
  PJRT_Buffer_MemoryLayout *layout; PJRT_Device *device;
  void (*on_delete_callback)(void *device_buffer_ptr, void *user_arg); void *on_delete_callback_arg;
  intptr_t stream; /* out */ PJRT_Buffer *buffer; /* in */ PJRT_Memory *memory;);
PJRT_ARGS(Client_CreateUninitializedBuffer, PJRT_Client *client; const int64_t *shape_dims;
  size_t shape_num_dims; PJRT_Buffer_Type shape_element_type;
  PJRT_Buffer_MemoryLayout *shape_layout; PJRT_Device *device; PJRT_Memory *memory;
  /* out */ PJRT_Buffer *buffer;);
/* The callee fills the caller's list, replica by replica. */
PJRT_ARGS(Client_DefaultDeviceAssignment, PJRT_Client *client; int num_replicas; int num_partitions;
  size_t default_assignment_size; int *default_assignment;);

PJRT_ARGS(DeviceDescription_Id, PJRT_DeviceDescription *device_description; /* out */ int id;);
PJRT_ARGS(DeviceDescription_ProcessIndex, PJRT_DeviceDescription *device_description;
  /* out */ int process_index;);
PJRT_ARGS(DeviceDescription_Attributes, PJRT_DeviceDescription *device_description;
  /* out */ size_t num_attributes; const PJRT_NamedValue *attributes;);
PJRT_ARGS(DeviceDescription_Kind, PJRT_DeviceDescription *device_description;
  /* out */ PJRT_TEXT(device_kind););
PJRT_ARGS(DeviceDescription_DebugString, PJRT_DeviceDescription *device_description;
  /* out */ PJRT_TEXT(debug_string););
PJRT_ARGS(DeviceDescription_ToString, PJRT_DeviceDescription *device_description;
  /* out */ PJRT_TEXT(to_string););

PJRT_ARGS(Device_GetDescription, PJRT_Device *device;
  /* out */ PJRT_DeviceDescription *device_description;);
PJRT_ARGS(Device_IsAddressable, PJRT_Device *device; /* out */ bool is_addressable;);
PJRT_ARGS(Device_LocalHardwareId, PJRT_Device *device; /* out */ int local_hardware_id;);
PJRT_ARGS(Device_AddressableMemories, PJRT_Device *device;
  /* out */ PJRT_Memory *const *memories; size_t num_memories;);
PJRT_ARGS(Device_DefaultMemory, PJRT_Device *device; /* out */ PJRT_Memory *memory;);

PJRT_ARGS(Memory_Id, PJRT_Memory *memory; /* out */ int id;);
PJRT_ARGS(Memory_Kind, PJRT_Memory *memory; /* out */ PJRT_TEXT(kind););
PJRT_ARGS(Memory_Kind_Id, PJRT_Memory *memory; /* out */ int kind_id;);
PJRT_ARGS(Memory_DebugString, PJRT_Memory *memory; /* out */ PJRT_TEXT(debug_string););
PJRT_ARGS(Memory_ToString, PJRT_Memory *memory; /* out */ PJRT_TEXT(to_string););
PJRT_ARGS(Memory_AddressableByDevices, PJRT_Memory *memory;
  /* out */ PJRT_Device *const *devices; size_t num_devices;);

PJRT_ARGS(Executable_Destroy, PJRT_Executable *executable;);
PJRT_ARGS(Executable_Name, PJRT_Executable *executable; /* out */ PJRT_TEXT(executable_name););
PJRT_ARGS(Executable_NumReplicas, PJRT_Executable *executable; /* out */ size_t num_replicas;);
PJRT_ARGS(Executable_NumPartitions, PJRT_Executable *executable; /* out */ size_t num_partitions;);
PJRT_ARGS(Executable_NumOutputs, PJRT_Executable *executable; /* out */ size_t num_outputs;);
PJRT_ARGS(Executable_OutputElementTypes, PJRT_Executable *executable;
  /* out */ PJRT_Buffer_Type *output_types; size_t num_output_types;);
/* The dimensions of all outputs are in one list, and `dim_sizes` are their ranks. */
PJRT_ARGS(Executable_OutputDimensions, PJRT_Executable *executable;
  /* out */ size_t num_outputs; const int64_t *dims; const size_t *dim_sizes;);
PJRT_ARGS(Executable_OutputMemoryKinds, PJRT_Executable *executable;
  /* out */ size_t num_outputs; const char *const *memory_kinds; const size_t *memory_kind_sizes;);
PJRT_ARGS(Executable_Fingerprint, PJRT_Executable *executable;
  /* out */ PJRT_TEXT(executable_fingerprint););
/* With no `code` in the program, it gives the size that the code needs. */
PJRT_ARGS(Executable_OptimizedProgram, PJRT_Executable *executable; PJRT_Program *program;);
PJRT_ARGS(Executable_SizeOfGeneratedCodeInBytes, PJRT_Executable *executable;
  /* out */ int64_t size_in_bytes;);
PJRT_ARGS(Executable_GetCostAnalysis, PJRT_Executable *executable;
  /* out */ size_t num_properties; const PJRT_NamedValue *properties;);
PJRT_ARGS(Executable_GetCompiledMemoryStats, PJRT_Executable *executable;
  /* out */ int64_t generated_code_size_in_bytes; int64_t argument_size_in_bytes;
  int64_t output_size_in_bytes; int64_t alias_size_in_bytes; int64_t temp_size_in_bytes;
  int64_t host_generated_code_size_in_bytes; int64_t host_argument_size_in_bytes;
  int64_t host_output_size_in_bytes; int64_t host_alias_size_in_bytes;
  int64_t host_temp_size_in_bytes; int64_t peak_memory_in_bytes;);
PJRT_ARGS(Executable_Serialize, const PJRT_Executable *executable;
  /* out */ PJRT_TEXT(serialized_bytes); PJRT_SerializedExecutable *serialized_executable;
  void (*serialized_executable_deleter)(PJRT_SerializedExecutable *););
PJRT_ARGS(Executable_DeserializeAndLoad, PJRT_Client *client; PJRT_TEXT(serialized_executable);
  /* out */ PJRT_LoadedExecutable *loaded_executable;
  /* in */ PJRT_TEXT(overridden_serialized_compile_options););

PJRT_ARGS(LoadedExecutable_Destroy, PJRT_LoadedExecutable *executable;);
PJRT_ARGS(LoadedExecutable_Delete, PJRT_LoadedExecutable *executable;);
PJRT_ARGS(LoadedExecutable_IsDeleted, PJRT_LoadedExecutable *executable; /* out */ bool is_deleted;);
PJRT_ARGS(LoadedExecutable_Fingerprint, PJRT_LoadedExecutable *executable;
  /* out */ PJRT_TEXT(executable_fingerprint););
PJRT_ARGS(LoadedExecutable_GetDeviceAssignment, PJRT_LoadedExecutable *executable;
  /* out */ PJRT_TEXT(serialized_bytes); PJRT_DeviceAssignmentSerialized *serialized_device_assignment;
  void (*serialized_device_assignment_deleter)(PJRT_DeviceAssignmentSerialized *););
PJRT_ARGS(LoadedExecutable_GetExecutable, PJRT_LoadedExecutable *loaded_executable;
  /* out */ PJRT_Executable *executable;);
PJRT_ARGS(LoadedExecutable_AddressableDevices, PJRT_LoadedExecutable *executable;
  /* out */ PJRT_Device *const *addressable_devices; size_t num_addressable_devices;);
/* The lists are by device. The callee fills the caller's lists of outputs and of events. */
PJRT_ARGS(LoadedExecutable_Execute, PJRT_LoadedExecutable *executable; PJRT_ExecuteOptions *options;
  PJRT_Buffer *const *const *argument_lists; size_t num_devices; size_t num_args;
  PJRT_Buffer **const *output_lists; PJRT_Event **device_complete_events;
  PJRT_Device *execute_device;);

PJRT_ARGS(Buffer_Destroy, PJRT_Buffer *buffer;);
PJRT_ARGS(Buffer_ElementType, PJRT_Buffer *buffer; /* out */ PJRT_Buffer_Type type;);
PJRT_ARGS(Buffer_Dimensions, PJRT_Buffer *buffer; /* out */ const int64_t *dims; size_t num_dims;);
PJRT_ARGS(Buffer_OnDeviceSizeInBytes, PJRT_Buffer *buffer;
  /* out */ size_t on_device_size_in_bytes;);
PJRT_ARGS(Buffer_Device, PJRT_Buffer *buffer; /* out */ PJRT_Device *device;);
PJRT_ARGS(Buffer_Memory, PJRT_Buffer *buffer; /* out */ PJRT_Memory *memory;);
PJRT_ARGS(Buffer_Delete, PJRT_Buffer *buffer;);
PJRT_ARGS(Buffer_IsDeleted, PJRT_Buffer *buffer; /* out */ bool is_deleted;);
PJRT_ARGS(Buffer_CopyToDevice, PJRT_Buffer *buffer; PJRT_Device *dst_device;
  /* out */ PJRT_Buffer *dst_buffer;);
PJRT_ARGS(Buffer_CopyToMemory, PJRT_Buffer *buffer; PJRT_Memory *dst_memory;
  /* out */ PJRT_Buffer *dst_buffer;);
/* With no `dst`, it gives the size that one needs. */
PJRT_ARGS(Buffer_ToHostBuffer, PJRT_Buffer *src; PJRT_Buffer_MemoryLayout *host_layout; void *dst;
  size_t dst_size; /* out */ PJRT_Event *event;);
PJRT_ARGS(Buffer_IsOnCpu, PJRT_Buffer *buffer; /* out */ bool is_on_cpu;);
PJRT_ARGS(Buffer_ReadyEvent, PJRT_Buffer *buffer; /* out */ PJRT_Event *event;);
PJRT_ARGS(Buffer_IncreaseExternalReferenceCount, PJRT_Buffer *buffer;);
PJRT_ARGS(Buffer_DecreaseExternalReferenceCount, PJRT_Buffer *buffer;);
PJRT_ARGS(Buffer_OpaqueDeviceMemoryDataPointer, PJRT_Buffer *buffer;
  /* out */ void *device_memory_ptr;);
PJRT_ARGS(Buffer_UnsafePointer, PJRT_Buffer *buffer; /* out */ uintptr_t buffer_pointer;);
PJRT_ARGS(Buffer_UnpaddedDimensions, PJRT_Buffer *buffer;
  /* out */ const int64_t *unpadded_dims; size_t num_dims;);
PJRT_ARGS(Buffer_DynamicDimensionIndices, PJRT_Buffer *buffer;
  /* out */ const size_t *dynamic_dim_indices; size_t num_dynamic_dims;);

PJRT_ARGS(CopyToDeviceStream_Destroy, PJRT_CopyToDeviceStream *stream;);
PJRT_ARGS(CopyToDeviceStream_AddChunk, PJRT_CopyToDeviceStream *stream; PJRT_Chunk *chunk;
  /* out */ PJRT_Event *transfer_complete;);
PJRT_ARGS(CopyToDeviceStream_TotalBytes, PJRT_CopyToDeviceStream *stream;
  /* out */ int64_t total_bytes;);
PJRT_ARGS(CopyToDeviceStream_GranuleSize, PJRT_CopyToDeviceStream *stream;
  /* out */ int64_t granule_size_in_bytes;);
PJRT_ARGS(CopyToDeviceStream_CurrentBytes, PJRT_CopyToDeviceStream *stream;
  /* out */ int64_t current_bytes;);

/* The functions that can fail, in the table's order. X marks those whose struct is above, all of
 * which kiln's client serves; _ marks the rest. */
#define PJRT_FUNCTIONS(X, _)                                                                       \
  X(Error_GetCode) X(Plugin_Initialize) X(Plugin_Attributes)                                       \
  X(Event_Destroy) X(Event_IsReady) X(Event_Error) X(Event_Await) X(Event_OnReady)                 \
  X(Client_Create) X(Client_Destroy) X(Client_PlatformName) X(Client_ProcessIndex)                 \
  X(Client_PlatformVersion) X(Client_Devices) X(Client_AddressableDevices) X(Client_LookupDevice)  \
  X(Client_LookupAddressableDevice) X(Client_AddressableMemories) X(Client_Compile)                \
  X(Client_DefaultDeviceAssignment) X(Client_BufferFromHostBuffer)                                 \
  X(DeviceDescription_Id) X(DeviceDescription_ProcessIndex) X(DeviceDescription_Attributes)        \
  X(DeviceDescription_Kind) X(DeviceDescription_DebugString) X(DeviceDescription_ToString)         \
  X(Device_GetDescription) X(Device_IsAddressable) X(Device_LocalHardwareId)                       \
  X(Device_AddressableMemories) X(Device_DefaultMemory) _(Device_MemoryStats)                      \
  X(Memory_Id) X(Memory_Kind) X(Memory_DebugString) X(Memory_ToString)                             \
  X(Memory_AddressableByDevices)                                                                   \
  X(Executable_Destroy) X(Executable_Name) X(Executable_NumReplicas) X(Executable_NumPartitions)   \
  X(Executable_NumOutputs) X(Executable_SizeOfGeneratedCodeInBytes) X(Executable_GetCostAnalysis)  \
  X(Executable_OutputMemoryKinds) X(Executable_OptimizedProgram) X(Executable_Serialize)           \
  X(LoadedExecutable_Destroy) X(LoadedExecutable_GetExecutable)                                    \
  X(LoadedExecutable_AddressableDevices) X(LoadedExecutable_Delete) X(LoadedExecutable_IsDeleted)  \
  X(LoadedExecutable_Execute) X(Executable_DeserializeAndLoad) X(LoadedExecutable_Fingerprint)     \
  X(Buffer_Destroy) X(Buffer_ElementType) X(Buffer_Dimensions) X(Buffer_UnpaddedDimensions)        \
  X(Buffer_DynamicDimensionIndices) _(Buffer_GetMemoryLayout) X(Buffer_OnDeviceSizeInBytes)        \
  X(Buffer_Device) X(Buffer_Memory) X(Buffer_Delete) X(Buffer_IsDeleted) X(Buffer_CopyToDevice)    \
  X(Buffer_ToHostBuffer) X(Buffer_IsOnCpu) X(Buffer_ReadyEvent) X(Buffer_UnsafePointer)            \
  X(Buffer_IncreaseExternalReferenceCount) X(Buffer_DecreaseExternalReferenceCount)                \
  X(Buffer_OpaqueDeviceMemoryDataPointer)                                                          \
  X(CopyToDeviceStream_Destroy) X(CopyToDeviceStream_AddChunk) X(CopyToDeviceStream_TotalBytes)    \
  X(CopyToDeviceStream_GranuleSize) X(CopyToDeviceStream_CurrentBytes)                             \
  _(TopologyDescription_Create) _(TopologyDescription_Destroy) _(TopologyDescription_PlatformName) \
  _(TopologyDescription_PlatformVersion) _(TopologyDescription_GetDeviceDescriptions)              \
  _(TopologyDescription_Serialize) _(TopologyDescription_Attributes) _(Compile)                    \
  X(Executable_OutputElementTypes) X(Executable_OutputDimensions) X(Buffer_CopyToMemory)           \
  X(Client_CreateViewOfDeviceBuffer) X(Executable_Fingerprint) _(Client_TopologyDescription)       \
  X(Executable_GetCompiledMemoryStats) X(Memory_Kind_Id)                                           \
  _(ExecuteContext_Create) _(ExecuteContext_Destroy) _(Buffer_CopyRawToHost)                       \
  _(AsyncHostToDeviceTransferManager_Destroy) _(AsyncHostToDeviceTransferManager_TransferData)     \
  _(Client_CreateBuffersForAsyncHostToDevice) _(AsyncHostToDeviceTransferManager_RetrieveBuffer)   \
  _(AsyncHostToDeviceTransferManager_Device) _(AsyncHostToDeviceTransferManager_BufferCount)       \
  _(AsyncHostToDeviceTransferManager_BufferSize)                                                   \
  _(AsyncHostToDeviceTransferManager_SetBufferError)                                               \
  _(AsyncHostToDeviceTransferManager_AddMetadata) _(Client_DmaMap) _(Client_DmaUnmap)              \
  X(Client_CreateUninitializedBuffer) _(Client_UpdateGlobalProcessInfo)                            \
  _(TopologyDescription_Deserialize) _(Client_CreateAliasBuffer) _(Client_FulfillAliasBuffer)      \
  X(LoadedExecutable_GetDeviceAssignment)

#define PJRT_SKIP(function)
#define PJRT_OPAQUE_ARGS(function) typedef struct PJRT_##function##_Args PJRT_##function##_Args;
PJRT_FUNCTIONS(PJRT_SKIP, PJRT_OPAQUE_ARGS)

/* A function gives NULL, or an error that its caller must destroy. */
#define PJRT_SLOT(function) PJRT_Error *(*PJRT_##function)(PJRT_##function##_Args *);
PJRT_STRUCT(Api, PJRT_Api_Version pjrt_api_version;
  void (*PJRT_Error_Destroy)(PJRT_Error_Destroy_Args *);
  void (*PJRT_Error_Message)(PJRT_Error_Message_Args *);
  PJRT_FUNCTIONS(PJRT_SLOT, PJRT_SLOT));
// clang-format on
