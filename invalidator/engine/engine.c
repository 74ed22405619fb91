#include "invalidator/engine/engine.h"

#include "base/replies.h"
#include "invalidator/engine/bookmarks.h"
#include "invalidator/engine/marks.h"
#include "invalidator/engine/reread.h"
#include "invalidator/engine/second_delete.h"
#include "invalidator/engine/sweeps.h"

/* A live delete waits behind all that a target has been given, so re-reads, lookups and second deletes pause sooner. */
enum { MAX_BULK_BYTES = 64 << 10, MAX_YIELDING_MS = 500 };
enum { MAX_LIVE_BYTES = 2 << 20, MAX_REREAD_BYTES = 512 << 10, MAX_WAITING_BYTES = 16 << 20 };

struct engine {
    struct replies replies;
    struct engine_options options;
    struct ledger ledger;
    struct visibility *visibility; /* NULL without a source */
    struct second_deletes *second_deletes;
    struct rereads *rereads;
    GPtrArray *sweeps, *marks; /* by target; the latter is empty until engine_restore */
    GPtrArray *doubts;         /* struct pending_range by target, while the log is known to lack changes */
    int64_t doubted_ms;        /* since when */
    GQueue deliveries;
    char *refusal;               /* the latest since first deletes have been owed without a break */
    struct engine_status counts; /* only its counters are kept up */
};

/* One sending of a batch's ops. */
struct delivery {
    GList entry;
    struct engine *engine;
    struct target_batch *batch;
    bool first;
    bool removed; /* all that is left is the second delete of a tag's members */
};

static struct target *target_of(const struct engine *engine, const struct target_batch *batch)
{
    return engine->options.targets->pdata[batch->range->target];
}

static bool has_room_for(const struct engine *engine, size_t max_bytes)
{
    const struct retry_sink *sink = &engine->options.retry_sink;
    for (guint i = 0; i < engine->options.targets->len; i++) {
        struct target *target = engine->options.targets->pdata[i];
        if (target->calls->backlog_bytes(target) > max_bytes)
            return false;
    }
    return !sink->has_room || sink->has_room(sink->data);
}

bool engine_has_room(const struct engine *engine, bool bulk)
{
    return has_room_for(engine, bulk ? MAX_BULK_BYTES : MAX_LIVE_BYTES);
}

/* Whether first deletes are owed. A range that has been read again counts until the target has answered. */
static bool is_owing(const struct engine *engine, const GPtrArray *owed)
{
    for (guint i = 0; i < owed->len; i++)
        if (((struct reread_range *)owed->pdata[i])->awaited_server == NO_SERVER)
            return true;
    for (const GList *entry = engine->deliveries.head; entry; entry = entry->next)
        if (((struct delivery *)entry->data)->batch->origin == ORIGIN_RECOVERY &&
            ((struct delivery *)entry->data)->first)
            return true;
    return false;
}

static void on_removed(void *pointer)
{
    struct delivery *delivery = pointer;
    struct engine *engine = delivery->engine;
    const struct target_batch *batch = delivery->batch;
    delivery->removed = true;
    if (delivery->first && batch->origin == ORIGIN_LIVE && batch->commit_us && !engine->replies.closed)
        latencies_add(&engine->counts.latencies, clock_wall_us(engine->options.clock) - batch->commit_us);
}

static void delivery_settle(struct delivery *delivery, const struct ops_result *result)
{
    struct engine *engine = delivery->engine;
    struct target_batch *batch = delivery->batch;
    const struct retry_sink *sink = &engine->options.retry_sink;
    enum outcome outcome = ops_result_owed(result);
    bool failed = outcome != OUTCOME_DONE, rejected = result->ops[OUTCOME_REJECTED];
    engine->counts.failed += failed;
    engine->counts.rejected += rejected;
    if (failed) {
        ledger_owe((struct reread_range){batch->range, NO_SERVER, .failed = true,
                                         .since_ms = delivery->first ? batch->since_ms : 0});
        g_free(engine->refusal);
        engine->refusal = g_strdup_printf("\"%s\": %s", target_of(engine, batch)->name, result->reasons[outcome]);
    }
    /* Ops that a re-read fails at went to the sink when they first failed, or could not go. */
    if ((failed || rejected) && batch->origin == ORIGIN_LIVE && sink->send)
        sink->send(sink->data, target_of(engine, batch), result);
    if (--batch->sending == 0 && !batch->has_sweeps)
        second_deletes_compress(engine->second_deletes, batch);
}

static void on_delivered(void *pointer, const struct ops_result *result)
{
    struct delivery *delivery = pointer;
    struct engine *engine = delivery->engine;
    if (!engine->replies.closed)
        delivery_settle(delivery, result);
    g_queue_unlink(&engine->deliveries, &delivery->entry);
    target_batch_unref(delivery->batch);
    g_free(delivery);
    replies_take(&engine->replies);
}

static void ops_send(struct engine *engine, struct target_batch *batch, bool first)
{
    struct delivery *delivery = g_new(struct delivery, 1);
    *delivery = (struct delivery){{.data = delivery}, engine, target_batch_ref(batch), .first = first};
    g_queue_push_tail_link(&engine->deliveries, &delivery->entry);
    batch->sending++;
    g_autofree struct op_span *spans = g_new(struct op_span, batch->lists->len);
    size_t count = 0;
    for (guint i = 0; i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        if (list->kind == LIST_SWEEPS)
            continue;
        engine->counts.sent += list->count;
        spans[count++] = (struct op_span){text_from(list->ops, 0), &list->rule->counters->hits};
    }
    replies_await(&engine->replies);
    target_of(engine, batch)
        ->calls->run(target_of(engine, batch),
                     &(struct run_options){spans, count, batch->delay_ms, on_removed, on_delivered, delivery});
}

/* A sweep for a target that is down waits here, and also goes to the sink, which outlives this process. */
static void sweeps_forward(struct engine *engine, const struct target_batch *batch, const struct sweep_request *request)
{
    const struct retry_sink *sink = &engine->options.retry_sink;
    if (batch->origin != ORIGIN_LIVE || !sink->send || !target_health(target_of(engine, batch)).down)
        return;
    g_autoptr(GString) due = g_string_new(NULL);
    struct op op;
    for (struct cursor c = cursor_over(request->ops); op_next(&c, &op);)
        if (request->kinds >> op.kind & 1)
            op_append(due, op);
    if (due->len)
        sink->send(sink->data, target_of(engine, batch), &(struct ops_result){.ops[OUTCOME_RETRY] = due});
}

/* With no servers, the batch has only just come. That is soon enough for delete_matching, but not for other sweeps. */
static void sweeps_request(struct engine *engine, struct target_batch *batch, uint64_t servers, int64_t due_ms)
{
    bool recovery = batch->origin == ORIGIN_RECOVERY, fits = true;
    struct sweep_request request = {.kinds = (servers ? 1U << OP_SWEEP : 0) |
                                             (!servers || batch->delay_ms != OFF ? 1U << OP_MATCHING : 0),
                                    .servers = servers,
                                    .due_ms = recovery ? clock_now_ms(engine->options.clock) : due_ms,
                                    .urgent = recovery,
                                    .since_ms = servers ? batch->sweep_since_ms : batch->since_ms,
                                    .live = batch->origin == ORIGIN_LIVE,
                                    .repeated = recovery && batch->range->from,
                                    .range = batch->range};
    for (guint i = 0; i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        if (list->kind != LIST_SWEEPS)
            continue;
        request.ops = text_from(list->ops, 0);
        request.rule = list->rule;
        fits &= sweeps_add(engine->sweeps->pdata[batch->range->target], &request);
        sweeps_forward(engine, batch, &request);
    }
    if (!fits)
        ledger_owe((struct reread_range){batch->range, NO_SERVER, .failed = true, .since_ms = request.since_ms});
    if (servers)
        batch->sweep_since_ms = 0;
}

static void on_due(void *engine, struct target_batch *batch, uint64_t servers, int64_t due_ms)
{
    if (batch->has_others && batch->delay_ms != OFF)
        ops_send(engine, batch, false);
    if (batch->has_sweeps)
        sweeps_request(engine, batch, servers, due_ms);
}

static void batch_launch(struct engine *engine, struct target_batch *batch)
{
    /* Where it is due already it needs no second delete, since the first is still to be sent. */
    int64_t due_ms = 0;
    uint64_t due_on =
        batch->delay_ms != OFF || batch->has_sweeps ? second_deletes_add(engine->second_deletes, batch, &due_ms) : 0;
    if (batch->has_others)
        ops_send(engine, batch, true);
    if (batch->has_sweeps)
        sweeps_request(engine, batch, 0, clock_now_ms(engine->options.clock));
    if (batch->has_sweeps && due_on)
        sweeps_request(engine, batch, due_on, due_ms);
}

static void batch_accept(void *pointer, struct batch *batch, enum origin origin, const char *node)
{
    struct engine *engine = pointer;
    g_autoptr(GPtrArray) parts = target_batches_split(batch, &engine->ledger, origin);
    for (guint i = 0; i < parts->len; i++) {
        ((struct target_batch *)parts->pdata[i])->range->node = g_strdup(node);
        batch_launch(engine, parts->pdata[i]);
    }
}

void engine_accept(struct engine *engine, struct batch *batch, enum origin origin)
{
    struct clock clock = engine->options.clock;
    batch->since_ms = batch->commit_us ? clock_ms_of_wall(clock, batch->commit_us) : clock_now_ms(clock);
    batch_accept(engine, batch, origin, NULL);
}

void engine_sweep(struct engine *engine, int target, struct bytes ops,
                  void (*done)(void *data, enum outcome outcome, const char *problem), void *data)
{
    sweeps_add(engine->sweeps->pdata[target], &(struct sweep_request){.ops = ops,
                                                                      .kinds = 1U << OP_SWEEP | 1U << OP_MATCHING,
                                                                      .due_ms = clock_now_ms(engine->options.clock),
                                                                      .urgent = true,
                                                                      .done = done,
                                                                      .data = data});
}

void engine_hurry_sweeps(struct engine *engine)
{
    rereads_hurry(engine->rereads);
    for (guint i = 0; i < engine->sweeps->len; i++)
        sweeps_hurry(engine->sweeps->pdata[i]);
}

void engine_follow_server(struct engine *engine, const char *label)
{
    if (engine->visibility)
        visibility_follow(engine->visibility, label);
}

void engine_start_at(struct engine *engine, const struct position *start)
{
    visibility_start_at(engine->visibility, start);
}

static struct pending_range *range_for(struct engine *engine, guint target, const struct position *from,
                                       const struct position *to)
{
    return pending_range_new(&engine->ledger, (int)target, from, to,
                             ((struct target *)engine->options.targets->pdata[target])->rules);
}

void engine_doubt_log(struct engine *engine, const struct position *at, int64_t since_ms)
{
    engine->doubted_ms = since_earliest(engine->doubts->len ? engine->doubted_ms : 0, since_ms);
    for (guint i = engine->doubts->len; i < engine->options.targets->len; i++) {
        struct pending_range *range = range_for(engine, i, NULL, at);
        range->gap = true;
        g_ptr_array_add(engine->doubts, range);
    }
}

bool engine_sweep_doubts(struct engine *engine, const struct position *present)
{
    bool doubted = engine->doubts->len;
    for (guint i = 0; i < engine->doubts->len; i++) {
        g_autoptr(PendingRange) range = range_for(engine, i, NULL, present);
        range->gap = true;
        ledger_owe((struct reread_range){range, NO_SERVER, .since_ms = engine->doubted_ms});
    }
    g_ptr_array_set_size(engine->doubts, 0);
    return doubted;
}

static void earliest_note(void *since_ms, const struct unfinished *work)
{
    *(int64_t *)since_ms = since_earliest(*(int64_t *)since_ms, work->since_ms);
}

void engine_bridge_gap(struct engine *engine, const struct position *present, int64_t since_ms)
{
    engine_visit_unfinished(engine, earliest_note, &since_ms);
    ledger_forget(&engine->ledger);
    rereads_cancel(engine->rereads);
    second_deletes_drop_all(engine->second_deletes);
    visibility_forget(engine->visibility);
    engine_doubt_log(engine, present, since_ms);
    engine_sweep_doubts(engine, present);
}

/* A target that the checkpoint lacks may be one of its others under a new name, so it takes on what those leave. */
static json_t *saved_target(const json_t *saved, const struct target *target)
{
    json_t *heir = json_incref(json_object_get(saved, target->name)), *stored = NULL;
    const char *former = NULL;
    if (heir)
        return heir;
    json_object_foreach((json_t *)saved, former, stored)
    {
        if (settings_find_target(target->rules->settings, former) >= 0)
            continue;
        heir = heir ? heir : json_pack("{s[] s[]}", "owed", "nodes");
        json_array_extend(json_object_get(heir, "owed"), json_object_get(stored, "owed"));
        json_array_extend(json_object_get(heir, "nodes"), json_object_get(stored, "nodes"));
    }
    return heir;
}

bool engine_restore(struct engine *engine, const json_t *saved, const char *owner, bool inherited)
{
    bool whole = true;
    for (guint i = 0; i < engine->options.targets->len; i++) {
        struct target *target = engine->options.targets->pdata[i];
        json_auto_t *stored = saved_target(saved, target);
        whole &= ledger_from_json(&engine->ledger, (int)i, json_object_get(stored, "owed"), target->rules);
        g_ptr_array_add(engine->marks,
                        marks_new(engine->options.clock, &engine->ledger, target, engine->sweeps->pdata[i], owner,
                                  json_object_get(stored, "nodes"), inherited));
        bookmarks_restore(engine->sweeps->pdata[i], json_object_get(stored, "bookmarks"));
        target->calls->keep_index(target, true);
    }
    return whole;
}

json_t *engine_save(struct engine *engine)
{
    json_t *saved = json_object();
    g_autoptr(GPtrArray) owed = rereads_list(engine->rereads);
    bool all_requested = !owed->len && !second_deletes_have_sweeps(engine->second_deletes);
    for (guint i = 0; i < engine->marks->len; i++)
        json_object_set_new(saved, ((struct target *)engine->options.targets->pdata[i])->name,
                            json_pack("{so so so*}", "owed", ledger_to_json(&engine->ledger, (int)i), "nodes",
                                      marks_nodes(engine->marks->pdata[i]), "bookmarks",
                                      all_requested ? bookmarks_save(engine->sweeps->pdata[i]) : NULL));
    return saved;
}

void engine_renew_marks(struct engine *engine, const struct stream_state *live, bool all)
{
    for (guint i = 0; i < engine->marks->len; i++)
        marks_renew(engine->marks->pdata[i], live->done, live->seen, all);
}

static bool marks_all_current(const struct engine *engine)
{
    for (guint i = 0; i < engine->marks->len; i++)
        if (!marks_are_current(engine->marks->pdata[i]))
            return false;
    return true;
}

bool engine_is_idle(const struct engine *engine)
{
    return engine->ledger.ranges.length == 0;
}

const struct position *engine_settled(const struct engine *engine, const struct position *read)
{
    /* A mark that is still unread may tell of a rollback. */
    return marks_all_current(engine) ? ledger_settled(&engine->ledger, ALL_TARGETS, read) : NULL;
}

struct position *engine_acted_on(const struct engine *engine, const struct position *seen)
{
    return ledger_end(&engine->ledger, seen);
}

void engine_visit_unfinished(const struct engine *engine, unfinished_visitor *visit, void *data)
{
    for (const GList *entry = engine->deliveries.head; entry; entry = entry->next) {
        const struct delivery *delivery = entry->data;
        if (delivery->first && !delivery->removed)
            target_batch_visit(delivery->batch, false, "have been sent to Redis, which has not finished with them",
                               visit, data);
    }
    second_deletes_visit(engine->second_deletes, visit, data);
    for (guint i = 0; i < engine->sweeps->len; i++)
        sweeps_visit(engine->sweeps->pdata[i], visit, data);
    g_autoptr(GPtrArray) all_owed = rereads_list(engine->rereads);
    for (guint i = 0; i < all_owed->len; i++) {
        const struct reread_range *owed = all_owed->pdata[i];
        const char *reason = owed->failed        ? "were not taken by Redis, and wait for another try"
                             : owed->range->from ? "wait for a part of the binlog to be read again"
                                                 : "wait for a sweep of every rule";
        if (owed->since_ms)
            visit(data, &(struct unfinished){owed->since_ms, NULL, owed->range->target, reason});
    }
    if (engine->doubts->len)
        visit(data,
              &(struct unfinished){engine->doubted_ms, NULL, ALL_TARGETS, "wait for the binlog to be complete again"});
}

struct engine_status engine_status(const struct engine *engine)
{
    struct engine_status status = engine->counts;
    struct sweep_counts sweeps = {0};
    for (guint i = 0; i < engine->sweeps->len; i++)
        sweeps_count(engine->sweeps->pdata[i], &sweeps);
    status.swept = sweeps.keys;
    status.sweep_passes = sweeps.passes;
    status.index_lookups = sweeps.lookups;
    status.sweeps_pending = sweeps.pending;
    status.sweep_progress = sweeps.progress;
    status.rejected += sweeps.keys.rejected;

    g_autoptr(GPtrArray) owed = rereads_list(engine->rereads);

    status.owed_ranges = owed->len;
    status.refusal = engine->refusal && is_owing(engine, owed) ? engine->refusal : sweeps.problem;
    status.second_deletes = second_deletes_count(engine->second_deletes);
    status.pending_ranges = engine->ledger.ranges.length;
    for (const GList *entry = engine->ledger.ranges.head; entry; entry = entry->next)
        status.pending_targets |= (uint64_t)1 << ((struct pending_range *)entry->data)->target;

    for (const GList *entry = engine->deliveries.head; entry; entry = entry->next)
        status.sending_ops |= !((struct delivery *)entry->data)->removed;
    for (guint i = 0; i < engine->marks->len; i++)
        status.sending_marks |= !marks_are_idle(engine->marks->pdata[i]);
    status.marks_current = marks_all_current(engine);
    status.server_count = visibility_count(engine->visibility);
    for (unsigned i = 0; i < status.server_count; i++)
        status.servers[i] = visibility_describe(engine->visibility, i);
    return status;
}

static void on_owed(void *pointer, struct reread_range *owed)
{
    struct engine *engine = pointer;
    g_autoptr(GPtrArray) others = rereads_list(engine->rereads);
    if (!is_owing(engine, others))
        g_clear_pointer(&engine->refusal, g_free);
    if (owed->awaited_server == NO_SERVER && !owed->since_ms)
        owed->since_ms = clock_now_ms(engine->options.clock);
    rereads_wake(engine->rereads);
}

static void on_visible(void *engine)
{
    second_deletes_check(((struct engine *)engine)->second_deletes);
}

static void on_replica_lacks(void *pointer, unsigned server, const struct position *visible,
                             const struct position *head)
{
    struct engine *engine = pointer;
    for (guint i = 0; i < engine->options.targets->len; i++) {
        g_autoptr(PendingRange) range = range_for(engine, i, visible, head);
        ledger_owe(
            (struct reread_range){range, (int)server, .delay_ms = MAX(range->rules->settings->second_delete_ms, 0)});
    }
}

static bool on_second_delete_room(void *engine, int64_t late_ms)
{
    return engine_has_room(engine, late_ms < MAX_YIELDING_MS);
}

static bool on_reread_room(void *pointer, int target)
{
    const struct engine *engine = pointer;
    return has_room_for(engine, MAX_REREAD_BYTES) && sweeps_have_room(engine->sweeps->pdata[target]);
}

static const struct catalog *on_catalog_asked(void *engine)
{
    const struct engine_options *options = &((struct engine *)engine)->options;
    return options->source ? options->catalog(options->data) : NULL;
}

static void engine_free(void *pointer)
{
    struct engine *engine = pointer;
    ledger_clear(&engine->ledger);
    g_free(engine->refusal);
    g_free(engine);
}

struct engine *engine_new(const struct engine_options *options)
{
    static const struct visibility_calls visibility_calls = {on_visible, on_replica_lacks};
    static const struct second_delete_calls second_delete_calls = {on_second_delete_room, on_due};
    size_t max_bytes = options->max_waiting_bytes ? options->max_waiting_bytes : MAX_WAITING_BYTES;
    struct engine *engine = g_new(struct engine, 1);
    *engine = (struct engine){.replies = {.free = engine_free, .owner = engine},
                              .options = *options,
                              .sweeps = g_ptr_array_new_with_free_func((GDestroyNotify)sweeps_close),
                              .marks = g_ptr_array_new_with_free_func((GDestroyNotify)marks_close),
                              .doubts = g_ptr_array_new_with_free_func((GDestroyNotify)pending_range_release)};
    ledger_init(&engine->ledger, on_owed, engine);
    if (options->source)
        engine->visibility = visibility_new(options->clock, options->source, &visibility_calls, engine);
    engine->second_deletes =
        second_deletes_new(options->clock, engine->visibility, max_bytes, &second_delete_calls, engine);
    for (guint i = 0; i < options->targets->len; i++)
        g_ptr_array_add(engine->sweeps, sweeps_new(options->clock, options->targets->pdata[i], max_bytes / 2,
                                                   &engine->counts.latencies));
    engine->rereads = rereads_new(&(struct reread_options){
        options->clock, options->source, engine->visibility, &engine->ledger, options->targets, options->selection,
        options->rate, on_reread_room, batch_accept, on_catalog_asked, engine});
    return engine;
}

void engine_close(struct engine *engine)
{
    g_ptr_array_unref(engine->doubts);
    guint indexed = engine->marks->len;
    g_ptr_array_unref(engine->marks);
    rereads_free(engine->rereads);
    second_deletes_free(engine->second_deletes);
    g_ptr_array_unref(engine->sweeps);
    for (guint i = 0; i < indexed; i++) {
        struct target *target = engine->options.targets->pdata[i];
        target->calls->keep_index(target, false);
    }
    g_clear_pointer(&engine->visibility, visibility_free);
    replies_close(&engine->replies);
}
