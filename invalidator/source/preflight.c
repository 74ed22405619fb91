#include "invalidator/source/preflight.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/task.h"
#include "cdc/source/choose.h"
#include "cdc/source/server_check.h"

/* Stands in for a catalog that could not be read. */
static struct catalog *catalog_of_names(const struct server *server, const GPtrArray *tables)
{
    struct catalog *catalog = catalog_new(server->fold_case, server->time_zone, NULL);
    for (guint i = 0; i < tables->len; i++)
        catalog_put(catalog, table_ref(tables->pdata[i]));
    return catalog;
}

static bool server_accept(struct server *server, const struct ruleset *rules, struct preflight *preflight,
                          GError **error)
{
    catalog_unref(server->catalog);
    server->catalog =
        preflight->catalog ? catalog_ref(preflight->catalog) : catalog_of_names(server, preflight->all_tables);
    g_autoptr(GPtrArray) tables = catalog_needed(server->catalog, ruleset_filter(rules));
    g_auto(Replication) replication = {0};
    g_auto(ServerFaults) faults = {0};
    if (!replication_read(server, &replication, error) || !server_check(server, &replication, tables, &faults, error))
        return false;
    if (!faults.texts->len)
        return true;
    preflight->skips = faults.skips;
    g_ptr_array_add(faults.texts, NULL);
    g_autofree char *all = g_strjoinv("\n", (char **)faults.texts->pdata);
    return fail(error, ERROR_REFUSED, "%s", all);
}

static bool schema_read(struct server *server, const struct ruleset *rules, struct preflight *preflight, GError **error)
{
    int64_t start_ms = clock_ms();
    *preflight = (struct preflight){.all_tables = tables_list(server, error)};
    /* In this order, DDL between the two is read from the log rather than missed. */
    if (preflight->all_tables && (preflight->present = server_present(server, error)))
        preflight->catalog = catalog_load(server, preflight->all_tables, ruleset_filter(rules), error);
    preflight->read_ms = clock_ms() - start_ms;
    return preflight->catalog;
}

bool preflight_run(struct server *server, const struct ruleset *rules, struct preflight *preflight, GError **error)
{
    /* A fault comes first, since it says how to fix what kept the schema from being read. */
    g_autoptr(GError) unread = NULL;
    schema_read(server, rules, preflight, &unread);
    if (preflight->all_tables && !server_accept(server, rules, preflight, error))
        return false;
    if (unread)
        g_propagate_error(error, g_steal_pointer(&unread));
    return preflight->catalog;
}

void preflight_clear(struct preflight *preflight)
{
    g_clear_pointer(&preflight->present, position_unref);
    g_clear_pointer(&preflight->catalog, catalog_unref);
    g_clear_pointer(&preflight->all_tables, g_ptr_array_unref);
}

struct preflight_thread {
    struct activity activity;
    struct task *task;
    struct ruleset *rules;
    struct position *read;
    enum preflight_mode mode;
    preflight_handler *handler;
    void *data;
    struct preflight preflight;
    GError *error;
    atomic_bool done;
};

static void preflight_thread_run(struct task *task, void *pointer)
{
    enum { TRIES_FOR_ANY_HOST = 12 };
    struct preflight_thread *s = pointer;
    struct cancel *cancel = task_cancel(task);
    for (unsigned failures = 0;; g_clear_error(&s->error)) {
        g_autoptr(Server) server = server_choose(&s->rules->settings->mysql, ruleset_filter(s->rules), NULL,
                                                 failures < TRIES_FOR_ANY_HOST ? s->read : NULL, cancel, &s->error);
        if (server &&
            (s->mode == PREFLIGHT_ONCE ? schema_read : preflight_run)(server, s->rules, &s->preflight, &s->error))
            break;
        preflight_clear(&s->preflight);
        if (cancel_requested(cancel) || s->mode == PREFLIGHT_ONCE ||
            (s->mode == PREFLIGHT_UNTIL_REFUSED && error_is(s->error, ERROR_REFUSED)))
            break;
        log_error("%s; waiting for it", s->error->message);
        cancel_sleep(cancel, backoff_ms(failures++, 100, 1000));
    }
    s->done = true;
    task_wake(task);
}

/* The handler stops the task, which may free this thread's data. */
static void preflight_thread_woken(void *pointer)
{
    struct preflight_thread *s = pointer;
    if (!s->done)
        return;
    g_auto(Preflight) preflight = s->preflight;
    g_autoptr(GError) error = g_steal_pointer(&s->error);
    s->preflight = (struct preflight){0};
    s->handler(s->data, &preflight, error);
}

static void preflight_thread_free(void *pointer)
{
    struct preflight_thread *s = pointer;
    preflight_clear(&s->preflight);
    g_clear_error(&s->error);
    position_unref(s->read);
    ruleset_unref(s->rules);
    g_free(s);
}

static void preflight_thread_stop(struct activity *thread)
{
    task_stop(((struct preflight_thread *)thread)->task);
}

struct activity *preflight_start(struct event_base *loop, const struct ruleset *rules, const struct position *read,
                                 enum preflight_mode mode, preflight_handler *handler, void *data)
{
    static const struct task_calls calls = {"preflight", preflight_thread_run, preflight_thread_woken,
                                            preflight_thread_free};
    struct preflight_thread *s = g_new(struct preflight_thread, 1);
    *s = (struct preflight_thread){
        {preflight_thread_stop}, NULL, ruleset_ref(rules), position_ref(read), mode, handler, .data = data};
    s->task = task_start(loop, &calls, s);
    return &s->activity;
}
