#include "invalidator/target/redis/index/key_set.h"

/* A block is searched from its start, so it is kept short. Its overhead is malloc's and its place in the list. */
enum { MAX_BLOCK_BYTES = 1024, OVERHEAD_BYTES = 40, LONG_KEY = 255 };

/* Some keys in order, and never none. Each follows its size: one byte, or LONG_KEY and then four. */
struct block {
    size_t size;
    uint8_t data[];
};

int key_compare(struct bytes a, struct bytes b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static size_t entry_size(struct bytes key)
{
    return key.size + (key.size < LONG_KEY ? 1 : 1 + sizeof(uint32_t));
}

static struct bytes entry_read(const struct block *block, size_t offset)
{
    const uint8_t *at = block->data + offset;
    uint32_t size = *at;
    if (size < LONG_KEY)
        return bytes_of(at + 1, size);
    memcpy(&size, at + 1, sizeof size);
    return bytes_of(at + 1 + sizeof size, size);
}

static void entry_write(uint8_t *at, struct bytes key)
{
    uint32_t size = (uint32_t)key.size;
    *at = (uint8_t)MIN(size, LONG_KEY);
    if (size >= LONG_KEY)
        memcpy(at + 1, &size, sizeof size);
    if (size)
        memcpy(at + entry_size(key) - size, key.data, size);
}

static struct block *block_at(const struct key_set *set, guint number)
{
    return set->blocks->pdata[number];
}

static struct block *block_resize(struct key_set *set, guint number, size_t size)
{
    set->bytes += size - block_at(set, number)->size;
    struct block *block = set->blocks->pdata[number] = g_realloc(block_at(set, number), sizeof *block + size);
    block->size = size;
    return block;
}

static void block_insert(struct key_set *set, guint number)
{
    g_ptr_array_insert(set->blocks, (gint)number, g_new0(struct block, 1));
    set->bytes += OVERHEAD_BYTES;
}

static void block_remove(struct key_set *set, guint number)
{
    set->bytes -= OVERHEAD_BYTES + block_at(set, number)->size;
    g_ptr_array_remove_index(set->blocks, number);
}

/* Moves the keys from `offset` on to the end of another block. */
static void tail_move(struct key_set *set, guint from, size_t offset, guint to)
{
    size_t moved = block_at(set, from)->size - offset, end = block_at(set, to)->size;
    memcpy(block_resize(set, to, end + moved)->data + end, block_at(set, from)->data + offset, moved);
    block_resize(set, from, offset);
}

static void block_split(struct key_set *set, guint number)
{
    const struct block *block = block_at(set, number);
    size_t offset = entry_size(entry_read(block, 0));
    while (offset < block->size && offset + entry_size(entry_read(block, offset)) <= block->size / 2)
        offset += entry_size(entry_read(block, offset));
    if (offset == block->size)
        return;
    block_insert(set, number + 1);
    tail_move(set, number, offset, number + 1);
}

/* Joins a block with the next if both are small, so that a set that has shrunk is not mostly overhead. */
static void blocks_join(struct key_set *set, guint first)
{
    if (first + 1 < set->blocks->len &&
        block_at(set, first)->size + block_at(set, first + 1)->size <= MAX_BLOCK_BYTES / 2) {
        tail_move(set, first + 1, 0, first);
        block_remove(set, first + 1);
    }
}

struct key_walk key_set_walk(const struct key_set *set, struct bytes from)
{
    struct key_walk walk = {set, 0, 0};
    for (guint end = set->blocks->len; end - walk.block > 1;) {
        guint middle = (walk.block + end) / 2;
        if (key_compare(entry_read(block_at(set, middle), 0), from) <= 0)
            walk.block = middle;
        else
            end = middle;
    }
    const struct block *block = set->blocks->len ? block_at(set, walk.block) : NULL;
    while (block && walk.offset < block->size && key_compare(entry_read(block, walk.offset), from) < 0)
        walk.offset += entry_size(entry_read(block, walk.offset));
    return walk;
}

bool key_walk_next(struct key_walk *walk, struct bytes *key)
{
    const struct key_set *set = walk->set;
    if (walk->block < set->blocks->len && walk->offset == block_at(set, walk->block)->size)
        *walk = (struct key_walk){set, walk->block + 1, 0};
    if (walk->block >= set->blocks->len)
        return false;
    *key = entry_read(block_at(set, walk->block), walk->offset);
    walk->offset += entry_size(*key);
    return true;
}

static bool is_at(struct key_walk walk, struct bytes key)
{
    struct bytes found;
    return key_walk_next(&walk, &found) && key_compare(found, key) == 0;
}

bool key_set_has(const struct key_set *set, struct bytes key)
{
    return is_at(key_set_walk(set, key), key);
}

void key_set_add(struct key_set *set, struct bytes key)
{
    struct key_walk at = key_set_walk(set, key);
    if (is_at(at, key))
        return;
    if (!set->blocks->len)
        block_insert(set, 0);
    size_t size = block_at(set, at.block)->size;
    struct block *block = block_resize(set, at.block, size + entry_size(key));
    memmove(block->data + at.offset + entry_size(key), block->data + at.offset, size - at.offset);
    entry_write(block->data + at.offset, key);
    set->count++;
    if (block->size > MAX_BLOCK_BYTES)
        block_split(set, at.block);
}

void key_set_remove(struct key_set *set, struct bytes key)
{
    struct key_walk at = key_set_walk(set, key);
    if (!is_at(at, key))
        return;
    struct block *block = block_at(set, at.block);
    size_t size = block->size - entry_size(key);
    memmove(block->data + at.offset, block->data + at.offset + entry_size(key), size - at.offset);
    set->count--;
    if (size) {
        block_resize(set, at.block, size);
        blocks_join(set, at.block);
    } else {
        block_remove(set, at.block);
    }
    if (at.block)
        blocks_join(set, at.block - 1);
}

void key_set_init(struct key_set *set)
{
    *set = (struct key_set){.blocks = g_ptr_array_new_with_free_func(g_free)};
}

void key_set_clear(struct key_set *set)
{
    g_clear_pointer(&set->blocks, g_ptr_array_unref);
}

void key_set_empty(struct key_set *set)
{
    key_set_clear(set);
    key_set_init(set);
}
