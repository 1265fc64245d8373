/* The file is a JSON array with an event on each line. Viewers accept it without the closing
 * bracket, so the trace of a process that was killed or never released its context still opens. */
#include "base/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fork.h"

/* The lock is the stream's own, which a forked child never inherits locked. */
struct trace {
  FILE *file;
  uint32_t generation; /* of the process that opened it, and alone closes the array */
  bool has_failed;
};

kiln_status trace_open(const char *path, trace **out, kiln_error *err) {
  trace *t = malloc(sizeof *t);
  if (!t) return FAIL_NO_MEMORY(err);
  *t = (trace){fopen(path, "we"), fork_generation(), false};
  if (!t->file) {
    error_set(err, KILN_IO_ERROR, "cannot write the trace %s: %s", path, strerror(errno));
    free(t);
    return KILN_IO_ERROR;
  }
  fprintf(t->file, "[{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,", getpid());
  fputs("\"args\":{\"name\":\"kiln\"}}", t->file);
  fflush(t->file); /* or a forked child would write it again */
  *out = t;
  return KILN_OK;
}

void trace_close(trace *t) {
  if (!t) return;
  if (t->generation == fork_generation()) fputs("\n]\n", t->file);
  fclose(t->file);
  free(t);
}

/* The bytes of the character that `at` starts with, or 0 if they are not UTF-8. */
static size_t character_size(const unsigned char *at) {
  if (*at < 0x80) return 1;
  if (*at < 0xc2 || *at > 0xf4) return 0;
  size_t size = 2 + (*at >= 0xe0) + (*at >= 0xf0);
  uint32_t code = *at & (0x7f >> size);
  for (size_t i = 1; i < size; i++) {
    if ((at[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3f);
  }
  static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= least[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

static void put_escaped(FILE *file, const char *text) {
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    size_t size = character_size(at);
    if (!size)
      fputc('?', file);
    else if (*at < ' ' || *at == '"' || *at == '\\')
      fprintf(file, "\\u%04x", *at);
    else
      fwrite(at, 1, size, file);
    at += size ? size : 1;
  }
}

/* In microseconds. "%f" would follow the application's locale. */
static void put_time(FILE *file, const char *field, int64_t ns) {
  fprintf(file, "\"%s\":%" PRId64 ".%03" PRId64 ",", field, ns / 1000, ns % 1000);
}

static void put_event(FILE *file, const kiln_event_info *event) {
  fprintf(file, ",\n{\"name\":\"%s\",\"cat\":\"kiln\",\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,",
          kiln_event_name(event->kind), event->duration_ns ? 'X' : 'i', getpid(), gettid());
  put_time(file, "ts", event->start_ns);
  if (event->duration_ns) put_time(file, "dur", event->duration_ns);
  fprintf(file, "\"args\":{\"key\":\"%s\",\"message\":\"", event->key);
  put_escaped(file, event->message);
  fputs("\"}}", file);
}

kiln_status trace_write(trace *t, const kiln_event_info *event, kiln_error *err) {
  kiln_status status = KILN_OK;
  flockfile(t->file);
  if (!t->has_failed) {
    put_event(t->file, event);
    t->has_failed = fflush(t->file) != 0 || ferror(t->file);
    if (t->has_failed)
      status = FAIL(err, KILN_IO_ERROR, "cannot write the trace: %s", strerror(errno));
  }
  funlockfile(t->file);
  return status;
}
