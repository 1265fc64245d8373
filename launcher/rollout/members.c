#include "launcher/rollout/members.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"

int place_of_key(const char *key) {
  return (int)(digest_of(key, strlen(key)).low % PLACES);
}

static bool skip(const char **at, char c) {
  bool is_there = **at == c;
  *at += is_there;
  return is_there;
}

/* Reads from one to `most` digits, and returns how many. */
static int read_digits(const char **at, int most, int32_t *out) {
  int count = 0;
  for (*out = 0; count < most && isdigit((unsigned char)**at); count++, ++*at)
    *out = *out * 10 + (**at - '0');
  return count;
}

/* percent = digits ["." digit [digit]] ["%"] */
static bool read_share(const char **at, int *out) {
  int32_t whole, fraction = 0;
  if (!read_digits(at, 3, &whole)) return false;
  if (skip(at, '.')) {
    int count = read_digits(at, 2, &fraction);
    if (!count) return false;
    if (count == 1) fraction *= 10;
  }
  skip(at, '%');
  *out = whole * 100 + fraction;
  return *out <= PLACES;
}

/* Moves *list past a member and the commas and blanks after it. */
static bool read_member(const char **list, list_member *out) {
  const char *at = *list;
  *out = (list_member){.text = at, .ordinal = -1, .share = PLACES};
  if (!isalpha((unsigned char)*at)) return false;
  while (isalnum((unsigned char)*at) || *at == '_') at++;
  out->type_length = (int)(at - out->text);
  if (skip(&at, ':') && !read_digits(&at, 9, &out->ordinal)) return false;
  if (skip(&at, '@') && !read_share(&at, &out->share)) return false;
  out->length = (int)(at - out->text);
  at += strspn(at, " ");
  if (*at && *at != ',') return false;
  *list = at + strspn(at, ", ");
  return true;
}

kiln_status members_check(const char *flag, const char *list, kiln_error *err) {
  list_member member;
  for (list += strspn(list, ", "); *list;)
    if (!read_member(&list, &member))
      return FAIL(err, KILN_INVALID_ARGUMENT,
                  "--%s takes TYPE[:ORDINAL][@PERCENT] with commas between, such as CPU,GPU:1@25, "
                  "not '%.*s'",
                  flag, (int)strcspn(list, ","), list);
  return KILN_OK;
}

static bool names_device(const list_member *m, const kiln_device_info *info) {
  return strlen(info->type) == (size_t)m->type_length &&
         !strncasecmp(m->text, info->type, (size_t)m->type_length) &&
         (m->ordinal < 0 || m->ordinal == info->ordinal);
}

bool members_find(const char *list, const kiln_device_info *info, list_member *out) {
  *out = (list_member){.share = -1};
  list += strspn(list, ", ");
  for (list_member m; read_member(&list, &m);)
    if (names_device(&m, info) && m.share > out->share) *out = m;
  return out->share >= 0;
}
