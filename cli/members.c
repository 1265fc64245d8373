#include "cli/members.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

size_t count_members(const kiln_array_file *file) {
  size_t count = 0;
  while (kiln_array_file_at(file, count)) count++;
  return count;
}

static size_t position_in(const char *name) {
  if (!*name) return 0;
  if (strncmp(name, "arr_", 4) != 0 || !isdigit((unsigned char)name[4])) return NO_MEMBER;
  char *end;
  size_t position = strtoull(name + 4, &end, 10);
  return *end ? NO_MEMBER : position;
}

bool order_by_position(const kiln_array_file *file, size_t *order) {
  size_t count = count_members(file);
  for (size_t i = 0; i < count; i++) order[i] = NO_MEMBER;
  for (size_t i = 0; i < count; i++) {
    size_t position = position_in(kiln_array_file_at(file, i)->name);
    if (position >= count || order[position] != NO_MEMBER) return false;
    order[position] = i;
  }
  return true;
}

size_t first_missing_position(const kiln_array_file *file) {
  for (size_t position = 0;; position++) {
    char name[32];
    snprintf(name, sizeof name, "arr_%zu", position);
    if (member_named(file, name) == NO_MEMBER) return position;
  }
}

static bool have_same_words(const char *a, const char *b) {
  static const char punctuation[] = "[]'\"./ ";
  for (;;) {
    a += strspn(a, punctuation);
    b += strspn(b, punctuation);
    size_t length = strcspn(a, punctuation);
    if (length != strcspn(b, punctuation) || memcmp(a, b, length) != 0) return false;
    if (!length) return true;
    a += length;
    b += length;
  }
}

size_t member_named(const kiln_array_file *file, const char *name) {
  size_t found = NO_MEMBER, alike = 0;
  const kiln_array_info *member;
  for (size_t i = 0; *name && (member = kiln_array_file_at(file, i)); i++) {
    if (!strcmp(member->name, name)) return i;
    if (!have_same_words(member->name, name)) continue;
    found = i;
    alike++;
  }
  return alike == 1 ? found : NO_MEMBER;
}
