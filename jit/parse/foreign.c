/* Files that people take for programs. Each is known by how it starts. */
#include "base/numbers.h"
#include "jit/parse/parser.h"

typedef struct foreign_format {
  const char *signature;
  const char *what, *advice;
} foreign_format;

#define EXPORT_THE_MODEL "export the model as StableHLO, with jax.export or torchax.export"
#define WRITE_THE_BYTES "write the bytes of serialize() themselves, with open(path, \"wb\")"

static const foreign_format formats[] = {
    {"HloModule", "HLO text",
     "export it with lowered.as_text(), which gives StableHLO unless it was compiled first, or "
     "convert it with `hlo-translate --hlo-to-mlir`"},
    {"{ lambda", "a jaxpr", "write jax.export.export(jax.jit(f))(*args).mlir_module() to a file"},
    {"\x93NUMPY", "a NumPy array", "arrays are a program's inputs"},
    {"PK\x03\x04", "a zip archive, such as a .npz, .keras or .pt2 file", EXPORT_THE_MODEL},
    {"\x89HDF", "an HDF5 file", EXPORT_THE_MODEL},
    {"GGUF", "a GGUF file", EXPORT_THE_MODEL},
    {"bytearray(b", "Python's spelling of some bytes", WRITE_THE_BYTES},
    {"b'", "Python's spelling of some bytes", WRITE_THE_BYTES},
    {"b\"", "Python's spelling of some bytes", WRITE_THE_BYTES},
    {"\x1F\x8B", "compressed with gzip", "decompress it first"},
    {"version https://git-lfs", "a Git LFS pointer", "fetch the file itself with `git lfs pull`"},
    {"\xFF\xFE", "UTF-16 text", "save it as UTF-8"},
    {"\xFE\xFF", "UTF-16 text", "save it as UTF-8"},
};

static const foreign_format saved_model = {
    .what = "a TensorFlow SavedModel",
    .advice = "load it, and write the text of tf.function(f, jit_compile=True)"
              ".experimental_get_compiler_ir(*args)(stage=\"stablehlo\") to a file"};

static const foreign_format onnx = {
    .what = "an ONNX model",
    .advice = "export StableHLO from the framework that made it (jax.export, torchax.export), or "
              "convert it with `onnx-mlir-opt --convert-onnx-to-stablehlo`"};

/* Both are protocol buffers whose first field is a version: always 1 for a SavedModel, and from 3
 * on for ONNX. */
static const foreign_format *identify_protobuf(span file) {
  enum { FIRST_FIELD_VARINT = 0x08, LAST_ONNX_VERSION = 31 };
  if (span_starts_with(file, "saved_model_schema_version")) return &saved_model;
  if (file.length < 3 || file.text[0] != FIRST_FIELD_VARINT) return NULL;
  if (file.text[1] == 1) return &saved_model;
  return file.text[1] >= 3 && file.text[1] <= LAST_ONNX_VERSION ? &onnx : NULL;
}

static const foreign_format tflite = {.what = "a TensorFlow Lite model",
                                      .advice = EXPORT_THE_MODEL};

static const foreign_format wrapped_bytecode = {
    .what = "bytecode that is cut short, damaged or wrapped, as by pickle",
    .advice = WRITE_THE_BYTES};

static const foreign_format other_binary = {.what = "a binary file, such as one of weights",
                                            .advice = EXPORT_THE_MODEL};

/* Sound bytecode never comes here. */
static const foreign_format *identify_binary(span file) {
  enum { START_LENGTH = 16 };
  if (!memchr(file.text, 0, file.length < START_LENGTH ? file.length : START_LENGTH)) return NULL;
  if (file.length >= 8 && memcmp(file.text + 4, "TFL3", 4) == 0) return &tflite;
  return memmem(file.text, file.length, "ML\xEFR", 4) ? &wrapped_bytecode : &other_binary;
}

static const foreign_format *identify(span file) {
  parser p = {.end = file.text + file.length};
  scan_resume(&p, file.text);
  span rest = {p.cursor, (size_t)(p.end - p.cursor)};
  for (size_t i = 0; i < COUNT_OF(formats); i++)
    if (span_starts_with(rest, formats[i].signature)) return &formats[i];
  const foreign_format *protobuf = identify_protobuf(file);
  return protobuf ? protobuf : identify_binary(file);
}

kiln_status parse_refuse_foreign(span file, const char *file_name, kiln_error *err) {
  const foreign_format *format = identify(file);
  if (!format) return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED, "%s is %s, not StableHLO text: %s", file_name, format->what,
              format->advice);
}
