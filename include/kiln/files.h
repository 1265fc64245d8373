/* Tensors in NumPy's files: .npy for one, and .npz for several with names. */
#ifndef KILN_FILES_H
#define KILN_FILES_H

#include "kiln/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An open file of either kind, which is told by its content. One thread at a time. */
typedef struct kiln_array_file kiln_array_file;

/* Both read the arrays' headers and none of their elements, so a caller can refuse an array before
 * it costs anything. A damaged file is KILN_IO_ERROR, and one of objects, records or strings is
 * KILN_UNSUPPORTED. `data` must outlive the file. Messages do not repeat the path. */
KILN_API kiln_status kiln_array_file_open(const char *path, kiln_array_file **out, kiln_error *err);
KILN_API kiln_status kiln_array_file_open_memory(const void *data, size_t size,
                                                 kiln_array_file **out, kiln_error *err);
KILN_API void kiln_array_file_release(kiln_array_file *file);

typedef struct kiln_array_info {
  const char *name; /* as NumPy gives it, without ".npy"; "" for the array of a .npy file */
  kiln_type type;
  /* The file says only that an element is one byte, as it does for most of ml_dtypes' types. `type`
   * then has KILN_U8. Two such bytes are taken for a bf16. */
  bool is_untyped;
} kiln_array_info;

/* In the file's order, and valid as long as the file. NULL past the last. */
KILN_API const kiln_array_info *kiln_array_file_at(const kiln_array_file *file, size_t index);

/* `untyped_as` is the element type of an untyped array, which must be one that NumPy lacks. Other
 * arrays ignore it: nothing is converted. */
KILN_API kiln_status kiln_array_file_read(kiln_array_file *file, size_t index,
                                          kiln_dtype untyped_as, kiln_context *context,
                                          kiln_device_id device_id, kiln_tensor **out,
                                          kiln_error *err);

/* This struct will not grow. */
typedef struct kiln_named_tensor {
  const char *name; /* NULL means "arr_N", where N is its position */
  const kiln_tensor *tensor;
} kiln_named_tensor;

/* Writes a .npz file, or a .npy file of one tensor if the path ends so. Its bytes depend on the
 * names and tensors alone. The old file stays whole until the new one is safely on the disk. A
 * symbolic link is followed, and a pipe or a device is simply written. */
KILN_API kiln_status kiln_arrays_save(const char *path, const kiln_named_tensor *arrays,
                                      size_t count, kiln_error *err);

/* Writes the bytes of such a .npz file to a descriptor, which need not seek. */
KILN_API kiln_status kiln_arrays_write(int fd, const kiln_named_tensor *arrays, size_t count,
                                       kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
