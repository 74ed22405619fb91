#include "invalidator/target/redis/members.h"

#include "base/log.h"

/*
 * For a tag set, each page is: delete the members' keys, take the members out of the set, delete the keys again.
 * A member leaves the set only once its key is gone, so a crash loses none; and the repeated delete catches a key that
 * was cached again just before its member left. The set goes by itself with its last member, so one that is added
 * meanwhile stays, with its key. Nothing here needs two keys in one slot.
 */
enum step { STEP_SCAN, STEP_DELETE, STEP_REMOVE, STEP_DELETE_AGAIN };

/* Other rules' deletes queue behind the pages that are in flight, so those are few or small. Most sets fit in one. */
static const struct {
    const char *members;
    unsigned at_once;
} PAGES[PAGE_SIZES] = {[PAGE_FIRST] = {"100", 128}, [PAGE_LATER] = {"500", 4}};

static const struct container {
    const char *scan, *remove;
    size_t stride; /* a member is followed by its score or value */
} SET = {"SSCAN", "SREM", 1}, SORTED_SET = {"ZSCAN", "ZREM", 2}, HASH = {"HSCAN", "HDEL", 2};

struct walk {
    struct request request;
    struct commands deleting;
    struct walk_options options;
    enum page_size size;
    const struct container *container;
    struct key_regex *fields;
    enum step step;
    char *cursor;
    GString *args, *deletes;
    uint32_t count; /* of the page's members, which follow the key in `args` */
};

static void step_start(struct walk *w, enum step step);

/* A page can fail at once, so this loops where it would otherwise recurse. */
static void pages_start(struct redis_target *target, enum page_size size)
{
    struct page_queue *queue = &target->pages[size];
    if (queue->starting)
        return;
    queue->starting = true;
    while (queue->waiting.length && queue->running < PAGES[size].at_once) {
        queue->running++;
        step_start(g_queue_pop_head(&queue->waiting), STEP_SCAN);
    }
    queue->starting = false;
}

static void page_request(struct walk *w, enum page_size size)
{
    w->size = size;
    g_queue_push_tail(&w->options.target->pages[size].waiting, w);
    pages_start(w->options.target, size);
}

static void walk_free(struct walk *w)
{
    key_regex_free(w->fields);
    commands_clear(&w->deleting);
    text_free(w->args);
    text_free(w->deletes);
    g_free(w->cursor);
    g_free(w);
}

static void page_end(struct walk *w, enum outcome outcome, const char *reason)
{
    struct redis_target *target = w->options.target;
    enum page_size size = w->size;
    target->pages[size].running--;
    if (outcome == OUTCOME_DONE && !g_str_equal(w->cursor, "0")) {
        page_request(w, PAGE_LATER);
    } else {
        w->options.done(w->options.data, outcome, reason);
        walk_free(w);
    }
    pages_start(target, size);
}

static void page_read(struct walk *w, const redisReply *members)
{
    g_autoptr(GString) key = g_string_new(NULL);
    size_t open = SIZE_MAX;
    w->args->len = w->deletes->len = w->count = 0;
    bulk_add(w->args, op_arg(w->options.op, 0));
    for (size_t i = 0; i < members->elements; i += w->container->stride) {
        struct bytes member = reply_bytes(members->element[i]);
        if (w->container == &HASH && key_regex_test(w->fields, member) == MATCH_NO)
            continue;
        bulk_add(w->args, member);
        w->count++;
        key->len = 0;
        text_add(key, op_arg(w->options.op, 1));
        text_add(key, member);
        if (w->container != &HASH)
            op_add_delete(w->deletes, &open, text_from(key, 0));
    }
    if (w->count)
        step_start(w, w->container == &HASH ? STEP_REMOVE : STEP_DELETE);
    else
        page_end(w, OUTCOME_DONE, NULL);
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
    op_add_delete(w->deletes, &open, op_arg(w->options.op, 0));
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
            log_error("Redis target \"%s\" refused %s: %s", w->options.target->settings->name, request->verb, reason);
        page_end(w, outcome == OUTCOME_DONE ? OUTCOME_RETRY : outcome, reason);
    } else if (w->step == STEP_SCAN) {
        g_free(w->cursor);
        w->cursor = g_strdup(reply->element[0]->str);
        page_read(w, reply->element[1]);
    } else if (w->container == &HASH) {
        page_end(w, OUTCOME_DONE, NULL);
    } else {
        if (w->options.removed)
            removed_start_delay(w->options.removed);
        step_start(w, STEP_DELETE_AGAIN);
    }
}

static void on_deleted(struct commands *commands)
{
    struct walk *w = (struct walk *)((char *)commands - offsetof(struct walk, deleting));
    const struct ops_result *result = &commands->result;
    enum outcome outcome = ops_result_owed(result);
    if (outcome != OUTCOME_DONE)
        page_end(w, outcome, result->reasons[outcome]);
    else if (w->step == STEP_DELETE)
        step_start(w, STEP_REMOVE);
    else
        page_end(w, OUTCOME_DONE, NULL);
}

static void step_start(struct walk *w, enum step step)
{
    w->step = step;
    if (step == STEP_DELETE || step == STEP_DELETE_AGAIN) {
        commands_clear(&w->deleting);
        commands_init(&w->deleting, w->options.target, on_deleted);
        commands_add_all(&w->deleting, text_from(w->deletes, 0), w->options.hits);
        if (step == STEP_DELETE && w->options.removed)
            removed_list(w->options.removed, text_from(w->deletes, 0), &w->deleting);
        commands_release(&w->deleting);
        return;
    }
    if (step == STEP_SCAN) {
        w->args->len = 0;
        w->count = args_add(w->args, ARGS(op_arg(w->options.op, 0), TEXT(w->cursor), TEXT("COUNT"),
                                          TEXT(PAGES[w->size].members))) -
                   1;
    }
    w->request = (struct request){.verb = step == STEP_SCAN ? w->container->scan : w->container->remove,
                                  .count = w->count + 1,
                                  .args = text_from(w->args, 0),
                                  .key = op_arg(w->options.op, 0),
                                  .done = on_reply};
    router_send(w->options.target, &w->request);
}

void walk_start(const struct walk_options *options)
{
    struct op op = options->op;
    g_autoptr(GError) error = NULL;
    struct walk *w = g_new(struct walk, 1);
    *w = (struct walk){.options = *options,
                       .container = op.kind == OP_TAGGED ? &SET : &HASH,
                       .fields = op.kind == OP_TAGGED ? NULL : key_regex_new(op_arg(op, 2), false, &error),
                       .cursor = g_strdup("0"),
                       .args = g_string_new(NULL),
                       .deletes = g_string_new(NULL)};
    if (error) {
        options->done(options->data, OUTCOME_REJECTED, error->message);
        walk_free(w);
    } else {
        page_request(w, PAGE_FIRST);
    }
}
