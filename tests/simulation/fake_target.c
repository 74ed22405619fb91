#include "tests/simulation/fake_target.h"

#include "tests/simulation/fake_source.h"
#include "tests/simulation/invariants.h"

static const char *const LABELS[SIM_NODES] = {"0", "1"};

struct fake_target {
    struct target base;
    struct world *world;
    struct cache *cache;
    GQueue requests; /* answered in order */
    struct timer *timer;
    bool closing, keeps_index;
};

struct request {
    void (*serve)(struct fake_target *t, struct request *request);
    uint64_t connections[SIM_NODES]; /* when it was sent */
    void *data;

    GString *ops;
    void (*on_removed)(void *data);
    ops_handler *on_ops;

    unsigned node;
    char *text; /* a mark to write, or a lock's token */
    mark_handler *on_mark;
    enum lock_request lock;
    lock_handler *on_lock;
};

static enum outcome node_outcome(const struct fake_target *t, const uint64_t *connections, unsigned number)
{
    const struct cache_node *node = &t->cache->nodes[number];
    return t->closing || node->down || node->connection != connections[number] ? OUTCOME_RETRY : OUTCOME_DONE;
}

static void connections_note(const struct fake_target *t, uint64_t *connections)
{
    for (unsigned i = 0; i < SIM_NODES; i++)
        connections[i] = t->cache->nodes[i].connection;
}

static void request_finish(struct fake_target *t)
{
    g_autofree struct request *request = g_queue_pop_head(&t->requests);
    request->serve(t, request);
    text_free(request->ops);
    g_free(request->text);
}

static void on_timer(void *pointer)
{
    struct fake_target *t = pointer;
    int64_t busy_ms = t->cache->busy_until_ms - world_now(t->world);
    if (busy_ms > 0 || t->requests.length > 1)
        timer_set(t->timer, busy_ms > 0 ? busy_ms : 0);
    if (busy_ms <= 0)
        request_finish(t);
}

static void request_send(struct fake_target *t, struct request request)
{
    connections_note(t, request.connections);
    g_queue_push_tail(&t->requests, g_memdup2(&request, sizeof request));
    if (t->requests.length == 1)
        timer_set(t->timer, world_latency_ms(t->world));
}

/* The key is cached again at once, with the oldest value that a reader can still have. */
static void key_refill(struct world *world, struct cache_node *node, enum table_id table, unsigned row)
{
    struct key *key = &node->data.keys[table][row];
    key->fresh_to = key->removed_at = world->database.head;
    for (unsigned i = 0; i < world->database.servers; i++)
        key->fresh_to =
            MIN(key->fresh_to,
                database_visible(&world->database, i, world_now(world) - world->rules->settings->second_delete_ms));
    node->ever_fresh_to[table][row] = key->fresh_to;
}

static enum outcome key_delete(struct fake_target *t, const uint64_t *connections, struct bytes name)
{
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        for (unsigned row = 0; row < ROWS; row++) {
            if (!world_caches((unsigned)t->base.index, table) ||
                !bytes_equal(name, bytes_of_string(KEY_NAMES[table][row])))
                continue;
            unsigned number = row % t->cache->node_count;
            enum outcome outcome = node_outcome(t, connections, number);
            if (outcome == OUTCOME_DONE && t->cache->nodes[number].refusing)
                return OUTCOME_DENIED;
            if (outcome == OUTCOME_DONE)
                key_refill(t->world, &t->cache->nodes[number], table, row);
            return outcome;
        }
    }
    world_fail(t->world, "%.*s was deleted, which is outside the rules", (int)name.size, name.data);
    return OUTCOME_DONE;
}

/* The subscriber fetches the item that the message names, or all of them for a "*". */
static enum outcome message_publish(struct fake_target *t, const uint64_t *connections, struct bytes message)
{
    enum outcome outcome = node_outcome(t, connections, 0);
    for (unsigned row = 0; outcome == OUTCOME_DONE && row < ROWS; row++) {
        struct key *key = &world_node(t->world, 0, row)->data.keys[ITEMS][row];
        if (message.data[0] == '*' || message.data[0] == '0' + row)
            key->told_to = key->fresh_to;
    }
    return outcome;
}

/* Returns the worst outcome. As the interface promises, a publish comes after the rest, and only if that was sent. */
static enum outcome ops_apply(struct fake_target *t, const uint64_t *connections, struct bytes ops)
{
    bool seen[OUTCOME_REJECTED] = {false};
    struct op op;
    for (struct cursor c = cursor_over(ops); op_next(&c, &op);)
        for (struct cursor keys = cursor_over(op.args); op.kind == OP_DELETE && cursor_left(&keys);)
            seen[key_delete(t, connections, op_next_arg(&keys))] = true;
    for (struct cursor c = cursor_over(ops); op_next(&c, &op);)
        if (op.kind == OP_PUBLISH && !seen[OUTCOME_RETRY])
            seen[message_publish(t, connections, op_arg(op, 1))] = true;
    return seen[OUTCOME_RETRY] ? OUTCOME_RETRY : seen[OUTCOME_DENIED] ? OUTCOME_DENIED : OUTCOME_DONE;
}

static void ops_serve(struct fake_target *t, struct request *request)
{
    struct ops_result result = {0};
    enum outcome outcome = ops_apply(t, request->connections, text_from(request->ops, 0));
    if (outcome != OUTCOME_DONE) {
        result.ops[outcome] = request->ops;
        result.reasons[outcome] = (char *)"a simulated fault";
    } else if (request->on_removed) {
        request->on_removed(request->data);
    }
    request->on_ops(request->data, &result);
}

static void run(struct target *target, const struct run_options *options)
{
    GString *ops = g_string_new(NULL);
    for (size_t i = 0; i < options->count; i++)
        text_add(ops, options->spans[i].ops);
    request_send((struct fake_target *)target,
                 (struct request){ops_serve, .data = options->data, .ops = ops, .on_removed = options->removed,
                                  .on_ops = options->done});
}

static void mark_serve(struct fake_target *t, struct request *request)
{
    struct node_data *data = &t->cache->nodes[request->node].data;
    enum outcome outcome = node_outcome(t, request->connections, request->node);
    if (outcome == OUTCOME_DONE && request->text) {
        g_strlcpy(data->mark, request->text, sizeof data->mark);
        mark_check(t->world, (unsigned)t->base.index, request->node);
    }
    request->on_mark(request->data, outcome,
                     bytes_of_string(outcome == OUTCOME_DONE && !request->text ? data->mark : ""));
}

static void mark(struct target *target, const char *node, const char *name G_GNUC_UNUSED, const char *value,
                 mark_handler *done, void *data)
{
    request_send((struct fake_target *)target,
                 (struct request){mark_serve, .data = data, .node = (unsigned)(node[0] - '0'), .text = g_strdup(value),
                                  .on_mark = done});
}

static void lock_serve(struct fake_target *t, struct request *request)
{
    struct node_data *data = &t->cache->nodes[0].data;
    enum outcome outcome = node_outcome(t, request->connections, 0);
    bool held = data->lock_until_ms > world_now(t->world);
    bool granted = outcome == OUTCOME_DONE &&
                   (request->lock == LOCK_ACQUIRE ? !held : held && g_str_equal(data->lock, request->text));
    if (granted) {
        g_strlcpy(data->lock, request->text, sizeof data->lock);
        data->lock_until_ms = request->lock == LOCK_RELEASE ? 0 : world_now(t->world) + LOCK_LEASE_MS;
    }
    request->on_lock(request->data, outcome, granted);
}

static void lock(struct target *target, enum lock_request request, const char *name G_GNUC_UNUSED, const char *token,
                 lock_handler *done, void *data)
{
    request_send((struct fake_target *)target,
                 (struct request){lock_serve, .data = data, .text = g_strdup(token), .lock = request, .on_lock = done});
}

/* It takes one row's keys at a time, so that commits and faults fall inside a pass. */
struct fake_scan {
    struct scan base;
    struct fake_target *target;
    struct scan_options options;
    int only_node; /* or -1 */
    struct sweep_matcher *matcher;
    uint64_t connections[SIM_NODES];
    struct timer *timer;
    unsigned row;
    unsigned done_rows; /* those before the first that has failed, or has left keys for later */
    char *nodes;        /* their run_ids */
    enum outcome outcome;
    bool looks_up;
    unsigned index_epoch;
};

static void scan_cancel(struct scan *base)
{
    struct fake_scan *scan = (struct fake_scan *)base;
    timer_free(scan->timer);
    sweep_matcher_free(scan->matcher);
    g_free(scan->nodes);
    g_free(scan);
}

static double scan_progress(const struct scan *scan)
{
    return (double)((const struct fake_scan *)scan)->row / ROWS;
}

static json_t *scan_bookmark(const struct scan *base)
{
    const struct fake_scan *scan = (const struct fake_scan *)base;
    return json_pack("{ss si}", "nodes", scan->nodes, "row", scan->done_rows);
}

static enum outcome scan_page(struct fake_scan *scan, unsigned row)
{
    struct fake_target *t = scan->target;
    const struct keyspace *keyspace = target_keyspace(&t->base);
    unsigned node = row % t->cache->node_count;
    if (!scan->matcher->patterns->len || (scan->only_node >= 0 && node != (unsigned)scan->only_node))
        return OUTCOME_DONE;
    if (node_outcome(t, scan->connections, node) != OUTCOME_DONE)
        return OUTCOME_RETRY;
    if (scan->looks_up && (!t->cache->indexed || scan->index_epoch != t->cache->index_epoch))
        return OUTCOME_RETRY;
    g_autoptr(GString) ops = g_string_new(NULL);
    size_t open = SIZE_MAX;
    sweep_matcher_apply(scan->matcher, keyspace, bytes_of_string("user:count"), ops, &open);
    for (unsigned table = 0; table < TABLE_COUNT && world_caches((unsigned)t->base.index, table); table++)
        sweep_matcher_apply(scan->matcher, keyspace, bytes_of_string(KEY_NAMES[table][row]), ops, &open);
    return ops_apply(t, scan->connections, text_from(ops, 0));
}

static void scan_step(void *pointer)
{
    struct fake_scan *scan = pointer;
    struct fake_target *t = scan->target;
    if (t->cache->busy_until_ms > world_now(t->world)) {
        timer_set(scan->timer, t->cache->busy_until_ms - world_now(t->world));
    } else if (scan->row < ROWS) {
        enum outcome outcome = scan_page(scan, scan->row++);
        scan->outcome = scan->outcome == OUTCOME_DONE ? outcome : scan->outcome;
        if (scan->outcome == OUTCOME_DONE && !scan->matcher->deferred)
            scan->done_rows = scan->row;
        timer_set(scan->timer,
                  scan->looks_up ? world_latency_ms(t->world) : t->world->page_ms + 8 * world_latency_ms(t->world));
    } else if (scan->matcher->deferred && scan->outcome == OUTCOME_DONE) {
        sweep_matcher_take_up_deferred(scan->matcher);
        scan->options.some_done(scan->options.data, scan->matcher);
        scan->row = scan->done_rows;
        timer_set(scan->timer, 0);
    } else {
        if (scan->outcome == OUTCOME_DONE)
            scan->outcome = ops_apply(t, scan->connections, text_from(scan->matcher->final, 0));
        scan->options.done(
            scan->options.data,
            &(struct scan_result){scan->outcome, scan->outcome ? "a simulated fault" : NULL, .matcher = scan->matcher});
        scan_cancel(&scan->base);
    }
}

static struct scan *scan_start(struct target *target, const struct scan_options *options)
{
    struct fake_target *t = (struct fake_target *)target;
    struct fake_scan *scan = g_new(struct fake_scan, 1);
    *scan = (struct fake_scan){{scan_cancel, scan_progress, scan_bookmark},
                               t,
                               *options,
                               options->node ? options->node[0] - '0' : -1,
                               sweep_matcher_new(options->sweeps),
                               .timer = timer_new(t->world->clock, scan_step, scan)};
    connections_note(t, scan->connections);
    scan->nodes = g_strconcat(t->cache->nodes[0].run_id, " ", t->cache->nodes[1].run_id, NULL);
    if (!g_strcmp0(json_string_value(json_object_get(options->bookmark, "nodes")), scan->nodes))
        scan->row = scan->done_rows = (unsigned)json_integer_value(json_object_get(options->bookmark, "row"));
    scan->matcher->allowance = options->some_done ? t->world->small_sweep_keys : 0;
    timer_set(scan->timer, world_latency_ms(t->world));
    return &scan->base;
}

static void keep_index(struct target *target, bool keep)
{
    ((struct fake_target *)target)->keeps_index = keep;
}

static bool is_indexed(struct target *target, const struct sweep *sweep)
{
    const struct fake_target *t = (struct fake_target *)target;
    return t->keeps_index && t->cache->indexed && !sweep_is_follow_up(sweep);
}

static struct scan *look_up(struct target *target, const struct scan_options *options)
{
    struct fake_scan *scan = (struct fake_scan *)scan_start(target, options);
    scan->looks_up = true;
    scan->index_epoch = scan->target->cache->index_epoch;
    return &scan->base;
}

void index_lose(struct cache *cache)
{
    cache->indexed = false;
    cache->index_epoch++;
}

static struct target_health health(const struct target *target)
{
    const struct cache *cache = ((const struct fake_target *)target)->cache;
    struct target_health result = {.tried = true, .sharded = cache->node_count > 1, .problem = "down", .where = ""};
    for (unsigned i = 0; i < cache->node_count; i++) {
        result.down += cache->nodes[i].down;
        result.up += !cache->nodes[i].down;
    }
    return result;
}

static size_t backlog_bytes(struct target *target)
{
    const struct fake_target *t = (struct fake_target *)target;
    return t->cache->busy_until_ms > world_now(t->world) ? (size_t)t->requests.length << 19 : 0;
}

static GArray *nodes(const struct target *target)
{
    const struct cache *cache = ((const struct fake_target *)target)->cache;
    GArray *list = g_array_sized_new(FALSE, FALSE, sizeof(struct target_node), SIM_NODES);
    for (unsigned i = 0; i < cache->node_count; i++) {
        const struct cache_node *node = &cache->nodes[i];
        g_array_append_vals(list,
                            &(struct target_node){LABELS[i], node->run_id, node->connection, .up = !node->down,
                                                  .empty_ms = node->empty_ms, .history = node->run_id},
                            1);
    }
    return list;
}

/* It keeps nothing of the rules. */
static void rules_changed(struct target *target G_GNUC_UNUSED)
{
}

static void target_free(void *pointer)
{
    struct fake_target *t = pointer;
    t->closing = true;
    while (t->requests.length)
        request_finish(t);
    timer_free(t->timer);
    ruleset_unref(t->base.rules);
    g_free(t);
}

GPtrArray *fake_targets_new(struct world *world)
{
    static const struct target_calls calls = {
        health,        backlog_bytes, run,        scan_start,        nodes, mark, lock,
        rules_changed, keep_index,    is_indexed, .look_up = look_up};
    GPtrArray *targets = g_ptr_array_new_with_free_func(target_free);
    for (int i = 0; i < SIM_TARGETS; i++) {
        struct fake_target *t = g_new(struct fake_target, 1);
        *t = (struct fake_target){
            {&calls, world->rules->settings->targets[i].name, i, .rules = ruleset_ref(world->rules)},
            world,
            &world->caches[i],
            .timer = timer_new(world->clock, on_timer, t)};
        g_ptr_array_add(targets, t);
    }
    return targets;
}

void node_set_down(struct world *world, unsigned target, unsigned node, bool down)
{
    index_lose(&world->caches[target]);
    world->caches[target].nodes[node].down = down;
    world->caches[target].nodes[node].connection++;
    world->caches[target].nodes[node].back_ms = world_now(world);
    for (unsigned i = 0; i < SIM_INSTANCES; i++) {
        struct target *t = world->instances[i].targets ? world->instances[i].targets->pdata[target] : NULL;
        if (t)
            t->recoveries += !down;
        if (t && t->changed)
            t->changed(t->changed_data);
    }
}

void node_restart(struct world *world, unsigned target, unsigned number, bool from_snapshot)
{
    struct cache_node *node = &world->caches[target].nodes[number];

    node->empty_ms = from_snapshot ? 0 : world_now(world);
    node->data = from_snapshot ? node->snapshot : (struct node_data){0};
    for (unsigned table = 0; !from_snapshot && table < TABLE_COUNT; table++) {
        for (unsigned row = 0; row < ROWS; row++) {
            key_refill(world, node, table, row);
            node->data.keys[table][row].told_to = node->data.keys[table][row].fresh_to;
        }
    }
    g_snprintf(node->run_id, sizeof node->run_id, "%u-%lu", number, node->connection);
    node_set_down(world, target, number, false);
}
