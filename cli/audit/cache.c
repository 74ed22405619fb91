#include "cli/audit/cache.h"

#include "base/clock.h"

#define ELEMENTS "500"
enum { MAX_ELEMENTS = 500, PAUSE_FACTOR = 3, KEYS_A_PIPELINE = 100, READ_WORDS = 6 };

struct node_reader {
    struct page_reader reader;
    char *label;
    GPtrArray *entries; /* while it waits for a page */
    char *problem;
};

struct key_scan {
    struct redis_target *target;
    GPtrArray *readers;
    guint turn;
};

static void on_page(struct page_reader *base, const redisReply *reply)
{
    struct node_reader *reader = (struct node_reader *)base;
    GPtrArray *entries = g_steal_pointer(&reader->entries);
    if (!reply_is_page(reply))
        reader->problem = reply_problem(reply);
    for (size_t i = 0; !reader->problem && i < reply->element[1]->elements; i++)
        g_ptr_array_add(entries, entry_new(reply_bytes(reply->element[1]->element[i])));
}

static void reader_free(void *pointer)
{
    g_autofree struct node_reader *reader = pointer;
    pager_leave(&reader->reader);
    g_free(reader->label);
    g_free(reader->problem);
}

struct key_scan *key_scan_new(struct redis_target *target)
{
    struct key_scan scan = {target, g_ptr_array_new_with_free_func(reader_free), 0};
    const GPtrArray *nodes = topology_nodes(target->topology);
    for (guint i = 0; i < nodes->len; i++) {
        const struct redis_node *node = nodes->pdata[i];
        struct node_reader reader = {.reader = {.match = TEXT("*"), .page = on_page}};
        reader.label = redis_node_has_keys(node) ? g_strdup(node->address->label) : NULL;
        if (reader.label)
            g_ptr_array_add(scan.readers, g_memdup2(&reader, sizeof reader));
    }
    return g_memdup2(&scan, sizeof scan);
}

void key_scan_free(struct key_scan *scan)
{
    g_ptr_array_unref(scan->readers);
    g_free(scan);
}

bool key_scan_next(struct key_scan *scan, GPtrArray *entries, GError **error)
{
    struct node_reader *reader = scan->readers->pdata[scan->turn++ % scan->readers->len];
    const struct redis_node *node = topology_find(scan->target->topology, reader->label);
    if (reader->reader.cursor.ended)
        return true;
    if (!redis_node_is_up(node))
        return fail(error, ERROR_DOWN, "Redis at %s is down", reader->label);
    reader->entries = entries;
    for (pager_ask(node->pager, &reader->reader); reader->entries;)
        event_base_loop(scan->target->loop, EVLOOP_ONCE);
    return !reader->problem ||
           fail(error, ERROR_REFUSED, "cannot scan Redis at %s: %s", reader->label, reader->problem);
}

double key_scan_progress(const struct key_scan *scan)
{
    double sum = 0;
    for (guint i = 0; i < scan->readers->len; i++) {
        const struct scan_cursor *cursor = &((struct node_reader *)scan->readers->pdata[i])->reader.cursor;
        sum += cursor->ended ? 1 : MIN(scan_cursor_progress(cursor), 0.999);
    }
    return scan->readers->len ? sum / scan->readers->len : 1;
}

struct pipeline_state {
    struct redis_target *target;
    unsigned waiting;
    GError *error;
};

struct value_request {
    struct pipeline_state *state;
    struct entry *entry;
    const char *const *read; /* the type, the command, and its arguments after the key */
};

/* A key that changes its type between the two commands is left out. */
static bool answer_is_usable(struct pipeline_state *state, enum outcome outcome, const redisReply *reply)
{
    g_autofree char *problem = outcome == OUTCOME_RETRY || outcome == OUTCOME_DENIED ? reply_problem(reply) : NULL;
    if (problem && !state->error)
        fail(&state->error, outcome == OUTCOME_DENIED ? ERROR_REFUSED : ERROR_DOWN,
             "cannot read values from Redis target \"%s\": %s%s", state->target->settings->name, problem,
             outcome == OUTCOME_DENIED ? "; allow +type +getrange +hscan +sscan +zscan +lrange +xrevrange +json.get "
                                         "+memory|usage on its keys, "
                                         "or list them under protect"
                                       : "");
    return outcome == OUTCOME_DONE;
}

static void elements_add(struct content *content, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_STRING)
        content_add(content, reply_bytes(reply));
    for (size_t i = 0; i < reply->elements && !content->cut; i++) {
        elements_add(content, reply->element[i]);
        content->cut |= content->size > MAX_CONTENT_BYTES;
    }
}

static void on_value(void *pointer, enum outcome outcome, const redisReply *reply)
{
    g_autofree struct value_request *request = pointer;
    struct content *content = &request->entry->content;
    request->state->waiting--;
    if (!answer_is_usable(request->state, outcome, reply))
        return;
    bool page = reply_is_page(reply);
    content_init(content);
    g_strlcpy(content->type, request->read[0], sizeof content->type);
    elements_add(content, page ? reply->element[1] : reply);
    content->cut |= page ? !g_str_equal(reply->element[0]->str, "0") : reply->elements >= MAX_ELEMENTS;
    if (!content->size)
        content_clear(content);
}

static void request_drop(struct value_request *request)
{
    request->state->waiting--;
    g_free(request);
}

static void value_ask(struct value_request *request)
{
    const char *const *read = request->read;
    struct bytes args[READ_WORDS] = {text_from(request->entry->key, 0)};
    for (size_t i = 2; i < READ_WORDS && read[i]; i++)
        args[i - 1] = TEXT(read[i]);
    router_ask(request->state->target, read[1], args, args[0], on_value, request);
}

/* No command limits the bytes that it returns of a collection, so a large one is left out. */
static void on_size(void *request, enum outcome outcome, const redisReply *reply)
{
    if (answer_is_usable(((struct value_request *)request)->state, outcome, reply) &&
        reply->integer <= MAX_CONTENT_BYTES)
        value_ask(request);
    else
        request_drop(request);
}

static void on_type(void *pointer, enum outcome outcome, const redisReply *reply)
{
    static const char *const reads[][READ_WORDS] = {
        {"string", "GETRANGE", "0", "262143"},
        {"hash", "HSCAN", "0", "COUNT", ELEMENTS},
        {"set", "SSCAN", "0", "COUNT", ELEMENTS},
        {"zset", "ZSCAN", "0", "COUNT", ELEMENTS},
        {"list", "LRANGE", "0", ELEMENTS},
        {"stream", "XREVRANGE", "+", "-", "COUNT", ELEMENTS},
        {"ReJSON-RL", "JSON.GET"},
    };
    struct value_request *request = pointer;
    struct bytes key = text_from(request->entry->key, 0);
    bool usable = answer_is_usable(request->state, outcome, reply);
    for (size_t i = 0; usable && i < G_N_ELEMENTS(reads); i++)
        request->read = bytes_equal(reply_bytes(reply), TEXT(reads[i][0])) ? reads[i] : request->read;
    if (!request->read)
        request_drop(request);
    else if (request->read == reads[0])
        value_ask(request);
    else
        router_ask(request->state->target, "MEMORY", ARGS(TEXT("USAGE"), key), key, on_size, request);
}

bool entries_read(struct redis_target *target, const GPtrArray *entries, struct cancel *cancel, GError **error)
{
    struct pipeline_state state = {.target = target};
    int64_t start_us = g_get_monotonic_time();
    for (guint i = 0; i < entries->len && !state.error; i++) {
        struct value_request request = {&state, entries->pdata[i], NULL};
        struct bytes key = text_from(request.entry->key, 0);
        entry_forget(request.entry);
        state.waiting++;
        router_ask(target, "TYPE", ARGS(key), key, on_type, g_memdup2(&request, sizeof request));
        while (state.waiting >= KEYS_A_PIPELINE)
            event_base_loop(target->loop, EVLOOP_ONCE);
    }
    while (state.waiting)
        event_base_loop(target->loop, EVLOOP_ONCE);
    cancel_sleep(cancel, PAUSE_FACTOR * (g_get_monotonic_time() - start_us) / 1000);
    if (state.error)
        g_propagate_error(error, state.error);
    return !state.error;
}
