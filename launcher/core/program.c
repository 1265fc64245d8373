#include "launcher/core/program.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "launcher/core/arguments.h"
#include "launcher/core/keys.h"
#include "launcher/core/source.h"

/* Takes the reference to the module. */
static kiln_status set_body(program_body *body, ir_module *module, const ir_function *entry,
                            kiln_error *err) {
  kiln_status status = ir_list_externs(entry, &body->externs, &body->num_externs, err);
  if (status != KILN_OK) {
    ir_module_free(module);
    return status;
  }
  body->module = module;
  body->entry = entry;
  body->is_parsed = true;
  return KILN_OK;
}

static kiln_status parse(kiln_program *p, const char *text, size_t size, const char *entry_name,
                         bytes *labels, kiln_error *err) {
  program_source source = {
      text,  size, p->file_name, entry_name, p->context->flags.platform_index, p->num_partitions,
      labels};
  ir_module *module;
  const ir_function *entry;
  TRY(source_read(&source, &module, &entry, err));
  return set_body(&p->body, module, entry, err);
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
    p->is_static = h->is_static;
    p->has_externs = h->has_externs;
    p->values = calloc(program_num_values(p) + 1, sizeof *p->values);
    p->labels = calloc(program_num_values(p) + 1, sizeof *p->labels);
    if (!p->values || !p->labels) return FAIL_NO_MEMORY(err);
    const int64_t *tokens = interface_tokens(&p->interface);
    p->token_arguments = (int_list){tokens, (int)h->num_token_arguments};
    p->token_results = (int_list){tokens + h->num_token_arguments, (int)h->num_token_results};
    p->module_name = interface_read_labels(&p->interface, p->labels);
    p->name = interface_read(&p->interface, p->values);
  }
  return p->name ? KILN_OK : FAIL(err, KILN_INTERNAL, "the program's interface is malformed");
}

static void forget_interface(kiln_program *p) {
  stored_artifact_free(&p->body.artifact);
  bytes_free(&p->interface);
  free(p->values);
  free(p->labels);
  p->values = NULL;
  p->labels = NULL;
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

static kiln_status name_file(kiln_program *p, const char *name, kiln_error *err) {
  if (!name) return KILN_OK;
  size_t size = strlen(name) + 1;
  p->file_name = malloc(size);
  if (!p->file_name) return FAIL_NO_MEMORY(err);
  memcpy(p->file_name, name, size);
  return KILN_OK;
}

static kiln_status start_cold(kiln_program *p, const char *text, size_t size,
                              const char *entry_name, kiln_error *err) {
  int64_t start = clock_ns();
  bytes labels = {0};
  kiln_status status = parse(p, text, size, entry_name, &labels, err);
  if (status == KILN_OK) {
    report_parse(p, start);
    status = interface_write(p->body.entry, &labels, &p->interface, err);
  }
  bytes_free(&labels);
  TRY(status);
  return read_interface(p, err);
}

static kiln_status fill(kiln_program *p, const char *text, size_t size,
                        const kiln_program_options *options, kiln_error *err) {
  TRY(name_file(p, options->file_name, err));
  p->spelling = key_of_spelling(p->context->key_base, text, size, options->entry);
  if (p->num_partitions > 1)
    p->spelling = key_of_spelling(p->spelling, &p->num_partitions, sizeof p->num_partitions, NULL);
  if (!start_warm(p)) return start_cold(p, text, size, options->entry, err);
  bytes_append(&p->body.text, text, size);
  return bytes_check(&p->body.text, err);
}

static kiln_program *allocate_program(kiln_context *context) {
  kiln_program *p = malloc(sizeof *p);
  if (!p) return NULL;
  *p = (kiln_program){.context = context,
                      .num_partitions = 1,
                      .holders = 1,
                      .body.lock = PTHREAD_MUTEX_INITIALIZER};
  return p;
}

/* Hands over a kept program as a retained one. */
static kiln_status hand_over(kiln_program *p, kiln_status status, kiln_program **out) {
  if (status == KILN_OK)
    context_retain(p->context);
  else
    program_let_go(p);
  *out = status == KILN_OK ? p : NULL;
  return status;
}

kiln_status program_parse(kiln_context *context, const char *text, size_t size, kiln_program **out,
                          kiln_error *err) {
  kiln_program *p = allocate_program(context);
  if (!p) return FAIL_NO_MEMORY(err);
  p->spelling = key_of_spelling(context->key_base, text, size, NULL);
  kiln_status status = start_cold(p, text, size, NULL, err);
  if (status == KILN_OK)
    *out = p;
  else
    program_let_go(p);
  return status;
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
  kiln_program *p = allocate_program(context);
  if (!p) return FAIL_NO_MEMORY(err);
  return hand_over(p, fill(p, source, size, &known, err), out);
}

kiln_status program_open(kiln_context *context, const void *source, size_t size, int num_partitions,
                         kiln_program **out, kiln_error *err) {
  kiln_program *p = *out = allocate_program(context);
  if (!p) return FAIL_NO_MEMORY(err);
  p->num_partitions = num_partitions;
  return hand_over(p, fill(p, source, size, &(kiln_program_options){0}, err), out);
}

/* With no text, its interface is its spelling: that covers its meaning and its names. */
static kiln_status fill_from_module(kiln_program *p, ir_module *module, const ir_function *entry,
                                    kiln_error *err) {
  TRY(set_body(&p->body, module, entry, err));
  TRY(name_file(p, module->file_name, err));
  TRY(interface_write(entry, &(bytes){0}, &p->interface, err));
  p->spelling = key_of_spelling(p->context->key_base, p->interface.data, p->interface.size, "");
  return read_interface(p, err);
}

kiln_status program_adopt(kiln_context *context, ir_module *module, const ir_function *entry,
                          kiln_program **out, kiln_error *err) {
  kiln_program *p = *out = allocate_program(context);
  if (p) return hand_over(p, fill_from_module(p, module, entry, err), out);
  ir_module_free(module);
  return FAIL_NO_MEMORY(err);
}

void program_let_go(const kiln_program *program) {
  kiln_program *p = (kiln_program *)program;
  if (!refcount_release(&p->holders)) return;
  forget_interface(p);
  ir_module_free(p->body.module);
  free(p->body.externs);
  bytes_free(&p->body.text);
  pthread_mutex_destroy(&p->body.lock);
  free(p->file_name);
  free(p);
}

void kiln_program_release(kiln_program *program) {
  if (!program) return;
  kiln_context *context = program->context;
  program_let_go(program);
  kiln_context_release(context);
}

static kiln_status parse_late(kiln_program *p, kiln_error *err) {
  program_body *body = &p->body;
  pthread_mutex_lock(&body->lock);
  int64_t start = body->is_parsed ? 0 : clock_ns();
  kiln_status status =
      start ? parse(p, body->text.data, body->text.size, p->name, NULL, err) : KILN_OK;
  if (status == KILN_OK) bytes_free(&body->text);
  pthread_mutex_unlock(&body->lock);
  if (start && status == KILN_OK) report_parse(p, start);
  return status;
}

kiln_status program_function(const kiln_program *program, const ir_function **out,
                             kiln_error *err) {
  if (!program->body.is_parsed) TRY(parse_late((kiln_program *)program, err));
  *out = program->body.entry;
  return KILN_OK;
}

kiln_status program_externs(const kiln_program *program, const ir_op *const **out, size_t *count,
                            kiln_error *err) {
  const ir_function *entry;
  TRY(program_function(program, &entry, err));
  *out = program->body.externs;
  *count = program->body.num_externs;
  return KILN_OK;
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
