#include "invalidator/sidecar/sidecar.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/task.h"
#include "invalidator/rules/fit.h"

enum { MAX_FAREWELL_MS = 300 };
/* Longer than most failovers of MySQL, since a takeover during one costs a sweep. */
enum { MAX_CUT_OFF_MS = 30000 };

static void on_failed(void *pointer, const GError *error)
{
    struct sidecar *s = pointer;
    if (!s->error)
        s->error = g_error_copy(error);
    event_base_loopbreak(s->loop);
}

static void on_ready(void *pointer)
{
    struct sidecar *s = pointer;
    log_info(s->ready ? "active: no later commit can be missed" : "ready: no later commit can be missed");
    s->ready = true;
}

static void rules_swap(struct sidecar *s, const struct ruleset *rules)
{
    g_autoptr(Ruleset) old = s->rules;
    s->rules = ruleset_ref(rules);
    for (guint i = 0; i < s->targets->len; i++)
        target_set_rules(s->targets->pdata[i], rules);
    log_configure(rules->settings->log_level, rules->settings->log_json);
    log_info("reloaded %s", rules->settings->path);
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->rules[i];
        bool known = false;
        for (size_t j = 0; j < old->count && !known; j++)
            known = node_equal(rule->settings->at, old->rules[j].settings->at);
        const struct table_pattern *table = rule->tables->len == 1 ? rule->tables->pdata[0] : NULL;
        if (!known)
            log_warning("rule %s is new or changed, and its keys may be stale from before; to remove them, run: "
                        "unstale sweep -c %s%s%s%s",
                        rule->name, rules->settings->path, table ? " --table '" : "", table ? table->at->text : "",
                        table ? "'" : "");
    }
}

static void on_surveyed(void *pointer, struct survey *survey, const GError *error)
{
    struct sidecar *s = pointer;
    g_clear_pointer(&s->survey, task_stop);
    g_autoptr(Ruleset) rules = g_steal_pointer(&s->proposed);
    const struct catalog *current = s->duty ? duty_read(s->duty)->catalog : NULL;
    g_autoptr(Catalog) saved = current ? catalog_ref(current) : state_read_catalog(rules->settings->state_dir);
    g_autoptr(GError) problem = error ? g_error_copy(error) : NULL;
    if (!problem && rules_accept(rules, survey->catalog, saved, survey->all_tables, &problem) && !s->duty &&
        s->stood_by) {
        if (saved)
            catalog_succeed(survey->catalog, saved);
        state_save(s->state, NULL, survey->catalog, SCHEMA_FIRST);
    }
    if (rules == s->rules) { /* a standby's first look, so that a mistake shows now and not at a takeover */
        if (problem && !s->duty)
            on_failed(s, problem);
    } else if (problem) {
        log_error("the old rules stay: %s", problem->message);
    } else if (s->duty && !duty_reload(s->duty, rules, survey)) {
        s->proposed = g_steal_pointer(&rules); /* the stream is only just starting */
        s->survey = survey_start(s->loop, s->proposed, NULL, SURVEY_UNTIL_REFUSED, on_surveyed, s);
    } else {
        rules_swap(s, rules);
    }
}

static void rules_propose(struct sidecar *s, const struct ruleset *rules)
{
    task_stop(s->survey);
    ruleset_unref(s->proposed);
    s->proposed = ruleset_ref(rules);
    s->survey =
        survey_start(s->loop, rules, s->duty ? duty_read(s->duty)->done : NULL, SURVEY_UNTIL_REFUSED, on_surveyed, s);
}

/* Maps are compared key by key, at any depth, less the keys that a reload may change. */
static const char *difference_find(const struct node *a, const struct node *b, const char *const *free_keys)
{
    static const char *const in_target[] = {"protect", NULL};
    for (size_t i = 0; i < node_pairs(a) + node_pairs(b); i++) {
        const char *key = (i < node_pairs(a) ? node_key(a, i) : node_key(b, i - node_pairs(a)))->text;
        const struct node *left = node_find(a, key), *right = node_find(b, key);
        if (g_strv_contains(free_keys, key) || g_str_has_prefix(key, "x-"))
            continue;
        bool maps = node_pairs(left) && node_pairs(right);
        if (maps ? difference_find(left, right, in_target) != NULL : !node_equal(left, right))
            return key;
    }
    return NULL;
}

void sidecar_reload(struct sidecar *s)
{
    static const char *const reloadable[] = {"rules",     "second_delete", "sweep_interval", "sweep_rate", "rate",
                                             "log_level", "log_format",    "retry_http",     NULL};
    g_autoptr(GError) error = NULL;
    const struct settings *old = s->rules->settings;
    g_autoptr(Ruleset) rules = ruleset_load(old->path, SETTINGS_ALL, &error);
    const char *changed = rules ? difference_find(old->root, rules->settings->root, reloadable) : NULL;
    for (size_t i = 0; rules && !changed && i < old->target_count; i++)
        changed = g_str_equal(old->targets[i].name, rules->settings->targets[i].name) ? NULL : "targets";

    if (!rules)
        log_error("the old rules stay: %s", error->message);
    else if (changed)
        log_error("the old rules stay: %s: a change to \"%s\" needs a restart", old->path, changed);
    else
        rules_propose(s, rules);
    if (rules && !changed && s->duty && !duty_read(s->duty)->connected)
        log_warning("the new rules wait until MySQL is back, to be checked against its schema");
}

bool sidecar_compare_schema(struct sidecar *s)
{
    if (s->duty)
        schema_watch_compare(s->duty->schema_watch, s->rules);
    return s->duty;
}

static bool is_able(void *pointer)
{
    struct sidecar *s = pointer;
    if (s->duty && duty_read(s->duty)->connected)
        s->connected_ms = clock_ms();
    return clock_ms() - s->connected_ms < MAX_CUT_OFF_MS;
}

static void on_decided(void *pointer, bool active)
{
    struct sidecar *s = pointer;
    if (active) {
        s->connected_ms = clock_ms();
        struct duty_order order = {s->loop, s->targets, s->state, s->handoff, s->stood_by, on_ready, on_failed, s};
        g_autoptr(GError) error = NULL;
        if (!(s->duty = duty_new(&order, s->rules, &error)))
            on_failed(s, error);
        return;
    }
    /* What we had not settled lies beyond the marks that we left, and the other instance reads those. */
    if (s->duty && duty_read(s->duty)->catalog)
        state_save(s->state, NULL, duty_read(s->duty)->catalog, SCHEMA_FIRST);
    g_clear_pointer(&s->duty, duty_free);
    log_info(s->ready ? "standing by: another instance of %s has the lock"
                      : "ready: standing by, as another instance of %s has the lock",
             s->rules->settings->ha_group);
    if (!s->ready && !s->survey)
        rules_propose(s, s->rules);
    s->ready = s->stood_by = true;
}

struct sidecar *sidecar_new(struct event_base *loop, const struct ruleset *rules, struct handoff handoff,
                            GError **error)
{
    static const struct election_calls calls = {on_decided, is_able};
    struct sidecar *s = g_new(struct sidecar, 1);
    *s = (struct sidecar){loop, ruleset_ref(rules), .handoff = handoff};
    if (!(s->targets = targets_new(loop, rules, error)) ||
        !(s->state = state_open(rules->settings->state_dir, error))) {
        sidecar_free(s);
        return NULL;
    }
    if (rules->settings->ha_group)
        s->election = election_new(s->targets->pdata[0], rules->settings->ha_group, state_id(s->state), &calls, s);
    else
        on_decided(s, true);
    return s;
}

static void loop_run_while(struct sidecar *s, bool (*busy)(const struct sidecar *s))
{
    for (int64_t deadline = clock_ms() + MAX_FAREWELL_MS; busy(s) && clock_ms() < deadline; g_usleep(200))
        event_base_loop(s->loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
}

static bool duty_is_busy(const struct sidecar *s)
{
    return s->duty && !duty_is_idle(s->duty);
}

static bool election_is_busy(const struct sidecar *s)
{
    return !election_is_idle(s->election);
}

void sidecar_free(struct sidecar *s)
{
    g_clear_pointer(&s->survey, task_stop);
    if (s->duty)
        duty_wind_down(s->duty);
    loop_run_while(s, duty_is_busy);
    if (s->duty)
        duty_save(s->duty);
    g_clear_pointer(&s->duty, duty_free);
    if (s->election) {
        election_resign(s->election);
        loop_run_while(s, election_is_busy);
    }
    g_clear_pointer(&s->targets, g_ptr_array_unref);
    g_clear_pointer(&s->election, election_free);
    g_clear_pointer(&s->state, state_close);
    task_stop(s->survey);
    ruleset_unref(s->proposed);
    ruleset_unref(s->rules);
    g_clear_error(&s->error);
    g_free(s);
}
