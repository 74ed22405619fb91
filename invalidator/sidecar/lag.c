#include "invalidator/sidecar/lag.h"

enum { MAX_SILENCE_MS = 5000 };

struct measurement {
    const struct ruleset *rules;
    int64_t now_ms;
    struct unfinished oldest;
    int64_t *rule_ms;
};

static bool is_for(const struct unfinished *work, const struct rule *rule)
{
    if (work->rule) /* it may be from before a reload */
        return g_str_equal(work->rule->name, rule->name);
    for (guint i = 0; i < rule->targets->len; i++)
        if (work->target == ALL_TARGETS || work->target == g_array_index(rule->targets, int, i))
            return true;
    return false;
}

static void work_note(void *pointer, const struct unfinished *work)
{
    struct measurement *m = pointer;
    if (!work->since_ms)
        return;
    if (!m->oldest.since_ms || work->since_ms < m->oldest.since_ms)
        m->oldest = *work;
    bool current =
        work->rule && work->rule->index < m->rules->count && work->rule == &m->rules->rules[work->rule->index];
    for (size_t i = current ? work->rule->index : 0; i < (current ? work->rule->index + 1 : m->rules->count); i++)
        if (is_for(work, &m->rules->rules[i]))
            m->rule_ms[i] = MAX(m->rule_ms[i], m->now_ms - work->since_ms);
}

bool stream_is_silent(const struct pipeline *p)
{
    return clock_now_ms(p->options.world.clock) - pipeline_read(p)->heard_ms > MAX_SILENCE_MS;
}

static void stream_note(const struct pipeline *p, struct measurement *m)
{
    const struct stream_state *read = pipeline_read(p);
    int64_t unread_ms = read_lag_since_ms(&p->read_lag, read, p->options.world.clock),
            replication_ms = p->monitor->report.replication_lag_s * 1000;
    /* After an outage, only the monitor can say how much there is to catch up with. */
    if (!read->connected || stream_is_silent(p) || (p->unmonitored && !p->monitor->report.head))
        work_note(
            m, &(struct unfinished){pipeline_caught_up_ms(p), NULL, ALL_TARGETS, "wait for MySQL to send its binlog"});
    for (size_t i = 0; read->lookup_commit_us && i < p->rules->count; i++)
        if (p->rules->rules[i].counters->looked_up)
            work_note(m,
                      &(struct unfinished){clock_ms_of_wall(p->options.world.clock,
                                                            read_lag_commit_us(&p->lookup_lag, read->lookup_commit_us,
                                                                               p->options.world.clock)),
                                           &p->rules->rules[i], ALL_TARGETS, "wait for a lookup in MySQL"});
    if (replication_ms)
        work_note(m, &(struct unfinished){(unread_ms ? unread_ms : m->now_ms) - replication_ms, NULL, ALL_TARGETS,
                                          "wait for a MySQL replica that is behind its own source"});
    work_note(m, &(struct unfinished){unread_ms, NULL, ALL_TARGETS, "wait behind a backlog in the binlog"});
}

struct lag lag_measure(const struct pipeline *p)
{
    struct measurement m = {p->rules, clock_now_ms(p->options.world.clock),
                            .rule_ms = g_new0(int64_t, p->rules->count)};
    engine_visit_unfinished(p->engine, work_note, &m);
    stream_note(p, &m);
    if (!m.oldest.since_ms)
        return (struct lag){.rule_ms = m.rule_ms};
    return (struct lag){m.now_ms - m.oldest.since_ms,
                        g_strdup_printf("keys of %s%s %s", m.oldest.rule ? "rule " : "any rule",
                                        m.oldest.rule ? m.oldest.rule->name : "", m.oldest.reason),
                        m.rule_ms};
}

void lag_clear(struct lag *lag)
{
    g_free(lag->cause);
    g_free(lag->rule_ms);
}
