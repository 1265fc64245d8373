#include "launcher/core/program.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "launcher/core/arguments.h"
#include "launcher/core/interface.h"
#include "launcher/core/keys.h"

static kiln_status parse(kiln_program *p, const char *text, size_t size, const char *entry_name,
                         kiln_error *err) {
  ir_module *module;
  float_mode callers = float_mode_reset();
  kiln_status status =
      ir_parse(text, size, p->file_name ? p->file_name : "<program>", &module, err);
  float_mode_restore(callers);
  TRY(status);
  status = ir_find_entry(module, entry_name, &p->body.entry, err);
  if (status == KILN_OK)
    p->body.module = module;
  else
    ir_module_free(module);
  return status;
}

static void report_parse(const kiln_program *p, int64_t start) {
  REPORT(p->context->events, KILN_EVENT_PARSE, .message = p->file_name, .start_ns = start);
}

static kiln_status read_interface(kiln_program *p, kiln_error *err) {
  TRY(bytes_check(&p->interface, err));
  const interface_header *h = interface_open(&p->interface);
  if (h) {
    p->digest = h->program;
    p->num_arguments = h->num_arguments;
    p->num_results = h->num_results;
    p->values = calloc(program_num_values(p) + 1, sizeof *p->values);
    if (!p->values) return FAIL_NO_MEMORY(err);
    p->name = interface_read(&p->interface, p->values);
  }
  return p->name ? KILN_OK : FAIL(err, KILN_INTERNAL, "the program's interface is malformed");
}

static void forget_interface(kiln_program *p) {
  stored_artifact_free(&p->body.artifact);
  bytes_free(&p->interface);
  free(p->values);
  p->values = NULL;
}

static bool start_warm(kiln_program *p) {
  stored_artifact *found = &p->body.artifact;
  if (!stored_get_spelling(p->context->store, p->spelling, &p->interface, found)) return false;
  if (read_interface(p, NULL) != KILN_OK) {
    forget_interface(p);
    return false;
  }
  if (cache_knows(p->context->cache, found->signature)) stored_artifact_free(found);
  return true;
}

static kiln_status fill(kiln_program *p, const char *text, size_t size,
                        const kiln_program_options *options, kiln_error *err) {
  if (options->file_name) {
    size_t length = strlen(options->file_name) + 1;
    p->file_name = malloc(length);
    if (!p->file_name) return FAIL_NO_MEMORY(err);
    memcpy(p->file_name, options->file_name, length);
  }
  p->spelling = key_of_spelling(p->context->key_base, text, size, options->entry);
  if (start_warm(p)) {
    bytes_append(&p->body.text, text, size);
    return bytes_check(&p->body.text, err);
  }
  int64_t start = clock_ns();
  TRY(parse(p, text, size, options->entry, err));
  report_parse(p, start);
  TRY(interface_write(p->body.entry, &p->interface, err));
  return read_interface(p, err);
}

kiln_status kiln_program_create(kiln_context *context, const void *source, size_t size,
                                const kiln_program_options *options, kiln_program **out,
                                kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(context);
  REQUIRE(source);
  kiln_program_options known;
  TRY(options_read(options, &known, sizeof known, err));
  kiln_program *p = malloc(sizeof *p);
  if (!p) return FAIL_NO_MEMORY(err);
  *p = (kiln_program){.context = context_retain(context),
                      .holders = 1,
                      .keepers = 1,
                      .body.lock = PTHREAD_MUTEX_INITIALIZER};
  kiln_status status = fill(p, source, size, &known, err);
  if (status == KILN_OK)
    *out = p;
  else
    kiln_program_release(p);
  return status;
}

void program_let_go(const kiln_program *program) {
  kiln_program *p = (kiln_program *)program;
  if (!refcount_release(&p->keepers)) return;
  forget_interface(p);
  if (p->body.module) ir_module_free(p->body.module);
  bytes_free(&p->body.text);
  pthread_mutex_destroy(&p->body.lock);
  free(p->file_name);
  free(p);
}

void kiln_program_release(kiln_program *program) {
  if (!program || !refcount_release(&program->holders)) return;
  kiln_context *context = program->context;
  program_let_go(program);
  kiln_context_release(context);
}

kiln_status program_function(const kiln_program *program, const ir_function **out,
                             kiln_error *err) {
  kiln_program *p = (kiln_program *)program;
  program_body *body = &p->body;
  pthread_mutex_lock(&body->lock);
  int64_t start = body->module ? 0 : clock_ns();
  kiln_status status = start ? parse(p, body->text.data, body->text.size, p->name, err) : KILN_OK;
  if (status == KILN_OK) bytes_free(&body->text);
  *out = body->entry;
  pthread_mutex_unlock(&body->lock);
  if (start && status == KILN_OK) report_parse(p, start);
  return status;
}

static bool is_for(const stored_artifact *a, digest signature) {
  return a->size && digest_equal(a->signature, signature);
}

bool program_has_artifact(const kiln_program *program, digest signature) {
  program_body *body = &((kiln_program *)program)->body;
  pthread_mutex_lock(&body->lock);
  bool has = is_for(&body->artifact, signature);
  pthread_mutex_unlock(&body->lock);
  return has;
}

bool program_take_artifact(const kiln_program *program, digest signature, stored_artifact *out) {
  program_body *body = &((kiln_program *)program)->body;
  pthread_mutex_lock(&body->lock);
  *out = body->artifact;
  bool taken = is_for(out, signature);
  if (taken) body->artifact = (stored_artifact){0};
  pthread_mutex_unlock(&body->lock);
  return taken;
}

const char *kiln_program_entry(const kiln_program *program) {
  return program ? program->name : NULL;
}

size_t kiln_program_num_arguments(const kiln_program *program) {
  return program ? program->num_arguments : 0;
}

size_t kiln_program_num_results(const kiln_program *program) {
  return program ? program->num_results : 0;
}

const kiln_value_info *kiln_program_argument(const kiln_program *program, size_t index) {
  return index < kiln_program_num_arguments(program) ? &program->values[index] : NULL;
}

const kiln_value_info *kiln_program_result(const kiln_program *program, size_t index) {
  if (index >= kiln_program_num_results(program)) return NULL;
  return &program->values[program->num_arguments + index];
}

value_text program_value_name(const kiln_program *program, size_t value) {
  bool is_argument = value < program->num_arguments;
  const char *name = program->values[value].name;
  value_text out;
  int length = snprintf(out.text, sizeof out.text, "%s %zu", is_argument ? "argument" : "result",
                        is_argument ? value : value - program->num_arguments);
  if (*name) snprintf(out.text + length, sizeof out.text - length, " (%.80s)", name);
  return out;
}
