#include "invalidator/target/redis/index/index.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/timer.h"
#include "invalidator/target/redis/index/node_index.h"
#include "invalidator/target/redis/index/shapes.h"

/* Each load costs a scan, so an index that keeps being lost is loaded ever more seldom. */
enum { FIRST_RETRY_MS = 100, MAX_RETRY_MS = 30000, STEADY_MS = 10000, LASTING_RETRY_MS = 600000 };
enum { TICK_MS = 100, CATCH_UP_SPACING_MS = 5 };

struct primary {
    char *label;
    struct node_index *index; /* or NULL */
    uint64_t connection;      /* of the latest try */
    uint64_t slots;
    int64_t loaded_ms, retry_ms;
    unsigned losses;
    char *loss; /* the latest, until the index has loaded again */
};

struct key_index {
    struct index_context context;
    GPtrArray *primaries;
    bool wanted; /* some shape can be indexed */
    uint64_t epoch, loads;
    struct timer *tend_timer, *waiter_timer;
    GQueue waiting, catching_up; /* struct index_waiter: for the next catch-up, and for the one under way */
    int64_t catch_up_ms;
};

static void primary_free(void *pointer)
{
    struct primary *primary = pointer;
    g_clear_pointer(&primary->index, node_index_close);
    g_free(primary->label);
    g_free(primary->loss);
    g_free(primary);
}

static struct primary *primary_find(const struct key_index *index, const struct redis_node *node)
{
    for (guint i = 0; i < index->primaries->len; i++)
        if (g_str_equal(((struct primary *)index->primaries->pdata[i])->label, node->address->label))
            return index->primaries->pdata[i];
    return NULL;
}

/* Why patterns cannot be looked up just now, or NULL. */
static const char *obstacle_find(struct key_index *index)
{
    const GPtrArray *nodes = topology_nodes(index->context.target->topology);
    guint ready = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const struct redis_node *node = nodes->pdata[i];
        if (!redis_node_has_keys(node))
            continue;
        const struct primary *primary = primary_find(index, node);
        if (!redis_node_is_up(node))
            return "a primary is down";
        if (primary && !primary->index && primary->loss)
            return primary->loss;
        if (!primary || !node_index_is_ready(primary->index) || primary->connection != node->connection ||
            primary->slots != node->slots_digest)
            return "the index is loading";
        ready++;
    }
    return ready && ready == index->primaries->len ? NULL : "the index is loading";
}

uint64_t key_index_epoch(struct key_index *index)
{
    return obstacle_find(index) ? 0 : index->epoch;
}

const struct key_set *key_index_keys(const struct key_index *index, guint number)
{
    return number < index->primaries->len ? &((struct primary *)index->primaries->pdata[number])->index->keys : NULL;
}

bool key_index_covers(struct key_index *index, const struct sweep *sweep)
{
    return index_shapes_cover(index->context.shapes, sweep) && key_index_epoch(index);
}

static void loss_note(struct primary *primary, const char *target_name)
{
    int64_t now = clock_ms();
    bool lasting = primary->index->lasting;
    if (primary->loaded_ms && now - primary->loaded_ms > STEADY_MS)
        primary->losses = 0;
    if (g_strcmp0(primary->loss, primary->index->loss) != 0)
        log_write(lasting ? LEVEL_WARNING : LEVEL_INFO,
                  "Redis target \"%s\" at %s has no key index, so each delete_matching costs a scan: %s", target_name,
                  primary->label, primary->index->loss);
    g_free(primary->loss);
    primary->loss = g_strdup(primary->index->loss);
    primary->retry_ms =
        now + (lasting ? LASTING_RETRY_MS : backoff_ms(primary->losses++, FIRST_RETRY_MS, MAX_RETRY_MS));
    primary->loaded_ms = 0;
    g_clear_pointer(&primary->index, node_index_close);
}

static void primary_tend(struct key_index *index, struct primary *primary, const struct redis_node *node)
{
    const char *name = index->context.target->base.name;
    if (primary->index && primary->slots != node->slots_digest)
        node_index_lose(primary->index, "its slots have changed", false);
    if (primary->index)
        node_index_check(primary->index);
    if (primary->index && primary->index->loss)
        loss_note(primary, name);
    if (node_index_is_ready(primary->index) && !primary->loaded_ms) {
        log_info("the key index of \"%s\" has loaded %zu keys from %s", name, primary->index->keys.count,
                 primary->label);
        primary->loaded_ms = clock_ms();
        g_clear_pointer(&primary->loss, g_free);
    }
    if (primary->index || !redis_node_is_up(node) ||
        (primary->connection == node->connection && clock_ms() < primary->retry_ms))
        return;
    primary->index = node_index_new(&index->context, node);
    primary->connection = node->connection;
    primary->slots = node->slots_digest;
    index->epoch++;
    index->loads++;
}

static void primaries_tend(void *pointer)
{
    struct key_index *index = pointer;
    const struct topology *topology = index->context.target->topology;
    const GPtrArray *nodes = topology_nodes(topology);
    if (!index->wanted)
        return;
    for (guint i = index->primaries->len; i-- > 0;) {
        const struct redis_node *node = topology_find(topology, ((struct primary *)index->primaries->pdata[i])->label);
        if (!node || !redis_node_has_keys(node)) {
            g_ptr_array_remove_index(index->primaries, i);
            index->epoch++;
        }
    }
    for (guint i = 0; i < nodes->len; i++) {
        const struct redis_node *node = nodes->pdata[i];
        if (!redis_node_has_keys(node))
            continue;
        struct primary *primary = primary_find(index, node);
        if (!primary) {
            g_ptr_array_add(index->primaries, primary = g_new0(struct primary, 1));
            primary->label = g_strdup(node->address->label);
        }
        primary_tend(index, primary, node);
    }
    timer_within(index->tend_timer, TICK_MS);
    timer_within(index->waiter_timer, 0);
}

static bool is_catching_up(const struct key_index *index)
{
    for (guint i = 0; i < index->primaries->len; i++)
        if (((struct primary *)index->primaries->pdata[i])->index->catching_up)
            return true;
    return false;
}

static void waiters_answer(GQueue *waiters)
{
    for (struct index_waiter *waiter; (waiter = g_queue_pop_head(waiters));)
        waiter->done(waiter);
}

/* Waiters share a catch-up, which bounds what they cost Redis. */
static void waiters_tend(void *pointer)
{
    struct key_index *index = pointer;
    if (key_index_epoch(index) && is_catching_up(index))
        return;
    waiters_answer(&index->catching_up);
    if (!key_index_epoch(index))
        waiters_answer(&index->waiting);
    if (!index->waiting.length)
        return;
    int64_t pause_ms = index->catch_up_ms + CATCH_UP_SPACING_MS - clock_ms();
    if (pause_ms > 0) {
        timer_within(index->waiter_timer, pause_ms);
        return;
    }
    index->catch_up_ms = clock_ms();
    index->catching_up = index->waiting;
    g_queue_init(&index->waiting);
    for (guint i = 0; i < index->primaries->len; i++)
        node_index_catch_up(((struct primary *)index->primaries->pdata[i])->index);
}

void key_index_await(struct key_index *index, struct index_waiter *waiter)
{
    g_queue_push_tail(&index->waiting, waiter);
    timer_within(index->waiter_timer, 0);
}

void key_index_withdraw(struct key_index *index, struct index_waiter *waiter)
{
    g_queue_remove(&index->waiting, waiter);
    g_queue_remove(&index->catching_up, waiter);
}

static void on_node_index_changed(void *index)
{
    timer_within(((struct key_index *)index)->tend_timer, 0);
}

struct index_status key_index_status(struct key_index *index)
{
    const GPtrArray *shapes = index->context.shapes;
    struct index_status status = {g_array_new(FALSE, FALSE, sizeof(struct indexed_pattern)),
                                  .bytes = index->context.bytes, .loads = index->loads};
    const char *obstacle = obstacle_find(index);
    for (guint i = 0; i < shapes->len; i++) {
        const struct index_shape *shape = shapes->pdata[i];
        struct indexed_pattern pattern = {text_from(shape->title, 0), shape->obstacle ? shape->obstacle : obstacle};
        g_array_append_val(status.patterns, pattern);
    }
    for (guint i = 0; i < index->primaries->len; i++) {
        const struct primary *primary = index->primaries->pdata[i];
        status.keys += primary->index ? primary->index->keys.count : 0;
    }
    return status;
}

void key_index_rules_changed(struct key_index *index)
{
    const struct target *target = &index->context.target->base;
    g_autoptr(GPtrArray) shapes = index_shapes_new(target->rules, target->index),
                         prefixes = index_shapes_prefixes(shapes);
    if (index_shapes_equal(shapes, index->context.shapes)) {
        for (guint i = 0; i < index->primaries->len; i++) /* a reload is the way to say that an ACL has changed */
            ((struct primary *)index->primaries->pdata[i])->retry_ms = 0;
        return;
    }
    g_ptr_array_set_size(index->primaries, 0);
    g_ptr_array_unref(index->context.shapes);
    index->context.shapes = g_steal_pointer(&shapes);
    index->wanted = prefixes->len;
    index->epoch++;
    timer_set(index->tend_timer, 0);
    timer_set(index->waiter_timer, 0);
}

struct key_index *key_index_new(struct redis_target *target)
{
    struct key_index *index = g_new(struct key_index, 1);
    *index = (struct key_index){{target, g_ptr_array_new(), .changed = on_node_index_changed, .data = index},
                                g_ptr_array_new_with_free_func(primary_free),
                                .tend_timer = timer_new(loop_clock(target->loop), primaries_tend, index),
                                .waiter_timer = timer_new(loop_clock(target->loop), waiters_tend, index)};
    key_index_rules_changed(index);
    return index;
}

void key_index_free(struct key_index *index)
{
    g_ptr_array_unref(index->primaries);
    g_ptr_array_unref(index->context.shapes);
    timer_free(index->tend_timer);
    timer_free(index->waiter_timer);
    g_free(index);
}
