#include "invalidator/redis/call.h"

#include "base/log.h"

/*
 * For a tag set, each page is: delete the members' keys, take the members out of the set, delete the keys again.
 * A member leaves the set only once its key is gone, so a crash loses none; and the second delete catches a key that
 * was cached again just before its member left. The set goes by itself with its last member, so one that is added
 * meanwhile stays, with its key. Nothing here needs two keys in one slot.
 */
enum step { STEP_SCAN, STEP_DELETE, STEP_REMOVE, STEP_DELETE_AGAIN };

static const struct container {
    const char *scan, *remove;
    size_t stride; /* a member is followed by its score or value */
} SET = {"SSCAN", "SREM", 1}, SORTED_SET = {"ZSCAN", "ZREM", 2}, HASH = {"HSCAN", "HDEL", 2};

struct walk {
    struct request request;
    struct job *job;
    struct op op;
    atomic_uint_fast64_t *hits;
    const struct container *container;
    GRegex *fields;
    enum step step;
    char *cursor;
    GString *args, *deletes;
    uint32_t count; /* of the page's members, which follow the key in `args` */
};

static void step_start(struct walk *w, enum step step);

static void walk_end(struct walk *w, enum outcome outcome, const char *reason)
{
    if (outcome != OUTCOME_DONE)
        job_note_failure(w->job, w->op, outcome, reason);
    job_release(w->job);
    g_clear_pointer(&w->fields, g_regex_unref);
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
        if (w->container == &HASH && !shape_matches(w->fields, member))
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
            log_error("Redis target \"%s\" refused %s: %s", job_target(w->job)->settings->name, request->verb, reason);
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

static void on_deleted(void *pointer, const struct job_result *result)
{
    struct walk *w = pointer;
    enum outcome outcome = job_owed(result);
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
        struct job *deletes = job_new(job_target(w->job), on_deleted, w);
        job_add(deletes, text_from(w->deletes, 0), w->hits);
        job_close(deletes);
        return;
    }
    if (step == STEP_SCAN) {
        w->args->len = 0;
        w->count = 3;
        const struct bytes words[] = {op_arg(w->op, 0), bytes_of_string(w->cursor), bytes_of_string("COUNT"),
                                      bytes_of_string("500")};
        for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
            bulk_add(w->args, words[i]);
    }
    w->request = (struct request){.verb = step == STEP_SCAN ? w->container->scan : w->container->remove,
                                  .count = w->count + 1,
                                  .args = text_from(w->args, 0),
                                  .key = op_arg(w->op, 0),
                                  .done = on_reply};
    target_send(job_target(w->job), &w->request);
}

void members_start(struct job *job, struct op op, atomic_uint_fast64_t *hits)
{
    struct walk *w = g_new(struct walk, 1);
    *w = (struct walk){.job = job, .op = op, .hits = hits, .container = op.kind == OP_TAGGED ? &SET : &HASH};
    w->fields = op.kind == OP_TAGGED ? NULL : shape_compile(op_arg(op, 2), false);
    w->cursor = g_strdup("0");
    w->args = g_string_new(NULL);
    w->deletes = g_string_new(NULL);
    job_hold(job);
    step_start(w, STEP_SCAN);
}
