/* A set of keys in byte order, which takes little more memory than the keys do. No I/O. */
#pragma once

#include "base/text.h"

struct key_set {
    GPtrArray *blocks;
    size_t count;
    size_t bytes; /* of memory, the allocator's overhead included */
};

void key_set_init(struct key_set *set);
void key_set_clear(struct key_set *set);
void key_set_empty(struct key_set *set);

void key_set_add(struct key_set *set, struct bytes key);
void key_set_remove(struct key_set *set, struct bytes key);
bool key_set_has(const struct key_set *set, struct bytes key);

/* Any change to the set ends the life of a walk, and of the keys that it has given. */
struct key_walk {
    const struct key_set *set;
    guint block;
    size_t offset;
};

/* Starts at the first key that is not before `from`. */
struct key_walk key_set_walk(const struct key_set *set, struct bytes from);
bool key_walk_next(struct key_walk *walk, struct bytes *key);

int key_compare(struct bytes a, struct bytes b);
