#include "invalidator/target/redis/removed.h"

#include "base/log.h"
#include "base/timer.h"

/* A field of the hash is one page: this version in a byte, then each key behind its length in 4 bytes, lowest first. */
enum { FORMAT_VERSION = 1 };
/* Past this, pages are kept only in Redis. */
enum { MAX_HELD_BYTES = 2 << 20, REFUSAL_MS = 60000 };

struct page {
    char *field;   /* NULL if Redis has not taken it */
    GString *keys; /* NULL if only Redis has them */
    int64_t due_ms;
};

struct removed {
    struct commands deleting;
    struct removed_options options;
    GList entry;
    GString *hash, *deletes;
    struct timer *timer;
    GQueue pages;        /* in the order in which they fall due */
    struct page *newest; /* listed, but not yet among those */
    struct commands *listing;
    bool recovering, busy, finished;
    enum outcome outcome;
    char *reason;
};

static void page_drop_keys(struct removed *r, struct page *page)
{
    r->options.target->removed_bytes -= page->keys ? page->keys->len : 0;
    g_clear_pointer(&page->keys, text_free);
}

static void page_pop(struct removed *r)
{
    g_autofree struct page *page = g_queue_pop_head(&r->pages);
    page_drop_keys(r, page);
    g_free(page->field);
}

static void failure_note(struct removed *r, enum outcome outcome, const char *reason)
{
    if (r->outcome == OUTCOME_DONE && outcome != OUTCOME_DONE) {
        r->outcome = outcome;
        r->reason = g_strdup(reason);
    }
}

static void hash_ask(struct removed *r, const char *verb, const char *field, const GString *value, answer_handler *done)
{
    struct bytes none = {0};
    router_ask(r->options.target, verb,
               ARGS(text_from(r->hash, 0), field ? TEXT(field) : none, value ? text_from(value, 0) : none), none, done,
               r);
}

static bool is_refused(const struct removed *r)
{
    return clock_ms() < r->options.target->removed_refused_until_ms;
}

static void refusal_note(struct removed *r, enum outcome outcome, const redisReply *reply)
{
    if (outcome != OUTCOME_DENIED)
        return;
    g_autofree char *problem = reply_problem(reply);
    r->options.target->removed_refused_until_ms = clock_ms() + REFUSAL_MS;
    log_warning(
        "Redis target \"%s\" refuses the list of a tag's removed members (%s), so a crash can lose their second "
        "delete; see the ACL in docs/redis.md",
        r->options.target->base.name, problem);
}

static void removed_advance(void *pointer);

static void on_page_ended(void *pointer, enum outcome outcome G_GNUC_UNUSED, const redisReply *reply G_GNUC_UNUSED)
{
    struct removed *r = pointer;
    page_pop(r);
    r->busy = false;
    timer_set(r->timer, 0);
}

static void on_deleted(struct commands *commands)
{
    struct removed *r = (struct removed *)commands;
    const struct page *page = g_queue_peek_head(&r->pages);
    enum outcome outcome = ops_result_owed(&commands->result);
    failure_note(r, outcome, commands->result.reasons[outcome]);
    if (outcome == OUTCOME_DONE && page->field)
        hash_ask(r, "HDEL", page->field, NULL, on_page_ended);
    else
        on_page_ended(r, outcome, NULL);
}

static void keys_delete(struct removed *r, struct bytes keys)
{
    size_t open = SIZE_MAX;
    struct cursor c = cursor_over(keys);
    r->deletes->len = 0;
    for (bool known = cursor_byte(&c) == FORMAT_VERSION; known && cursor_left(&c);) {
        struct bytes key = cursor_take(&c, cursor_le(&c, sizeof(uint32_t)));
        if (!c.bad)
            op_add_delete(r->deletes, &open, key);
    }
    commands_clear(&r->deleting);
    commands_init(&r->deleting, r->options.target, on_deleted);
    commands_add_all(&r->deleting, text_from(r->deletes, 0), r->options.hits);
    commands_release(&r->deleting);
}

/* A page that is gone has been finished by another process. */
static void on_page_read(void *pointer, enum outcome outcome, const redisReply *reply)
{
    g_autofree char *reason = outcome == OUTCOME_DONE ? NULL : reply_problem(reply);
    failure_note(pointer, outcome, reason);
    if (reason)
        on_page_ended(pointer, outcome, NULL);
    else
        keys_delete(pointer, reply_bytes(reply));
}

static void removed_advance(void *pointer)
{
    struct removed *r = pointer;
    struct redis_target *target = r->options.target;
    for (; target->closing && !r->busy && r->pages.length; page_pop(r))
        failure_note(r, OUTCOME_RETRY, "unstale is stopping");
    const struct page *page = g_queue_peek_head(&r->pages);
    if (r->busy || (!page && (r->recovering || !r->finished)))
        return;
    if (!page) {
        g_queue_unlink(&target->removed, &r->entry);
        r->options.done(r->options.data, r->outcome, r->reason);
        commands_clear(&r->deleting);
        timer_free(r->timer);
        text_free(r->hash);
        text_free(r->deletes);
        g_free(r->reason);
        g_free(r);
    } else if (page->due_ms > clock_ms()) {
        timer_set(r->timer, page->due_ms - clock_ms());
    } else {
        r->busy = true;
        if (page->keys)
            keys_delete(r, text_from(page->keys, 0));
        else
            hash_ask(r, "HGET", page->field, NULL, on_page_read);
    }
}

static void page_push(struct removed *r, struct page *page)
{
    page->due_ms = clock_ms() + r->options.delay_ms + 1;
    g_queue_push_tail(&r->pages, page);
    timer_within(r->timer, r->options.delay_ms);
}

static void on_fields(void *pointer, enum outcome outcome, const redisReply *reply)
{
    struct removed *r = pointer;
    refusal_note(r, outcome, reply);
    if (outcome == OUTCOME_RETRY)
        failure_note(r, outcome, "the list of a tag's removed members cannot be read");
    for (size_t i = 0; outcome == OUTCOME_DONE && i < reply->elements; i++)
        page_push(r, g_memdup2(&(struct page){.field = g_strdup((const char *)reply_bytes(reply->element[i]).data)},
                               sizeof(struct page)));
    r->recovering = false;
    removed_advance(r);
}

void removed_recover(struct removed *r)
{
    if ((r->recovering = !is_refused(r)))
        hash_ask(r, "HKEYS", NULL, NULL, on_fields);
}

static void on_listed(void *pointer, enum outcome outcome, const redisReply *reply)
{
    struct removed *r = pointer;
    refusal_note(r, outcome, reply);
    if (outcome != OUTCOME_DONE)
        g_clear_pointer(&r->newest->field, g_free);
    else if (r->options.target->removed_bytes > MAX_HELD_BYTES)
        page_drop_keys(r, r->newest);
    commands_release(r->listing);
}

void removed_list(struct removed *r, struct bytes deletes, struct commands *listing)
{
    struct page *page = r->newest = g_new0(struct page, 1);
    page->keys = g_string_sized_new(deletes.size);
    text_add_char(page->keys, FORMAT_VERSION);
    struct op op;
    for (struct cursor ops = cursor_over(deletes); op_next(&ops, &op);) {
        for (struct cursor keys = cursor_over(op.args); cursor_left(&keys);) {
            struct bytes key = op_next_arg(&keys);
            text_add(page->keys, bytes_of(&(uint32_t){GUINT32_TO_LE((uint32_t)key.size)}, sizeof(uint32_t)));
            text_add(page->keys, key);
        }
    }
    r->options.target->removed_bytes += page->keys->len;
    if (is_refused(r))
        return;
    page->field = g_uuid_string_random();
    commands_hold(r->listing = listing);
    hash_ask(r, "HSET", page->field, page->keys, on_listed);
}

void removed_start_delay(struct removed *r)
{
    if (r->newest)
        page_push(r, g_steal_pointer(&r->newest));
}

void removed_finish(struct removed *r)
{
    removed_start_delay(r);
    r->finished = true;
    removed_advance(r);
}

struct removed *removed_new(const struct removed_options *options)
{
    struct removed *r = g_new(struct removed, 1);
    *r = (struct removed){.options = *options,
                          .entry.data = r,
                          .hash = g_string_new(REMOVED_PREFIX),
                          .deletes = g_string_new(NULL),
                          .timer = timer_new(loop_clock(options->target->loop), removed_advance, r)};
    /* The braces put it in the set's own slot. */
    bool braced = memchr(options->tag.data, '{', options->tag.size);
    text_add(r->hash, TEXT(braced ? "" : "{"));
    text_add(r->hash, options->tag);
    text_add(r->hash, TEXT(braced ? "" : "}"));
    g_queue_push_tail_link(&options->target->removed, &r->entry);
    return r;
}

void removed_close_all(struct redis_target *target)
{
    while (target->removed.head)
        removed_advance(target->removed.head->data);
}
