#include "invalidator/target/redis/index/node_index.h"

#include "base/timer.h"
#include "invalidator/target/redis/index/shapes.h"

enum { VERIFY_DELAY_MS = 100, MAX_VERIFIED_KEYS = 256 };

static void bytes_recount(struct node_index *index)
{
    size_t bytes = index->keys.bytes + index->doubted.bytes;
    index->context->bytes += bytes - index->bytes;
    index->bytes = bytes;
}

static void keys_drop(struct node_index *index)
{
    pager_leave(&index->reader);
    timer_clear(index->timer);
    key_set_empty(&index->keys);
    key_set_empty(&index->doubted);
    bytes_recount(index);
}

void node_index_lose(struct node_index *index, const char *reason, bool lasting)
{
    if (index->loss)
        return;
    index->loss = g_strdup(reason);
    index->lasting = lasting;
    keys_drop(index);
    index->context->changed(index->context->data);
}

/* NULL if the index is lost. */
static struct redis_node *node_of(struct node_index *index)
{
    struct redis_node *node = index->loss ? NULL : topology_find(index->context->target->topology, index->label);
    if (redis_node_is_up(node) && node->primary && node->connection == index->connection)
        return node;
    node_index_lose(index, "the connection was lost", false);
    return NULL;
}

void node_index_check(struct node_index *index)
{
    node_of(index);
}

/* A Cluster redirects EXISTS for a key that has moved, so such a key never leaves an index unnoticed. */
static bool is_answered(struct node_index *index, const char *command, const redisReply *reply)
{
    if (reply_is_error(reply, "MOVED ") || reply_is_error(reply, "ASK ")) {
        node_index_lose(index, "keys are moving between nodes", false);
    } else if (reply_is_error(reply, "")) {
        g_autofree char *problem = reply_problem(reply),
                        *reason = g_strdup_printf("it refuses %s (%s)", command, problem);
        node_index_lose(index, reason, reply_outcome(reply) == OUTCOME_DENIED);
    } else if (!reply) {
        node_index_lose(index, "the connection was lost", false);
    }
    return !index->loss;
}

static void key_add(struct node_index *index, struct bytes key, bool doubted)
{
    if (index->loss || !index_shapes_take(index->context->shapes, key))
        return;
    key_set_add(&index->keys, key);
    if (doubted) {
        key_set_add(&index->doubted, key);
        timer_within(index->timer, VERIFY_DELAY_MS);
    }
    bytes_recount(index);
    if (index->context->bytes > (size_t)index->context->target->settings->index_memory)
        node_index_lose(index, "its keys do not fit in index_memory", true);
}

static void on_exists(void *pointer, const redisReply *reply)
{
    struct node_index *index = pointer;
    if (!replies_take(&index->replies) || !is_answered(index, "EXISTS", reply))
        return;
    struct bytes key = op_next_arg(&index->unanswered);
    if (reply->type == REDIS_REPLY_INTEGER && !reply->integer && !key_set_has(&index->doubted, key))
        key_set_remove(&index->keys, key);
    bytes_recount(index);
    if (!cursor_left(&index->unanswered) && index->doubted.count)
        timer_within(index->timer, index->last_verified->len ? 0 : VERIFY_DELAY_MS);
}

/* Each call goes on where the last stopped, so that no key waits for ever behind those that keep changing. */
static void doubts_verify(void *pointer)
{
    struct node_index *index = pointer;
    struct redis_node *node = cursor_left(&index->unanswered) ? NULL : node_of(index);
    if (!node)
        return;
    struct key_walk walk = key_set_walk(&index->doubted, text_from(index->last_verified, 0));
    struct bytes key;
    unsigned count = 0;
    index->verifying->len = index->last_verified->len = 0;
    for (; count < MAX_VERIFIED_KEYS && key_walk_next(&walk, &key); count++)
        bulk_add(index->verifying, key);
    if (count == MAX_VERIFIED_KEYS)
        text_add(index->last_verified, key);
    index->unanswered = cursor_over(text_from(index->verifying, 0));
    for (struct cursor keys = index->unanswered; cursor_left(&keys);) {
        key = op_next_arg(&keys);
        key_set_remove(&index->doubted, key);
        replies_await(&index->replies);
        link_ask(node->link, on_exists, index, "EXISTS", ARGS(key));
    }
    if (!count && index->doubted.count)
        timer_within(index->timer, VERIFY_DELAY_MS);
}

static void catch_up_release(struct node_index *index)
{
    if (--index->catching_up == 0)
        index->context->changed(index->context->data);
}

static uint64_t calls_of(const redisReply *info, const char *field)
{
    g_autofree char *value = info_field(info, field);
    return g_str_has_prefix(value, "calls=") ? g_ascii_strtoull(value + strlen("calls="), NULL, 10) : 0;
}

/* SWAPDB is not announced, but it is counted. A count of INFO that has not grown shows that the counts were reset. */
static void on_command_counts(void *pointer, const redisReply *reply)
{
    struct node_index *index = pointer;
    if (!replies_take(&index->replies) || !is_answered(index, "INFO", reply))
        return;
    uint64_t swaps = calls_of(reply, "cmdstat_swapdb"), infos = calls_of(reply, "cmdstat_info");
    if (index->counted && (swaps != index->swaps || infos <= index->infos))
        node_index_lose(index, "SWAPDB was used, or the statistics that would show it were reset", false);
    index->counted = true;
    index->swaps = swaps;
    index->infos = infos;
    catch_up_release(index);
}

/* A node that we have not heard of yet may hold keys already. So may one that has taken this one's place. */
static void on_cluster_info(void *pointer, const redisReply *reply)
{
    struct node_index *index = pointer;
    if (!replies_take(&index->replies) || !is_answered(index, "CLUSTER INFO", reply))
        return;
    g_autofree char *known = info_field(reply, "cluster_known_nodes"), *epoch = info_field(reply, "cluster_my_epoch");
    const struct redis_node *node = node_of(index);
    if (node && (g_ascii_strtoull(known, NULL, 10) != topology_known_nodes(index->context->target->topology) ||
                 g_ascii_strtoull(epoch, NULL, 10) != node->cluster_epoch))
        node_index_lose(index, "the Cluster is changing", false);
    catch_up_release(index);
}

/* Asks for what tracking does not announce. */
static void unannounced_ask(struct node_index *index, const struct redis_node *node)
{
    index->catching_up++;
    replies_await(&index->replies);
    if (topology_is_cluster(index->context->target->topology))
        link_ask(node->link, on_cluster_info, index, "CLUSTER", ARGS(TEXT("INFO")));
    else
        link_ask(node->link, on_command_counts, index, "INFO", ARGS(TEXT("commandstats")));
}

static void on_second_pong(void *pointer, const redisReply *reply)
{
    struct node_index *index = pointer;
    if (replies_take(&index->replies) && is_answered(index, "PING", reply))
        catch_up_release(index);
}

/* Redis announces at the end of a turn of its loop, so the first reply can overtake the writes of its own turn. */
static void on_first_pong(void *pointer, const redisReply *reply)
{
    struct node_index *index = pointer;
    if (!replies_take(&index->replies) || !is_answered(index, "PING", reply))
        return;
    replies_await(&index->replies);
    tracking_ping(index->tracking, on_second_pong, index);
}

void node_index_catch_up(struct node_index *index)
{
    const struct redis_node *node = node_of(index);
    if (!node)
        return;
    index->catching_up++;
    replies_await(&index->replies);
    tracking_ping(index->tracking, on_first_pong, index);
    unannounced_ask(index, node);
}

static void on_page(struct page_reader *reader, const redisReply *reply)
{
    struct node_index *index = (struct node_index *)reader;
    if (is_answered(index, "SCAN", reply) && !reply_is_page(reply))
        node_index_lose(index, "its reply to SCAN is not a page of keys", true);
    for (size_t i = 0; !index->loss && i < reply->element[1]->elements; i++)
        key_add(index, reply_bytes(reply->element[1]->element[i]), false);
    const struct redis_node *node = node_of(index);
    index->loaded = reader->cursor.ended;
    if (node && index->loaded)
        index->context->changed(index->context->data);
    else if (node)
        pager_ask(node->pager, reader);
}

static void on_started(void *pointer)
{
    struct node_index *index = pointer;
    const struct redis_node *node = node_of(index);
    if (!node)
        return;
    unannounced_ask(index, node);
    pager_ask(node->pager, &index->reader);
}

static void on_changed(void *index, struct bytes key)
{
    key_add(index, key, true);
}

static void on_lost(void *index, const char *reason, bool refused)
{
    node_index_lose(index, reason, refused);
}

static void node_index_free(void *pointer)
{
    struct node_index *index = pointer;
    key_set_clear(&index->keys);
    key_set_clear(&index->doubted);
    timer_free(index->timer);
    text_free(index->match);
    text_free(index->verifying);
    text_free(index->last_verified);
    g_free(index->label);
    g_free(index->loss);
    g_free(index);
}

/* The prefixes are in order, so what the first and the last have in common, all have. */
static GString *match_of(const GPtrArray *prefixes)
{
    struct bytes common = bytes_of_string(prefixes->pdata[0]);
    while (!bytes_start_with(bytes_of_string(prefixes->pdata[prefixes->len - 1]), common))
        common.size--;
    GString *match = g_string_new(NULL);
    glob_add_literal(match, common);
    text_add_char(match, '*');
    return match;
}

struct node_index *node_index_new(struct index_context *context, const struct redis_node *node)
{
    static const struct tracking_calls calls = {on_started, on_changed, on_lost};
    g_autoptr(GPtrArray) prefixes = index_shapes_prefixes(context->shapes);
    struct node_index *index = g_new(struct node_index, 1);
    *index = (struct node_index){.context = context,
                                 .replies = {.free = node_index_free, .owner = index},
                                 .label = g_strdup(node->address->label),
                                 .connection = node->connection,
                                 .match = match_of(prefixes),
                                 .verifying = g_string_new(NULL),
                                 .last_verified = g_string_new(NULL),
                                 .timer = timer_new(loop_clock(context->target->loop), doubts_verify, index)};
    index->reader = (struct page_reader){.match = text_from(index->match, 0), .page = on_page};
    key_set_init(&index->keys);
    key_set_init(&index->doubted);
    if (tracking_obstacle(node))
        node_index_lose(index, tracking_obstacle(node), true);
    else
        index->tracking = tracking_new(node, prefixes, &calls, index);
    return index;
}

void node_index_close(struct node_index *index)
{
    struct tracking *tracking = index->tracking;
    keys_drop(index);
    replies_close(&index->replies);
    if (tracking)
        tracking_free(tracking);
}
