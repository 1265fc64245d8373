/* How calls report failure. */
#ifndef KILN_STATUS_H
#define KILN_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

#define KILN_API __attribute__((visibility("default")))

/* Later releases may add codes. */
typedef enum kiln_status {
  KILN_OK = 0,
  KILN_INVALID_ARGUMENT = 1, /* a wrong call, flag, name or input */
  KILN_INVALID_PROGRAM = 2,  /* a syntax or type error */
  KILN_UNSUPPORTED = 3,      /* valid, but beyond what kiln does */
  KILN_NOT_FOUND = 4,        /* no such device, function or cached code */
  KILN_OUT_OF_MEMORY = 5,
  KILN_IO_ERROR = 6,
  KILN_INTERNAL = 7, /* a fault in kiln or LLVM */
  KILN_CANCELLED = 8,
  KILN_FAILED_PRECONDITION = 9, /* such as an empty variable, or a failed shape assertion */
  KILN_EXTERNAL = 10,           /* a plugin, host function or custom device failed */
} kiln_status;

/* The caller owns the storage, so reporting a failure cannot itself fail. It needs no
 * initialising, and is written only on failure. */
typedef struct kiln_error {
  kiln_status status;
  char message[1020]; /* NUL-terminated; may hold several lines */
} kiln_error;

/* The library's version, such as "0.1.0". Static storage. */
KILN_API const char *kiln_version(void);

#ifdef __cplusplus
}
#endif

#endif
