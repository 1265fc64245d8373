/* A stand-in for cuBLAS's products of matrices, which queues them on the stand-in driver. */
#include <stdlib.h>

#include "tests/gpu/driver/stand_in.h"

enum { INVALID_VALUE = 7, EXECUTION_FAILED = 13, NOT_SUPPORTED = 15 };

struct cublas_s {
  cu_stream stream;
  void *workspace;
  size_t workspace_bytes;
};

unsigned cublasCreate_v2(cublas *out) {
  unsigned code = stand_in_note(__func__);
  if (code) return code;
  if (!stand_in_depth()) stand_in_misuse("cuBLAS was started with no current context");
  *out = calloc(1, sizeof **out);
  return *out ? BLAS_OK : BLAS_OUT_OF_MEMORY;
}

unsigned cublasDestroy_v2(cublas handle) {
  free(handle);
  return stand_in_note(__func__);
}

unsigned cublasSetStream_v2(cublas handle, cu_stream s) {
  unsigned code = stand_in_note(__func__);
  if (!code) *handle = (struct cublas_s){.stream = s};
  return code;
}

unsigned cublasSetWorkspace_v2(cublas handle, void *workspace, size_t size) {
  unsigned code = (uintptr_t)workspace % 256 ? INVALID_VALUE : stand_in_note(__func__);
  if (!code) *handle = (struct cublas_s){handle->stream, workspace, size};
  return code;
}

typedef struct operand {
  const void *address;
  int64_t row_stride, column_stride, batch_stride;
} operand;

typedef struct product {
  struct cublas_s handle;
  int64_t m, n, k, batch;
  operand a, b, c;
  bool is_wide, is_tf32;
} product;

static char *reach(const product *p, operand o, int64_t rows, int64_t columns) {
  int64_t last =
      (rows - 1) * o.row_stride + (columns - 1) * o.column_stride + (p->batch - 1) * o.batch_stride;
  return stand_in_bytes(o.address, (size_t)(last + 1) * (p->is_wide ? 8 : 4));
}

static int64_t position(operand o, int64_t batch, int64_t row, int64_t column) {
  return batch * o.batch_stride + row * o.row_stride + column * o.column_stride;
}

/* TF32 has 13 bits fewer. */
static double element(const product *p, const void *data, int64_t index) {
  if (p->is_wide) return ((const double *)data)[index];
  union {
    float value;
    uint32_t bits;
  } x = {((const float *)data)[index]};
  if (p->is_tf32) x.bits &= ~UINT32_C(0x1fff);
  return x.value;
}

static bool multiply(const void *data) {
  const product *p = data;
  const void *a = reach(p, p->a, p->m, p->k), *b = reach(p, p->b, p->k, p->n);
  void *c = reach(p, p->c, p->m, p->n);
  if (!a || !b || !c || !stand_in_bytes(p->handle.workspace, p->handle.workspace_bytes))
    return false;
  for (int64_t at = 0; at < p->batch * p->m * p->n; at++) {
    int64_t i = at % p->m, j = at / p->m % p->n, batch = at / p->m / p->n;
    double sum = 0;
    for (int64_t k = 0; k < p->k; k++)
      sum +=
          element(p, a, position(p->a, batch, i, k)) * element(p, b, position(p->b, batch, k, j));
    if (p->is_wide)
      ((double *)c)[position(p->c, batch, i, j)] = sum;
    else
      ((float *)c)[position(p->c, batch, i, j)] = (float)sum;
  }
  return true;
}

static operand operand_of(const void *address, unsigned form, int stride, long long batch_stride) {
  bool is_plain = form == BLAS_PLAIN;
  return (operand){address, is_plain ? 1 : stride, is_plain ? stride : 1, batch_stride};
}

static double scalar_of(const void *value, bool is_wide) {
  return is_wide ? *(const double *)value : *(const float *)value;
}

unsigned cublasGemmStridedBatchedEx(cublas handle, unsigned a_form, unsigned b_form, int m, int n,
                                    int k, const void *alpha, const void *a, unsigned a_type,
                                    int a_stride, long long a_batch_stride, const void *b,
                                    unsigned b_type, int b_stride, long long b_batch_stride,
                                    const void *beta, void *c, unsigned c_type, int c_stride,
                                    long long c_batch_stride, int batch, unsigned compute_type,
                                    int algorithm) {
  unsigned code = stand_in_note("product");
  if (code) return code;
  if (!handle->stream || !handle->workspace)
    stand_in_misuse("cuBLAS lacks a stream or a workspace");
  if (m < 1 || n < 1 || k < 1 || batch < 1 || a_stride < (a_form == BLAS_PLAIN ? m : k) ||
      b_stride < (b_form == BLAS_PLAIN ? k : n) || c_stride < m)
    return INVALID_VALUE;
  bool is_wide = compute_type == BLAS_COMPUTE_F64, is_tf32 = compute_type == BLAS_COMPUTE_TF32;
  unsigned type = is_wide ? BLAS_F64 : BLAS_F32;
  if ((!is_wide && !is_tf32 && compute_type != BLAS_COMPUTE_F32) || a_type != type ||
      b_type != type || c_type != type || algorithm != BLAS_ANY_ALGORITHM ||
      scalar_of(alpha, is_wide) != 1 || scalar_of(beta, is_wide) != 0)
    return NOT_SUPPORTED;
  product p = {*handle,
               m,
               n,
               k,
               batch,
               operand_of(a, a_form, a_stride, a_batch_stride),
               operand_of(b, b_form, b_stride, b_batch_stride),
               operand_of(c, BLAS_PLAIN, c_stride, c_batch_stride),
               is_wide,
               is_tf32};
  return stand_in_queue(handle->stream, multiply, &p, sizeof p) ? EXECUTION_FAILED : BLAS_OK;
}

unsigned cublasGemmEx(cublas handle, unsigned a_form, unsigned b_form, int m, int n, int k,
                      const void *alpha, const void *a, unsigned a_type, int a_stride,
                      const void *b, unsigned b_type, int b_stride, const void *beta, void *c,
                      unsigned c_type, int c_stride, unsigned compute_type, int algorithm) {
  return cublasGemmStridedBatchedEx(handle, a_form, b_form, m, n, k, alpha, a, a_type, a_stride, 0,
                                    b, b_type, b_stride, 0, beta, c, c_type, c_stride, 0, 1,
                                    compute_type, algorithm);
}
