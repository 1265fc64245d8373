/* Finds the cases of a file, and runs them. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/buffer.h"
#include "cli/commands/check/check.h"
#include "cli/report.h"

kiln_status checker_open(const options *o, checker *out, kiln_error *err) {
  TRY(job_open(o, &out->job, err));
  TRY(serve_replicas(out, err));
  return serve_expectations(out, err);
}

typedef struct span {
  const char *start, *end;
} span;

/* Removes the first line from `text`, and returns it without its indentation. */
static span take_line(span *text) {
  const char *newline = memchr(text->start, '\n', (size_t)(text->end - text->start));
  span line = {text->start, newline ? newline + 1 : text->end};
  text->start = line.end;
  while (line.start < line.end && isspace((unsigned char)*line.start)) line.start++;
  return line;
}

static bool take_prefix(span *text, const char *prefix) {
  size_t length = strlen(prefix);
  if ((size_t)(text->end - text->start) < length || memcmp(text->start, prefix, length) != 0)
    return false;
  text->start += length;
  return true;
}

static bool is_comment(span line) {
  return take_prefix(&line, "//");
}

static bool is_divider(span line) {
  static const char divider[] = "// -----";
  return is_comment(line) &&
         memmem(line.start, (size_t)(line.end - line.start), divider, sizeof divider - 1);
}

static kiln_status launch(checker *c, const kiln_program *program, const kiln_call *call,
                          kiln_error *err) {
  if (c->job.options->interpret) return kiln_interpret(program, call, err);
  kiln_executable *executable;
  TRY(kiln_compile(program, &c->job.placement, &executable, err));
  c->kernels = kiln_executable_describe(executable)->kernels;
  kiln_status status = kiln_launch(executable, call, err);
  kiln_executable_release(executable);
  return status;
}

static kiln_status run_program(checker *c, const kiln_program *program, kiln_error *err) {
  kiln_call call = {sizeof call, .num_outputs = kiln_program_num_results(program)};
  call.outputs = calloc(call.num_outputs + 1, sizeof *call.outputs);
  if (!call.outputs) return FAIL_NO_MEMORY(err);
  kiln_status status = launch(c, program, &call, err);
  for (size_t i = 0; i < call.num_outputs; i++) {
    if (status == KILN_OK) status = kiln_tensor_wait(call.outputs[i], err);
    kiln_tensor_release(call.outputs[i]);
  }
  free(call.outputs);
  return status;
}

static json_t *describe(const checker *c, size_t line, const char *function, verdict v,
                        const char *reason) {
  // clang-format off
  return json_pack("{so sI so* si so*}",
                   "file", report_text(c->file_name),
                   "line", (json_int_t)line,
                   "function", function ? report_text(function) : NULL,
                   "verdict", (int)v,
                   "reason", reason ? report_text(reason) : NULL);
  // clang-format on
}

static json_t *describe_error(const checker *c, size_t line, const char *function,
                              const kiln_error *err) {
  return describe(c, line, function, err->status == KILN_UNSUPPORTED ? REFUSED : FAILED,
                  err->message);
}

static json_t *judge(checker *c, size_t line, const kiln_program *program) {
  const char *function = kiln_program_entry(program);
  if (kiln_program_num_arguments(program))
    return describe(c, line, function, UNCHECKED, "it takes arguments");
  kiln_error err;
  c->checks = c->kernels = 0;
  if (run_program(c, program, &err) != KILN_OK) return describe_error(c, line, function, &err);
  if (!c->checks) return describe(c, line, function, UNCHECKED, "it checks nothing");
  return report_merge(
      describe(c, line, function, PASSED, NULL),
      json_pack("{sI sI}", "checks", (json_int_t)c->checks, "kernels", (json_int_t)c->kernels));
}

kiln_status read_function(const checker *c, const char *name, kiln_program **out, kiln_error *err) {
  kiln_program_options settings = {sizeof settings, .file_name = c->file_name, .entry = name};
  return kiln_program_create(c->job.context, c->text, c->size, &settings, out, err);
}

static kiln_status check_function(checker *c, size_t line, const char *name, json_t **cases,
                                  kiln_error *err) {
  kiln_program *program;
  TRY(read_function(c, name, &program, err));
  *cases = report_append(*cases, judge(c, line, program));
  kiln_program_release(program);
  return KILN_OK;
}

/* Each public function without arguments is a case. Returns how many there are. */
static size_t check_each_function(checker *c, json_t **cases) {
  size_t count = 0, number = 1;
  for (span rest = {c->text, c->text + c->size}; rest.start < rest.end; number++) {
    span line = take_line(&rest);
    if (!take_prefix(&line, "func.func @") && !take_prefix(&line, "func.func public @")) continue;
    const char *open = memchr(line.start, '(', (size_t)(line.end - line.start));
    if (!open || !take_prefix(&(span){open, line.end}, "()")) continue;
    kiln_error err;
    char *name = strndup(line.start, (size_t)(open - line.start));
    kiln_status status = name ? check_function(c, number, name, cases, &err) : FAIL_NO_MEMORY(&err);
    if (status != KILN_OK) *cases = report_append(*cases, describe_error(c, number, name, &err));
    free(name);
    count++;
  }
  return count;
}

static void check_module(checker *c, size_t line, json_t **cases) {
  kiln_error err;
  kiln_status status = check_function(c, line, NULL, cases, &err);
  if (status == KILN_OK || (status == KILN_NOT_FOUND && check_each_function(c, cases))) return;
  *cases = report_append(*cases, describe_error(c, line, NULL, &err));
}

/* Each module is read with empty lines in place of those before it, so that messages count lines as
 * the file does. They overwrite text that is done with, which had at least as many bytes. */
static void check_modules(checker *c, buffer *file, json_t **cases) {
  size_t lines_read = 0;
  for (span rest = {file->data, file->data + file->size}; rest.start < rest.end;) {
    size_t offset = (size_t)(rest.start - file->data) - lines_read, first_line = 0;
    c->text = memset(file->data + offset, '\n', lines_read);
    for (bool is_over = false; !is_over && rest.start < rest.end;) {
      span line = take_line(&rest);
      lines_read++;
      is_over = is_divider(line);
      if (!first_line && line.start < line.end && !is_comment(line)) first_line = lines_read;
    }
    c->size = (size_t)(rest.start - c->text);
    if (first_line) check_module(c, first_line, cases);
  }
}

json_t *check_file(checker *c, const char *path) {
  json_t *cases = json_array();
  buffer file = {0};
  kiln_error err;
  c->file_name = input_name(path);
  if (read_file(path, &file, &err) != KILN_OK)
    cases = report_append(cases, describe(c, 1, NULL, FAILED, err.message));
  else if (file.size)
    check_modules(c, &file, &cases);
  free(file.data);
  if (json_array_size(cases)) return cases;
  return report_append(cases, describe(c, 1, NULL, UNCHECKED, "the file holds no function"));
}
