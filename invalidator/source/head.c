#include "invalidator/source/head.h"

#include "base/clock.h"
#include "base/task.h"
#include "cdc/source/choose.h"
#include "cdc/source/replication.h"

struct head_query {
    struct activity activity;
    struct ruleset *rules;
    struct catalog *catalog;
    struct position *read;
    int64_t since_ms;
    head_handler *handler;
    void *data;
    struct task *task;
    struct position *head;
    GError *error;
    atomic_bool done;
};

static void query_run(struct task *task, void *pointer)
{
    struct head_query *q = pointer;
    g_autoptr(Server) server = server_choose(&q->rules->settings->mysql, ruleset_filter(q->rules), q->catalog, q->read,
                                             task_cancel(task), &q->error);
    g_auto(Replication) replication = {0};
    /* The end of a replica's log counts only once it has applied what its own source had committed by then. */
    if (server && replication_read(server, &replication, &q->error) && (!replication.problem || replication.unknown) &&
        (!replication.receives || server->logs_replicated) && !replication_skipped(server, &replication, q->read) &&
        replication.lag_s * 1000 <= clock_ms() - q->since_ms)
        q->head = server_head(server, &q->error);
    q->done = true;
    task_wake(task);
}

/* The handler stops the task, which may free the query. */
static void query_woken(void *pointer)
{
    struct head_query *q = pointer;
    if (!q->done)
        return;
    g_autoptr(Position) head = g_steal_pointer(&q->head);
    g_autoptr(GError) error = g_steal_pointer(&q->error);
    q->handler(q->data, head, error);
}

static void query_free(void *pointer)
{
    struct head_query *q = pointer;
    ruleset_unref(q->rules);
    catalog_unref(q->catalog);
    position_unref(q->read);
    position_unref(q->head);
    g_clear_error(&q->error);
    g_free(q);
}

static void query_stop(struct activity *query)
{
    task_stop(((struct head_query *)query)->task);
}

struct activity *head_query_start(struct event_base *loop, const struct ruleset *rules, const struct catalog *catalog,
                                  const struct position *read, int64_t since_ms, head_handler *handler, void *data)
{
    static const struct task_calls calls = {"head", query_run, query_woken, query_free};
    struct head_query *q = g_new(struct head_query, 1);
    *q = (struct head_query){{query_stop}, ruleset_ref(rules), catalog_ref(catalog), position_ref(read), since_ms,
                             handler,      .data = data};
    q->task = task_start(loop, &calls, q);
    return &q->activity;
}
