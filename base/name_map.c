/* A crit-bit tree: each branch tests the first bit in which the keys below it differ. */
#include "base/name_map.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#define LEAF UINT32_MAX

struct map_node {
    atomic_uint refs;
    uint32_t bit; /* counted from the highest of the key's first byte; or LEAF */
    union {
        struct map_node *children[2];
        struct {
            void *value;
            GDestroyNotify free;
        };
    };
    char key[]; /* of a leaf */
};

static struct map_node *node_new(uint32_t bit, const char *key)
{
    size_t size = key ? strlen(key) + 1 : 0;
    struct map_node *node = g_malloc0(sizeof *node + size);
    atomic_init(&node->refs, 1);
    node->bit = bit;
    if (key)
        memcpy(node->key, key, size);
    return node;
}

static struct map_node *node_ref(struct map_node *node)
{
    if (node)
        node->refs++;
    return node;
}

static void node_unref(struct map_node *node)
{
    if (!node || --node->refs)
        return;
    if (node->bit != LEAF) {
        node_unref(node->children[0]);
        node_unref(node->children[1]);
    } else if (node->free) {
        node->free(node->value);
    }
    g_free(node);
}

/* Takes `node`. */
static void slot_set(struct map_node **slot, struct map_node *node)
{
    struct map_node *old = *slot;
    *slot = node;
    node_unref(old);
}

/* A branch that another map shares must be copied before it changes. */
static struct map_node *branch_own(struct map_node **slot)
{
    if ((*slot)->refs == 1)
        return *slot;
    struct map_node *copy = node_new((*slot)->bit, NULL);
    copy->children[0] = node_ref((*slot)->children[0]);
    copy->children[1] = node_ref((*slot)->children[1]);
    slot_set(slot, copy);
    return copy;
}

static int bit_of(const char *key, size_t length, uint32_t bit)
{
    return bit / 8 < length && (uint8_t)key[bit / 8] & 0x80 >> bit % 8;
}

/* Follows the key through the branches that test a bit before `end`. */
static const struct map_node *node_descend(const struct map_node *node, const char *key, uint32_t end)
{
    for (size_t length = strlen(key); node && node->bit < end;)
        node = node->children[bit_of(key, length, node->bit)];
    return node;
}

static const char *first_key(const struct map_node *node)
{
    return node_descend(node, "", LEAF)->key;
}

/* LEAF if they are equal. */
static uint32_t first_difference(const char *a, const char *b)
{
    uint32_t byte = 0;
    while (a[byte] && a[byte] == b[byte])
        byte++;
    return a[byte] == b[byte] ? LEAF : byte * 8 + 8 - g_bit_storage((uint8_t)(a[byte] ^ b[byte]));
}

struct name_map name_map_copy(const struct name_map *map)
{
    return (struct name_map){node_ref(map->root), map->size};
}

void name_map_clear(struct name_map *map)
{
    slot_set(&map->root, NULL);
    map->size = 0;
}

void *name_map_get(const struct name_map *map, const char *key)
{
    const struct map_node *leaf = node_descend(map->root, key, LEAF);
    return leaf && g_str_equal(leaf->key, key) ? leaf->value : NULL;
}

void name_map_put(struct name_map *map, const char *key, void *value, GDestroyNotify free)
{
    struct map_node *leaf = node_new(LEAF, key), **slot = &map->root;
    leaf->value = value;
    leaf->free = free;
    size_t length = strlen(key);
    uint32_t bit = map->root ? first_difference(node_descend(map->root, key, LEAF)->key, key) : LEAF;
    while (*slot && (*slot)->bit < bit) {
        struct map_node *branch = branch_own(slot);
        slot = &branch->children[bit_of(key, length, branch->bit)];
    }
    map->size += !*slot || bit != LEAF;
    if (bit == LEAF) {
        slot_set(slot, leaf);
        return;
    }
    struct map_node *branch = node_new(bit, NULL);
    int side = bit_of(key, length, bit);
    branch->children[side] = leaf;
    branch->children[!side] = *slot;
    *slot = branch;
}

void name_map_remove(struct name_map *map, const char *key)
{
    if (!name_map_get(map, key))
        return;
    map->size--;
    struct map_node **slot = &map->root;
    for (size_t length = strlen(key); (*slot)->bit != LEAF;) {
        int side = bit_of(key, length, (*slot)->bit);
        if ((*slot)->children[side]->bit == LEAF) {
            slot_set(slot, node_ref((*slot)->children[!side]));
            return;
        }
        slot = &branch_own(slot)->children[side];
    }
    slot_set(slot, NULL);
}

static void values_add(const struct map_node *node, GPtrArray *values)
{
    for (; node->bit != LEAF; node = node->children[1])
        values_add(node->children[0], values);
    g_ptr_array_add(values, node->value);
}

GPtrArray *name_map_values(const struct name_map *map, const char *prefix)
{
    GPtrArray *values = g_ptr_array_new();
    const struct map_node *top = node_descend(map->root, prefix, (uint32_t)strlen(prefix) * 8);
    if (top && g_str_has_prefix(first_key(top), prefix))
        values_add(top, values);
    return values;
}

/* Adds the keys below the node to which `other` gives another value. */
static void strangers_add(const struct map_node *node, const struct name_map *other, GHashTable *keys)
{
    for (; node->bit != LEAF; node = node->children[1])
        strangers_add(node->children[0], other, keys);
    if (name_map_get(other, node->key) != node->value)
        g_hash_table_add(keys, (void *)node->key);
}

/* `x` is a part of `a`, and `y` of `b`. Pairing them well only saves time: each leaf that they do not share is looked
 * up.
 */
static void nodes_compare(const struct name_map *a, const struct map_node *x, const struct name_map *b,
                          const struct map_node *y, GHashTable *keys)
{
    if (x == y)
        return;
    if (!x || !y || (x->bit == LEAF && y->bit == LEAF)) {
        if (x)
            strangers_add(x, b, keys);
        if (y)
            strangers_add(y, a, keys);
    } else if (x->bit == y->bit) {
        nodes_compare(a, x->children[0], b, y->children[0], keys);
        nodes_compare(a, x->children[1], b, y->children[1], keys);
    } else if (x->bit < y->bit) {
        const char *key = first_key(y);
        int side = bit_of(key, strlen(key), x->bit);
        nodes_compare(a, x->children[side], b, y, keys);
        strangers_add(x->children[!side], b, keys);
    } else {
        nodes_compare(b, y, a, x, keys);
    }
}

void name_map_compare(const struct name_map *a, const struct name_map *b, GHashTable *keys)
{
    nodes_compare(a, a->root, b, b->root, keys);
}
