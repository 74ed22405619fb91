#include "invalidator/sidecar/monitor.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/task.h"
#include "cdc/source/vet.h"
#include "invalidator/rules/fit.h"

/* Only a new connection shows that an address now leads elsewhere, or that another host has become the primary. */
enum { LOOK_MS = 2000, LOOKS_PER_CONNECTION = 5 };

struct monitor {
    struct ruleset *rules;
    void (*astray)(void *data, const char *reason);
    void *data;
    struct task *task;
    struct log_report shown; /* the loop's */

    GMutex lock;
    struct position *read, *floor;
    struct catalog *catalog;
    struct log_report report;
    const char *reason;
};

/* The thread's. */
struct look {
    struct server *server;
    char *problem, *time_zone;
    bool gtids;
};

static void report_clear(struct log_report *report)
{
    position_unref(report->head);
    g_free(report->oldest_file);
    g_free(report->problem);
    *report = (struct log_report){0};
}

static bool report_read(struct server *server, const struct position *read, const struct position *floor,
                        struct log_report *report)
{
    g_autoptr(GArray) logs = server_logs(server, NULL);
    if (!logs || !(report->head = server_head(server, NULL)))
        return false;
    report->known = true;
    report->retention_s = server->retention_s;
    report->oldest_file = g_strdup(g_array_index(logs, struct log_file, 0).name);
    for (guint i = 0; i < logs->len; i++) {
        const struct log_file *file = &g_array_index(logs, struct log_file, i);
        uint64_t number = binlog_file_number(file->name);
        report->older_files += floor && floor->file && number < binlog_file_number(floor->file);
        if (read && read->file && number >= binlog_file_number(read->file))
            report->bytes_behind +=
                file->size - (g_str_equal(file->name, read->file) ? MIN(read->offset, file->size) : 0);
    }
    return true;
}

/* Returns why the stream should connect again, if anything that it learnt on connecting has changed. */
static const char *look_connect(struct monitor *m, struct look *look, const struct position *read,
                                const struct catalog *catalog, struct cancel *cancel)
{
    server_close(look->server);
    struct server *server = look->server = server_choose(&m->rules->settings->mysql, read, cancel, NULL);
    if (!server)
        return NULL;
    g_autoptr(GPtrArray) tables = catalog ? catalog_list(catalog) : g_ptr_array_new(),
                         problems = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) dbs = rules_databases(m->rules, tables, server->fold_case);
    server_vet(server, dbs, problems, NULL);
    g_free(look->problem);
    look->problem = problems->len ? g_strdup(problems->pdata[0]) : NULL;
    if (look->problem)
        log_error("%s", look->problem);
    bool changed =
        look->time_zone && (!g_str_equal(look->time_zone, server->time_zone) || look->gtids != server->gtids);
    g_free(look->time_zone);
    look->time_zone = g_strdup(server->time_zone);
    look->gtids = server->gtids;
    if (read && !g_str_equal(read->server, server->id))
        return "another server is the source now";
    return changed ? "the server's time zone or GTID mode has changed" : NULL;
}

static void monitor_run(struct task *task, void *pointer)
{
    struct monitor *m = pointer;
    struct look look = {0};
    for (unsigned turn = 0; cancel_sleep(task_cancel(task), turn ? LOOK_MS : LOOK_MS / 10); turn++) {
        /* Taken before the server is asked, so that a head that is behind it cannot be a race. */
        g_mutex_lock(&m->lock);
        g_autoptr(Position) read = position_ref(m->read), floor = position_ref(m->floor);
        g_autoptr(Catalog) catalog = catalog_ref(m->catalog);
        g_mutex_unlock(&m->lock);
        const char *reason = NULL;
        if (!look.server || turn % LOOKS_PER_CONNECTION == 0 || m->rules->settings->mysql.hosts->len > 1)
            reason = look_connect(m, &look, read, catalog, task_cancel(task));
        struct log_report report = {.problem = g_strdup(look.problem)};
        if (look.server && !report_read(look.server, read, floor, &report))
            g_clear_pointer(&look.server, server_close);
        if (report.head && read && g_str_equal(read->server, report.head->server) &&
            !position_covers(report.head, read))
            reason = "the binlog ends before what was read from it";
        g_mutex_lock(&m->lock);
        report_clear(&m->report);
        m->report = report;
        m->reason = reason;
        g_mutex_unlock(&m->lock);
        task_wake(task);
    }
    server_close(look.server);
    g_free(look.problem);
    g_free(look.time_zone);
}

static void monitor_woken(void *pointer)
{
    struct monitor *m = pointer;
    g_mutex_lock(&m->lock);
    report_clear(&m->shown);
    m->shown = m->report;
    m->report = (struct log_report){0};
    const char *reason = g_steal_pointer(&m->reason);
    g_mutex_unlock(&m->lock);
    if (reason)
        m->astray(m->data, reason);
}

static void monitor_free(void *pointer)
{
    struct monitor *m = pointer;
    report_clear(&m->report);
    report_clear(&m->shown);
    position_unref(m->read);
    position_unref(m->floor);
    catalog_unref(m->catalog);
    ruleset_unref(m->rules);
    g_free(m);
}

struct monitor *monitor_start(struct event_base *loop, const struct ruleset *rules,
                              void (*astray)(void *data, const char *reason), void *data)
{
    static const struct task_calls calls = {"monitor", monitor_run, monitor_woken, monitor_free};
    struct monitor *m = g_new(struct monitor, 1);
    *m = (struct monitor){ruleset_ref(rules), astray, .data = data};
    m->task = task_start(loop, &calls, m);
    return m;
}

void monitor_stop(struct monitor *m)
{
    task_stop(m->task);
}

void monitor_tell(struct monitor *m, const struct position *read, const struct position *floor,
                  const struct catalog *catalog)
{
    LOCK_FOR_BLOCK(&m->lock);
    position_assign(&m->read, read);
    position_assign(&m->floor, floor);
    catalog_assign(&m->catalog, catalog);
}

const struct log_report *monitor_report(const struct monitor *m)
{
    return &m->shown;
}
