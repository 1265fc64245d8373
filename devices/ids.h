/* The device-info cache, which gives device names the compact ids 0, 1, 2... as it meets them.
 *
 * Names are completed from a base name first, and all that then have the same fields share one id.
 * A name need not be complete, nor that of a device which exists. Threads may share the cache: only
 * a spelling's first use takes a lock. A failure changes nothing. */
#pragma once

#include "devices/name.h"
#include "kiln/context.h"

typedef struct device_ids device_ids;

/* In order of preference. */
typedef enum device_class { CLASS_GPU, CLASS_OTHER, CLASS_CPU, NUM_CLASSES } device_class;

typedef struct device_record {
  device_name name;
  name_text canonical;
  kiln_device_id id;
  device_class kind;
} device_record;

kiln_status ids_create(const device_name *base, device_ids **out, kiln_error *err);
/* Accepts NULL. */
void ids_free(device_ids *ids);

/* The id of a name, which gets the next one if it is new. */
kiln_status ids_intern(device_ids *ids, const char *text, kiln_device_id *out, kiln_error *err);

/* The first id below `limit` whose name refines `text`. Gives out no new id. */
kiln_status ids_find(device_ids *ids, const char *text, kiln_device_id limit, kiln_device_id *out,
                     kiln_error *err);

/* For an id that was given out. Valid as long as the cache. */
const device_record *ids_record(const device_ids *ids, kiln_device_id id);
