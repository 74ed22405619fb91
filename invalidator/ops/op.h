#pragma once

/*
 * Work for Redis, packed into a GString. An op is a header and then its arguments, already in Redis's wire form,
 * so that the usual op goes out with one copy.
 */

#include "base/text.h"

enum op_kind {
    OP_DELETE,        /* key... */
    OP_TAGGED,        /* key, member prefix */
    OP_HDEL,          /* key, field */
    OP_HDEL_MATCHING, /* key, glob, regex */
    OP_INCR,          /* key */
    OP_SCRIPT,        /* SHA-1 of the script, number of keys, key..., argument... */
    OP_PUBLISH,       /* channel, message */
    OP_SWEEP,         /* see sweep.h */
    OP_MATCHING,      /* a sweep that a rule asks for: it waits for neither visibility nor sweep_interval */
    OP_KINDS
};

enum { MAX_KEY_BYTES = 256 << 10, KEYS_PER_DELETE = 512, SWEEP_ARGS = 4 };

struct op {
    enum op_kind kind;
    uint32_t count;
    struct bytes args;
};

const char *op_name(enum op_kind kind);
/* OP_KINDS if there is none. */
enum op_kind op_kind_named(struct bytes name);
static inline bool op_is_sweep(enum op_kind kind)
{
    return kind >= OP_SWEEP;
}

/* Writing: open an op, which returns where it starts, then add to it while it is the last. */
size_t op_open(GString *ops, enum op_kind kind);
void op_add(GString *ops, size_t start, struct bytes arg);
uint32_t op_count_at(const GString *ops, size_t start);
void op_append(GString *ops, struct op op);
/* Adds to the delete at *open if that is the last op and has room, and else opens one. Start *open at SIZE_MAX. */
void op_add_delete(GString *ops, size_t *open, struct bytes key);
/* Appends these arguments in Redis's wire form, and returns how many they are. The list ends with NULL data. */
uint32_t args_add(GString *out, const struct bytes *args);
#define ARGS(...) ((const struct bytes[]){__VA_ARGS__, {0}})
void bulk_add(GString *out, struct bytes arg);

/* Reading what the calls above wrote. */
bool op_next(struct cursor *ops, struct op *op);
struct bytes op_next_arg(struct cursor *args);
struct bytes op_arg(struct op op, uint32_t index);
/* Its arguments from `first` on, as an op of this kind. */
struct op op_tail(struct op op, uint32_t first, enum op_kind kind);
/* Which of its arguments are keys. */
void op_keys(struct op op, uint32_t *first, uint32_t *count);
