#include "invalidator/engine/watch.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/task.h"
#include "cdc/source/visible.h"

enum { QUICK_PROBE_MS = 100, IDLE_PROBE_MS = 5000, HURRY_MS = 500, MAX_SIGHTINGS = 256, FAR_BEHIND_MS = 5000 };

struct sighting {
    struct position *position;
    int64_t ms;
};

/* One server's thread. */
struct prober {
    struct settings *settings;
    const struct address *address;
    unsigned server;

    GMutex lock;
    GCond wanted;
    int64_t hurry_until_ms;
    struct sighting latest;
    char *problem, *id;

    /* The loop's. */
    struct watch *watch;
    struct task *task;
    GArray *history; /* struct sighting, oldest first */
    char *shown_problem, *shown_id;
    int64_t hurried_ms, complained_ms;
    bool judged; /* against the start */
};

struct watch {
    struct event_base *loop;
    struct settings *settings;
    const struct watch_calls *calls;
    void *data;
    struct prober *probers[MAX_REPLICAS + 1];
    unsigned count;
    struct position *start;
};

static void prober_pause(struct prober *p, struct cancel *cancel)
{
    int64_t start_ms = clock_ms();
    cancel_sleep(cancel, QUICK_PROBE_MS);
    LOCK_FOR_BLOCK(&p->lock);
    while (!cancel_requested(cancel) && clock_ms() > p->hurry_until_ms &&
           g_cond_wait_until(&p->wanted, &p->lock, (start_ms + IDLE_PROBE_MS) * 1000))
        continue;
}

static void prober_run(struct task *task, void *pointer)
{
    struct prober *p = pointer;
    struct cancel *cancel = task_cancel(task);
    g_autoptr(Server) server = NULL;
    struct visibility state = {0};
    for (unsigned failures = 0; !cancel_requested(cancel);) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Position) visible = NULL;
        server = server ? server : server_open(&p->settings->mysql, p->address, PROBE_TIMEOUT_S, cancel, &error);
        bool answered = server && (p->server == 0 ? source_visible(server, &state, &visible, &error)
                                                  : replica_visible(server, &state, &visible, &error));
        g_mutex_lock(&p->lock);
        if (visible) {
            position_assign(&p->latest.position, visible);
            p->latest.ms = clock_ms();
        }
        g_free(p->id);
        p->id = server ? g_strdup(server->id) : NULL;
        g_free(p->problem);
        p->problem = answered || !failures ? NULL : g_strdup(error->message);
        g_mutex_unlock(&p->lock);
        task_wake(task);
        if (answered) {
            failures = 0;
            prober_pause(p, cancel);
        } else {
            g_clear_pointer(&server, server_close);
            position_assign(&state.candidate, NULL);
            cancel_sleep(cancel, backoff_ms(failures++, QUICK_PROBE_MS, 1000));
        }
    }
    position_unref(state.candidate);
}

static void prober_free(void *pointer)
{
    struct prober *p = pointer;
    g_array_unref(p->history);
    position_unref(p->latest.position);
    settings_unref(p->settings);
    g_free(p->problem);
    g_free(p->shown_problem);
    g_free(p->id);
    g_free(p->shown_id);
    g_free(p);
}

static const struct sighting *sighting_at(const struct prober *p, guint index)
{
    return &g_array_index(p->history, struct sighting, index);
}

static const struct position *latest_of(const struct prober *p)
{
    return p->history->len ? sighting_at(p, p->history->len - 1)->position : NULL;
}

/* A listed replica that has been promoted applies nothing any more; it shows what the source shows. */
static const struct prober *prober_of(const struct watch *watch, unsigned server)
{
    const struct position *source = latest_of(watch->probers[0]);
    return source && !g_strcmp0(source->server, watch->probers[server]->shown_id) ? watch->probers[0]
                                                                                  : watch->probers[server];
}

/* Forgetting a sighting only makes things seem to have become visible later than they did. */
static void history_add(struct prober *p, struct sighting sighting)
{
    const struct position *last = latest_of(p), *head = latest_of(p->watch->probers[0]);
    if (last && !position_shows(sighting.position, last) && !position_covers(sighting.position, last)) {
        if (p->server && head && position_shows(last, sighting.position) && !position_shows(sighting.position, head)) {
            log_warning("replica %s has gone back in time; its changes are invalidated again as it catches up",
                        p->address->label);
            p->watch->calls->lacks(p->watch->data, p->server, sighting.position, head);
        }
        g_array_set_size(p->history, 0);
    }
    if (p->history->len == MAX_SIGHTINGS) /* every other one of the older half goes */
        for (guint i = 1; i <= MAX_SIGHTINGS / 4; i++)
            g_array_remove_index(p->history, i);
    g_array_append_val(p->history, sighting);
}

/* It may have been restored while no one was watching. */
static void start_judge(struct prober *p)
{
    const struct position *start = p->watch->start;
    if (p->judged || !start || !p->history->len)
        return;
    p->judged = true;
    const struct position *first = sighting_at(p, 0)->position;
    if (g_strcmp0(start->server, p->shown_id) != 0 && position_shows(start, first) && !position_shows(first, start))
        p->watch->calls->lacks(p->watch->data, p->server, first, start);
}

static void trouble_report(struct prober *p)
{
    struct watched state = watch_describe(p->watch, p->server);
    if ((!state.problem && state.behind_ms < FAR_BEHIND_MS) ||
        (p->complained_ms && clock_ms() - p->complained_ms < 60000))
        return;
    p->complained_ms = clock_ms();
    if (state.problem && !p->server)
        log_error("second deletes and sweeps wait for %s to say what is visible: %s", state.label, state.problem);
    else if (state.problem)
        log_error("replica %s is unreachable, and its second deletes wait: %s", state.label, state.problem);
    else
        log_warning("replica %s is %ld s behind, and its second deletes wait", state.label, state.behind_ms / 1000);
}

static void prober_woken(void *pointer)
{
    struct prober *p = pointer;
    g_mutex_lock(&p->lock);
    struct sighting latest = {g_steal_pointer(&p->latest.position), p->latest.ms};
    g_free(p->shown_problem);
    p->shown_problem = g_strdup(p->problem);
    g_free(p->shown_id);
    p->shown_id = g_strdup(p->id);
    g_mutex_unlock(&p->lock);
    const struct position *last = latest_of(p);
    if (latest.position && !(position_equal(latest.position, last) && position_shows(last, latest.position) &&
                             !latest.position->gtids == !last->gtids))
        history_add(p, latest);
    else
        position_unref(latest.position);
    if (p->server)
        start_judge(p);
    trouble_report(p);
    p->watch->calls->changed(p->watch->data);
}

static void sighting_clear(void *sighting)
{
    position_unref(((struct sighting *)sighting)->position);
}

static struct prober *prober_start(struct watch *watch, const struct address *address, unsigned server)
{
    static const struct task_calls calls = {"probe", prober_run, prober_woken, prober_free};
    struct prober *p = g_new(struct prober, 1);
    *p = (struct prober){settings_ref(watch->settings), address, server, .watch = watch};
    p->history = g_array_new(FALSE, FALSE, sizeof(struct sighting));
    g_array_set_clear_func(p->history, sighting_clear);
    p->task = task_start(watch->loop, &calls, p);
    return p;
}

static void prober_stop(struct prober *p)
{
    g_mutex_lock(&p->lock);
    cancel_request(task_cancel(p->task));
    g_cond_signal(&p->wanted);
    g_mutex_unlock(&p->lock);
    task_stop(p->task);
}

struct watch *watch_new(struct event_base *loop, const struct settings *settings, const struct watch_calls *calls,
                        void *data)
{
    struct watch *watch = g_new(struct watch, 1);
    *watch = (struct watch){loop, settings_ref(settings), calls, data, .count = 1 + settings->mysql.replicas->len};
    watch->probers[0] = prober_start(watch, settings->mysql.hosts->pdata[0], 0);
    for (unsigned i = 1; i < watch->count; i++)
        watch->probers[i] = prober_start(watch, settings->mysql.replicas->pdata[i - 1], i);
    return watch;
}

void watch_free(struct watch *watch)
{
    for (unsigned i = 0; i < watch->count; i++)
        prober_stop(watch->probers[i]);
    position_unref(watch->start);
    settings_unref(watch->settings);
    g_free(watch);
}

unsigned watch_count(const struct watch *watch)
{
    return watch ? watch->count : 0;
}

static void prober_replace(struct watch *watch, unsigned server, const struct address *address)
{
    prober_stop(watch->probers[server]);
    watch->probers[server] = prober_start(watch, address, server);
}

void watch_follow(struct watch *watch, const char *label)
{
    const GPtrArray *hosts = watch->settings->mysql.hosts;
    for (guint i = 0; i < hosts->len; i++)
        if (g_str_equal(((struct address *)hosts->pdata[i])->label, label))
            prober_replace(watch, 0, hosts->pdata[i]);
}

void watch_start_at(struct watch *watch, const struct position *start)
{
    position_assign(&watch->start, start);
    for (unsigned i = 1; i < watch->count; i++)
        start_judge(watch->probers[i]);
}

void watch_forget(struct watch *watch)
{
    position_assign(&watch->start, NULL);
    for (unsigned i = 0; i < watch->count; i++)
        prober_replace(watch, i, watch->probers[i]->address);
}

void watch_hurry(struct watch *watch, unsigned server)
{
    struct prober *p = (struct prober *)prober_of(watch, server);
    int64_t now = clock_ms();
    if (now - p->hurried_ms < QUICK_PROBE_MS)
        return;
    p->hurried_ms = now;
    LOCK_FOR_BLOCK(&p->lock);
    p->hurry_until_ms = now + HURRY_MS;
    g_cond_signal(&p->wanted);
}

int64_t watch_since_ms(const struct watch *watch, unsigned server, const struct position *position)
{
    const struct prober *p = prober_of(watch, server);
    guint low = 0, high = p->history->len;
    if (!high || !position_shows(sighting_at(p, --high)->position, position))
        return -1;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (position_shows(sighting_at(p, middle)->position, position))
            high = middle;
        else
            low = middle + 1;
    }
    return sighting_at(p, high)->ms;
}

const struct position *watch_ripe(const struct watch *watch, unsigned server, int64_t delay_ms)
{
    const struct prober *p = prober_of(watch, server);
    for (guint i = p->history->len; i-- > 0;)
        if (sighting_at(p, i)->ms + delay_ms <= clock_ms())
            return sighting_at(p, i)->position;
    return NULL;
}

struct watched watch_describe(const struct watch *watch, unsigned server)
{
    const struct prober *source = watch->probers[0], *p = watch->probers[server];
    struct watched state = {p->address->label, p->shown_problem, 0};
    for (guint i = 0; server && i < source->history->len && !state.behind_ms; i++)
        if (watch_since_ms(watch, server, sighting_at(source, i)->position) < 0)
            state.behind_ms = clock_ms() - sighting_at(source, i)->ms;
    return state;
}
