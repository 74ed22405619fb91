#pragma once

/* How one target spells its keys, and which of them must never be touched. */

#include "config/settings.h"
#include "invalidator/rules/shape.h"

/* No sweep takes our own keys. */
#define MARK_PREFIX "unstale:mark:"
#define LOCK_PREFIX "unstale:lock:"
#define HEARTBEAT_PREFIX "unstale:heartbeat:"
#define REMOVED_PREFIX "unstale:removed:"

static inline bool is_own_key(struct bytes key)
{
    return bytes_start_with(key, bytes_of_string(MARK_PREFIX)) || bytes_start_with(key, bytes_of_string(LOCK_PREFIX)) ||
           bytes_start_with(key, bytes_of_string(HEARTBEAT_PREFIX)) ||
           bytes_start_with(key, bytes_of_string(REMOVED_PREFIX));
}

struct keyspace {
    struct bytes prefix;
    bool jdk;
    GArray *protected; /* struct protected_glob */
    GArray *counters;  /* struct counter_shape */
};

/* It borrows from the settings. Clear it afterwards, even after an error. */
bool keyspace_init(struct keyspace *keyspace, const struct target_settings *settings, GError **error);
void keyspace_clear(struct keyspace *keyspace);

/* Notes the keys of an `incr`, as shapes with numbers for values and with any text. */
void keyspace_add_counter(struct keyspace *keyspace, const struct shape *numbered, const struct shape *any);
/* Keeps counters out of a sweep that deletes, since a counter that starts again revives what it had outdated. A shape
 * that a user wrote as a `glob` spares all that could be counters; a derived one, only those with numbers. */
void keyspace_spare_counters(const struct keyspace *keyspace, bool glob, struct shape *shape);

/* A "name" is a key before its encoding, prefix included. */
bool keyspace_protects(const struct keyspace *keyspace, struct bytes name);
/* Both return what they were given, or bytes in `scratch`; the name has NULL data if the key is not so encoded. */
struct bytes keyspace_encode(const struct keyspace *keyspace, struct bytes name, GString *scratch);
struct bytes keyspace_decode(const struct keyspace *keyspace, struct bytes key, GString *scratch);
/* Whether a key that did not come from a template may be touched. */
bool keyspace_allows(const struct keyspace *keyspace, struct bytes key, GString *scratch);
/* Appends a SCAN pattern that takes at least the keys of the names that the glob takes. */
void keyspace_add_match(const struct keyspace *keyspace, struct bytes glob, GString *out);
