/* Where flags come from. The variables and the files share one syntax:
 *
 *   text    = [BOM] {setting | comment}
 *   setting = "--" name ["=" value | blanks value]
 *   comment = "#" at the start of a word, to the end of the line
 *
 * '...' is literal, and in "..." a backslash takes the next character as it is. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/flags/flag.h"

enum { WORD_BYTES = 2 * FLAG_TEXT_BYTES, MAX_FILE_BYTES = 1 << 20 };

typedef struct flag_reader {
  flags *values;
  flag_origin origin;
  bool only_rollout;
} flag_reader;

/* One setting */

static bool is_rollout_flag(const flag *f) {
  return f->offset - offsetof(flags, rollout) < sizeof(rollout_flags);
}

/* TensorFlow's variable also holds flags for features that kiln lacks. */
static kiln_status translate_if_foreign(const flag_reader *r, flag_setting *s, kiln_error *err) {
  bool is_shared = r->origin == FROM_TF_XLA_FLAGS;
  if (!is_tensorflow_flag(s->name)) {
    if (is_shared) s->name = NULL;
    return KILN_OK;
  }
  kiln_error failure;
  kiln_status status = translate_tensorflow_flag(r->values, s, &failure);
  if (status == KILN_NOT_FOUND && is_shared)
    s->name = NULL;
  else if (status != KILN_OK)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s", failure.message);
  return KILN_OK;
}

static kiln_status check_file_version(const char *value, kiln_error *err) {
  if (value && !strcmp(value, "1")) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "the file has format version '%.20s', and kiln reads 1",
              value ? value : "");
}

static kiln_status apply(const flag_reader *r, flag_setting s, kiln_error *err) {
  bool in_file = r->origin == FROM_FLAG_FILE;
  if (in_file && (!strcmp(s.name, "format-version") || !strcmp(s.name, "format_version")))
    return check_file_version(s.value, err);
  TRY(translate_if_foreign(r, &s, err));
  if (!s.name) return KILN_OK;
  const flag *f;
  TRY(flag_find(s.name, strlen(s.name), &f, err));
  if (r->only_rollout && !is_rollout_flag(f))
    return FAIL(err, KILN_INVALID_ARGUMENT, "--%s cannot change once the context is made",
                f->info.name);
  if (in_file && f->offset == offsetof(flags, flag_file))
    return FAIL(err, KILN_INVALID_ARGUMENT, "a flag file cannot name another");
  return flag_set(r->values, f, s.value, r->origin, err);
}

/* `value` is for a word that has none of its own, and may be NULL. */
static kiln_status apply_word(const flag_reader *r, const char *word, const char *value,
                              kiln_error *err) {
  if (strncmp(word, "--", 2) != 0) {
    char shown[200]; /* it may be the rest of a password that had a space in it */
    flags_show_url(word, shown, sizeof shown);
    flag_cut_url(shown);
    return FAIL(err, KILN_INVALID_ARGUMENT, "'%s' is not a flag: write --name=value", shown);
  }
  char name[128];
  size_t length = strcspn(word, "=");
  snprintf(name, sizeof name, "%.*s", (int)(length < sizeof name ? length : sizeof name) - 2,
           word + 2);
  return apply(r, (flag_setting){name, word[length] ? word + length + 1 : value}, err);
}

static kiln_status apply_settings(const flag_reader *r, const char *const *settings, size_t count,
                                  kiln_error *err) {
  for (size_t i = 0; i < count; i++) {
    if (!settings || !settings[i]) return FAIL(err, KILN_INVALID_ARGUMENT, "flag %zu is NULL", i);
    TRY(apply_word(r, settings[i], NULL, err));
  }
  return KILN_OK;
}

/* Text */

static const char blanks[] = " \t\r\n";

static const char *next_word(const char *text) {
  for (text += strspn(text, blanks); *text == '#'; text += strspn(text, blanks))
    text += strcspn(text, "\r\n");
  return text;
}

/* Moves *text past one word, which it copies without its quotes. */
static kiln_status read_word(const char **text, char word[WORD_BYTES], kiln_error *err) {
  const char *at = *text;
  size_t length = 0;
  char quote = 0;
  for (; *at && (quote || !strchr(blanks, *at)); at++) {
    if (quote ? *at == quote : *at == '"' || *at == '\'') {
      quote = (char)(quote ? 0 : *at);
      continue;
    }
    if (quote == '"' && *at == '\\' && at[1]) at++;
    if (length + 1 == WORD_BYTES)
      return FAIL(err, KILN_INVALID_ARGUMENT, "%.40s... is too long", *text);
    word[length++] = *at;
  }
  if (quote) return FAIL(err, KILN_INVALID_ARGUMENT, "a quote is not closed in %.200s", *text);
  word[length] = '\0';
  *text = at;
  return KILN_OK;
}

/* Moves *text past one setting. A word that follows a bare name is its value, unless it is a flag.
 */
static kiln_status read_setting(const flag_reader *r, const char **text, kiln_error *err) {
  char word[WORD_BYTES] = "", value[WORD_BYTES] = "";
  const char *at = *text;
  TRY(read_word(&at, word, err));
  at = next_word(at);
  bool has_value = !strchr(word, '=') && *at && strncmp(at, "--", 2) != 0;
  if (has_value) TRY(read_word(&at, value, err));
  TRY(apply_word(r, word, has_value ? value : NULL, err));
  *text = next_word(at);
  return KILN_OK;
}

/* After a failure, *text is at the setting to blame. */
static kiln_status read_text(const flag_reader *r, const char **text, kiln_error *err) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  if (!strncmp(*text, byte_order_mark, 3)) *text += 3;
  for (*text = next_word(*text); **text;) TRY(read_setting(r, text, err));
  return KILN_OK;
}

/* Files */

static kiln_status load_file(const char *path, char *text, kiln_error *err) {
  FILE *file = fopen(path, "rbe");
  size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
  int trouble = !file || ferror(file) ? errno : 0;
  if (file) fclose(file);
  if (trouble)
    return FAIL(err, KILN_INVALID_ARGUMENT, "cannot read the flag file %s: %s", path,
                strerror(trouble));
  if (size > MAX_FILE_BYTES)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s is over 1 MiB, too large for a flag file", path);
  text[size] = '\0';
  if (strlen(text) == size) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s is not UTF-8 text; if it is UTF-16, save it again",
              path);
}

static int line_of(const char *text, const char *at) {
  int line = 1;
  for (; text < at; text++) line += *text == '\n';
  return line;
}

static kiln_status read_file(const flag_reader *r, const char *path, kiln_error *err) {
  char *text = malloc(MAX_FILE_BYTES + 1);
  if (!text) return FAIL_NO_MEMORY(err);
  const char *at = text;
  kiln_status status = load_file(path, text, err);
  if (status == KILN_OK) {
    status = read_text(r, &at, err);
    if (status != KILN_OK) error_prefix(err, "%s:%d", path, line_of(text, at));
  }
  free(text);
  return status;
}

/* The sources in turn */

/* TensorFlow's names a file unless it starts with a dash. */
static kiln_status read_variable(flags *values, const char *name, flag_origin origin,
                                 kiln_error *err) {
  const char *text = getenv(name);
  if (!text) return KILN_OK;
  text += strspn(text, blanks);
  flag_reader r = {.values = values, .origin = origin};
  bool names_file = origin == FROM_TF_XLA_FLAGS && *text && *text != '-';
  kiln_status status = names_file ? read_file(&r, text, err) : read_text(&r, &text, err);
  if (status != KILN_OK) error_prefix(err, "%s", name);
  return status;
}

/* `file` is "" for none. */
static kiln_status read_sources(const char *file, const char *const *settings, size_t count,
                                flags *out, kiln_error *err) {
  *out = default_flags;
  TRY(read_variable(out, "TF_XLA_FLAGS", FROM_TF_XLA_FLAGS, err));
  if (*file) TRY(read_file(&(flag_reader){.values = out, .origin = FROM_FLAG_FILE}, file, err));
  TRY(read_variable(out, "KILN_FLAGS", FROM_KILN_FLAGS, err));
  return apply_settings(&(flag_reader){.values = out, .origin = FROM_CALLER}, settings, count, err);
}

/* The file is named by the sources that override it, so it takes a second round. */
static kiln_status read_all(const char *const *settings, size_t count, flags *out,
                            kiln_error *err) {
  TRY(read_sources("", settings, count, out, err));
  if (!*out->flag_file) return KILN_OK;
  char file[FLAG_TEXT_BYTES];
  memcpy(file, out->flag_file, sizeof file);
  return read_sources(file, settings, count, out, err);
}

kiln_status flags_read(const char *const *settings, size_t count, flags *out, kiln_error *err) {
  return flag_hide_urls(read_all(settings, count, out, err), err);
}

kiln_status flags_update_rollout(flags *values, const char *const *settings, size_t count,
                                 kiln_error *err) {
  flag_reader r = {values, FROM_CALLER, true};
  return flag_hide_urls(apply_settings(&r, settings, count, err), err);
}
