/* Which keys of a target the index holds: those that a `delete_matching` of its rules could take. No I/O. */
#pragma once

#include "invalidator/ops/sweep.h"
#include "invalidator/rules/ruleset.h"

struct index_shape {
    GString *title; /* as in struct sweep */
    /* Texts that each of its keys has, in this order. The first is the key's start, with the target's prefix. */
    char **pieces;
    const char *obstacle; /* why it cannot be indexed, or NULL */
};

/* struct index_shape, one for each distinct glob. */
GPtrArray *index_shapes_new(const struct ruleset *rules, int target);
bool index_shapes_equal(const GPtrArray *a, const GPtrArray *b);
/* The starts of those without an obstacle, less any that begins with another, which Redis would refuse to track. The
 * texts are borrowed. */
GPtrArray *index_shapes_prefixes(const GPtrArray *shapes);
bool index_shapes_take(const GPtrArray *shapes, struct bytes key);
/* Whether they take every key that the sweep does. */
bool index_shapes_cover(const GPtrArray *shapes, const struct sweep *sweep);
/* Orders texts so that each comes just before those that begin with it, and drops the latter. */
void prefixes_reduce(GPtrArray *texts, struct bytes (*bytes_of_text)(const void *text));
