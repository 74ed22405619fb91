#include "tests/apps/audits.h"

enum { PAGES_A_WRITE = 5 };

void app_expect_clean_audit(struct app *app, const char *statement)
{
    struct process *audit = unstale_start(app->stack, "audit --all --json --keys");
    int writes = 0;
    for (GTreeNode *page = NULL; process_running(audit); writes++) {
        sql(app->stack, "%s", statement);
        for (int i = 0; i < PAGES_A_WRITE; i++, page = g_tree_node_next(page))
            app_get(app, g_tree_node_key(page = page ? page : g_tree_node_first(app->pages)), "");
    }
    json_t *findings = audit_finish(audit);
    if (audit->status)
        rig_fail("the audit of a fresh cache found: %s", family_text(findings, "families"));
    print_message("none of %ld stale, during %d writes\n", audit_total(findings, "checked"), writes);
    assert_true(audit_total(findings, "checked") > 0);
    app_expect_fresh(app);
}

void app_expect_planted_found(struct app *app, const char *statements, const char *const *globs)
{
    struct stack *s = app->stack;
    sql(s, "SET sql_log_bin = 0; %s; SET sql_log_bin = 1", statements);
    const char *stale = text(" %s", audit_stale_keys(audit_json(s, "--all", 1)));
    g_autoptr(GHashTable) before = g_hash_table_new(g_str_hash, g_str_equal);
    for (; *globs; globs++) {
        const redisReply *keys = redis(s->redis, "KEYS %s", *globs);
        for (size_t i = 0; i < keys->elements; i++)
            g_hash_table_insert(before, keys->element[i]->str,
                                (void *)redis(s->redis, "GET %s", keys->element[i]->str));
    }
    GHashTableIter iter;
    void *key = NULL, *value = NULL;
    redis(s->redis, "EVAL %s 0",
          "for _, key in ipairs(redis.call('KEYS', '*')) do "
          "if not key:find('^unstale:') then redis.call('DEL', key) end end");
    app_warm(app);
    int planted = 0, found = 0;
    for (g_hash_table_iter_init(&iter, before); g_hash_table_iter_next(&iter, &key, &value);) {
        const redisReply *old = value, *new = redis(s->redis, "GET %s", (char *)key);
        bool changed = new->str && (old->len != new->len || memcmp(old->str, new->str, old->len) != 0),
             reported = strstr(stale, text(" %s ", (char *)key));
        if (reported && new->str && !changed)
            rig_fail("%s was reported, but is fresh", (char *)key);
        if (changed && !reported)
            print_message("%s was not reported\n", (char *)key);
        planted += changed;
        found += changed && reported;
    }
    print_message("%d of %d planted entries found\n", found, planted);
    assert_true(planted > 0 && 100 * found >= 95 * planted);
}
