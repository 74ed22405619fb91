#include "invalidator/source/probe.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/task.h"
#include "cdc/source/visible.h"

enum { QUICK_PROBE_MS = 100, IDLE_PROBE_MS = 5000, HURRY_MS = 500 };

struct probe_thread {
    struct probe probe;
    struct settings *settings;
    const struct address *address;
    bool replica;

    /* The loop's. */
    observation_handler *handler;
    void *data;
    struct task *task;
    int64_t hurried_ms;

    /* Under the lock. */
    GMutex lock;
    GCond wanted;
    int64_t hurry_until_ms;
    struct position *visible;
    int64_t visible_ms;
    char *problem, *server_id;
};

static void probe_pause(struct probe_thread *p, struct cancel *cancel)
{
    int64_t start_ms = clock_ms();
    cancel_sleep(cancel, QUICK_PROBE_MS);
    LOCK_FOR_BLOCK(&p->lock);
    while (!cancel_requested(cancel) && clock_ms() > p->hurry_until_ms &&
           g_cond_wait_until(&p->wanted, &p->lock, (start_ms + IDLE_PROBE_MS) * 1000))
        continue;
}

static void probe_run(struct task *task, void *pointer)
{
    struct probe_thread *p = pointer;
    struct cancel *cancel = task_cancel(task);
    g_autoptr(Server) server = NULL;
    struct probe_history history = {0};
    for (unsigned failures = 0; !cancel_requested(cancel);) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Position) visible = NULL;
        server = server ? server : server_open(&p->settings->mysql, p->address, PROBE_TIMEOUT_S, cancel, &error);
        bool answered = server && (p->replica ? replica_visible : source_visible)(server, &history, &visible, &error);
        g_mutex_lock(&p->lock);
        if (visible) {
            position_assign(&p->visible, visible);
            p->visible_ms = clock_ms();
        }
        g_free(p->server_id);
        p->server_id = server ? g_strdup(server->id) : NULL;
        g_free(p->problem);
        p->problem = answered || !failures ? NULL : g_strdup(error->message);
        g_mutex_unlock(&p->lock);
        task_wake(task);
        if (answered) {
            failures = 0;
            probe_pause(p, cancel);
        } else {
            g_clear_pointer(&server, server_close);
            position_assign(&history.candidate, NULL);
            cancel_sleep(cancel, backoff_ms(failures++, QUICK_PROBE_MS, 1000));
        }
    }
    position_unref(history.candidate);
}

static void probe_woken(void *pointer)
{
    struct probe_thread *p = pointer;
    g_mutex_lock(&p->lock);
    g_autoptr(Position) visible = g_steal_pointer(&p->visible);
    g_autofree char *server_id = g_strdup(p->server_id), *problem = g_strdup(p->problem);
    struct observation observation = {visible, p->visible_ms, server_id, problem};
    g_mutex_unlock(&p->lock);
    p->handler(p->data, &observation);
}

static void probe_free(void *pointer)
{
    struct probe_thread *p = pointer;
    position_unref(p->visible);
    settings_unref(p->settings);
    g_free(p->problem);
    g_free(p->server_id);
    g_free(p);
}

static void probe_stop(struct activity *probe)
{
    struct probe_thread *p = (struct probe_thread *)probe;
    g_mutex_lock(&p->lock);
    cancel_request(task_cancel(p->task));
    g_cond_signal(&p->wanted);
    g_mutex_unlock(&p->lock);
    task_stop(p->task);
}

static void probe_hurry(struct probe *probe)
{
    struct probe_thread *p = (struct probe_thread *)probe;
    int64_t now = clock_ms();
    if (now - p->hurried_ms < QUICK_PROBE_MS)
        return;
    p->hurried_ms = now;
    LOCK_FOR_BLOCK(&p->lock);
    p->hurry_until_ms = now + HURRY_MS;
    g_cond_signal(&p->wanted);
}

struct probe *probe_start(struct event_base *loop, const struct settings *settings, const struct address *address,
                          bool replica, observation_handler *handler, void *data)
{
    static const struct task_calls calls = {"probe", probe_run, probe_woken, probe_free};
    struct probe_thread *p = g_new(struct probe_thread, 1);
    *p = (struct probe_thread){
        {{probe_stop}, probe_hurry, address->label}, settings_ref(settings), address, replica, handler, .data = data};
    p->task = task_start(loop, &calls, p);
    return &p->probe;
}
