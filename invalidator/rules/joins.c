#include "invalidator/rules/joins.h"

#include "base/name_lists.h"
#include "invalidator/rules/include.h"

static char *groups_fill(const struct join *root, const char *text)
{
    g_auto(GStrv) parts = g_strsplit_set(text, "<>", -1);
    for (guint i = 1; root->rule->regex && i < g_strv_length(parts); i += 2) {
        g_autofree char *group = parts[i];
        parts[i] = rule_group(root->rule, root->db, root->name, group);
        parts[i] = parts[i] ? parts[i] : g_strdup("");
    }
    return g_strjoinv("", parts);
}

/* Counts the foreign keys from one table to the other, and leaves the last in *found. */
static unsigned references_count(const struct catalog *catalog, const struct table *from, const struct table *to,
                                 const struct foreign_key **found)
{
    const GPtrArray *lists[] = {from->foreign_keys, from->access ? from->access->references : NULL};
    unsigned count = 0;
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (guint i = 0; lists[list] && i < lists[list]->len; i++) {
            const struct foreign_key *key = lists[list]->pdata[i];
            if (foreign_key_refers_to(catalog, key, to) && ++count)
                *found = key;
        }
    }
    return count;
}

static bool columns_resolve(const struct catalog *catalog, struct join *join)
{
    const struct include_settings *s = join->include->settings;
    const struct table *table = join->table, *parent = join->parent->table;
    if (!table || table->dropped)
        return node_fail(s->table, &join->problem, "there is no table %s.%s that this user can see", join->db,
                         join->name);
    if (table->view)
        return node_fail(s->table, &join->problem,
                         "%s.%s is a view, and the binlog has only its base tables' rows; include those", join->db,
                         join->name);
    if (join->parent->problem)
        return (join->problem = g_error_copy(join->parent->problem)) == NULL;
    for (size_t i = 0; i < node_pairs(s->join); i++) {
        g_ptr_array_add(join->columns, node_key(s->join, i)->text);
        g_ptr_array_add(join->parent_columns, node_value(s->join, i)->text);
    }
    if (join->columns->len)
        return true;
    const struct foreign_key *key = NULL;
    unsigned own = references_count(catalog, table, parent, &key),
             count = own + references_count(catalog, parent, table, &key);
    if (count != 1)
        return node_fail(s->at, &join->problem,
                         "%s %s and %s; say how they join, as in {table: %s, join: {its_column: column_of_%s}}",
                         !count            ? "no foreign key links"
                         : table == parent ? "a foreign key can be followed either way between"
                                           : "several foreign keys link",
                         table->name, parent->name, s->table->text, parent->name);
    g_ptr_array_extend(join->columns, own ? key->columns : key->parent_columns, NULL, NULL);
    g_ptr_array_extend(join->parent_columns, own ? key->parent_columns : key->columns, NULL, NULL);
    return true;
}

static struct join *tree_new(const struct catalog *catalog, const struct rule *rule, const struct table *table)
{
    struct join *root = g_new(struct join, 1 + rule->includes->len);
    *root = (struct join){
        rule, NULL, root, NULL, g_strdup(table->db), g_strdup(table->name), table, g_ptr_array_new(), g_ptr_array_new(),
        NULL};
    for (guint i = 0; i < rule->includes->len; i++) {
        const struct include *include = &g_array_index(rule->includes, struct include, i);
        struct join *join = root + 1 + i;
        *join = (struct join){rule,
                              include,
                              root,
                              join_at(root, include->settings->parent),
                              include->db ? groups_fill(root, include->db) : g_strdup(root->db),
                              groups_fill(root, include->name),
                              .columns = g_ptr_array_new(),
                              .parent_columns = g_ptr_array_new()};
        join->table = catalog_find(catalog, join->db, join->name);
        columns_resolve(catalog, join);
    }
    return root;
}

static void tree_free(void *pointer)
{
    struct join *root = pointer;
    for (struct join *join = root; join <= root + root->rule->includes->len; join++) {
        g_free(join->db);
        g_free(join->name);
        g_ptr_array_unref(join->columns);
        g_ptr_array_unref(join->parent_columns);
        g_clear_error(&join->problem);
    }
    g_free(root);
}

static void places_edit(const struct catalog *catalog, const GPtrArray *trees, struct list_edits *edits,
                        void (*edit)(struct list_edits *edits, char *key, const void *item))
{
    for (guint i = 0; trees && i < trees->len; i++) {
        const struct join *root = trees->pdata[i];
        for (const struct join *join = root; join <= root + root->rule->includes->len; join++)
            edit(edits, catalog_key(catalog, join->db, join->name), join);
    }
}

/* NULL if the table, which may be NULL too, is the root of none. */
static GPtrArray *trees_new(const struct joins *joins, const struct table *table)
{
    if (!table || table->dropped || table->view)
        return NULL;
    g_autoptr(GPtrArray) trees = g_ptr_array_new_with_free_func(tree_free),
                         matched = ruleset_match(joins->rules, table->db, table->name, joins->catalog->fold_case);
    for (guint i = 0; i < matched->len; i++)
        if (((struct rule *)matched->pdata[i])->includes->len)
            g_ptr_array_add(trees, tree_new(joins->catalog, matched->pdata[i], table));
    return trees->len ? g_steal_pointer(&trees) : NULL;
}

/* Makes the trees of the changed tables anew, and each tree that one of them is in. The old ones must outlast this. */
static void trees_renew(struct joins *joins, const struct name_map *old_tables)
{
    g_autoptr(GHashTable) changed = name_set_new(),
                          roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    name_map_compare(old_tables, &joins->catalog->tables, changed);
    GHashTableIter iter;
    void *key = NULL;
    for (g_hash_table_iter_init(&iter, changed); g_hash_table_iter_next(&iter, &key, NULL);) {
        const GPtrArray *places = name_map_get(&joins->by_table, key);
        g_hash_table_add(roots, g_strdup(key));
        for (guint i = 0; places && i < places->len; i++) {
            const struct join *root = ((struct join *)places->pdata[i])->root;
            g_hash_table_add(roots, catalog_key(joins->catalog, root->db, root->name));
        }
    }
    struct list_edits edits = list_edits_new();
    for (g_hash_table_iter_init(&iter, roots); g_hash_table_iter_next(&iter, &key, NULL);) {
        GPtrArray *trees = trees_new(joins, name_map_get(&joins->catalog->tables, key));
        places_edit(joins->catalog, name_map_get(&joins->trees, key), &edits, list_edits_remove);
        places_edit(joins->catalog, trees, &edits, list_edits_add);
        if (trees)
            name_map_put(&joins->trees, key, trees, (GDestroyNotify)g_ptr_array_unref);
        else
            name_map_remove(&joins->trees, key);
    }
    list_edits_apply(&edits, &joins->by_table);
}

static struct joins *joins_make(const struct ruleset *rules, const struct catalog *catalog, const struct joins *old)
{
    struct joins *joins = g_atomic_rc_box_new(struct joins);
    *joins = (struct joins){ruleset_ref(rules), .catalog = catalog_ref(catalog)};
    if (old) {
        joins->trees = name_map_copy(&old->trees);
        joins->by_table = name_map_copy(&old->by_table);
    }
    if (rules->including->len)
        trees_renew(joins, old ? &old->catalog->tables : &(struct name_map){0});
    return joins;
}

struct joins *joins_new(const struct ruleset *rules, const struct catalog *catalog)
{
    return joins_make(rules, catalog, NULL);
}

struct joins *joins_follow(const struct joins *old, const struct catalog *catalog)
{
    return joins_make(old->rules, catalog, old->catalog->fold_case == catalog->fold_case ? old : NULL);
}

struct joins *joins_ref(const struct joins *joins)
{
    return g_atomic_rc_box_acquire((void *)joins);
}

static void joins_clear(void *pointer)
{
    struct joins *joins = pointer;
    name_map_clear(&joins->by_table);
    name_map_clear(&joins->trees);
    catalog_unref(joins->catalog);
    ruleset_unref(joins->rules);
}

void joins_unref(struct joins *joins)
{
    if (joins)
        g_atomic_rc_box_release_full(joins, joins_clear);
}

GPtrArray *joins_roots(const struct joins *joins)
{
    g_autoptr(GPtrArray) lists = name_map_values(&joins->trees, "");
    GPtrArray *roots = g_ptr_array_new();
    for (guint i = 0; i < lists->len; i++)
        g_ptr_array_extend(roots, lists->pdata[i], NULL, NULL);
    return roots;
}

const GPtrArray *joins_of(const struct joins *joins, const struct table *table)
{
    g_autofree char *key = joins->trees.size ? catalog_key(joins->catalog, table->db, table->name) : NULL;
    return key ? name_map_get(&joins->by_table, key) : NULL;
}

const struct join *join_of_slot(const struct join *root, guint slot)
{
    for (guint i = 0; i < root->rule->includes->len; i++)
        if (g_array_index(root->rule->includes, struct include, i).slots >> slot & 1)
            return join_at(root, (int)i);
    return root;
}

void join_list_columns(const struct join *join, GPtrArray *names)
{
    const struct rule *rule = join->rule;
    g_ptr_array_extend(names, join->columns, NULL, NULL);
    for (const struct join *child = join + 1; child <= join->root + rule->includes->len; child++)
        if (child->parent == join)
            g_ptr_array_extend(names, child->parent_columns, NULL, NULL);
    for (guint slot = 0; slot < rule->scope.slot_names->len; slot++)
        if (!(rule->group_slots >> slot & 1) && join_of_slot(join->root, slot) == join)
            g_ptr_array_add(names, (char *)slot_column(rule, slot));
}

/* Whether equal values of the two print the same. Under a collation, equal texts need not. */
static bool are_spelled_alike(const struct column_spec *a, const struct column_spec *b)
{
    if (!a || !b || a->charset || b->charset)
        return false;
    struct column x, y;
    column_parse(&x, a->name, a->type, NULL);
    column_parse(&y, b->name, b->type, NULL);
    x.length = x.precision;
    bool alike = column_prints_alike(&x, &y);
    column_clear(&x);
    column_clear(&y);
    return alike;
}

/* Follows a column of the root down the joins that pass its value on. */
static const char *root_column_at(const struct join *join, const char *column)
{
    if (!join->parent)
        return column;
    const char *in_parent = root_column_at(join->parent, column);
    int at = in_parent ? names_find(join->parent_columns, in_parent) : -1;
    return at >= 0 && are_spelled_alike(table_find(join->parent->table, in_parent, false),
                                        table_find(join->table, join->columns->pdata[at], false))
               ? join->columns->pdata[at]
               : NULL;
}

const char *join_column_for(const struct join *join, guint slot)
{
    const struct rule *rule = join->rule;
    const struct join *owner = join_of_slot(join->root, slot);
    if (!owner->parent)
        return root_column_at(join, slot_column(rule, slot));
    /* A change to an included row also concerns the keys that are made from the table's other rows, or from none. */
    return owner == join && !(rule->action_slots >> slot & 1) ? slot_column(rule, slot) : NULL;
}

bool join_needs_query(const struct join *join)
{
    uint64_t slots = join->rule->action_slots & ~join->rule->group_slots;
    for (; slots; slots &= slots - 1)
        if (!join_column_for(join, (guint)__builtin_ctzll(slots)))
            return true;
    return false;
}

bool join_is_queried_upwards(const struct join *join, const struct join *child)
{
    const struct join *root = join->root;
    for (const struct join *start = child; child->parent == join && start <= root + root->rule->includes->len; start++)
        for (const struct join *at = start; at; at = at->parent)
            if (at == child && join_needs_query(start))
                return true;
    return false;
}

bool join_is_queried(const struct join *join)
{
    bool queried = join->include && join->include->in_keys;
    for (const struct join *child = join + 1; !queried && child <= join->root + join->rule->includes->len; child++)
        queried = join_is_queried_upwards(join, child);
    return queried;
}
