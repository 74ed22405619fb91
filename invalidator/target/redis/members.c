#include "invalidator/target/redis/members.h"

#include "base/log.h"

/*
 * For a tag set, each page is: delete the members' keys, take the members out of the set, delete the keys again.
 * A member leaves the set only once its key is gone, so a crash loses none; and the second delete catches a key that
 * was cached again just before its member left. The set goes by itself with its last member, so one that is added
 * meanwhile stays, with its key. Nothing here needs two keys in one slot.
 */
enum { WALK_BYTES = 600 };
enum step { STEP_SCAN, STEP_DELETE, STEP_REMOVE, STEP_DELETE_AGAIN };

static const struct container {
    const char *scan, *remove;
    size_t stride; /* a member is followed by its score or value */
} SET = {"SSCAN", "SREM", 1}, SORTED_SET = {"ZSCAN", "ZREM", 2}, HASH = {"HSCAN", "HDEL", 2};

struct walk {
    struct request request;
    struct commands *parent;
    struct commands deleting;
    struct op op;
    atomic_uint_fast64_t *hits;
    const struct container *container;
    struct key_regex *fields;
    enum step step;
    char *cursor;
    GString *args, *deletes;
    uint32_t count; /* of the page's members, which follow the key in `args` */
};

static void step_start(struct walk *w, enum step step);

static void walk_end(struct walk *w, enum outcome outcome, const char *reason)
{
    if (outcome != OUTCOME_DONE)
        commands_note_failure(w->parent, w->op, outcome, reason);
    w->parent->target->bytes_in_flight -= WALK_BYTES;
    commands_release(w->parent);
    key_regex_free(w->fields);
    commands_clear(&w->deleting);
    text_free(w->args);
    text_free(w->deletes);
    g_free(w->cursor);
    g_free(w);
}

static void page_end(struct walk *w)
{
    if (g_str_equal(w->cursor, "0"))
        walk_end(w, OUTCOME_DONE, NULL);
    else
        step_start(w, STEP_SCAN);
}

static void page_read(struct walk *w, const redisReply *members)
{
    g_autoptr(GString) key = g_string_new(NULL);
    size_t open = SIZE_MAX;
    w->args->len = w->deletes->len = w->count = 0;
    bulk_add(w->args, op_arg(w->op, 0));
    for (size_t i = 0; i < members->elements; i += w->container->stride) {
        struct bytes member = reply_bytes(members->element[i]);
        if (w->container == &HASH && key_regex_test(w->fields, member) == MATCH_NO)
            continue;
        bulk_add(w->args, member);
        w->count++;
        key->len = 0;
        text_add(key, op_arg(w->op, 1));
        text_add(key, member);
        if (w->container != &HASH)
            op_add_delete(w->deletes, &open, text_from(key, 0));
    }
    if (w->count)
        step_start(w, w->container == &HASH ? STEP_REMOVE : STEP_DELETE);
    else
        page_end(w);
}

/* A tag is a set or a sorted set. Under its name, anything else is a plain key to delete. */
static void type_retry(struct walk *w)
{
    if (w->container == &SET) {
        w->container = &SORTED_SET;
        step_start(w, STEP_SCAN);
        return;
    }
    size_t open = SIZE_MAX;
    w->deletes->len = 0;
    op_add_delete(w->deletes, &open, op_arg(w->op, 0));
    g_strlcpy(w->cursor, "0", 2);
    step_start(w, STEP_DELETE_AGAIN);
}

static void on_reply(struct request *request, enum outcome outcome, const redisReply *reply)
{
    struct walk *w = (struct walk *)request;
    bool page = reply_is_page(reply);
    if (w->step == STEP_SCAN && w->container != &HASH && reply_is_error(reply, "WRONGTYPE")) {
        type_retry(w);
    } else if (outcome != OUTCOME_DONE || (w->step == STEP_SCAN && !page)) {
        g_autofree char *reason = reply_problem(reply);
        if (reply)
            log_error("Redis target \"%s\" refused %s: %s", w->parent->target->settings->name, request->verb, reason);
        walk_end(w, outcome == OUTCOME_DONE ? OUTCOME_RETRY : outcome, reason);
    } else if (w->step == STEP_SCAN) {
        g_free(w->cursor);
        w->cursor = g_strdup(reply->element[0]->str);
        page_read(w, reply->element[1]);
    } else if (w->container == &HASH) {
        page_end(w);
    } else {
        step_start(w, STEP_DELETE_AGAIN);
    }
}

static void on_deleted(struct commands *commands)
{
    struct walk *w = (struct walk *)((char *)commands - offsetof(struct walk, deleting));
    const struct ops_result *result = &commands->result;
    enum outcome outcome = ops_result_owed(result);
    if (outcome != OUTCOME_DONE)
        walk_end(w, outcome, result->reasons[outcome]);
    else if (w->step == STEP_DELETE)
        step_start(w, STEP_REMOVE);
    else
        page_end(w);
}

static void step_start(struct walk *w, enum step step)
{
    w->step = step;
    if (step == STEP_DELETE || step == STEP_DELETE_AGAIN) {
        commands_clear(&w->deleting);
        commands_init(&w->deleting, w->parent->target, on_deleted);
        struct op op;
        for (struct cursor c = cursor_over(text_from(w->deletes, 0)); op_next(&c, &op);)
            commands_add(&w->deleting, op, w->hits);
        commands_release(&w->deleting);
        return;
    }
    if (step == STEP_SCAN) {
        w->args->len = 0;
        w->count = args_add(w->args, ARGS(op_arg(w->op, 0), TEXT(w->cursor), TEXT("COUNT"), TEXT("500"))) - 1;
    }
    w->request = (struct request){.verb = step == STEP_SCAN ? w->container->scan : w->container->remove,
                                  .count = w->count + 1,
                                  .args = text_from(w->args, 0),
                                  .key = op_arg(w->op, 0),
                                  .done = on_reply};
    router_send(w->parent->target, &w->request);
}

void members_start(struct commands *parent, struct op op, atomic_uint_fast64_t *hits)
{
    struct walk *w = g_new(struct walk, 1);
    *w = (struct walk){.parent = parent, .op = op, .hits = hits, .container = op.kind == OP_TAGGED ? &SET : &HASH};
    g_autoptr(GError) error = NULL;
    w->fields = op.kind == OP_TAGGED ? NULL : key_regex_new(op_arg(op, 2), false, &error);
    w->cursor = g_strdup("0");
    w->args = g_string_new(NULL);
    w->deletes = g_string_new(NULL);
    commands_hold(parent);
    parent->target->bytes_in_flight += WALK_BYTES;
    if (error)
        walk_end(w, OUTCOME_REJECTED, error->message);
    else
        step_start(w, STEP_SCAN);
}
