#include "cli/check/findings.h"

#include "invalidator/rules/planner.h"

enum { SCAN_LIMIT_MS = 3000, MIN_TELLING_LITERAL = 3, MAX_PREFIXES = 1000, MAX_ABSENT_KEYS = 5 };

struct looking {
    struct findings *findings;
    struct redis_target *target;
    GPtrArray *rules;   /* of each pattern */
    GPtrArray *missing; /* GString: the title of each pattern that took no key */
    GPtrArray *missing_rules;
    GHashTable *prefixes; /* by a missing pattern's first literal: how many keys have each text in front of that */
};

static void on_nothing(void *data G_GNUC_UNUSED, struct bytes ops G_GNUC_UNUSED)
{
}

/* A sweep's title has a * for each value, which hides how few keys it takes. This is the template as it was written. */
static char *sweep_name(const struct looking *l, const struct rule *rule, struct bytes title)
{
    const char *text = NULL;
    for (guint i = 0; i < rule->actions->len; i++) {
        const struct action *action = &g_array_index(rule->actions, struct action, i);
        for (guint j = 0; j < action->keys->len; j++) {
            g_autoptr(GString) own = g_string_new(NULL);
            template_add_glob(action->keys->pdata[j], action->kind == ACTION_DELETE_MATCHING, own);
            if (!text && bytes_equal(text_from(own, 0), title) &&
                !g_ptr_array_find(action->replaced, action->keys->pdata[j], NULL))
                text = ((struct template *)action->keys->pdata[j])->at->text;
        }
    }
    g_autofree char *glob = text_printable(title);
    return g_strconcat(l->target->settings->prefix, text ? text : glob, NULL);
}

static void on_patterns(void *pointer, const struct sweep_matcher *matcher)
{
    struct looking *l = pointer;
    for (guint i = 0; i < matcher->patterns->len; i++) {
        const struct pattern *pattern = &g_array_index(matcher->patterns, struct pattern, i);
        const struct rule *rule = l->rules->pdata[i];
        g_autofree char *title = sweep_name(l, rule, pattern->sweep.title);
        if (pattern->matched)
            finding(l->findings, VERDICT_OK, "rule %s: a sweep of '%s' would match %lu keys", rule->name, title,
                    pattern->matched);
        if (pattern->near_misses)
            finding(l->findings, VERDICT_WARNING,
                    "rule %s: a sweep would leave %lu keys that match only if a value holds a colon; see \"Keys that "
                    "nearly match\" in docs/rules.md",
                    rule->name, pattern->near_misses);
        if (pattern->matched || pattern->near_misses)
            continue;
        g_ptr_array_add(l->missing,
                        g_string_new_len((const char *)pattern->sweep.title.data, (gssize)pattern->sweep.title.size));
        g_ptr_array_add(l->missing_rules, (void *)rule);
    }
}

static char *first_literal(const GString *title)
{
    g_autoptr(GPtrArray) literals = glob_literals(text_from(title, 0));
    return g_strdup(text_end(literals->pdata[0]));
}

static void lookalike_count(const struct looking *l, struct bytes key)
{
    GHashTableIter iter;
    void *literal = NULL, *tally = NULL;
    for (g_hash_table_iter_init(&iter, l->prefixes); g_hash_table_iter_next(&iter, &literal, &tally);) {
        const uint8_t *at = memmem(key.data, key.size, literal, strlen(literal));
        struct bytes prefix = bytes_of(key.data, at ? (size_t)(at - key.data) : 0);
        if (!at || bytes_equal(prefix, target_keyspace(&l->target->base)->prefix) ||
            g_hash_table_size(tally) >= MAX_PREFIXES)
            continue;
        char *text = text_printable(prefix);
        g_hash_table_insert(tally, text, GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(tally, text)) + 1));
    }
}

static void on_lookalikes(void *looking, struct bytes ops)
{
    struct op op;
    for (struct cursor c = cursor_over(ops); op_next(&c, &op);)
        for (struct cursor keys = cursor_over(op.args); cursor_left(&keys);)
            lookalike_count(looking, op_next_arg(&keys));
}

static char *fix_suggest(GHashTable *tally)
{
    const char *best = NULL;
    unsigned most = 0;
    GHashTableIter iter;
    void *prefix = NULL, *count = NULL;
    for (g_hash_table_iter_init(&iter, tally); g_hash_table_iter_next(&iter, &prefix, &count);) {
        best = GPOINTER_TO_UINT(count) > most ? prefix : best;
        most = MAX(most, GPOINTER_TO_UINT(count));
    }
    if (!best)
        return g_strdup("unless none is cached just now, check the template, the prefix and the DB number");
    if (g_str_has_prefix(best, "\\xac\\xed"))
        return g_strdup("there are such keys in Java's encoding: set key_encoding: jdk");
    return g_strdup_printf("%u such keys have another prefix; if they are the rule's, set prefix: '%s'", most, best);
}

/* A wrong prefix is the likeliest mistake, so look for the same text behind another. */
static void missing_report(struct looking *l, bool whole)
{
    g_autoptr(GString) sweeps = g_string_new(NULL);
    for (guint i = 0; i < l->missing->len; i++) {
        g_autofree char *literal = first_literal(l->missing->pdata[i]);
        g_autoptr(GString) glob = g_string_new("*");
        glob_add_literal(glob, bytes_of_string(literal));
        text_add_char(glob, '*');
        bool telling = strlen(literal) >= MIN_TELLING_LITERAL;
        if (g_hash_table_insert(l->prefixes, g_steal_pointer(&literal),
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)) &&
            telling)
            sweep_of_glob(sweeps, text_from(glob, 0));
    }
    if (sweeps->len)
        inspect_scan(l->target, text_from(sweeps, 0),
                     &(struct inspection){on_lookalikes, .data = l, .limit_ms = SCAN_LIMIT_MS}, NULL);
    for (guint i = 0; i < l->missing->len; i++) {
        g_autofree char *literal = first_literal(l->missing->pdata[i]),
                        *title = sweep_name(l, l->missing_rules->pdata[i], text_from(l->missing->pdata[i], 0));
        g_autofree char *fix = fix_suggest(g_hash_table_lookup(l->prefixes, literal));
        finding(l->findings, VERDICT_WARNING, "rule %s: no key of the shape '%s' is in %starget \"%s\"; %s",
                ((struct rule *)l->missing_rules->pdata[i])->name, title, whole ? "" : "the part that was scanned of ",
                l->target->settings->name, fix);
    }
}

static void shapes_check(struct looking *l, const struct batch *batch)
{
    bool has_patterns = false;
    g_autoptr(GString) sweeps = g_string_new(NULL);
    for (guint i = 0; i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        struct op op;
        for (struct cursor c = cursor_over(text_from(list->ops, 0)); list->kind == LIST_SWEEPS && op_next(&c, &op);) {
            if (sweep_of(op).glob.size) {
                op_append(sweeps, op);
                g_ptr_array_add(l->rules, (void *)list->rule);
                has_patterns |= node_count(list->rule->settings->action_nodes[ACTION_DELETE_MATCHING]) > 0;
            }
        }
    }
    g_autoptr(GError) error = NULL;
    if (sweeps->len)
        inspect_scan(l->target, text_from(sweeps, 0),
                     &(struct inspection){on_nothing, on_patterns, l, .limit_ms = SCAN_LIMIT_MS}, &error);
    if (error && error_is(error, ERROR_REFUSED)) {
        /* An ACL is someone's choice, but few who use a proxy know that it cannot scan. */
        bool acl = strstr(error->message, "NOPERM");
        finding(l->findings, acl && !has_patterns ? VERDICT_WARNING : VERDICT_PROBLEM,
                "Redis target \"%s\" refuses SCAN (%s), so nothing can be swept after a TRUNCATE, a cascade or a gap%s",
                l->target->settings->name, error->message, acl ? "; allow +scan in the ACL" : "");
        return;
    }
    if (error)
        finding(
            l->findings, VERDICT_NOTE,
            "only a part of target \"%s\" was scanned; `unstale sweep --dry-run` lists all that a sweep would match",
            l->target->settings->name);
    missing_report(l, !error);
}

/* A key with no value in it is never swept for, so no scan has looked for it. */
static void fixed_keys_check(const struct looking *l, const struct op_list *list)
{
    g_autoptr(GString) absent = g_string_new(NULL), scratch = g_string_new(NULL);
    guint count = 0;
    struct op op;
    for (struct cursor c = cursor_over(text_from(list->ops, 0)); op_next(&c, &op);) {
        for (struct cursor keys = cursor_over(op.args);
             op.kind == OP_DELETE && cursor_left(&keys) && count <= MAX_ABSENT_KEYS;) {
            struct bytes key = op_next_arg(&keys);
            struct answer exists = inspect_ask(l->target, "EXISTS", ARGS(key));
            g_free(exists.problem);
            if (exists.outcome != OUTCOME_DONE || exists.number)
                continue;
            g_autofree char *name = text_printable(keyspace_decode(target_keyspace(&l->target->base), key, scratch));
            g_string_append_printf(absent, count < MAX_ABSENT_KEYS ? "%s'%s'" : "%sand more", count ? ", " : "", name);
            count++;
        }
    }
    if (count)
        finding(l->findings, VERDICT_WARNING,
                "rule %s: target \"%s\" has no key %s; unless that is not cached just now, check its spelling",
                list->rule->name, l->target->settings->name, absent->str);
}

void check_redis(struct findings *findings, struct redis_target *target, const struct catalog *catalog)
{
    g_autoptr(GError) error = NULL;
    if (!router_await(target, &error)) {
        finding(findings, VERDICT_PROBLEM, "%s; check that it is up, and its url and password", error->message);
        return;
    }
    struct target_health health = topology_health(target->topology);
    g_autofree char *cluster = g_strdup_printf("a Cluster of %u primaries", health.up);
    const struct redis_node *first = topology_nodes(target->topology)->pdata[0];
    finding(findings, VERDICT_OK, "Redis target \"%s\" at %s, %s", target->settings->name, first->address->label,
            topology_is_cluster(target->topology) ? cluster
            : target->settings->backends->len     ? "a proxy with its backends"
            : target->settings->sentinel.master   ? "found through Sentinel"
                                                  : "a single server");
    g_autoptr(GPtrArray) rules = g_ptr_array_new(), missing = g_ptr_array_new_with_free_func(text_free),
                         missing_rules = g_ptr_array_new();
    g_autoptr(GHashTable) prefixes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    struct looking l = {findings, target, rules, missing, missing_rules, prefixes};

    g_autoptr(Batch) batch =
        catalog ? batch_of_everything(target->base.rules, catalog, (struct selection){.target = target->base.index})
                : NULL;
    check_redis_commands(findings, target, batch);
    check_redis_index(findings, target);
    if (batch)
        shapes_check(&l, batch);
    for (guint i = 0; batch && i < batch->lists->len; i++)
        fixed_keys_check(&l, batch->lists->pdata[i]);
}
