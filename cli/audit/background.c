#include "cli/audit/background.h"

#include "base/log.h"
#include "base/task.h"
#include "cli/audit/audit.h"

enum { TICK_MS = 500 };

struct background_audit {
    struct event_base *loop;
    const struct sidecar *sidecar;
    struct timer *timer;
    struct task *task;
    int64_t ended_ms; /* the last round; 0 before the first */
};

struct audit_round {
    struct background_audit *owner;
    struct ruleset *rules;
    struct audit_counts *counts; /* for each rule */
    GError *error;
};

static void counts_add(const struct audit *audit, struct audit_counts *counts)
{
    for (guint i = 0; i < audit->families->len; i++) {
        const struct family *family = audit->families->pdata[i];
        g_autoptr(GPtrArray) rules = family_rules(family);
        for (guint j = 0; j < rules->len; j++) {
            struct audit_counts *own = &counts[((struct rule *)rules->pdata[j])->index];
            own->checked += family->checked;
            own->stale += family->stale;
            own->wrong += family->verdict == FAMILY_WRONG;
            own->incomplete += family->verdict == FAMILY_INCOMPLETE;
        }
    }
}

static void round_run(struct task *task, void *pointer)
{
    struct audit_round *round = pointer;
    struct event_base *loop = event_base_new();
    struct audit audit;
    if (audit_run(&audit, loop, round->rules, &(struct audit_options){.rules_only = true, .cancel = task_cancel(task)},
                  &round->error))
        counts_add(&audit, round->counts);
    if (!round->error) /* with rows left out, finding nothing would mean nothing */
        round->error = g_steal_pointer(&audit.database.error);
    audit_clear(&audit);
    event_base_loop(loop, EVLOOP_NONBLOCK); /* libevent frees a connection's last parts on the loop */
    event_base_free(loop);
    task_wake(task);
}

static void round_ended(void *pointer)
{
    const struct audit_round *round = pointer;
    if (round->error)
        log_error("the audit failed: %s", round->error->message);
    for (size_t i = 0; !round->error && i < round->rules->count; i++) {
        const struct rule *rule = &round->rules->rules[i];
        rule->counters->last_audit = round->counts[i];
        rule->counters->audits.checked += round->counts[i].checked;
        rule->counters->audits.stale += round->counts[i].stale;
        if (round->counts[i].wrong || round->counts[i].incomplete)
            log_error("the audit found that rule %s is %s; `unstale audit` tells more", rule->name,
                      round->counts[i].wrong ? "wrong" : "incomplete");
        if (round->counts[i].stale)
            log_error("the audit found stale keys of rule %s: %lu of %lu; `unstale audit` tells more", rule->name,
                      round->counts[i].stale, round->counts[i].checked);
    }
    round->owner->ended_ms = clock_ms();
    g_clear_pointer(&round->owner->task, task_stop);
}

static void round_free(void *pointer)
{
    g_autofree struct audit_round *round = pointer;
    ruleset_unref(round->rules);
    g_free(round->counts);
    g_clear_error(&round->error);
}

static void on_timer(void *pointer)
{
    static const struct task_calls calls = {"audit", round_run, round_ended, round_free};
    struct background_audit *b = pointer;
    const struct ruleset *rules = b->sidecar->rules;
    int64_t interval_ms = rules->settings->audit_interval_ms;
    timer_set(b->timer, TICK_MS);
    if (b->task || interval_ms == OFF || !b->sidecar->pipeline || !b->sidecar->pipeline->ready ||
        (b->ended_ms && clock_ms() - b->ended_ms < interval_ms))
        return;
    struct audit_round round = {b, ruleset_ref(rules), g_new0(struct audit_counts, rules->count), NULL};
    b->task = task_start(b->loop, &calls, g_memdup2(&round, sizeof round));
}

struct background_audit *background_audit_start(struct event_base *loop, const struct sidecar *sidecar)
{
    struct background_audit *b = g_new(struct background_audit, 1);
    *b = (struct background_audit){loop, sidecar, .timer = timer_new(loop_clock(loop), on_timer, b)};
    timer_set(b->timer, TICK_MS);
    return b;
}

void background_audit_stop(struct background_audit *b)
{
    task_stop(b->task);
    timer_free(b->timer);
    g_free(b);
}
