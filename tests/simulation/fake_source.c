#include "tests/simulation/fake_source.h"

#include "invalidator/ops/dedupe.h"
#include "invalidator/rules/planner.h"
#include "tests/simulation/fake_lookups.h"

enum { RECONNECT_MS = 300, ROOM_POLL_MS = 20, HURRIED_PROBE_MS = 100, IDLE_PROBE_MS = 5000, MONITOR_MS = 2000 };

struct fake_source {
    struct source base;
    struct instance *instance;
};

/* What each activity has behind its public part. */
struct conversation {
    struct instance *instance;
    struct world *world;
    struct timer *timer;
    void *data;
};

void database_init(struct database *database)
{
    *database = (struct database){.servers = 1, .streams = g_ptr_array_new()};
    database->positions[0] = position_new("db", "binlog.000001", 0);
}

void database_clear(struct database *database)
{
    for (unsigned i = 0; i <= database->head; i++)
        position_unref(database->positions[i]);
    g_ptr_array_unref(database->streams);
}

void database_commit(struct world *world, struct transaction transaction, const int64_t delays_ms[SIM_SERVERS])
{
    struct database *d = &world->database;
    g_assert(d->head < MAX_TRANSACTIONS);
    transaction.commit_ms = world_now(world);
    parts_change(d, &transaction);
    for (unsigned i = 0; i < SIM_SERVERS; i++)
        transaction.visible_ms[i] =
            MAX(world_now(world) + delays_ms[i], d->head ? d->log[d->head - 1].visible_ms[i] : 0);
    d->log[d->head++] = transaction;
    d->positions[d->head] = position_new("db", "binlog.000001", d->head);
    for (guint i = 0; i < d->streams->len; i++)
        timer_within(d->streams->pdata[i], world_latency_ms(world));
}

unsigned database_visible(const struct database *database, unsigned server, int64_t ms)
{
    unsigned place = database->head;
    while (place && database->log[place - 1].visible_ms[server] > ms)
        place--;
    return place;
}

static struct conversation conversation_begin(struct source *source, void (*fire)(void *activity), void *activity,
                                              void *data)
{
    struct instance *instance = ((struct fake_source *)source)->instance;
    struct conversation c = {instance, instance->world, timer_new(instance->world->clock, fire, activity), data};
    timer_set(c.timer, world_latency_ms(c.world));
    return c;
}

static bool is_reachable(const struct conversation *c)
{
    return !c->world->database.down && !c->instance->cut_off;
}

static const struct position *head_of(const struct conversation *c)
{
    return c->world->database.positions[c->world->database.head];
}

struct fake_stream {
    struct change_stream base;
    struct conversation c;
    const struct stream_calls *calls;
    struct ruleset *rules;
    struct collector *collector;
    struct planner planner;
    unsigned read;      /* whole transactions */
    unsigned looked_up; /* before there, no transaction waits for a lookup */
    struct fake_lookups lookups;
    struct timer *lookup_timer;
    unsigned end;       /* it ends there */
    unsigned rows_read; /* of the transaction that it is in */
    bool ended;
};

/* Both columns hold the row's number. */
static void row_plan(struct fake_stream *s, const struct table *table, unsigned row, bool with_key)
{
    const struct charset *binary = charset_by_name("binary");
    struct column columns[] = {{"id", TYPE_VARCHAR, .charset = binary},
                               {"copy_of_id", TYPE_VARCHAR, .charset = binary}};
    struct layout layout = {2, .columns = columns, .named = true};
    uint8_t digit = (uint8_t)('0' + row);
    struct cell cells[] = {{&digit, 1, with_key ? CELL_VALUE : CELL_ABSENT}, {&digit, 1, CELL_VALUE}};
    struct plan *plan = plan_new(&s->planner, s->base.state.catalog, table, &layout);
    planner_add_row(&s->planner, plan, &(struct rows){EVENT_DELETE, cells, cells, .layout = &layout});
    planner_count(&s->planner, plan);
    plan_free(plan);
}

/* Returns false if it has stopped inside the transaction, as a stream does whose batch is full. */
static bool transaction_read(struct fake_stream *s, const struct transaction *transaction)
{
    if (transaction->table == PARTS)
        return true;
    const struct table *table = catalog_find(s->base.state.catalog, "d", TABLE_NAMES[transaction->table]);
    if (transaction->logged_as == LOGGED_STATEMENT)
        planner_add_table(&s->planner, s->base.state.catalog, table, true);
    for (unsigned row = 0; transaction->logged_as != LOGGED_STATEMENT && row < ROWS; row++) {
        if (!((transaction->rows & ~s->rows_read) >> row & 1))
            continue;
        row_plan(s, table, row, transaction->logged_as == LOGGED_ROWS);
        s->rows_read |= 1U << row;
        if (g_random_int_range(0, 4) == 0)
            return false;
    }
    s->rows_read = 0;
    return true;
}

static void batch_send(struct fake_stream *s, unsigned from, const struct position *to)
{
    const struct database *d = &s->c.world->database;
    if (collector_is_empty(s->collector))
        return;
    g_autoptr(Batch) batch = collector_take(s->collector);
    batch->from = position_ref(d->positions[from]);
    batch->to = position_ref(to);
    batch->commit_us = d->log[from].commit_ms * 1000;
    batch_dedupe(batch);
    s->calls->batch(s->c.data, batch);
}

/* The position stays before the first transaction that waits for a lookup. */
static void done_advance(struct fake_stream *s)
{
    const struct database *d = &s->c.world->database;
    while (s->looked_up < s->read && d->log[s->looked_up].table != PARTS)
        s->looked_up++;
    position_assign(&s->base.state.done, d->positions[s->looked_up]);
    s->base.state.lookup_commit_us = s->looked_up < s->read ? d->log[s->looked_up].commit_ms * 1000 : 0;
    if (s->looked_up == s->read)
        return;
    s->rules->rules[PARTS].counters->looked_up = true;
    timer_within(s->lookup_timer, 1 + 4 * world_latency_ms(s->c.world));
}

static void lookup_step(void *pointer)
{
    struct fake_stream *s = pointer;
    if (!is_reachable(&s->c) || !fake_lookups_are_ready(&s->lookups) || !s->calls->has_room(s->c.data, true)) {
        timer_set(s->lookup_timer, RECONNECT_MS);
        return;
    }
    unsigned place = s->looked_up++;
    fake_lookups_resolve(&s->lookups, &s->planner, s->base.state.catalog, place);
    batch_send(s, place, s->c.world->database.positions[place + 1]);
    done_advance(s);
}

static void batch_read(struct fake_stream *s)
{
    struct stream_state *state = &s->base.state;
    const struct database *d = &s->c.world->database;
    unsigned from = s->read, most = (unsigned)g_random_int_range(1, 6), end = MIN(MIN(s->end, d->head), from + most);
    while (s->read < end && transaction_read(s, &d->log[s->read]))
        s->read++;
    done_advance(s);
    position_assign(&state->seen, d->positions[s->read + (s->read < end)]);
    state->transaction.commit_us = d->log[place_of(state->seen) - 1].commit_ms * 1000;
    batch_send(s, from, state->seen);
}

static void stream_step(void *pointer)
{
    struct fake_stream *s = pointer;
    struct stream_state *state = &s->base.state;
    const struct database *d = &s->c.world->database;
    timer_set(s->c.timer, RECONNECT_MS);
    if (!is_reachable(&s->c)) {
        state->connected = false;
        s->rows_read = 0;
    } else if (!state->connected && s->read < d->purged) {
        g_autoptr(GError) error = NULL;
        fail(&error, ERROR_GAP, "it has been purged");
        s->calls->ended(s->c.data, error);
    } else if (!state->connected) {
        state->connected = true;
        state->heard_ms = world_now(s->c.world);
        timer_set(s->c.timer, world_latency_ms(s->c.world));
        s->calls->connected(s->c.data, "db");
    } else if (place_of(state->done) >= s->end) {
        s->calls->ended(s->c.data, NULL);
    } else if (!s->calls->has_room(s->c.data, false)) {
        timer_set(s->c.timer, ROOM_POLL_MS);
    } else {
        state->heard_ms = world_now(s->c.world);
        if (s->read < MIN(d->head, s->end)) {
            timer_set(s->c.timer, world_latency_ms(s->c.world));
            batch_read(s);
        }
    }
}

/* Its state is always up to date. */
static void stream_poll(struct change_stream *stream G_GNUC_UNUSED)
{
}

static void stream_stop(struct activity *activity)
{
    struct fake_stream *s = (struct fake_stream *)activity;
    g_ptr_array_remove(s->c.world->database.streams, s->c.timer);
    timer_free(s->c.timer);
    timer_free(s->lookup_timer);
    fake_lookups_clear(&s->lookups);
    planner_clear(&s->planner);
    collector_free(s->collector);
    stream_state_clear(&s->base.state);
    ruleset_unref(s->rules);
    g_free(s);
}

static struct change_stream *stream_start(struct source *source, const struct stream_options *options,
                                          const struct stream_calls *calls, void *data)
{
    struct fake_stream *s = g_new(struct fake_stream, 1);
    struct conversation c = conversation_begin(source, stream_step, s, data);
    *s = (struct fake_stream){{{stream_stop}, stream_poll, stream_state_at(options, world_now(c.world))},
                              c,
                              calls,
                              ruleset_ref(options->rules),
                              collector_new(options->rules, MAX_BATCH_OPS),
                              .read = place_of(options->from),
                              .looked_up = place_of(options->from),
                              .lookups = {c.world, .live = !options->until, .start = place_of(options->from)},
                              .lookup_timer = timer_new(c.world->clock, lookup_step, s),
                              .end = MIN(options->until ? place_of(options->until) : UINT_MAX,
                                         options->limit ? place_of(options->limit) : UINT_MAX)};
    planner_init(&s->planner, s->rules, options->selection, s->collector);
    s->planner.counting = options->counting;
    g_ptr_array_add(c.world->database.streams, c.timer);
    return &s->base;
}

struct fake_probe {
    struct probe base;
    struct conversation c;
    unsigned server;
    observation_handler *handler;
};

static void probe_step(void *pointer)
{
    struct fake_probe *p = pointer;
    const struct database *d = &p->c.world->database;
    struct observation observation = {.ms = world_now(p->c.world), .problem = "it is down"};
    if (is_reachable(&p->c))
        observation = (struct observation){d->positions[database_visible(d, p->server, observation.ms)], observation.ms,
                                           .server_id = p->base.label};
    timer_set(p->c.timer, observation.problem ? RECONNECT_MS : IDLE_PROBE_MS);
    p->handler(p->c.data, &observation);
}

static void probe_hurry(struct probe *probe)
{
    timer_within(((struct fake_probe *)probe)->c.timer, HURRIED_PROBE_MS);
}

static void probe_stop(struct activity *probe)
{
    timer_free(((struct fake_probe *)probe)->c.timer);
    g_free(probe);
}

static struct probe *probe_start(struct source *source, unsigned server, const char *label G_GNUC_UNUSED,
                                 observation_handler *handler, void *data)
{
    struct fake_probe *p = g_new(struct fake_probe, 1);
    *p = (struct fake_probe){{{probe_stop}, probe_hurry, server ? "replica" : "db"},
                             conversation_begin(source, probe_step, p, data),
                             server,
                             handler};
    return &p->base;
}

/* A preflight, or a question for the end of the log. */
struct fake_query {
    struct activity base;
    struct conversation c;
    enum preflight_mode mode;
    preflight_handler *on_preflight;
    head_handler *on_head;
};

static struct catalog *catalog_read_now(const struct position *head)
{
    struct catalog *catalog = catalog_new(false, "UTC", head);
    catalog_add_parts(catalog);
    for (unsigned i = 0; i < PARTS; i++) {
        struct table *table = table_new("d", TABLE_NAMES[i]);
        const char *type = g_intern_static_string("int");
        struct column_spec columns[] = {{g_intern_static_string("id"), .type = type},
                                        {g_intern_static_string("copy_of_id"), .type = type}};
        g_array_append_vals(table->columns, columns, G_N_ELEMENTS(columns));
        table->since = position_ref(head);
        catalog_put(catalog, table);
    }
    catalog_seal(catalog);
    return catalog;
}

static void query_step(void *pointer)
{
    struct fake_query *q = pointer;
    g_autoptr(GError) error = NULL;
    if (!is_reachable(&q->c))
        fail(&error, ERROR_DOWN, "it is down");
    if (q->on_head) {
        q->on_head(q->c.data, error ? NULL : head_of(&q->c), error);
    } else if (error && q->mode != PREFLIGHT_ONCE) {
        timer_set(q->c.timer, RECONNECT_MS);
    } else {
        const struct database *d = &q->c.world->database;
        g_autoptr(Catalog) catalog = error ? NULL : catalog_read_now(head_of(&q->c));
        struct preflight preflight = {d->positions[database_visible(d, 0, world_now(q->c.world))], .catalog = catalog};
        q->on_preflight(q->c.data, &preflight, error);
    }
}

static void query_stop(struct activity *query)
{
    timer_free(((struct fake_query *)query)->c.timer);
    g_free(query);
}

static struct activity *preflight_start(struct source *source, const struct ruleset *rules G_GNUC_UNUSED,
                                        const struct position *read G_GNUC_UNUSED, enum preflight_mode mode,
                                        preflight_handler *handler, void *data)
{
    struct fake_query *q = g_new(struct fake_query, 1);
    *q = (struct fake_query){{query_stop}, conversation_begin(source, query_step, q, data), mode, handler, NULL};
    return &q->base;
}

static struct activity *head_start(struct source *source, const struct ruleset *rules G_GNUC_UNUSED,
                                   const struct catalog *catalog G_GNUC_UNUSED,
                                   const struct position *read G_GNUC_UNUSED, int64_t since_ms G_GNUC_UNUSED,
                                   head_handler *handler, void *data)
{
    struct fake_query *q = g_new(struct fake_query, 1);
    *q = (struct fake_query){{query_stop}, conversation_begin(source, query_step, q, data), .on_head = handler};
    return &q->base;
}

struct fake_monitor {
    struct monitor base;
    struct conversation c;
    monitor_handler *handler;
};

static void monitor_step(void *pointer)
{
    struct fake_monitor *m = pointer;
    m->base.report = (struct log_report){is_reachable(&m->c) ? (struct position *)head_of(&m->c) : NULL,
                                         .head_ms = world_now(m->c.world)};
    timer_set(m->c.timer, MONITOR_MS);
    m->handler(m->c.data, NULL);
}

/* The real one needs these only for the figures in `status`. */
static void monitor_tell(struct monitor *monitor G_GNUC_UNUSED, const struct position *read G_GNUC_UNUSED,
                         const struct position *settled G_GNUC_UNUSED, const struct catalog *catalog G_GNUC_UNUSED)
{
}

static void monitor_stop(struct activity *monitor)
{
    timer_free(((struct fake_monitor *)monitor)->c.timer);
    g_free(monitor);
}

static struct monitor *monitor_start(struct source *source, const struct ruleset *rules G_GNUC_UNUSED,
                                     monitor_handler *handler, void *data)
{
    struct fake_monitor *m = g_new(struct fake_monitor, 1);
    *m = (struct fake_monitor){
        {{monitor_stop}, .tell = monitor_tell}, conversation_begin(source, monitor_step, m, data), handler};
    return &m->base;
}

struct source *fake_source_new(struct instance *instance)
{
    static const struct source_calls calls = {stream_start, probe_start, preflight_start, monitor_start, head_start};
    struct fake_source *source = g_new(struct fake_source, 1);
    *source = (struct fake_source){{&calls, instance->world->database.servers - 1}, instance};
    return &source->base;
}
