/* serialised = header artifact options text
 *
 * The options say where it ran, and the text is the program as it was given. A hosted client's has
 * no text. */
#include <stdlib.h>
#include <string.h>

#include "base/plan.h"
#include "launcher/pjrt/plugin/executable.h"

#define MAGIC "kilnexe"
enum { FORMAT_VERSION = 1 };

typedef struct header {
  digest checksum; /* of all that follows it */
  digest key;      /* of the artifact's signature, which covers kiln's build and the target */
  char magic[sizeof MAGIC];
  uint32_t version, options_size;
  uint64_t artifact_size, text_size;
} header;
_Static_assert(sizeof(header) == PLAN_ALIGNMENT, "the artifact is aligned as the header is");

static digest checksum_of(const char *data, size_t size) {
  return digest_of(data + sizeof(digest), size - sizeof(digest));
}

static void free_serialised(PJRT_SerializedExecutable *serialised) {
  free(serialised);
}

static kiln_status pack(PJRT_Executable_Serialize_Args *args, const bytes *options,
                        kiln_error *err) {
  TRY(bytes_check(options, err));
  const PJRT_Executable *e = args->executable;
  header h = {
      {0},           e->key, MAGIC, FORMAT_VERSION, (uint32_t)options->size, e->artifact->size,
      e->source_size};
  size_t size = sizeof h + h.artifact_size + h.options_size + h.text_size;
  char *data = malloc(size), *at = data;
  if (!data) return FAIL_NO_MEMORY(err);
  at = mempcpy(at, &h, sizeof h);
  at = mempcpy(at, e->artifact->data, h.artifact_size);
  at = mempcpy(at, options->data, h.options_size);
  if (h.text_size) memcpy(at, e->source, h.text_size);
  h.checksum = checksum_of(data, size);
  memcpy(data, &h, sizeof h);
  args->serialized_bytes = data;
  args->serialized_bytes_size = size;
  args->serialized_executable = (PJRT_SerializedExecutable *)data;
  args->serialized_executable_deleter = free_serialised;
  return KILN_OK;
}

static kiln_status serialise(PJRT_Executable_Serialize_Args *args, kiln_error *err) {
  bytes options = {0};
  placement_write_options(&args->executable->placement, &options);
  kiln_status status = pack(args, &options, err);
  bytes_free(&options);
  return status;
}

static kiln_status read_header(const char *data, size_t size, header *h, kiln_error *err) {
  *h = (header){0};
  if (size >= sizeof *h) memcpy(h, data, sizeof *h);
  if (memcmp(h->magic, MAGIC, sizeof MAGIC) != 0)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the executable was not serialised by kiln");
  if (h->version != FORMAT_VERSION)
    return FAIL(err, KILN_UNSUPPORTED, "the executable was serialised in format %u, and not in %d",
                h->version, FORMAT_VERSION);
  if (h->artifact_size > size || h->text_size > size ||
      sizeof *h + h->artifact_size + h->options_size + h->text_size != size)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the serialised executable has the wrong length");
  return KILN_OK;
}

static kiln_status deserialise(PJRT_Executable_DeserializeAndLoad_Args *args, kiln_error *err) {
  const char *data = args->serialized_executable;
  size_t size = args->serialized_executable_size;
  hosted_executable *host = own_extension_in(args->extension_start);
  header h;
  TRY(read_header(data, size, &h, err));
  if (!host && !digest_equal(h.checksum, checksum_of(data, size))) /* a host's store has its own */
    return FAIL(err, KILN_INVALID_ARGUMENT, "the serialised executable is damaged");
  const char *options = data + sizeof h + h.artifact_size;
  executable_source source = {options,
                              options + h.options_size,
                              h.options_size,
                              h.text_size,
                              h.key,
                              {(char *)data + sizeof h, h.artifact_size},
                              host};
  if (HAS_FIELD(args, overridden_serialized_compile_options_size) &&
      args->overridden_serialized_compile_options_size) {
    source.options = args->overridden_serialized_compile_options;
    source.options_size = args->overridden_serialized_compile_options_size;
  }
  return executable_make(args->client, &source, &args->loaded_executable, err);
}

ATTEMPT(Executable_Serialize, serialise(args, err))
ATTEMPT(Executable_DeserializeAndLoad, deserialise(args, err))
