#include "cli/audit/report.h"

#include "cdc/source/grants.h"
#include "cli/audit/proposal.h"

#include <stdio.h>

enum { MAX_LISTED_UNKNOWN = 20, MAX_LISTED_RULES = 10 };

void audit_progress_show(const char *step, double share)
{
    if (step)
        fprintf(stderr, "%s: %.0f%%\033[K\r", step, 100 * share);
    else
        fputs("\033[K", stderr);
}

/* For the first target on the family's Redis that can spell its keys. */
static char *fix_text(const struct audit *audit, const struct family *family)
{
    const struct settings *settings = audit->rules->settings;
    bool needed =
        family->verdict == FAMILY_INCOMPLETE || family->verdict == FAMILY_UNCOVERED ||
        (family->verdict == FAMILY_WRONG && (!family->by_rule || (family->proven && !family->keys_from_rows &&
                                                                  (!family->miscased || family->filters[0][0]))));
    if (!needed)
        return NULL;
    for (uint64_t targets = audit_targets_beside(settings, (size_t)family->target); targets; targets &= targets - 1) {
        int target = __builtin_ctzll(targets);
        const struct keyspace *keyspace = &audit->rules->keyspaces[target];
        bool fits = family->by_rule ? keyspace == family->claim->keyspace : keyspace->jdk == family->shape->jdk;
        struct proposal_style style = {keyspace->prefix, target ? settings->targets[target].name : NULL, NULL, false};
        char *text = fits ? proposal_text(family, &style) : NULL;
        if (text)
            return text;
    }
    g_autofree char *rule = proposal_text(family, &(struct proposal_style){.target = "other"});
    return g_strdup_printf("  # Under `targets`, list this Redis again as `other`, with no prefix%s.\n%s",
                           family->shape->jdk ? " and with key_encoding: jdk" : "", rule);
}

static json_t *strings_json(const GPtrArray *strings)
{
    json_t *list = json_array();
    for (guint i = 0; i < strings->len; i++)
        json_array_append_new(list, json_string(strings->pdata[i]));
    return list;
}

static json_t *evidence_json(const struct family *family)
{
    json_t *list = json_array();
    for (guint i = 0; family->proven && i < family->sources->len; i++) {
        const struct source_table *source = family->sources->pdata[i];
        g_autofree char *table = g_strjoin(".", source->table->table->db, source->table->table->name, NULL);
        for (guint column = 0; column <= count_column(source); column++) {
            const struct column_evidence *e = &source->evidence[column];
            const char *name = evidence_name(source, column);
            if (e->shown || (e->partly && source->shown))
                json_array_append_new(list, json_pack("{ss ss si si sb}", "table", table, "column", name, "found",
                                                      e->found, "entries", e->entries, "compared", e->comparable));
        }
    }
    return list;
}

static GPtrArray *rule_names(const struct family *family)
{
    GPtrArray *names = family_rules(family);
    for (guint i = 0; i < names->len; i++)
        names->pdata[i] = text_one_line(((struct rule *)names->pdata[i])->name);
    g_ptr_array_set_free_func(names, g_free);
    return names;
}

static GPtrArray *stale_keys(const struct family *family)
{
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < family->suspects->len; i++)
        g_ptr_array_add(keys, text_printable(text_from(((struct entry *)family->suspects->pdata[i])->key, 0)));
    return keys;
}

static void unseen_rules_note(const struct audit *audit, GPtrArray *notes)
{
    g_autofree bool *seen = g_new0(bool, audit->rules->count + 1);
    for (guint i = 0; i < audit->families->len; i++) {
        const GPtrArray *claims = ((struct family *)audit->families->pdata[i])->claims;
        for (guint j = 0; j < claims->len; j++)
            seen[((struct claim *)claims->pdata[j])->rule->index] = true;
    }
    g_autoptr(GString) names = g_string_new(NULL);
    guint count = 0;
    for (size_t i = 0; !audit->options.tables && i < audit->rules->count; i++)
        if (!seen[i] && count++ < MAX_LISTED_RULES)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", audit->rules->rules[i].name);
    if (count > MAX_LISTED_RULES)
        g_string_append_printf(names, " and %u more", count - MAX_LISTED_RULES);
    g_autofree char *line = text_one_line(names->str);
    if (count)
        g_ptr_array_add(
            notes,
            g_strdup_printf("No key was seen for these rules: %s. `unstale check` looks for a wrong prefix.", line));
}

/* What the audit as a whole could not do. */
static GPtrArray *notes_list(const struct audit *audit)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    uint64_t checked = 0;
    guint timed_out = 0;
    for (guint i = 0; i < audit->families->len; i++) {
        checked += ((struct family *)audit->families->pdata[i])->checked;
        timed_out += ((struct family *)audit->families->pdata[i])->timed_out;
    }
    g_autofree char *grant = audit->schema->searched->len ? NULL : server_grant_sql(audit->server, "SELECT", "*.*");
    if (!checked)
        g_ptr_array_add(notes,
                        g_strconcat("Nothing could be compared, so this says nothing about freshness. ",
                                    grant ? "This user may read no table; run: "
                                    : !audit->scanned
                                        ? "Redis has no keys; check the DB number, or let the application fill it."
                                        : "The entries may be too few, or encrypted, or hold no rows.",
                                    grant, NULL));
    unseen_rules_note(audit, notes);
    if (timed_out)
        g_ptr_array_add(
            notes,
            g_strdup_printf("There was no time to try every table for %u unknown families; --all takes that time.",
                            timed_out));
    g_autofree char *cause = audit->database.error ? text_one_line(audit->database.error->message) : NULL;
    if (cause)
        g_ptr_array_add(notes, g_strdup_printf("%lu queries failed, and their rows were left out: %s",
                                               audit->database.failures, cause));
    if (audit->skipped_tables)
        g_ptr_array_add(notes, g_strdup_printf("%u tables were compared only as their rules say, and not searched.",
                                               audit->skipped_tables));
    if (audit->ungrouped)
        g_ptr_array_add(
            notes, g_strdup_printf("%lu keys have too many different shapes, and were left out.", audit->ungrouped));
    return notes;
}

json_t *audit_to_json(const struct audit *audit, bool keys)
{
    json_t *families = json_array();
    for (guint i = 0; i < audit->families->len; i++) {
        const struct family *f = audit->families->pdata[i];
        g_autofree char *title = family_title(f), *fix = fix_text(audit, f);
        g_autoptr(GPtrArray) rules = rule_names(f), stale = keys ? stale_keys(f) : NULL;
        json_array_append_new(
            families, json_pack("{ss so sI sI sI ss ss sI sI sI so so ss? so*}", "shape", title, "rules",
                                strings_json(rules), "keys", (json_int_t)f->keys, "checked", (json_int_t)f->checked,
                                "stale", (json_int_t)f->stale, "verdict", family_verdict_name(f->verdict), "target",
                                audit->rules->settings->targets[f->target].name, "without_row", (json_int_t)f->rowless,
                                "other_case", (json_int_t)f->miscased, "removed", (json_int_t)f->removed, "evidence",
                                evidence_json(f), "notes", strings_json(f->notes), "fix", fix, "stale_keys",
                                stale ? strings_json(stale) : NULL));
    }
    g_autoptr(GPtrArray) notes = notes_list(audit);
    return json_pack("{so sI sI sb so}", "families", families, "scanned", (json_int_t)audit->scanned, "protected",
                     (json_int_t)audit->protected_keys, "complete", audit->complete, "notes", strings_json(notes));
}

static void lines_print(const char *label, const GPtrArray *lines)
{
    for (guint i = 0; lines && i < lines->len; i++)
        printf("%-12s%s%s\n", "", label, (char *)lines->pdata[i]);
}

static void family_print(const struct audit *audit, const struct family *f, bool keys)
{
    g_autofree char *title = family_title(f), *fix = fix_text(audit, f);
    g_autoptr(GPtrArray) rules = rule_names(f), evidence = evidence_lines(f), stale = keys ? stale_keys(f) : NULL;
    printf("%-12s%s  (%lu key%s", family_verdict_name(f->verdict), title, f->keys, f->keys == 1 ? "" : "s");
    if (f->checked)
        printf(", %lu checked, %lu stale", f->checked, f->stale);
    if (f->removed)
        printf(", %lu removed", f->removed);
    for (guint i = 0; i < rules->len; i++)
        printf("%s%s", i ? ", " : rules->len > 1 ? "; rules " : "; rule ", (char *)rules->pdata[i]);
    if (f->target)
        printf("; target %s", audit->rules->settings->targets[f->target].name);
    puts(")");
    lines_print("found ", evidence);
    lines_print("", f->notes);
    lines_print("stale: ", stale);
    if (f->stale > f->removed && f->claims->len)
        printf("%-12s`unstale audit --all --fix` removes the stale keys, and --keys lists them\n", "");
    if (fix)
        printf("%-12s%s\n\n%s\n", "", f->claims->len ? "this rule would fit:" : "add this rule:", fix);
}

void audit_print(const struct audit *audit, bool keys)
{
    uint64_t checked = 0, stale = 0, unlisted_keys = 0;
    guint unknown = 0, unlisted = 0;
    for (guint i = 0; i < audit->families->len; i++) {
        const struct family *family = audit->families->pdata[i];
        bool listed = family->verdict != FAMILY_UNKNOWN || family->claims->len || unknown++ < MAX_LISTED_UNKNOWN;
        if (listed)
            family_print(audit, family, keys);
        unlisted += !listed;
        unlisted_keys += listed ? 0 : family->keys;
        checked += family->checked;
        stale += family->stale;
    }
    if (unlisted)
        printf("%-12s%u more families with %lu keys; --json lists them\n", "unknown", unlisted, unlisted_keys);
    printf("%sKeys %s: %lu. Compared with their rows: %lu. Stale: %lu.\n", audit->families->len ? "\n" : "",
           audit->complete ? "in Redis" : "in the sample", audit->scanned, checked, stale);
    g_autoptr(GPtrArray) notes = notes_list(audit);
    for (guint i = 0; i < notes->len; i++)
        puts(notes->pdata[i]);
}
