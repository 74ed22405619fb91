#include "invalidator/source/visibility.h"

#include "base/log.h"

enum { MAX_HISTORY = 256, FAR_BEHIND_MS = 5000, COMPLAINT_MS = 60000 };

struct shown {
    struct position *position;
    int64_t ms;
};

struct observed_server {
    struct visibility *visibility;
    unsigned number;
    struct probe *probe;
    GArray *history; /* struct shown, oldest first */
    char *problem, *id;
    int64_t complained_ms;
    bool compared_with_start;
};

struct visibility {
    struct clock clock;
    struct source *source;
    const struct visibility_calls *calls;
    void *data;
    struct observed_server *servers;
    unsigned count;
    struct position *start;
};

static const struct shown *shown_at(const struct observed_server *s, guint index)
{
    return &g_array_index(s->history, struct shown, index);
}

static const struct position *latest_of(const struct observed_server *s)
{
    return s->history->len ? shown_at(s, s->history->len - 1)->position : NULL;
}

/* A listed replica that has been promoted applies nothing any more; it shows what the source shows. */
static struct observed_server *server_of(const struct visibility *v, unsigned number)
{
    const struct position *source = latest_of(&v->servers[0]);
    return &v->servers[source && !g_strcmp0(source->server, v->servers[number].id) ? 0 : number];
}

/* Thinning the history is safe: it only makes changes seem to have become visible later than they did. */
static void history_add(struct observed_server *s, const struct position *position, int64_t ms)
{
    const struct visibility *v = s->visibility;
    const struct position *last = latest_of(s), *head = latest_of(&v->servers[0]);
    if (last && !position_shows(position, last) && !position_covers(position, last)) {
        if (s->number && head && position_shows(last, position) && !position_shows(position, head)) {
            log_warning("replica %s has gone back in time; its changes are invalidated again as it catches up",
                        s->probe->label);
            v->calls->lacks(v->data, s->number, position, head);
        }
        g_array_set_size(s->history, 0);
    }
    if (s->history->len == MAX_HISTORY) /* every other one of the older half goes */
        for (guint i = 1; i <= MAX_HISTORY / 4; i++)
            g_array_remove_index(s->history, i);
    g_array_append_vals(s->history, &(struct shown){position_ref(position), ms}, 1);
}

/* A replica may have been restored from a backup while unstale was not running. */
static void start_compare(struct observed_server *s)
{
    const struct visibility *v = s->visibility;
    if (s->compared_with_start || !v->start || !s->history->len)
        return;
    s->compared_with_start = true;
    const struct position *first = shown_at(s, 0)->position;
    if (g_strcmp0(v->start->server, s->id) != 0 && position_shows(v->start, first) && !position_shows(first, v->start))
        v->calls->lacks(v->data, s->number, first, v->start);
}

static void trouble_report(struct observed_server *s)
{
    struct server_status status = visibility_describe(s->visibility, s->number);
    int64_t now = clock_now_ms(s->visibility->clock);
    if ((!status.problem && status.behind_ms < FAR_BEHIND_MS) ||
        (s->complained_ms && now - s->complained_ms < COMPLAINT_MS))
        return;
    s->complained_ms = now;
    if (status.problem && !s->number)
        log_error("second deletes and sweeps wait for %s to say what is visible: %s", status.label, status.problem);
    else if (status.problem)
        log_error("replica %s is unreachable, and its second deletes wait: %s", status.label, status.problem);
    else
        log_warning("replica %s is %ld s behind, and its second deletes wait", status.label, status.behind_ms / 1000);
}

static void on_observation(void *pointer, const struct observation *observation)
{
    struct observed_server *s = pointer;
    g_free(s->problem);
    s->problem = g_strdup(observation->problem);
    g_free(s->id);
    s->id = g_strdup(observation->server_id);
    const struct position *last = latest_of(s), *visible = observation->visible;
    if (visible && !(position_equal(visible, last) && position_shows(last, visible) && !visible->gtids == !last->gtids))
        history_add(s, visible, observation->ms);
    if (s->number)
        start_compare(s);
    trouble_report(s);
    s->visibility->calls->changed(s->visibility->data);
}

static void shown_clear(void *shown)
{
    position_unref(((struct shown *)shown)->position);
}

static void server_start(struct visibility *v, unsigned number, const char *label)
{
    struct observed_server *s = &v->servers[number];
    *s = (struct observed_server){v, number, .history = g_array_new(FALSE, FALSE, sizeof(struct shown))};
    g_array_set_clear_func(s->history, shown_clear);
    s->probe = v->source->calls->probe(v->source, number, label, on_observation, s);
}

static void server_stop(struct observed_server *s)
{
    activity_stop(s->probe);
    g_array_unref(s->history);
    g_free(s->problem);
    g_free(s->id);
}

struct visibility *visibility_new(struct clock clock, struct source *source, const struct visibility_calls *calls,
                                  void *data)
{
    struct visibility *v = g_new(struct visibility, 1);
    *v = (struct visibility){clock, source, calls, data, .count = 1 + source->replica_count};
    v->servers = g_new(struct observed_server, v->count);
    for (unsigned i = 0; i < v->count; i++)
        server_start(v, i, NULL);
    return v;
}

void visibility_free(struct visibility *v)
{
    for (unsigned i = 0; i < v->count; i++)
        server_stop(&v->servers[i]);
    position_unref(v->start);
    g_free(v->servers);
    g_free(v);
}

unsigned visibility_count(const struct visibility *v)
{
    return v ? v->count : 0;
}

void visibility_follow(struct visibility *v, const char *label)
{
    server_stop(&v->servers[0]);
    server_start(v, 0, label);
}

void visibility_start_at(struct visibility *v, const struct position *start)
{
    position_assign(&v->start, start);
    for (unsigned i = 1; i < v->count; i++)
        start_compare(&v->servers[i]);
}

void visibility_forget(struct visibility *v)
{
    position_assign(&v->start, NULL);
    for (unsigned i = 0; i < v->count; i++) {
        g_autofree char *label = g_strdup(v->servers[i].probe->label);
        server_stop(&v->servers[i]);
        server_start(v, i, label);
    }
}

void visibility_hurry(struct visibility *v, unsigned server)
{
    struct probe *probe = server_of(v, server)->probe;
    probe->hurry(probe);
}

int64_t visibility_since_ms(const struct visibility *v, unsigned server, const struct position *position)
{
    const struct observed_server *s = server_of(v, server);
    guint low = 0, high = s->history->len;
    if (!high || !position_shows(shown_at(s, --high)->position, position))
        return -1;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (position_shows(shown_at(s, middle)->position, position))
            high = middle;
        else
            low = middle + 1;
    }
    return shown_at(s, high)->ms;
}

const struct position *visibility_shown_for(const struct visibility *v, unsigned server, int64_t delay_ms)
{
    const struct observed_server *s = server_of(v, server);
    for (guint i = s->history->len; i-- > 0;)
        if (shown_at(s, i)->ms + delay_ms <= clock_now_ms(v->clock))
            return shown_at(s, i)->position;
    return NULL;
}

struct server_status visibility_describe(const struct visibility *v, unsigned server)
{
    const struct observed_server *source = &v->servers[0], *s = &v->servers[server];
    struct server_status status = {s->probe->label, s->problem, 0};
    for (guint i = 0; server && i < source->history->len && !status.behind_ms; i++)
        if (visibility_since_ms(v, server, shown_at(source, i)->position) < 0)
            status.behind_ms = clock_now_ms(v->clock) - shown_at(source, i)->ms;
    return status;
}
