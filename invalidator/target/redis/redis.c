#include "invalidator/target/redis/redis.h"

#include "invalidator/target/redis/index/index.h"
#include "invalidator/target/redis/index/lookup.h"
#include "invalidator/target/redis/job.h"
#include "invalidator/target/redis/lock.h"
#include "invalidator/target/redis/marks.h"
#include "invalidator/target/redis/removed.h"
#include "invalidator/target/redis/scan.h"

static struct target_health health(const struct target *target)
{
    return topology_health(((const struct redis_target *)target)->topology);
}

static size_t backlog_bytes(struct target *target)
{
    return router_backlog_bytes((struct redis_target *)target);
}

static void run(struct target *target, const struct run_options *options)
{
    job_start((struct redis_target *)target, options);
}

static struct scan *scan(struct target *target, const struct scan_options *options)
{
    return scan_start((struct redis_target *)target, options);
}

static void keep_index(struct target *base, bool keep)
{
    struct redis_target *target = (struct redis_target *)base;
    g_clear_pointer(&target->key_index, key_index_free);
    target->key_index = keep ? key_index_new(target) : NULL;
}

static bool is_indexed(struct target *target, const struct sweep *sweep)
{
    struct key_index *index = ((struct redis_target *)target)->key_index;
    return index && key_index_covers(index, sweep);
}

static struct scan *look_up(struct target *target, const struct scan_options *options)
{
    return lookup_start((struct redis_target *)target, options);
}

static struct index_status index_status(struct target *target)
{
    return key_index_status(((struct redis_target *)target)->key_index);
}

/* Work that is under way may still name a script that the new rules have dropped. */
static void rules_changed(struct target *target)
{
    GHashTable *scripts = ((struct redis_target *)target)->scripts;
    GHashTableIter iter;
    void *sha1 = NULL, *text = NULL;
    for (g_hash_table_iter_init(&iter, target->rules->scripts); g_hash_table_iter_next(&iter, &sha1, &text);)
        if (!g_hash_table_contains(scripts, sha1))
            g_hash_table_insert(scripts, g_strdup(sha1), g_strdup(text));
    if (((struct redis_target *)target)->key_index)
        key_index_rules_changed(((struct redis_target *)target)->key_index);
}

static void target_free(void *pointer)
{
    struct redis_target *target = pointer;
    router_close(target);
    removed_close_all(target);
    g_hash_table_unref(target->walked);
    g_hash_table_unref(target->mark_keys);
    g_free(target->heartbeat);
    g_hash_table_unref(target->scripts);
    ruleset_unref(target->base.rules);
    settings_unref(target->settings_owner);
    g_free(target);
}

GPtrArray *redis_targets_new(struct event_base *loop, const struct ruleset *rules, GError **error)
{
    static const struct target_calls calls = {health,           backlog_bytes, run,        scan,
                                              redis_mark_nodes, redis_mark,    redis_lock, rules_changed,
                                              keep_index,       is_indexed,    look_up,    index_status};
    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func(target_free);
    for (size_t i = 0; i < rules->settings->target_count; i++) {
        const struct target_settings *settings = &rules->settings->targets[i];
        struct redis_target *target = g_new(struct redis_target, 1);
        *target = (struct redis_target){.base = {.calls = &calls, .name = settings->name, .index = (int)i},
                                        .settings = settings,
                                        .settings_owner = settings_ref(rules->settings),
                                        .loop = loop,
                                        .walked = g_hash_table_new(bytes_table_hash, bytes_table_equal),
                                        .mark_keys = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                        .scripts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
        g_ptr_array_add(targets, target);
        target_set_rules(&target->base, rules);
        if (!router_open(target, error))
            return NULL;
    }
    return g_steal_pointer(&targets);
}
