#include "cli/audit/verdict.h"

#include "cli/audit/guess.h"
#include "cli/audit/mismatch.h"
#include "invalidator/rules/planner.h"

enum { JUDGED_ROWS = 5 };

/* Adds the rules whose own table this is, if together they remove the entries of nearly all its rows. */
static void own_rules_add(const struct family *family, const struct source_table *source, const GPtrArray *entries,
                          bool fold_case, GPtrArray *rules)
{
    const struct table *table = source->table->table;
    g_autoptr(GPtrArray) removing = g_ptr_array_new();
    guint count = 0, removed = 0;
    for (guint i = 0; i < entries->len; i++) {
        const GPtrArray *rows = source->rows->pdata[i];
        for (guint row = 0; rows && row < MIN(rows->len, JUDGED_ROWS); row++) {
            enum removal best = REMOVES_NOTHING;
            for (guint j = 0; j < family->claims->len; j++) {
                const struct claim *claim = family->claims->pdata[j];
                enum removal removal =
                    rule_matches(claim->rule, table->db, table->name, fold_case)
                        ? claim_removal(claim, table, source->table, rows->pdata[row], entries->pdata[i])
                        : REMOVES_NOTHING;
                best = MAX(best, removal);
                if (removal > REMOVES_OTHER_KEYS && !g_ptr_array_find(removing, claim->rule, NULL))
                    g_ptr_array_add(removing, (void *)claim->rule);
            }
            /* A rule's `when` rightly leaves out rows that the entries do not hold either. */
            count += best != REMOVES_NOTHING || row_is_shown(source, entries, i, row);
            removed += best > REMOVES_OTHER_KEYS;
        }
    }
    if (50 * removed >= 49 * count)
        g_ptr_array_extend(rules, removing, NULL, NULL);
}

static bool columns_are(const struct audit_table *table, const struct column_set *set, const GPtrArray *names)
{
    bool same = set->count == names->len;
    for (guint i = 0; same && i < set->count; i++)
        same = names_find(names, audit_column(table, set->at[i])->spec->name) >= 0;
    return same;
}

/* Whether an include leads from the source's rows to the same rows as the entries show, from whichever side. */
static bool join_fits(const struct family *family, const struct source_table *source, const struct join *join)
{
    bool concerned = false;
    for (guint i = 0; i < family->sources->len; i++) {
        const struct source_table *other = family->sources->pdata[i];
        const struct column_set *own = other == source->parent   ? &source->by
                                       : other->parent == source ? &other->from
                                                                 : NULL,
                                *theirs = other == source->parent ? &source->from : &other->by;
        concerned |= other != source && other->table->table == join->parent->table;
        if (own && other->table->table == join->parent->table && columns_are(source->table, own, join->columns) &&
            columns_are(other->table, theirs, join->parent_columns))
            return true;
    }
    return !concerned &&
           (source->parent || !source->by.count || columns_are(source->table, &source->by, join->columns));
}

static bool when_fits(const struct source_table *source, const GPtrArray *entries, const struct join *join)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    guint shown = 0, left_out = 0;
    for (guint i = 0; join->include->conditions->len && i < entries->len; i++) {
        const GPtrArray *rows = source->rows->pdata[i];
        for (guint row = 0; rows && row < MIN(rows->len, JUDGED_ROWS); row++) {
            struct claimed_row claimed;
            claimed_row_init(&claimed, join->rule, join->include, join->table, source->table, rows->pdata[row]);
            bool counts = row_is_shown(source, entries, i, row);
            shown += counts;
            left_out += counts && !conditions_pass(join->include->conditions, &claimed.image, scratch);
            claimed_row_clear(&claimed);
        }
    }
    return 20 * left_out <= shown;
}

static bool node_lists(const struct node *changed, const char *column)
{
    bool listed = !changed;
    for (size_t i = 0; i < node_count(changed); i++)
        listed |= text_equal_caseless(node_item(changed, i)->text, column);
    return listed;
}

/* Notes each shown column that all these lists of `changed` leave out. */
static bool columns_are_watched(struct family *family, const struct source_table *source, const GPtrArray *lists)
{
    bool all = true;
    for (guint column = 0; column < count_column(source); column++) {
        const char *name = audit_column(source->table, column)->spec->name;
        bool watched = !source->evidence[column].comparable;
        for (guint i = 0; i < lists->len; i++)
            watched |= node_lists(lists->pdata[i], name);
        const struct table_index *primary = table_access_primary(source->table->table->access);
        watched |= primary && names_find(primary->columns, name) >= 0; /* which hardly ever changes */
        if (!watched)
            family_note(family, "the entries show %s.%s, which `%s` leaves out", source->table->table->name, name,
                        lists->len ? "changed" : "events");
        all &= watched;
    }
    return all;
}

/* A rule that takes the wrong rows of its own table takes the wrong rows of those that it includes, too. */
static GPtrArray *sound_rules_list(const struct family *family, const GPtrArray *own, bool fold_case)
{
    GPtrArray *rules = family_rules(family);
    for (guint i = rules->len; i-- > 0;) {
        bool concerned = false, sound = false;
        for (guint j = 0; j < family->sources->len; j++) {
            const struct table *table = ((struct source_table *)family->sources->pdata[j])->table->table;
            concerned |= rule_matches(rules->pdata[i], table->db, table->name, fold_case);
            sound |= g_ptr_array_find(own->pdata[j], rules->pdata[i], NULL);
        }
        if (concerned && !sound)
            g_ptr_array_remove_index(rules, i);
    }
    return rules;
}

static enum family_verdict coverage_judge(struct family *family, const struct joins *joins, const GPtrArray *entries)
{
    bool fold_case = joins->catalog->fold_case, complete = true;
    g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func(array_unref);
    for (guint i = 0; i < family->sources->len; i++) {
        g_ptr_array_add(own, g_ptr_array_new());
        own_rules_add(family, family->sources->pdata[i], entries, fold_case, own->pdata[i]);
    }
    g_autoptr(GPtrArray) sound = sound_rules_list(family, own, fold_case);
    g_autoptr(GString) unread = g_string_new(NULL);
    guint covered = 0;
    for (guint i = 0; i < family->sources->len; i++) {
        const struct source_table *source = family->sources->pdata[i];
        const GPtrArray *rules = own->pdata[i], *places = joins_of(joins, source->table->table);
        g_autoptr(GPtrArray) lists = g_ptr_array_new();
        unsigned events = 0;
        for (guint j = 0; j < rules->len; j++) {
            const struct rule_settings *settings = ((struct rule *)rules->pdata[j])->settings;
            events |= settings->events;
            if (settings->events & EVENT_UPDATE)
                g_ptr_array_add(lists, (void *)settings->changed);
        }
        for (guint j = 0; places && j < places->len; j++) {
            const struct join *join = places->pdata[j];
            if (join->include && g_ptr_array_find(sound, join->rule, NULL) && join_fits(family, source, join) &&
                when_fits(source, entries, join))
                g_ptr_array_add(lists, (void *)join->include->settings->changed);
        }
        covered += lists->len || events;
        if (lists->len || events)
            complete &= columns_are_watched(family, source, lists);
        else
            g_string_append_printf(unread, "%s%s", unread->len ? ", " : "", source->table->table->name);
    }
    if (!covered)
        family_note(family, family->by_rule
                                ? "the template does not spell these keys, or `when` leaves their rows out"
                                : "its entries hold other rows than those that the rules make these keys from");
    else if (unread->len)
        family_note(family, "its entries also hold rows of %s, and no rule leads from those rows to these keys",
                    unread->str);
    return !covered ? FAMILY_WRONG : unread->len || !complete ? FAMILY_INCOMPLETE : FAMILY_OK;
}

/* A tag, a counter or a script can retire keys that no template names. */
static const struct rule *indirect_rule_find(const struct joins *joins, const struct table *table)
{
    g_autoptr(GPtrArray) rules = ruleset_match(joins->rules, table->db, table->name, joins->catalog->fold_case);
    for (guint i = 0; i < rules->len; i++) {
        const struct node *const *actions = ((struct rule *)rules->pdata[i])->settings->action_nodes;
        if (actions[ACTION_DELETE_TAGGED] || actions[ACTION_INCR] || actions[ACTION_SCRIPT])
            return rules->pdata[i];
    }
    return NULL;
}

void family_judge(struct family *family, const struct joins *joins, const GPtrArray *entries)
{
    const struct rule *indirect = indirect_rule_find(joins, family_root(family)->table->table);
    family->guess = family->by_rule ? NULL : family_guess_find(family, entries);
    if (family->claims->len)
        family->verdict = coverage_judge(family, joins, entries);
    else if (family->guess)
        family_note(family, "no rule is proposed, since %s", family->guess);
    else if (indirect)
        family_note(family,
                    "no template names its keys, but rule %s may retire them through a tag, a counter or a script",
                    indirect->name);
    else
        family->verdict = FAMILY_UNCOVERED;
}

bool entry_is_miscased(const struct family *family, const struct entry *entry, guint number)
{
    const struct source_table *root = family_root(family);
    const GPtrArray *rows = root->rows->pdata[number];
    bool miscased = false;
    for (guint i = 0; family->by_rule && root->by.count && rows && rows->len && i < family->claims->len; i++) {
        const struct claim *claim = family->claims->pdata[i];
        enum removal removal = rule_matches(claim->rule, root->table->table->db, root->table->table->name, true)
                                   ? claim_removal(claim, root->table->table, root->table, rows->pdata[0], entry)
                                   : REMOVES_OTHER_KEYS;
        if (removal == REMOVES_KEY)
            return false;
        miscased |= removal == REMOVES_OTHER_CASE;
    }
    return miscased;
}
