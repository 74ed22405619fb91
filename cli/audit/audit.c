#include "cli/audit/audit.h"

#include "base/clock.h"
#include "cdc/schema/load.h"
#include "cdc/source/choose.h"
#include "cli/audit/cache.h"
#include "cli/audit/freshness.h"
#include "cli/audit/learn.h"
#include "cli/audit/rule_source.h"
#include "cli/audit/siblings.h"
#include "cli/audit/sorter.h"
#include "cli/inspect.h"
#include "invalidator/rules/schema_check.h"

enum {
    SAMPLED_KEYS = 200000,
    SAMPLE_MS = 2000,
    CHECKED_KEYS = 1000,
    CHECK_MS = 2000,
    LEARN_MS = 1500,
    MIN_ROWLESS_KEYS = 10
};
enum { MAX_SEARCHED_TABLES = 1000, RECHECKS = 5, SETTLE_MARGIN_MS = 1000, MAX_SETTLE_MS = 30000 };

static void progress_show(const struct audit *audit, const char *step, double share)
{
    if (audit->options.progress)
        audit->options.progress(step, share);
}

struct table_choice {
    struct table_filter ruled;
    GHashTable *searched; /* db.table */
};

static bool choice_accepts(const void *pointer, const char *db, const char *name, bool fold_case)
{
    const struct table_choice *choice = pointer;
    g_autofree char *whole = g_strjoin(".", db, name, NULL);
    return g_hash_table_contains(choice->searched, whole) ||
           choice->ruled.accepts(choice->ruled.data, db, name, fold_case);
}

/* The first of equally good tables is chosen, so copies such as users_old, and numbered tables, come later. */
static int search_order(const void *a, const void *b)
{
    const char *x = (*(struct table *const *)a)->name, *y = (*(struct table *const *)b)->name;
    int numbered = !!strpbrk(x, "0123456789") - !!strpbrk(y, "0123456789");
    return numbered ? numbered : (int)strlen(x) - (int)strlen(y);
}

/* Rows are looked for in the databases that have ruled tables. */
static GPtrArray *searched_list(struct audit *audit, const GPtrArray *all)
{
    struct table_filter ruled = ruleset_filter(audit->rules);
    g_autoptr(GHashTable) databases = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *searched = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        const struct table *table = all->pdata[i];
        const char *wanted = audit->options.database;
        if (audit->options.no_rules ? !wanted || (audit->server->fold_case ? text_equal_caseless(wanted, table->db)
                                                                           : g_str_equal(wanted, table->db))
                                    : ruled.accepts(ruled.data, table->db, table->name, audit->server->fold_case))
            g_hash_table_add(databases, table->db);
    }
    for (guint i = 0; i < all->len; i++)
        if (!((struct table *)all->pdata[i])->view &&
            g_hash_table_contains(databases, ((struct table *)all->pdata[i])->db))
            g_ptr_array_add(searched, all->pdata[i]);
    g_ptr_array_sort(searched, search_order);
    audit->skipped_tables = MAX(searched->len, MAX_SEARCHED_TABLES) - MAX_SEARCHED_TABLES;
    g_ptr_array_set_size(searched, (gint)(searched->len - audit->skipped_tables));
    return searched;
}

static bool schema_read(struct audit *audit, GError **error)
{
    g_autoptr(GPtrArray) all = tables_list(audit->server, error), chosen = all ? searched_list(audit, all) : NULL,
                         searched = g_ptr_array_new();
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; chosen && i < chosen->len; i++)
        g_hash_table_add(names, g_strjoin(".", ((struct table *)chosen->pdata[i])->db,
                                          ((struct table *)chosen->pdata[i])->name, NULL));
    struct table_choice choice = {ruleset_filter(audit->rules), names};
    if (!all ||
        !(audit->catalog = catalog_load(audit->server, all, (struct table_filter){choice_accepts, &choice}, error)))
        return false;
    g_autoptr(GArray) mistakes = audit->options.no_rules ? NULL : rules_check_schema(audit->rules, audit->catalog, all);
    if (mistakes && mistakes->len && !audit->options.rules_only)
        return fail(error, ERROR_SETTINGS, "%s", g_array_index(mistakes, struct rule_error, 0).text);
    for (guint i = 0; i < chosen->len; i++) {
        const struct table *named = chosen->pdata[i], *table = catalog_find(audit->catalog, named->db, named->name);
        if (table && table->access)
            g_ptr_array_add(searched, (void *)table);
    }
    g_autoptr(Joins) joins = joins_new(audit->rules, audit->catalog);
    audit->schema = audit_schema_new(joins, searched);
    return true;
}

static bool table_is_selected(const struct audit *audit, const struct table *table)
{
    struct table_pattern *pattern = audit->options.tables ? table_pattern_new(audit->options.tables) : NULL;
    bool selected = pattern ? table_pattern_matches(pattern, table->db, table->name, audit->catalog->fold_case)
                            : !audit->options.tables;
    g_clear_pointer(&pattern, table_pattern_free);
    return selected;
}

static bool selection_check(const struct audit *audit, GError **error)
{
    g_autoptr(GPtrArray) tables = audit->options.tables ? catalog_list(audit->catalog) : NULL,
                         names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; tables && i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        if (table_is_selected(audit, table))
            return true;
        g_ptr_array_add(names, g_strjoin(".", table->db, table->name, NULL));
    }
    g_autofree char *hint = tables ? text_suggest(audit->options.tables, names) : NULL;
    return !tables ||
           fail(error, ERROR_SETTINGS, "--table: the rules' databases have no table %s%s", audit->options.tables, hint);
}

static bool family_is_selected(const struct audit *audit, const struct family *family)
{
    bool selected = !audit->options.tables;
    for (guint i = 0; family->tables && !selected && i < family->tables->len; i++)
        selected = table_is_selected(audit, family->tables->pdata[i]);
    for (guint i = 0; !selected && i < family->sources->len; i++)
        selected = table_is_selected(audit, ((struct source_table *)family->sources->pdata[i])->table->table);
    return selected && family->keys;
}

uint64_t audit_targets_beside(const struct settings *settings, size_t target)
{
    const struct target_settings *own = &settings->targets[target];
    uint64_t same = 0;
    for (size_t i = 0; i < settings->target_count; i++) {
        const struct target_settings *other = &settings->targets[i];
        same |= (uint64_t)(own->db == other->db && node_equal(own->sentinel_node, other->sentinel_node) &&
                           !g_strcmp0(own->address ? own->address->label : NULL,
                                      other->address ? other->address->label : NULL))
                << i;
    }
    return same;
}

static bool is_protected(const struct audit *audit, uint64_t targets, const struct entry *entry)
{
    bool any = false;
    for (; targets; targets &= targets - 1)
        any |= keyspace_protects(&audit->rules->keyspaces[__builtin_ctzll(targets)], text_from(entry->name, 0));
    return any;
}

static struct examiner examiner_of(struct audit *audit, const struct family *family)
{
    return (struct examiner){audit->targets->pdata[family->target], &audit->database,       audit->schema,
                             audit->claims->pdata[family->target],  audit->search_until_ms, audit->options.cancel};
}

static bool database_check(const struct audit *audit, GError **error)
{
    return !audit->database.lost || fail(error, ERROR_DOWN, "the audit was cut short: %s",
                                         audit->database.error ? audit->database.error->message : "it was stopped");
}

/* Those that rules name first, and then the largest. */
static int work_order(const void *a, const void *b)
{
    const struct family *x = *(struct family *const *)a, *y = *(struct family *const *)b;
    return !x->claim != !y->claim ? (x->claim ? -1 : 1) : (x->keys < y->keys) - (x->keys > y->keys);
}

static bool families_learn(struct audit *audit, GPtrArray *families, guint least, GError **error)
{
    int64_t until_ms = (audit->search_until_ms ? audit->search_until_ms : clock_ms()) + LEARN_MS;
    g_ptr_array_sort(families, work_order);
    for (guint i = 0; !audit->options.names_only && i < families->len; i++) {
        struct family *family = families->pdata[i];
        struct examiner examiner = examiner_of(audit, family);
        if (family->learnt || family->pending->len < least || (family->claim && !family_is_selected(audit, family)))
            continue;
        if (least == 1)
            progress_show(audit, "matching entries to rows", (double)i / families->len);
        if (!family->claim && clock_ms() > until_ms)
            family->learnt = family->timed_out = true;
        else if (!family_learn(family, &examiner, families, error) || !database_check(audit, error))
            return false;
    }
    return true;
}

/* Each family gets one batch, and more in turn while there is time. */
static bool families_check(struct audit *audit, const GPtrArray *families, guint least, GError **error)
{
    int64_t until_ms = audit->options.all ? INT64_MAX : clock_ms() + CHECK_MS;
    for (guint round = 0, busy = !audit->options.skips_staleness; busy && (!round || clock_ms() < until_ms); round++) {
        busy = 0;
        for (guint i = 0; i < families->len; i++) {
            struct family *family = families->pdata[i];
            struct examiner examiner = examiner_of(audit, family);
            if (family->pending->len < least)
                continue;
            if (least == 1 && !round)
                progress_show(audit, "comparing entries with rows", (double)i / families->len);
            if (!family_check(family, &examiner, error) || !database_check(audit, error))
                return false;
            busy++;
        }
    }
    return true;
}

static bool keys_sort(struct audit *audit, struct sorter *sorter, uint64_t targets, GError **error)
{
    struct key_scan *scan = key_scan_new(audit->targets->pdata[sorter->target]);
    g_autoptr(GPtrArray) page = entries_new();
    int64_t start_ms = clock_ms();
    bool all = audit->options.all, going = true;
    for (uint64_t scanned = 0; going && key_scan_progress(scan) < 1; g_ptr_array_set_size(page, 0)) {
        double spent = MAX((double)scanned / SAMPLED_KEYS, (double)(clock_ms() - start_ms) / SAMPLE_MS);
        if ((!all && spent >= 1) || cancel_requested(audit->options.cancel))
            break;
        progress_show(audit, all ? "checking keys" : "sampling keys", MAX(key_scan_progress(scan), all ? 0 : spent));
        going = key_scan_next(scan, page, error);
        for (guint i = 0; i < page->len; i++) {
            const struct entry *entry = page->pdata[i];
            bool own = is_own_key(text_from(entry->key, 0)), spared = !own && is_protected(audit, targets, entry);
            audit->protected_keys += spared;
            audit->scanned += !own;
            if (!own && !spared)
                sorter_add(sorter, g_steal_pointer(&page->pdata[i]));
        }
        scanned += page->len;
        going = going && (!all || (families_learn(audit, sorter->families, ENTRIES_A_BATCH, error) &&
                                   families_check(audit, sorter->families, ENTRIES_A_BATCH, error)));
    }
    audit->complete &= key_scan_progress(scan) == 1;
    key_scan_free(scan);
    return going;
}

static bool target_audit(struct audit *audit, int target, uint64_t targets, GError **error)
{
    g_autoptr(GPtrArray) families = g_ptr_array_new_with_free_func(family_free);
    struct sorter sorter;
    sorter_init(&sorter, target, audit->claims->pdata[target], families);
    sorter.rules_only = audit->options.rules_only;
    sorter.max_pending = audit->options.all ? G_MAXUINT : CHECKED_KEYS;
    audit->search_until_ms = INT64_MAX / 2;
    bool done = router_await(audit->targets->pdata[target], error) && keys_sort(audit, &sorter, targets, error);
    sorter_finish(&sorter);
    audit->ungrouped += sorter.ungrouped;
    sorter_clear(&sorter);
    audit->search_until_ms = audit->options.search_ms ? clock_ms() + audit->options.search_ms : 0;
    done = done && families_learn(audit, families, 1, error);
    siblings_join(families);
    done = done && families_learn(audit, families, 1, error);
    siblings_decide(families);
    done = done && families_check(audit, families, 1, error);
    for (guint i = families->len; i-- > 0;)
        if (family_is_selected(audit, families->pdata[i]))
            g_ptr_array_add(audit->families, g_ptr_array_steal_index(families, i));
    return done;
}

/* An entry may lack a change whose delete is on its way. So it is stale only if it and its rows stay as they are for
 * longer than the second delete takes. */
static bool suspects_confirm(struct audit *audit, GError **error)
{
    int64_t settle_ms = 0;
    for (size_t i = 0; i < audit->rules->count; i++)
        settle_ms = MAX(settle_ms, audit->rules->rules[i].settings->second_delete_ms);
    settle_ms = MIN(settle_ms + SETTLE_MARGIN_MS, MAX_SETTLE_MS);
    for (guint round = 0; round < RECHECKS; round++) {
        bool any = false;
        for (guint i = 0; i < audit->families->len; i++)
            any |= ((struct family *)audit->families->pdata[i])->suspects->len > 0;
        if (!any)
            break;
        progress_show(audit, "waiting for recent changes to settle", (double)round / RECHECKS);
        audit->database.lost |= !cancel_sleep(audit->options.cancel, settle_ms / RECHECKS);
        for (guint i = 0; i < audit->families->len; i++) {
            struct examiner examiner = examiner_of(audit, audit->families->pdata[i]);
            if (!family_recheck(audit->families->pdata[i], &examiner, error) || !database_check(audit, error))
                return false;
        }
    }
    return true;
}

/* Only keys that a rule would remove. */
static bool stale_remove(const struct audit *audit, struct family *family, GError **error)
{
    for (guint i = 0; i < family->suspects->len; i++) {
        const struct entry *entry = family->suspects->pdata[i];
        bool ruled = false;
        for (guint j = 0; j < family->claims->len; j++)
            ruled |= claim_deletes(family->claims->pdata[j]) && claim_match(family->claims->pdata[j], entry);
        struct answer answer =
            ruled ? inspect_ask(audit->targets->pdata[family->target], "UNLINK", ARGS(text_from(entry->key, 0)))
                  : (struct answer){0};
        g_autofree char *problem = answer.problem;
        if (problem)
            return fail(error, ERROR_FAILED, "cannot remove a stale key: %s", problem);
        family->removed += ruled;
    }
    return true;
}

static void family_conclude(struct family *family)
{
    family->stale = family->suspects->len;
    if (family->stale)
        family->verdict = family->verdict == FAMILY_OK ? FAMILY_STALE : family->verdict;
    if (family->miscased) {
        family->verdict = FAMILY_WRONG;
        family_note(
            family,
            "keys in another letter case than the template makes of their row, which the rule misses: %lu. "
            "The application must write them all in one case, and the template must say so with |lower or |upper",
            family->miscased);
    }
    if (family->rowless >= MIN_ROWLESS_KEYS && family->rowless == family->read && rule_source_is_exact(family)) {
        family->verdict = FAMILY_WRONG;
        family_note(
            family,
            "none of its keys has a row: the rule names the wrong table or column, or all the entries are stale");
    } else if (family->rowless) {
        family_note(family,
                    "keys with no row: %lu. It was deleted, or the application caches that there is none, or the "
                    "key is not this rule's",
                    family->rowless);
    }
    if (family->verdict == FAMILY_OK && !family->checked)
        family_note(family,
                    "its entries are too few or too large, or no column tells enough, to show whether one is stale");
}

static int report_order(const void *a, const void *b)
{
    const struct family *x = *(struct family *const *)a, *y = *(struct family *const *)b;
    g_autofree char *left = family_title(x), *right = family_title(y);
    int order = x->verdict != y->verdict ? (int)x->verdict - (int)y->verdict : work_order(a, b);
    return order ? order : strcmp(left, right);
}

bool audit_run(struct audit *audit, struct event_base *loop, const struct ruleset *rules,
               const struct audit_options *options, GError **error)
{
    *audit = (struct audit){*options, ruleset_ref(rules), .claims = g_ptr_array_new_with_free_func(array_unref),
                            .families = g_ptr_array_new_with_free_func(family_free), .complete = true};
    progress_show(audit, "reading the schema", 0);
    if (!(audit->server =
              server_choose(&rules->settings->mysql, ruleset_filter(rules), NULL, NULL, options->cancel, error)) ||
        !schema_read(audit, error) || !database_prepare(&audit->database, audit->server, rules->settings, error) ||
        !selection_check(audit, error) || !(audit->targets = redis_targets_new(loop, rules, error)))
        return false;
    for (size_t i = 0; i < rules->settings->target_count; i++) {
        uint64_t targets = audit_targets_beside(rules->settings, i);
        bool first = (size_t)__builtin_ctzll(targets) == i;
        g_ptr_array_add(audit->claims, first ? claims_new(rules, audit->catalog, targets) : NULL);
        if (first && !target_audit(audit, (int)i, targets, error))
            return false;
    }
    if (!suspects_confirm(audit, error))
        return false;
    for (guint i = 0; i < audit->families->len; i++) {
        family_conclude(audit->families->pdata[i]);
        if (options->fix && !stale_remove(audit, audit->families->pdata[i], error))
            return false;
    }
    g_ptr_array_sort(audit->families, report_order);
    return true;
}

void audit_clear(struct audit *audit)
{
    g_clear_pointer(&audit->families, g_ptr_array_unref);
    g_clear_pointer(&audit->claims, g_ptr_array_unref);
    g_clear_pointer(&audit->targets, g_ptr_array_unref);
    database_clear(&audit->database);
    g_clear_pointer(&audit->schema, audit_schema_free);
    g_clear_pointer(&audit->catalog, catalog_unref);
    g_clear_pointer(&audit->server, server_close);
    g_clear_pointer(&audit->rules, ruleset_unref);
}
