/* Archives are built in memory: given a path, libzip would rename a new file over it, which is
 * wrong for pipes and devices. */
#include "cli/formats/npz.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zip.h>

#include "cli/formats/npy.h"

/* An end-of-directory record alone. libzip writes nothing for an archive without members. */
static const char empty_archive[22] = "PK\5\6";

static label member_name(size_t index) {
  label name;
  snprintf(name.text, sizeof name.text, "arr_%zu.npy", index);
  return name;
}

static kiln_status zip_failure(zip_error_t *cause, kiln_error *err) {
  return FAIL_IO(err, "zip archive: %s", zip_error_strerror(cause));
}

/* On success the archive owns *memory. */
static kiln_status open_archive(const buffer *file, int flags, zip_source_t **memory, zip_t **out,
                                kiln_error *err) {
  zip_error_t cause;
  zip_error_init(&cause);
  *memory = zip_source_buffer_create(file->data, file->size, 0, &cause);
  *out = *memory ? zip_open_from_source(*memory, flags, &cause) : NULL;
  kiln_status status = *out ? KILN_OK : zip_failure(&cause, err);
  if (zip_error_code_zip(&cause) == ZIP_ER_NOZIP)
    describe_failure(err, "the zip archive is truncated or damaged");
  if (!*out) zip_source_free(*memory);
  zip_error_fini(&cause);
  return status;
}

bool is_npz(const buffer *file) {
  return file->size >= 4 &&
         (memcmp(file->data, "PK\3\4", 4) == 0 || memcmp(file->data, empty_archive, 4) == 0);
}

static kiln_status read_member(void *member, void *data, size_t capacity, size_t *size,
                               kiln_error *err) {
  zip_int64_t count = zip_fread(member, data, capacity);
  if (count < 0) return zip_failure(zip_file_get_error(member), err);
  *size = count;
  return KILN_OK;
}

static kiln_status decode_member(zip_t *zip, const char *name, array *out, kiln_error *err) {
  if (zip_name_locate(zip, name, 0) < 0)
    return FAIL_IO(err, "no such member. Inputs go by position, so save them without names: "
                        "numpy.savez(file, *arrays)");
  zip_file_t *member = zip_fopen(zip, name, 0);
  if (!member) return zip_failure(zip_get_error(zip), err);
  buffer npy = {0};
  kiln_status status = buffer_fill(&npy, read_member, member, err);
  zip_fclose(member);
  if (status == KILN_OK) status = npy_decode(&npy, out, err);
  free(npy.data);
  return status;
}

static kiln_status decode_members(zip_t *zip, array_consumer *consume, void *state,
                                  kiln_error *err) {
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip, 0); i++) {
    label name = member_name(i);
    array a = {0};
    TRY(about(name.text, decode_member(zip, name.text, &a, err), err));
    TRY(consume(state, name.text, &a, err));
  }
  return KILN_OK;
}

kiln_status npz_decode(const buffer *file, array_consumer *consume, void *state, kiln_error *err) {
  zip_source_t *memory;
  zip_t *zip;
  TRY(open_archive(file, ZIP_RDONLY, &memory, &zip, err));
  kiln_status status = decode_members(zip, consume, state, err);
  zip_discard(zip);
  return status;
}

/* Takes the data of `npy`. */
static bool add_member(zip_t *zip, size_t index, const buffer *npy) {
  zip_source_t *source = zip_source_buffer(zip, npy->data, npy->size, /* free it */ 1);
  if (!source) {
    free(npy->data);
    return false;
  }
  if (zip_file_add(zip, member_name(index).text, source, 0) < 0) {
    zip_source_free(source);
    return false;
  }
  time_t zip_epoch = mktime(&(struct tm){.tm_year = 80, .tm_mday = 1, .tm_isdst = -1});
  return zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_mtime(zip, index, zip_epoch, 0) == 0;
}

/* Closes the archive if it succeeds. */
static kiln_status write_members(zip_t *zip, const array *arrays, size_t count, kiln_error *err) {
  for (size_t i = 0; i < count; i++) {
    buffer npy = {0};
    if (npy_encode(&arrays[i], &npy, err) != KILN_OK) {
      free(npy.data);
      return err->status;
    }
    if (!add_member(zip, i, &npy)) return zip_failure(zip_get_error(zip), err);
  }
  return zip_close(zip) == 0 ? KILN_OK : zip_failure(zip_get_error(zip), err);
}

static kiln_status read_source(void *source, void *data, size_t capacity, size_t *size,
                               kiln_error *err) {
  zip_int64_t count = zip_source_read(source, data, capacity);
  if (count < 0) return zip_failure(zip_source_error(source), err);
  *size = count;
  return KILN_OK;
}

static kiln_status copy_source(zip_source_t *source, buffer *file, kiln_error *err) {
  if (zip_source_open(source) < 0) return zip_failure(zip_source_error(source), err);
  kiln_status status = buffer_fill(file, read_source, source, err);
  zip_source_close(source);
  return status;
}

kiln_status npz_encode(const array *arrays, size_t count, buffer *file, kiln_error *err) {
  if (count == 0) return buffer_append(file, empty_archive, sizeof empty_archive, err);
  zip_source_t *memory;
  zip_t *zip;
  TRY(open_archive(&(buffer){0}, ZIP_TRUNCATE, &memory, &zip, err));
  zip_source_keep(memory);
  kiln_status status = write_members(zip, arrays, count, err);
  if (status == KILN_OK)
    status = copy_source(memory, file, err);
  else
    zip_discard(zip);
  zip_source_free(memory);
  return status;
}
