#include "invalidator/target/redis/commands.h"

#include "base/log.h"

struct command {
    struct request request;
    struct commands *commands;
    struct op op;
    atomic_uint_fast64_t *hits;
    GString *args; /* where they are not the op's own */
};

void commands_init(struct commands *commands, struct redis_target *target, void (*idle)(struct commands *commands))
{
    *commands = (struct commands){target, idle, .awaited = 1};
}

void commands_clear(struct commands *commands)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands->result.ops); i++) {
        g_clear_pointer(&commands->result.ops[i], text_free);
        g_clear_pointer(&commands->result.reasons[i], g_free);
    }
}

void commands_hold(struct commands *commands)
{
    commands->awaited++;
}

void commands_release(struct commands *commands)
{
    if (--commands->awaited == 0)
        commands->idle(commands);
}

void commands_note_failure(struct commands *commands, struct op op, enum outcome outcome, const char *reason)
{
    struct ops_result *result = &commands->result;
    if (!result->ops[outcome]) {
        result->ops[outcome] = g_string_new(NULL);
        result->reasons[outcome] = g_strdup(reason);
        commands->open_deletes[outcome] = SIZE_MAX;
    }
    if (op.kind != OP_DELETE) {
        op_append(result->ops[outcome], op);
        commands->open_deletes[outcome] = SIZE_MAX;
    }
    for (struct cursor keys = cursor_over(op.args); op.kind == OP_DELETE && cursor_left(&keys);)
        op_add_delete(result->ops[outcome], &commands->open_deletes[outcome], op_next_arg(&keys));
}

/* A command for each key. */
static void delete_split(struct commands *commands, struct op op, atomic_uint_fast64_t *hits)
{
    for (struct cursor keys = cursor_over(op.args); cursor_left(&keys);) {
        const uint8_t *start = keys.at;
        op_next_arg(&keys);
        commands_add(commands, (struct op){OP_DELETE, 1, bytes_of(start, (size_t)(keys.at - start))}, hits);
    }
}

/* What it counts for in the target's backlog. */
static size_t command_bytes(const struct command *command)
{
    return sizeof *command + command->op.args.size;
}

static void on_reply(struct request *request, enum outcome outcome, const redisReply *reply)
{
    struct command *command = (struct command *)request;
    struct commands *commands = command->commands;
    struct redis_target *target = commands->target;
    struct op op = command->op;
    bool many = op.kind == OP_DELETE && op.count > 1 && !target->closing;
    target->bytes_in_flight -= command_bytes(command);
    if (outcome == OUTCOME_DONE) {
        if (command->hits && reply->type == REDIS_REPLY_INTEGER && (op.kind == OP_DELETE || op.kind == OP_HDEL))
            *command->hits += (uint64_t)reply->integer;
    } else if (many && (outcome == OUTCOME_DENIED || (reply && topology_is_cluster(target->topology)))) {
        /* One key that an ACL forbids must not keep the others. */
        target->single_keys |= reply_is_error(reply, "CROSSSLOT");
        delete_split(commands, op, command->hits);
    } else {
        g_autofree char *reason = commands->result.reasons[outcome] ? NULL : reply_problem(reply);
        if (reason && reply)
            log_error("Redis target \"%s\" refused %s: %s", target->base.name, request->verb, reason);
        commands_note_failure(commands, op, outcome, reason);
    }
    text_free(command->args);
    g_free(command);
    commands_release(commands);
}

/* EVAL rather than EVALSHA: a script is then never missing, whichever node it comes to. */
static bool script_spell(struct command *command)
{
    struct bytes sha1 = op_arg(command->op, 0);
    g_autofree char *name = g_strndup((const char *)sha1.data, sha1.size);
    const char *text = g_hash_table_lookup(command->commands->target->scripts, name);
    if (!text)
        return false;
    command->args = g_string_new(NULL);
    bulk_add(command->args, bytes_of_string(text));
    text_add(command->args, op_tail(command->op, 1, OP_SCRIPT).args);
    command->request.args = text_from(command->args, 0);
    command->request.key = op_arg(command->op, 2);
    return true;
}

bool op_is_allowed(const struct keyspace *keyspace, struct op op)
{
    if (!keyspace->protected->len)
        return true;
    uint32_t first = 0, count = 0;
    op_keys(op, &first, &count);
    g_autoptr(GString) scratch = keyspace->jdk ? g_string_new(NULL) : NULL;
    struct cursor keys = cursor_over(op_tail(op, first, op.kind).args);
    while (count && keyspace_allows(keyspace, op_next_arg(&keys), scratch))
        count--;
    return !count;
}

void commands_add(struct commands *commands, struct op op, atomic_uint_fast64_t *hits)
{
    static const char *const verbs[OP_KINDS] = {
        [OP_DELETE] = "UNLINK", [OP_HDEL] = "HDEL", [OP_INCR] = "INCR", [OP_SCRIPT] = "EVAL", [OP_PUBLISH] = "PUBLISH"};
    struct redis_target *target = commands->target;
    bool many = op.kind == OP_DELETE && op.count > 1;
    if (target->closing) {
        commands_note_failure(commands, op, OUTCOME_RETRY, "it does not answer");
    } else if (!op_is_allowed(target_keyspace(&target->base), op)) {
        if (many)
            delete_split(commands, op, hits);
    } else if (many && (target->single_keys || topology_is_cluster(target->topology))) {
        delete_split(commands, op, hits);
    } else {
        struct command *command = g_new(struct command, 1);
        *command = (struct command){.request = {verbs[op.kind], op.count, op.args, op_arg(op, 0), .done = on_reply},
                                    .commands = commands,
                                    .op = op,
                                    .hits = hits};
        target->bytes_in_flight += command_bytes(command);
        commands_hold(commands);
        if (op.kind == OP_SCRIPT && !script_spell(command))
            on_reply(&command->request, OUTCOME_REJECTED,
                     &(redisReply){.type = REDIS_REPLY_ERROR, .str = (char *)"no rule here has that script"});
        else
            router_send(target, &command->request);
    }
}

void commands_add_all(struct commands *commands, struct bytes ops, atomic_uint_fast64_t *hits)
{
    struct op op;
    for (struct cursor c = cursor_over(ops); op_next(&c, &op);)
        commands_add(commands, op, hits);
}
