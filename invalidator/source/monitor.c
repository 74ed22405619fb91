#include "invalidator/source/monitor.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/task.h"
#include "cdc/source/choose.h"
#include "cdc/source/server_check.h"

/* Only a new connection shows that an address now leads elsewhere, or that another host has become the primary. */
enum { LOOK_MS = 2000, LOOKS_PER_CONNECTION = 5 };

struct monitor_thread {
    struct monitor monitor;
    struct ruleset *rules;
    monitor_handler *handler;
    void *data;
    struct task *task;

    GMutex lock;
    struct position *read, *settled;
    struct catalog *catalog;
    struct log_report report;
    bool has_report;
    const char *reason;
};

/* The thread's. */
struct look {
    struct server *server;
    GError *connect_error; /* of the last new connection */
    unsigned connect_failures;
    char *time_zone, *problem;
    bool gtids, had_faults, skips;
    struct catalog *catalog;
    GPtrArray *tables; /* the needed ones of that catalog */
    guint added;       /* to those since they were listed; if any, some may be there twice or no longer be needed */
};

static void report_clear(struct log_report *report)
{
    position_unref(report->head);
    g_free(report->oldest_file);
    g_free(report->problem);
    *report = (struct log_report){0};
}

static bool report_read(struct server *server, const struct position *read, const struct position *settled,
                        struct log_report *report)
{
    g_autoptr(GArray) logs = server_logs(server, NULL);
    if (!logs || !(report->head = server_head(server, NULL)))
        return false;
    report->head_ms = clock_ms();
    report->retention_s = server_retention_s(server);
    report->oldest_file = g_strdup(g_array_index(logs, struct log_file, 0).name);
    for (guint i = 0; i < logs->len; i++) {
        const struct log_file *file = &g_array_index(logs, struct log_file, i);
        uint64_t number = binlog_file_number(file->name);
        report->older_files += settled && settled->file && number < binlog_file_number(settled->file);
        if (read && read->file && number >= binlog_file_number(read->file))
            report->bytes_behind +=
                file->size - (g_str_equal(file->name, read->file) ? MIN(read->offset, file->size) : 0);
    }
    return true;
}

/* The old connection stays if there is no new one, since it still shows the server that the stream reads. */
static void look_connect(struct monitor_thread *m, struct look *look, const struct position *read,
                         struct cancel *cancel)
{
    g_clear_error(&look->connect_error);
    struct server *server = server_choose(&m->rules->settings->mysql, ruleset_filter(m->rules), look->catalog, read,
                                          cancel, &look->connect_error);
    look->connect_failures = server ? 0 : look->connect_failures + 1;
    if (server) {
        server_close(look->server);
        look->server = server;
    }
}

static void tables_add(struct look *look, GPtrArray *taken)
{
    g_autoptr(GPtrArray) tables = taken;
    for (guint i = 0; i < tables->len; i++)
        g_ptr_array_add(look->tables, table_ref(tables->pdata[i]));
}

static void tables_list_anew(struct look *look, struct table_filter ruled)
{
    g_ptr_array_set_size(look->tables, 0);
    look->added = 0;
    if (look->catalog)
        tables_add(look, catalog_needed(look->catalog, ruled));
}

/* DDL only adds to the list, so that its cost does not grow with the number of tables. */
static void tables_update(const struct monitor_thread *m, struct look *look, const struct catalog *catalog)
{
    if (look->catalog == catalog)
        return;
    struct table_filter ruled = ruleset_filter(m->rules);
    g_autoptr(GPtrArray) changed = catalog && look->catalog ? catalog_changes(catalog, look->catalog) : NULL;
    bool adds = changed && 2 * (look->added + changed->len) < look->tables->len;
    for (guint i = 0; adds && i < changed->len; i++) { /* whether a mere parent is needed depends on its children */
        const struct table *table = changed->pdata[i];
        adds = ruled.accepts(ruled.data, table->db, table->name, catalog->fold_case) || !table->foreign_keys->len;
    }
    catalog_assign(&look->catalog, catalog);
    if (adds) {
        tables_add(look, catalog_needed_among(catalog, changed, ruled));
        look->added += changed->len;
    } else {
        tables_list_anew(look, ruled);
    }
}

static bool faults_find(struct look *look, const struct replication *replication, struct server_faults *faults)
{
    if (!server_check(look->server, replication, look->tables, faults, NULL))
        return false;
    if (!faults->texts->len || !look->added)
        return true;
    server_faults_clear(faults);
    tables_list_anew(look, look->server->ruled);
    return server_check(look->server, replication, look->tables, faults, NULL);
}

/* *reason says why the stream should connect again, if anything that it learnt on connecting has changed. */
static bool server_judge(struct look *look, const struct position *read, struct log_report *report, const char **reason)
{
    struct server *server = look->server;
    g_auto(Replication) replication = {0};
    g_auto(ServerFaults) faults = {0};
    if (look->catalog)
        catalog_assign(&server->catalog, look->catalog);
    if (!server_refresh(server, NULL) || !replication_read(server, &replication, NULL) ||
        !faults_find(look, &replication, &faults))
        return false;
    report->problem = g_strdup(faults.texts->len ? faults.texts->pdata[0] : replication.problem);
    report->replication_lag_s = replication.lag_s;
    if (read && !g_str_equal(read->server, server->id))
        *reason = "another server is the source now";
    else if (look->time_zone && (!g_str_equal(look->time_zone, server->time_zone) || look->gtids != server->gtids))
        *reason = "the server's time zone or GTID mode has changed";
    else if (look->had_faults && !faults.texts->len)
        *reason = "the server can serve again";
    else if (replication_skipped(server, &replication, read))
        *reason = "the server has applied transactions without logging them";
    g_free(look->time_zone);
    look->time_zone = g_strdup(server->time_zone);
    look->gtids = server->gtids;
    look->had_faults = faults.texts->len;
    look->skips = faults.skips;
    return true;
}

/* A stream that is connected goes on working, but would not survive its next break. */
static void problem_finish(struct look *look, bool streaming, struct log_report *report)
{
    if (!report->problem && look->connect_error &&
        (error_is(look->connect_error, ERROR_REFUSED) || (streaming && look->connect_failures > 1)))
        report->problem = g_strconcat("new connections fail: ", look->connect_error->message, NULL);
    if (report->problem && g_strcmp0(report->problem, look->problem) != 0)
        log_error("%s", report->problem);
    g_free(look->problem);
    look->problem = g_strdup(report->problem);
    report->skips = look->skips;
}

static void monitor_run(struct task *task, void *pointer)
{
    struct monitor_thread *m = pointer;
    struct look look = {.tables = g_ptr_array_new_with_free_func(table_unref)};
    for (unsigned turn = 0; cancel_sleep(task_cancel(task), turn ? LOOK_MS : 0); turn++) {
        /* Taken before the server is asked, so that a head that is behind it cannot be a race. */
        g_mutex_lock(&m->lock);
        g_autoptr(Position) read = position_ref(m->read), settled = position_ref(m->settled);
        g_autoptr(Catalog) catalog = catalog_ref(m->catalog);
        g_mutex_unlock(&m->lock);
        const char *reason = NULL;
        tables_update(m, &look, catalog);
        if (!look.server || look.connect_error || turn % LOOKS_PER_CONNECTION == 0 ||
            m->rules->settings->mysql.hosts->len > 1)
            look_connect(m, &look, read, task_cancel(task));
        struct log_report report = {0};
        if (look.server &&
            !(server_judge(&look, read, &report, &reason) && report_read(look.server, read, settled, &report)))
            g_clear_pointer(&look.server, server_close);
        if (!cancel_requested(task_cancel(task)))
            problem_finish(&look, read, &report);
        if (report.head && read && g_str_equal(read->server, report.head->server) &&
            !position_covers(report.head, read))
            reason = "the binlog ends before what was read from it";
        g_mutex_lock(&m->lock);
        report_clear(&m->report);
        m->report = report;
        m->has_report = true;
        m->reason = reason;
        g_mutex_unlock(&m->lock);
        task_wake(task);
    }
    server_close(look.server);
    g_free(look.problem);
    g_free(look.time_zone);
    g_clear_error(&look.connect_error);
    g_ptr_array_unref(look.tables);
    catalog_unref(look.catalog);
}

static void monitor_woken(void *pointer)
{
    struct monitor_thread *m = pointer;
    g_mutex_lock(&m->lock);
    if (!m->has_report) { /* an earlier wake took it */
        g_mutex_unlock(&m->lock);
        return;
    }
    m->has_report = false;
    report_clear(&m->monitor.report);
    m->monitor.report = m->report;
    m->report = (struct log_report){0};
    const char *reason = g_steal_pointer(&m->reason);
    g_mutex_unlock(&m->lock);
    m->handler(m->data, reason);
}

static void monitor_free(void *pointer)
{
    struct monitor_thread *m = pointer;
    report_clear(&m->report);
    report_clear(&m->monitor.report);
    position_unref(m->read);
    position_unref(m->settled);
    catalog_unref(m->catalog);
    ruleset_unref(m->rules);
    g_free(m);
}

static void monitor_stop(struct activity *monitor)
{
    task_stop(((struct monitor_thread *)monitor)->task);
}

static void monitor_tell(struct monitor *monitor, const struct position *read, const struct position *settled,
                         const struct catalog *catalog)
{
    struct monitor_thread *m = (struct monitor_thread *)monitor;
    LOCK_FOR_BLOCK(&m->lock);
    position_assign(&m->read, read);
    position_assign(&m->settled, settled);
    catalog_assign(&m->catalog, catalog);
}

struct monitor *monitor_start(struct event_base *loop, const struct ruleset *rules, monitor_handler *handler,
                              void *data)
{
    static const struct task_calls calls = {"monitor", monitor_run, monitor_woken, monitor_free};
    struct monitor_thread *m = g_new(struct monitor_thread, 1);
    *m = (struct monitor_thread){{{monitor_stop}, .tell = monitor_tell}, ruleset_ref(rules), handler, .data = data};
    m->task = task_start(loop, &calls, m);
    return &m->monitor;
}
