#include "invalidator/source/lookups/judge.h"

#include "base/clock.h"
#include "base/task.h"
#include "cdc/source/choose.h"
#include "invalidator/source/lookups/session.h"
#include "invalidator/source/lookups/verdicts.h"

enum { IDLE_MS = 500, RETRY_MS = 2000, SAMPLED_ROWS = 20000, SAMPLED_TABLES = 8 };

/* Either questions, or a column to sample. */
struct request {
    GArray *questions;
    struct evidence *column;
    void (*done)(void *data, const GArray *questions);
    void *data;
    atomic_bool answered;
};

/* Reference-counted, as are the requests, since a thread that has been stopped may still be in a query. */
struct shared {
    struct ruleset *rules;
    GAsyncQueue *requests;
};

struct judge {
    struct key_judge base;
    struct event_base *loop;
    struct shared *shared;
    struct task *task;
    struct judge_thread *thread;
    GQueue waiting; /* struct request */
};

struct judge_thread {
    struct judge *judge;
    struct shared *shared;
    atomic_bool ended;
};

static void request_clear(void *pointer)
{
    struct request *request = pointer;
    g_clear_pointer(&request->questions, g_array_unref);
    g_clear_pointer(&request->column, evidence_free);
}

static void request_unref(void *request)
{
    g_atomic_rc_box_release_full(request, request_clear);
}

static void shared_clear(void *pointer)
{
    struct shared *shared = pointer;
    ruleset_unref(shared->rules);
    g_async_queue_unref(shared->requests);
}

static struct server *server_find(const struct ruleset *rules, struct cancel *cancel)
{
    g_autoptr(Server) server = server_choose(&rules->settings->mysql, ruleset_filter(rules), NULL, NULL, cancel, NULL);
    bool zone_is_set = false;
    return server && session_prepare_reading(server, server->connection, NULL, &zone_is_set, NULL)
               ? g_steal_pointer(&server)
               : NULL;
}

static void thread_run(struct task *task, void *pointer)
{
    struct judge_thread *thread = pointer;
    struct shared *shared = thread->shared;
    g_autoptr(Server) server = NULL;
    int64_t tried_ms = 0;
    for (struct request *request;
         !cancel_requested(task_cancel(task)) &&
         (request = g_async_queue_timeout_pop(shared->requests, IDLE_MS * G_TIME_SPAN_MILLISECOND));) {
        if (!server && !cancel_requested(task_cancel(task)) && clock_ms() - tried_ms > RETRY_MS) {
            server = server_find(shared->rules, task_cancel(task));
            tried_ms = server ? 0 : clock_ms();
        }
        struct samples *samples = shared->rules->samples;
        struct connection *connection = server ? server->connection : NULL;
        bool answered = request->questions ? verdicts_find(samples, connection, request->questions)
                                           : connection && request->column &&
                                                 sample_take(samples, connection, request->column, SAMPLED_ROWS);
        if (!answered && connection && mysql_ping(connection->mysql))
            g_clear_pointer(&server, server_close);
        request->answered = true;
        request_unref(request);
        task_wake(task);
    }
    thread->ended = true;
    task_wake(task);
}

static void thread_free(void *pointer)
{
    g_autofree struct judge_thread *thread = pointer;
    g_atomic_rc_box_release_full(thread->shared, shared_clear);
}

static void thread_keep(struct judge *judge);

static void on_woken(void *pointer)
{
    struct judge *judge = ((struct judge_thread *)pointer)->judge;
    for (struct request *request; (request = g_queue_peek_head(&judge->waiting)) && request->answered;
         request_unref(request)) {
        g_queue_pop_head(&judge->waiting);
        if (request->done)
            request->done(request->data, request->questions);
    }
    thread_keep(judge);
}

static void thread_keep(struct judge *judge)
{
    static const struct task_calls calls = {"judge", thread_run, on_woken, thread_free};
    if (judge->task && judge->thread->ended)
        g_clear_pointer(&judge->task, task_stop);
    if (judge->task || !judge->waiting.length)
        return;
    judge->thread =
        g_memdup2(&(struct judge_thread){judge, g_atomic_rc_box_acquire(judge->shared), false}, sizeof *judge->thread);
    judge->task = task_start(judge->loop, &calls, judge->thread);
}

static void request_add(struct judge *judge, const struct request *request)
{
    struct request *copy = g_atomic_rc_box_dup(sizeof *request, (void *)request);
    g_queue_push_tail(&judge->waiting, copy);
    g_async_queue_push(judge->shared->requests, g_atomic_rc_box_acquire(copy));
    if (!judge->task)
        thread_keep(judge);
}

static void ask(struct key_judge *judge, GArray *questions, void (*done)(void *data, const GArray *questions),
                void *data)
{
    request_add((struct judge *)judge, &(struct request){questions, .done = done, .data = data});
}

static void templates_sample(struct judge *judge, const struct rule_binding *binding)
{
    for (guint i = 0; i < binding->rule->actions->len; i++) {
        const struct action *action = &g_array_index(binding->rule->actions, struct action, i);
        g_autofree char *json = NULL;
        g_auto(Shape) shape = shape_new();
        if (action->kind != ACTION_DELETE ||
            evidence_find(binding, action->keys->pdata[0], &(struct image){.slots = binding->slots}, &json) < 0)
            continue;
        evidence_add(json, &shape);
        struct evidence *column = evidence_parse(text_from(shape.regex, 0));
        if (!column->table) { /* one of those under a glob */
            column->db = g_strdup(binding->table->db);
            column->table = g_strdup(binding->table->name);
        }
        request_add(judge, &(struct request){.column = column});
    }
}

void judge_sample(struct key_judge *base, const struct ruleset *rules, const struct catalog *catalog)
{
    struct judge *judge = (struct judge *)base;
    g_autoptr(Joins) joins = judge->waiting.length ? NULL : joins_new(rules, catalog);
    g_autoptr(GPtrArray) tables = joins ? catalog_list(catalog) : g_ptr_array_new();
    g_autofree unsigned *counts = g_new0(unsigned, rules->count + 1);
    /* Each round starts elsewhere, so that in time it sees every table under a glob. */
    for (guint i = 0, first = g_random_int() % MAX(tables->len, 1); i < tables->len; i++) {
        const struct table *table = tables->pdata[(first + i) % tables->len];
        g_autoptr(GPtrArray) matched = ruleset_match(rules, table->db, table->name, catalog->fold_case);
        for (guint j = 0; !table->dropped && j < matched->len; j++) {
            const struct rule *rule = matched->pdata[j];
            g_autoptr(GArray) bindings = counts[rule->index]++ < MAX(SAMPLED_TABLES, rule->tables->len)
                                             ? rule_bindings_list(joins, NULL, table, NULL, false)
                                             : NULL;
            for (guint k = 0; bindings && k < bindings->len; k++)
                if (g_array_index(bindings, struct rule_binding, k).rule == rule)
                    templates_sample(judge, &g_array_index(bindings, struct rule_binding, k));
        }
    }
}

struct key_judge *judge_new(struct event_base *loop, const struct ruleset *rules)
{
    struct shared *shared = g_atomic_rc_box_new(struct shared);
    *shared = (struct shared){ruleset_ref(rules), g_async_queue_new_full(request_unref)};
    return g_memdup2(&(struct judge){{ask}, loop, .shared = shared}, sizeof(struct judge));
}

void judge_free(struct key_judge *base)
{
    g_autofree struct judge *judge = (struct judge *)base;
    g_autoptr(GArray) none = key_questions_new();
    task_stop(judge->task);
    g_async_queue_push(judge->shared->requests, g_atomic_rc_box_new0(struct request)); /* only to wake the thread */
    for (struct request *request; (request = g_queue_pop_head(&judge->waiting)); request_unref(request))
        if (request->done)
            request->done(request->data, none);
    g_atomic_rc_box_release_full(judge->shared, shared_clear);
}
