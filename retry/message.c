#include "retry/message.h"

#include "invalidator/ops/describe.h"
#include "invalidator/ops/sweep.h"

enum { FORMAT_VERSION = 1, FULL_BYTES = 64 << 10 };

static json_t *arg_to_json(struct bytes arg)
{
    json_t *text = memchr(arg.data, 0, arg.size) ? NULL : json_stringn((const char *)arg.data, arg.size);
    g_autofree char *encoded = text ? NULL : g_base64_encode(arg.data, arg.size);
    return text ? text : json_pack("{ss}", "base64", encoded);
}

static void message_end(GPtrArray *messages, const char *target, json_t *ops)
{
    json_auto_t *json = json_pack("{si ss sO}", "version", FORMAT_VERSION, "target", target, "ops", ops);
    if (json_array_size(ops))
        g_ptr_array_add(messages, json_dumps(json, JSON_COMPACT));
    json_array_clear(ops);
}

GPtrArray *messages_format(const char *target, struct bytes ops)
{
    GPtrArray *messages = g_ptr_array_new_with_free_func(g_free);
    json_auto_t *list = json_array();
    size_t bytes = 0;
    struct op op;
    for (struct cursor c = cursor_over(ops); op_next(&c, &op);) {
        json_t *args = NULL;
        for (struct cursor rest = cursor_over(op.args); cursor_left(&rest);) {
            if (bytes >= FULL_BYTES && (!args || op.kind == OP_DELETE)) {
                message_end(messages, target, list);
                args = NULL;
                bytes = 0;
            }
            if (!args)
                json_array_append_new(list, json_pack("{ss so}", "op", op_name(op.kind), "args", args = json_array()));
            struct bytes arg = op_next_arg(&rest);
            json_array_append_new(args, arg_to_json(arg));
            bytes += arg.size + 1;
        }
    }
    message_end(messages, target, list);
    return messages;
}

static bool arg_add(GString *op, const json_t *arg)
{
    const char *encoded = json_string_value(json_object_get(arg, "base64"));
    gsize size = json_string_length(arg);
    g_autofree guchar *decoded = encoded ? g_base64_decode(encoded, &size) : NULL;
    g_autofree char *again = encoded ? g_base64_encode(decoded, size) : NULL; /* GLib passes over what is not base64 */
    op_add(op, 0, bytes_of(encoded ? (const void *)decoded : json_string_value(arg), size));
    return encoded ? g_str_equal(again, encoded) : json_is_string(arg);
}

static bool op_check(struct op op, const struct ruleset *rules, GError **error)
{
    if (!op_is_valid(op))
        return fail(error, ERROR_FAILED, "%s has the wrong arguments", op_name(op.kind));
    if (op_is_sweep(op.kind))
        op = sweep_of(op).action;
    g_autofree char *sha1 = op.kind == OP_SCRIPT ? text_printable(op_arg(op, 0)) : NULL;
    return !sha1 || g_hash_table_contains(rules->scripts, sha1) ||
           fail(error, ERROR_FAILED, "no rule in this worker's settings has the script %.40s", sha1);
}

static bool ops_read(const json_t *list, const struct ruleset *rules, struct message *message, GError **error)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = NULL;
        json_t *args = NULL;
        if (json_unpack(json_array_get(list, i), "{ss so}", "op", &name, "args", &args) != 0 ||
            op_kind_named(bytes_of_string(name)) == OP_KINDS)
            return fail(error, ERROR_FAILED, "op %zu is unknown, or lacks op or args", i + 1);
        packed->len = 0;
        op_open(packed, op_kind_named(bytes_of_string(name)));
        for (size_t j = 0; j < json_array_size(args); j++)
            if (!arg_add(packed, json_array_get(args, j)))
                return fail(error, ERROR_FAILED, "op %zu has an argument that is neither text nor base64", i + 1);
        struct cursor c = cursor_over(text_from(packed, 0));
        struct op op;
        op_next(&c, &op);
        if (!op_check(op, rules, error))
            return false;
        op_append(op_is_sweep(op.kind) ? message->sweeps : message->ops, op);
    }
    return json_is_array(list) || fail(error, ERROR_FAILED, "ops is not a list");
}

bool message_parse(struct bytes text, const struct ruleset *rules, struct message *message, GError **error)
{
    *message = (struct message){0, g_string_new(NULL), g_string_new(NULL)};
    if (text.size > MAX_MESSAGE_BYTES)
        return fail(error, ERROR_FAILED, "it is larger than %d MB", MAX_MESSAGE_BYTES >> 20);
    json_auto_t *json = json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL);
    json_int_t version = json_integer_value(json_object_get(json, "version"));
    const char *target = json_string_value(json_object_get(json, "target"));
    if (version != FORMAT_VERSION)
        return version ? fail(error, ERROR_FAILED, "it is of version %lld, which this release does not know", version)
                       : fail(error, ERROR_FAILED, "it is not JSON with a version");
    int index = target ? settings_find_target(rules->settings, target) : -1;
    if (index < 0)
        return fail(error, ERROR_FAILED, "this worker's settings have no target \"%.200s\"", target ? target : "");
    message->target = index;
    return ops_read(json_object_get(json, "ops"), rules, message, error);
}

void message_clear(struct message *message)
{
    g_clear_pointer(&message->ops, text_free);
    g_clear_pointer(&message->sweeps, text_free);
}
