/* The parts of the CUDA driver's and cuBLAS's binary interfaces that kiln uses, as of CUDA 12.0.
 *
 * A function keeps its symbol for ever, and a changed one gets a new symbol with a suffix, which
 * NVIDIA's headers hide behind a macro. So the lists give both the symbol and the release that
 * introduced it, by which tests/devices/abi.c finds the published signature. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CU_OLDEST_VERSION = 12000 }; /* 1000 * major + 10 * minor */

typedef unsigned cu_result;
typedef int cu_device;
typedef unsigned long long cu_address;
typedef struct cu_context_s *cu_context;
typedef struct cu_stream_s *cu_stream; /* NULL is the legacy default stream */
typedef struct cu_event_s *cu_event;
typedef struct cu_pool_s *cu_pool;
typedef struct cu_linker_s *cu_linker;
typedef struct cu_module_s *cu_module;
typedef struct cu_function_s *cu_function;
typedef struct cu_graph_s *cu_graph;
typedef struct cu_node_s *cu_node;
typedef struct cu_executable_s *cu_executable;
typedef struct cublas_s *cublas;

/* X(kiln's name, NVIDIA's, value) */
#define CU_CONSTANTS(X)                                                                            \
  X(CU_OK, CUDA_SUCCESS, 0)                                                                        \
  X(CU_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE, 1)                                                 \
  X(CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                 \
  X(CU_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                                                       \
  X(CU_ECC_UNCORRECTABLE, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                       \
  X(CU_NOT_READY, CUDA_ERROR_NOT_READY, 600)                                                       \
  X(CU_ILLEGAL_ADDRESS, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                           \
  X(CU_LAUNCH_TIMEOUT, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                             \
  X(CU_ASSERT, CUDA_ERROR_ASSERT, 710)                                                             \
  X(CU_STACK_ERROR, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                          \
  X(CU_LAUNCH_FAILED, CUDA_ERROR_LAUNCH_FAILED, 719)                                               \
  X(CU_SM_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                 \
  X(CU_SM_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                 \
  X(CU_HAS_POOLS, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                                 \
  X(CU_BLOCKING, CU_STREAM_DEFAULT, 0)                                                             \
  X(CU_NON_BLOCKING, CU_STREAM_NON_BLOCKING, 1)                                                    \
  X(CU_UNTIMED, CU_EVENT_DISABLE_TIMING, 2)                                                        \
  X(CU_MAPPED, CU_MEMHOSTALLOC_DEVICEMAP, 2)                                                       \
  X(CU_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                   \
  X(CU_ON_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                  \
  X(CU_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                                    \
  X(CU_POINTER_MEMORY, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                        \
  X(CU_POINTER_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                    \
  X(CU_DEVICE_MEMORY, CU_MEMORYTYPE_DEVICE, 2)                                                     \
  X(CU_ERROR_LOG, CU_JIT_ERROR_LOG_BUFFER, 5)                                                      \
  X(CU_ERROR_LOG_SIZE, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                      \
  X(CU_INPUT_PTX, CU_JIT_INPUT_PTX, 1)                                                             \
  X(CU_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                         \
  X(BLAS_OK, CUBLAS_STATUS_SUCCESS, 0)                                                             \
  X(BLAS_OUT_OF_MEMORY, CUBLAS_STATUS_ALLOC_FAILED, 3)                                             \
  X(BLAS_PLAIN, CUBLAS_OP_N, 0)                                                                    \
  X(BLAS_TRANSPOSED, CUBLAS_OP_T, 1)                                                               \
  X(BLAS_F32, CUDA_R_32F, 0)                                                                       \
  X(BLAS_F64, CUDA_R_64F, 1)                                                                       \
  X(BLAS_COMPUTE_F32, CUBLAS_COMPUTE_32F, 68)                                                      \
  X(BLAS_COMPUTE_F64, CUBLAS_COMPUTE_64F, 70)                                                      \
  X(BLAS_COMPUTE_TF32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                           \
  X(BLAS_ANY_ALGORITHM, CUBLAS_GEMM_DEFAULT, -1)

#define CU_DEFINE(name, theirs, value) name = (value),
enum { CU_CONSTANTS(CU_DEFINE) };
#undef CU_DEFINE

typedef struct cu_uuid {
  unsigned char bytes[16];
} cu_uuid;

typedef struct cu_pool_properties {
  unsigned allocation_type, handle_types, location_type;
  cu_device location;
  void *reserved[9]; /* zero */
} cu_pool_properties;

typedef struct cu_kernel_node {
  cu_function function;
  unsigned grid[3], block[3], shared_bytes;
  void **parameters, **extra;
  void *kernel; /* these two are ignored if there is a function */
  cu_context context;
} cu_kernel_node;

typedef struct cu_update_outcome {
  unsigned reason;
  cu_node node, from_node;
} cu_update_outcome;

/* X(kiln's name, NVIDIA's, the symbol's suffix, release, parameters...) */
// clang-format off
#define CU_FUNCTIONS(X)                                                                            \
  X(version, cuDriverGetVersion, , 2020, int *out)                                                 \
  X(error_name, cuGetErrorName, , 6000, cu_result code, const char **out)                          \
  X(error_text, cuGetErrorString, , 6000, cu_result code, const char **out)                        \
  X(init, cuInit, , 2000, unsigned flags)                                                          \
                                                                                                   \
  X(device_count, cuDeviceGetCount, , 2000, int *out)                                              \
  X(device_get, cuDeviceGet, , 2000, cu_device *out, int ordinal)                                  \
  X(device_name, cuDeviceGetName, , 2000, char *out, int capacity, cu_device d)                    \
  X(device_bus, cuDeviceGetPCIBusId, , 4010, char *out, int capacity, cu_device d)                 \
  X(device_uuid, cuDeviceGetUuid, _v2, 11040, cu_uuid *out, cu_device d)                           \
  X(device_card_uuid, cuDeviceGetUuid, , 9020, cu_uuid *out, cu_device d)                          \
  X(device_memory, cuDeviceTotalMem, _v2, 3020, size_t *out, cu_device d)                          \
  X(device_attribute, cuDeviceGetAttribute, , 2000, int *out, unsigned which, cu_device d)         \
                                                                                                   \
  X(context_retain, cuDevicePrimaryCtxRetain, , 7000, cu_context *out, cu_device d)                \
  X(context_release, cuDevicePrimaryCtxRelease, _v2, 11000, cu_device d)                           \
  X(context_push, cuCtxPushCurrent, _v2, 4000, cu_context c)                                       \
  X(context_pop, cuCtxPopCurrent, _v2, 4000, cu_context *out)                                      \
                                                                                                   \
  X(stream_create, cuStreamCreate, , 2000, cu_stream *out, unsigned flags)                         \
  X(stream_destroy, cuStreamDestroy, _v2, 4000, cu_stream s)                                       \
  X(stream_finish, cuStreamSynchronize, , 2000, cu_stream s)                                       \
  X(event_create, cuEventCreate, , 2000, cu_event *out, unsigned flags)                            \
  X(event_destroy, cuEventDestroy, _v2, 4000, cu_event e)                                          \
  X(event_record, cuEventRecord, , 2000, cu_event e, cu_stream s)                                  \
  X(event_poll, cuEventQuery, , 2000, cu_event e)                                                  \
  X(event_wait, cuEventSynchronize, , 2000, cu_event e)                                            \
                                                                                                   \
  X(allocate, cuMemAlloc, _v2, 3020, cu_address *out, size_t size)                                 \
  X(deallocate, cuMemFree, _v2, 3020, cu_address block)                                            \
  X(pool_create, cuMemPoolCreate, , 11020, cu_pool *out, const cu_pool_properties *properties)     \
  X(pool_destroy, cuMemPoolDestroy, , 11020, cu_pool p)                                            \
  X(pool_set, cuMemPoolSetAttribute, , 11020, cu_pool p, unsigned which, void *value)              \
  X(pool_trim, cuMemPoolTrimTo, , 11020, cu_pool p, size_t kept)                                   \
  X(pool_allocate, cuMemAllocFromPoolAsync, , 11020,                                               \
    cu_address *out, size_t size, cu_pool p, cu_stream s)                                          \
  X(pool_deallocate, cuMemFreeAsync, , 11020, cu_address block, cu_stream s)                       \
  X(pinned_allocate, cuMemHostAlloc, , 2020, void **out, size_t size, unsigned flags)              \
  X(pinned_deallocate, cuMemFreeHost, , 2000, void *block)                                         \
  X(pointer_attribute, cuPointerGetAttribute, , 4000, void *out, unsigned which, cu_address a)     \
                                                                                                   \
  X(copy_in, cuMemcpyHtoDAsync, _v2, 3020,                                                         \
    cu_address to, const void *from, size_t size, cu_stream s)                                     \
  X(copy_out, cuMemcpyDtoHAsync, _v2, 3020, void *to, cu_address from, size_t size, cu_stream s)   \
  X(copy_within, cuMemcpyDtoDAsync, _v2, 3020,                                                     \
    cu_address to, cu_address from, size_t size, cu_stream s)                                      \
  X(copy_between, cuMemcpyPeerAsync, , 4000, cu_address to, cu_context to_context,                 \
    cu_address from, cu_context from_context, size_t size, cu_stream s)                            \
                                                                                                   \
  X(linker_create, cuLinkCreate, _v2, 6050,                                                        \
    unsigned count, unsigned *options, void **values, cu_linker *out)                              \
  X(linker_add, cuLinkAddData, _v2, 6050, cu_linker l, unsigned kind, void *data, size_t size,     \
    const char *name, unsigned count, unsigned *options, void **values)                            \
  X(linker_finish, cuLinkComplete, , 5050, cu_linker l, void **cubin, size_t *size)                \
  X(linker_destroy, cuLinkDestroy, , 5050, cu_linker l)                                            \
  X(module_load, cuModuleLoadData, , 2000, cu_module *out, const void *image)                      \
  X(module_unload, cuModuleUnload, , 2000, cu_module m)                                            \
  X(module_function, cuModuleGetFunction, , 2000,                                                  \
    cu_function *out, cu_module m, const char *name)                                               \
  X(launch, cuLaunchKernel, , 4000, cu_function f, unsigned grid_x, unsigned grid_y,               \
    unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,  \
    cu_stream s, void **parameters, void **extra)                                                  \
                                                                                                   \
  X(capture_begin, cuStreamBeginCapture, _v2, 10010, cu_stream s, unsigned mode)                   \
  X(capture_end, cuStreamEndCapture, , 10000, cu_stream s, cu_graph *out)                          \
  X(capture_state, cuStreamGetCaptureInfo, _v2, 11030, cu_stream s, unsigned *status,              \
    uint64_t *id, cu_graph *graph, const cu_node **last_nodes, size_t *count)                      \
  X(graph_destroy, cuGraphDestroy, , 10000, cu_graph g)                                            \
  X(graph_instantiate, cuGraphInstantiateWithFlags, , 11040,                                       \
    cu_executable *out, cu_graph g, unsigned long long flags)                                      \
  X(executable_destroy, cuGraphExecDestroy, , 10000, cu_executable e)                              \
  X(executable_launch, cuGraphLaunch, , 10000, cu_executable e, cu_stream s)                       \
  X(executable_update, cuGraphExecUpdate, _v2, 12000,                                              \
    cu_executable e, cu_graph g, cu_update_outcome *outcome)                                       \
  X(executable_set_kernel, cuGraphExecKernelNodeSetParams, _v2, 12000,                             \
    cu_executable e, cu_node n, const cu_kernel_node *kernel)

/* X(kiln's name, the symbol, parameters...) */
#define CUBLAS_FUNCTIONS(X)                                                                        \
  X(create, cublasCreate_v2, cublas *out)                                                          \
  X(destroy, cublasDestroy_v2, cublas handle)                                                      \
  X(set_stream, cublasSetStream_v2, cublas handle, cu_stream s)                                    \
  X(set_workspace, cublasSetWorkspace_v2, cublas handle, void *workspace, size_t size)             \
  X(multiply, cublasGemmEx, cublas handle, unsigned a_form, unsigned b_form,                       \
    int m, int n, int k, const void *alpha, const void *a, unsigned a_type, int a_stride,          \
    const void *b, unsigned b_type, int b_stride, const void *beta,                                \
    void *c, unsigned c_type, int c_stride, unsigned compute_type, int algorithm)                  \
  X(multiply_batch, cublasGemmStridedBatchedEx, cublas handle, unsigned a_form, unsigned b_form,   \
    int m, int n, int k, const void *alpha,                                                        \
    const void *a, unsigned a_type, int a_stride, long long a_batch_stride,                        \
    const void *b, unsigned b_type, int b_stride, long long b_batch_stride, const void *beta,      \
    void *c, unsigned c_type, int c_stride, long long c_batch_stride,                              \
    int batch, unsigned compute_type, int algorithm)
// clang-format on
