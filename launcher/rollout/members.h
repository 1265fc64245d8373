/* The rollout's lists:
 *
 *   list   = [member {"," member}]
 *   member = type [":" ordinal] ["@" percent]
 *
 * A key has a place from 0 up to 100, and a member takes in the keys whose place is below its
 * percentage. So those who share a key agree, and raising a percentage only adds to them. */
#pragma once

#include <stdbool.h>

#include "base/status.h"
#include "kiln/context.h"

enum { PLACES = 10000 }; /* in hundredths of a percent */

/* The same in every release, so that upgrading kiln moves no one. */
int place_of_key(const char *key);

/* Points into its list. */
typedef struct list_member {
  const char *text;
  int length, type_length;
  int32_t ordinal; /* -1 for all */
  int share;       /* of PLACES */
} list_member;

/* `flag` names the list for the message. */
kiln_status members_check(const char *flag, const char *list, kiln_error *err);

/* Of the members of a checked list that name the device, finds the one with the largest share. */
bool members_find(const char *list, const kiln_device_info *info, list_member *out);
