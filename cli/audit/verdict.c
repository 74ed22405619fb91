#include "cli/audit/verdict.h"

#include "cli/audit/search.h"

enum { JUDGED_ROWS = 5 };

/* Whether a word of the key's fixed text is among these. customer:3:resetToken has three words. */
static bool has_word(const struct key_shape *shape, const char *const *words)
{
    g_autofree char *text = key_shape_text(shape);
    g_auto(GStrv) parts = g_regex_split_simple("[^A-Za-z]+|(?<=[a-z])(?=[A-Z])", text, G_REGEX_RAW, 0);
    for (char **part = parts; *part; part++) {
        g_autofree char *plain = word_plain(*part), *word = word_singular(plain);
        if (g_strv_contains(words, word))
            return true;
    }
    return false;
}

/* A table called sessions or carts may well be cached under its name. */
bool family_looks_like_state(const struct family *family)
{
    static const char *const words[] = {"lock",     "mutex", "sess",   "session", "rate",    "ratelimit", "limit",
                                        "throttle", "queue", "job",    "counter", "token",   "otp",       "nonce",
                                        "seq",      "cart",  "basket", "draft",   "pending", "transient", NULL};
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (const char *const *word = words; *word; word++)
        if (!family->proven || !g_str_equal(*word, family_root(family)->table->word))
            g_ptr_array_add(others, (char *)*word);
    g_ptr_array_add(others, NULL);
    return has_word(family->shape, (const char *const *)others->pdata);
}

/* Pages of one list hold several rows each, and no row twice. */
static bool are_pages(const struct source_table *root)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    guint count = 0;
    for (guint i = 0; i < root->rows->len; i++) {
        const GPtrArray *rows = root->rows->pdata[i];
        for (guint j = 0; rows && j < rows->len; j++, count++)
            g_hash_table_add(seen, rows->pdata[j]);
    }
    return count == g_hash_table_size(seen) && count >= 3 * source_table_filled(root);
}

static const char *guess_find(const struct family *family)
{
    static const char *const lists[] = {"page",   "list",     "all",     "top",    "latest", "recent", "newest",
                                        "search", "featured", "popular", "offset", "index",  "feed",   NULL};
    const struct source_table *root = family_root(family);
    bool hashed = false;
    for (guint i = 0; i < family->shape->tokens->len; i++)
        hashed |= shape_token(family->shape, i)->kind == TOKEN_HASH && !family_uses_token(family, i);
    if (family_looks_like_state(family))
        return "its name suggests state that must not be removed, rather than a cache";
    if (hashed && !root->by.count)
        return "its keys hold a hash, so the application may retire them through a tag or a version";
    if (!root->by.count && family->shape->spans->len && !has_word(family->shape, lists) && !are_pages(root))
        return "no value in its keys names those rows, so a rule would remove all its keys on each change";
    return NULL;
}

/* Adds the rules whose own table this is, if together they remove the entries of nearly all its rows. */
static void own_rules_add(const struct family *family, const struct source_table *source, const GPtrArray *entries,
                          bool fold_case, GPtrArray *rules)
{
    const struct table *table = source->table->table;
    g_autoptr(GPtrArray) removing = g_ptr_array_new();
    guint count = 0, removed = 0;
    for (guint i = 0; i < entries->len; i++) {
        const GPtrArray *rows = source->rows->pdata[i];
        for (guint row = 0; rows && row < MIN(rows->len, JUDGED_ROWS); row++, count++) {
            bool any = false;
            for (guint j = 0; j < family->claims->len; j++) {
                const struct claim *claim = family->claims->pdata[j];
                if (!rule_matches(claim->rule, table->db, table->name, fold_case) ||
                    claim_removal(claim, table, source->table, rows->pdata[row], entries->pdata[i]) ==
                        REMOVES_OTHER_KEYS)
                    continue;
                any = true;
                if (!g_ptr_array_find(removing, claim->rule, NULL))
                    g_ptr_array_add(removing, (void *)claim->rule);
            }
            removed += any;
        }
    }
    /* A rule's `when` rightly leaves out rows that the entries do not hold either. */
    bool enough = source == family_root(family) && family->by_rule ? removed : 10 * removed >= 9 * count;
    if (enough)
        g_ptr_array_extend(rules, removing, NULL, NULL);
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
            family_note(family, "the entries show %s.%s, which `changed` leaves out", source->table->table->name, name);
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
    g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func(rows_unref);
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
        for (guint j = 0; j < rules->len; j++)
            g_ptr_array_add(lists, (void *)((struct rule *)rules->pdata[j])->settings->changed);
        for (guint j = 0; places && j < places->len; j++) {
            const struct join *join = places->pdata[j];
            if (join->include && g_ptr_array_find(sound, join->rule, NULL))
                g_ptr_array_add(lists, (void *)join->include->settings->changed);
        }
        covered += lists->len > 0;
        if (lists->len)
            complete &= columns_are_watched(family, source, lists);
        else
            g_string_append_printf(unread, "%s%s", unread->len ? ", " : "", source->table->table->name);
    }
    if (!covered)
        family_note(family, "its entries hold other rows than those that the rules make these keys from");
    else if (unread->len)
        family_note(family, "its entries also hold rows of %s, whose changes remove nothing", unread->str);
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
    family->guess = family->by_rule ? NULL : guess_find(family);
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
