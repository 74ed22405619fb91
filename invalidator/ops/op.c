#include "invalidator/ops/op.h"

struct header {
    uint32_t kind, count, size;
};

static const char *const NAMES[OP_KINDS] = {"delete", "delete_tagged", "hdel",  "hdel_matching",  "incr",
                                            "script", "publish",       "sweep", "delete_matching"};

const char *op_name(enum op_kind kind)
{
    return NAMES[kind];
}

enum op_kind op_kind_named(struct bytes name)
{
    int kind = 0;
    while (kind < OP_KINDS && !bytes_equal(name, bytes_of_string(NAMES[kind])))
        kind++;
    return kind;
}

static struct header header_at(const void *at)
{
    struct header header;
    memcpy(&header, at, sizeof header);
    return header;
}

size_t op_open(GString *ops, enum op_kind kind)
{
    text_add(ops, bytes_of(&(struct header){kind, 0, 0}, sizeof(struct header)));
    return ops->len - sizeof(struct header);
}

static HOT void bulk_write(GString *out, struct bytes arg)
{
    char *at = NULL;
    if (G_LIKELY(arg.size < 100)) { /* nearly every key, in one step */
        size_t tens = arg.size >= 10;
        at = text_grow(out, arg.size + tens + 6);
        at[0] = '$';
        at[1] = (char)('0' + arg.size / 10);
        at[1 + tens] = (char)('0' + arg.size % 10);
        at += 2 + tens;
    } else {
        text_add_char(out, '$');
        text_add_number(out, arg.size, 0);
        at = text_grow(out, arg.size + 4);
    }
    at[0] = at[arg.size + 2] = '\r';
    at[1] = at[arg.size + 3] = '\n';
    bytes_copy(at + 2, arg);
}

void bulk_add(GString *out, struct bytes arg)
{
    bulk_write(out, arg);
}

uint32_t args_add(GString *out, const struct bytes *args)
{
    uint32_t count = 0;
    for (; args[count].data; count++)
        bulk_add(out, args[count]);
    return count;
}

static HOT void arg_add(GString *ops, size_t start, struct bytes arg)
{
    bulk_write(ops, arg);
    uint32_t count = op_count_at(ops, start) + 1, size = (uint32_t)(ops->len - start - sizeof(struct header));
    memcpy(ops->str + start + offsetof(struct header, count), &count, sizeof count);
    memcpy(ops->str + start + offsetof(struct header, size), &size, sizeof size);
}

void op_add(GString *ops, size_t start, struct bytes arg)
{
    arg_add(ops, start, arg);
}

uint32_t op_count_at(const GString *ops, size_t start)
{
    uint32_t count = 0;
    memcpy(&count, ops->str + start + offsetof(struct header, count), sizeof count);
    return count;
}

void op_append(GString *ops, struct op op)
{
    text_add(ops, bytes_of(&(struct header){op.kind, op.count, (uint32_t)op.args.size}, sizeof(struct header)));
    text_add(ops, op.args);
}

void op_add_delete(GString *ops, size_t *open, struct bytes key)
{
    if (*open == SIZE_MAX || op_count_at(ops, *open) >= KEYS_PER_DELETE)
        *open = op_open(ops, OP_DELETE);
    arg_add(ops, *open, key);
}

bool op_next(struct cursor *ops, struct op *op)
{
    if (!cursor_left(ops))
        return false;
    struct header header = header_at(cursor_take(ops, sizeof header).data);
    *op = (struct op){header.kind, header.count, cursor_take(ops, header.size)};
    return true;
}

/* These bytes are our own, so their form needs no checking. */
struct bytes op_next_arg(struct cursor *args)
{
    if (!cursor_left(args))
        return bytes_of("", 0);
    const uint8_t *at = args->at + 1;
    size_t size = 0;
    while (*at != '\r')
        size = size * 10 + *at++ - '0';
    args->at = at + 2 + size + 2;
    return bytes_of(at + 2, size);
}

struct op op_tail(struct op op, uint32_t first, enum op_kind kind)
{
    struct cursor args = cursor_over(op.args);
    for (uint32_t i = 0; i < first; i++)
        op_next_arg(&args);
    return (struct op){kind, op.count - first, cursor_rest(&args)};
}

struct bytes op_arg(struct op op, uint32_t index)
{
    struct cursor args = cursor_over(op_tail(op, index, op.kind).args);
    return op_next_arg(&args);
}

/* UINT32_MAX for what is no small number. */
static uint32_t arg_number(struct bytes arg)
{
    uint32_t number = arg.size && arg.size < 6 ? 0 : UINT32_MAX;
    for (size_t i = 0; i < arg.size && number != UINT32_MAX; i++)
        number = g_ascii_isdigit(arg.data[i]) ? number * 10 + arg.data[i] - '0' : UINT32_MAX;
    return number;
}

void op_keys(struct op op, uint32_t *first, uint32_t *count)
{
    *first = op.kind == OP_SCRIPT ? 2 : 0;
    *count = op.kind == OP_SCRIPT ? arg_number(op_arg(op, 1)) : op.kind == OP_DELETE ? op.count : op.kind < OP_SCRIPT;
}
