#include "invalidator/sidecar/head_start.h"

#include "base/log.h"
#include "invalidator/rules/schema_check.h"
#include "invalidator/target/target.h"

enum { MAX_QUICK_TABLES = 1000, MAX_BACKLOG_BYTES = 512 << 10 };

struct head_start {
    struct activity activity;
    const GPtrArray *targets;
    struct change_stream *stream;
};

static bool on_room(void *pointer, bool bulk G_GNUC_UNUSED)
{
    const GPtrArray *targets = ((struct head_start *)pointer)->targets;
    for (guint i = 0; i < targets->len; i++) {
        struct target *target = targets->pdata[i];
        if (!target_health(target).tried || target->calls->backlog_bytes(target) > MAX_BACKLOG_BYTES)
            return false;
    }
    return true;
}

static void on_deleted(void *ops, const struct ops_result *result G_GNUC_UNUSED)
{
    text_free(ops);
}

static void on_batch(void *pointer, struct batch *batch)
{
    const GPtrArray *targets = ((struct head_start *)pointer)->targets;
    for (guint i = 0; i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        if (list->kind != LIST_KEYS)
            continue;
        GString *ops = g_string_new_len(list->ops->str, (gssize)list->ops->len);
        target_run(targets->pdata[list->target], text_from(ops, 0), on_deleted, ops);
    }
}

/* The live stream will meet the same gap, and deal with it. */
static void on_ended(void *pointer, const GError *error G_GNUC_UNUSED)
{
    g_clear_pointer(&((struct head_start *)pointer)->stream, activity_stop);
}

static void head_start_stop(struct activity *activity)
{
    activity_stop(((struct head_start *)activity)->stream);
    g_free(activity);
}

struct activity *head_start_begin(struct source *source, const GPtrArray *targets, const struct ruleset *rules,
                                  const struct catalog *saved, const struct position *checkpoint)
{
    static const struct stream_calls calls = {on_room, on_batch, NULL, on_ended};
    if (!saved || !checkpoint || saved->tables.size <= MAX_QUICK_TABLES || !rules_were_accepted(rules, saved))
        return NULL;
    log_info("deleting plain keys by the saved schema, while MySQL is asked for its %u tables", saved->tables.size);
    struct stream_options options = {
        rules, saved, checkpoint, .selection = SELECT_ALL, .rate = rules->settings->rate, .patient = true};
    struct head_start *start = g_new(struct head_start, 1);
    *start = (struct head_start){{head_start_stop}, targets, source->calls->stream(source, &options, &calls, start)};
    return &start->activity;
}
