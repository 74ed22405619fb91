#include "cli/audit/tables.h"

enum { MAX_COMPARED_COLUMNS = 200 };

char *word_singular(const char *name)
{
    size_t length = strlen(name);
    if (g_str_has_suffix(name, "ies"))
        return g_strdup_printf("%.*sy", (int)length - 3, name);
    bool es = g_str_has_suffix(name, "sses") || g_str_has_suffix(name, "xes") || g_str_has_suffix(name, "hes");
    bool s =
        length > 1 && g_str_has_suffix(name, "s") && !g_str_has_suffix(name, "ss") && !g_str_has_suffix(name, "us");
    return g_strndup(name, length - (es ? 2 : s));
}

char *word_plain(const char *name)
{
    GString *word = g_string_new(NULL);
    for (; *name; name++)
        if (g_ascii_isalnum(*name) || *name & 0x80)
            g_string_append_c(word, g_ascii_tolower(*name));
    return g_string_free(word, FALSE);
}

bool column_set_has(const struct column_set *set, guint column)
{
    for (guint i = 0; i < set->count; i++)
        if (set->at[i] == column)
            return true;
    return false;
}

int audit_column_find(const struct audit_table *table, const char *name)
{
    for (guint i = 0; i < table->columns->len; i++)
        if (text_equal_caseless(audit_column(table, i)->spec->name, name))
            return (int)i;
    return -1;
}

bool column_set_init(struct column_set *set, const struct audit_table *table, const GPtrArray *names, guint count)
{
    for (set->count = 0; set->count < MIN(count, MAX_SET_COLUMNS); set->count++) {
        int column = audit_column_find(table, names->pdata[set->count]);
        if (column < 0)
            return false;
        set->at[set->count] = (guint)column;
    }
    return set->count == count;
}

const struct table_index *audit_index_for(const struct audit_table *table, const struct column_set *set, bool *unique)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < set->count; i++)
        g_ptr_array_add(names, (char *)audit_column(table, set->at[i])->spec->name);
    guint matched = 0;
    const struct table_index *index = table_access_index_for(table->table->access, names, &matched);
    if (unique)
        *unique = index && index->unique && index->whole && matched == index->columns->len;
    return index;
}

/* A FLOAT prints rounded, and JSON is written anew by each serialiser. */
static enum value_kind kind_of(const struct column *column)
{
    switch (column->type) {
    case TYPE_STRING:
        return column_is_padded(column) ? KIND_NONE : KIND_TEXT;
    case TYPE_VARCHAR:
    case TYPE_BLOB:
    case TYPE_ENUM:
        return KIND_TEXT;
    case TYPE_DATE:
    case TYPE_DATETIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIME:
        return KIND_TIME;
    default:
        return (column_is_exact_number(column) || column->type == TYPE_DOUBLE) && !column->zerofill ? KIND_NUMBER
                                                                                                    : KIND_NONE;
    }
}

static void audit_column_clear(void *column)
{
    column_clear(&((struct audit_column *)column)->declared);
}

static void audit_table_free(void *pointer)
{
    g_autofree struct audit_table *table = pointer;
    g_array_unref(table->columns);
    g_array_unref(table->relations);
    g_free(table->word);
}

static long tenant_find(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, "_", -1);
    guint64 number = 0;
    for (char **part = parts; *part; part++)
        if (g_ascii_string_to_unsigned(*part, 10, 0, LONG_MAX, &number, NULL))
            return (long)number;
    return -1;
}

const struct audit_table *audit_schema_get(struct audit_schema *schema, const struct table *table)
{
    struct audit_table *known = g_hash_table_lookup(schema->by_table, table);
    if (known)
        return known;
    const char *last = strrchr(table->name, '_'); /* wp_posts, auth_user, order_lines */
    g_autofree char *plain = word_plain(last && g_ascii_isalpha(last[1]) ? last : table->name);
    struct audit_table made = {table, g_array_new(FALSE, FALSE, sizeof(struct audit_column)),
                               g_array_new(FALSE, FALSE, sizeof(struct relation)), tenant_find(table->name),
                               word_singular(plain)};
    g_array_set_clear_func(made.columns, audit_column_clear);
    for (guint i = 0; i < table->columns->len && made.columns->len < MAX_COMPARED_COLUMNS; i++) {
        struct audit_column column = {.spec = &g_array_index(table->columns, struct column_spec, i)};
        if (!column.spec->name || !table_access_may_read(table->access, column.spec->name))
            continue;
        column_parse(&column.declared, column.spec->name, column.spec->type, column.spec->charset);
        column.kind = kind_of(&column.declared);
        g_array_append_val(made.columns, column);
    }
    g_hash_table_insert(schema->by_table, (void *)table, known = g_memdup2(&made, sizeof made));
    return known;
}

static bool sets_equal(const struct column_set *a, const struct column_set *b)
{
    return a->count == b->count && memcmp(a->at, b->at, a->count * sizeof *a->at) == 0;
}

static void relation_add(const struct audit_table *from, struct relation relation)
{
    for (guint i = 0; i < from->relations->len; i++) {
        const struct relation *known = &g_array_index(from->relations, struct relation, i);
        if (known->to == relation.to && sets_equal(&known->own, &relation.own) &&
            sets_equal(&known->other, &relation.other))
            return;
    }
    if (audit_index_for(relation.to, &relation.other, NULL))
        g_array_append_val(from->relations, relation);
}

/* In both directions. */
static void relations_add(const struct audit_table *a, const GPtrArray *a_names, const struct audit_table *b,
                          const GPtrArray *b_names, bool declared)
{
    struct column_set a_set = {0}, b_set = {0};
    if (!a_names->len || !column_set_init(&a_set, a, a_names, a_names->len) ||
        !column_set_init(&b_set, b, b_names, b_names->len))
        return;
    relation_add(a, (struct relation){b, a_set, b_set, declared});
    relation_add(b, (struct relation){a, b_set, a_set, declared});
}

static void foreign_keys_follow(struct audit_schema *schema, const struct audit_table *table, const GPtrArray *keys)
{
    for (guint i = 0; i < keys->len; i++) {
        const struct foreign_key *key = keys->pdata[i];
        const struct table *parent = catalog_find(schema->joins->catalog, key->parent_db, key->parent_name);
        if (parent && parent->access)
            relations_add(table, key->columns, audit_schema_get(schema, parent), key->parent_columns, true);
    }
}

/* Many schemas have no foreign keys, and call such a column brand_id, or as the other table's primary key is called. */
static void names_follow(const struct audit_schema *schema)
{
    g_autoptr(GPtrArray) endings = g_ptr_array_new_with_free_func(g_free), own = g_ptr_array_new();
    for (guint i = 0; i < schema->searched->len; i++) {
        const struct audit_table *table = schema->searched->pdata[i];
        const struct table_index *primary = table_access_primary(table->table->access);
        g_autofree char *key = primary && primary->columns->len == 1 ? word_plain(primary->columns->pdata[0]) : NULL;
        g_ptr_array_add(endings, key ? g_strconcat(strlen(key) <= 4 ? table->word : "", key, NULL) : NULL);
    }
    for (guint i = 0; i < schema->searched->len; i++) {
        const struct audit_table *table = schema->searched->pdata[i];
        for (guint j = 0; j < table->columns->len; j++) {
            g_autofree char *name = word_plain(audit_column(table, j)->spec->name);
            g_ptr_array_set_size(own, 0);
            g_ptr_array_add(own, (char *)audit_column(table, j)->spec->name);
            for (guint k = 0; k < endings->len; k++) {
                const struct audit_table *other = schema->searched->pdata[k];
                if (k != i && endings->pdata[k] && g_str_has_suffix(name, endings->pdata[k]) &&
                    g_str_equal(table->table->db, other->table->db) && table->tenant == other->tenant)
                    relations_add(table, own, other, table_access_primary(other->table->access)->columns, false);
            }
        }
    }
}

struct audit_schema *audit_schema_new(const struct joins *joins, const GPtrArray *searched)
{
    struct audit_schema *schema = g_new(struct audit_schema, 1);
    *schema = (struct audit_schema){joins_ref(joins), g_ptr_array_new(),
                                    g_hash_table_new_full(NULL, NULL, NULL, audit_table_free)};
    for (guint i = 0; i < searched->len; i++) {
        const struct audit_table *table = audit_schema_get(schema, searched->pdata[i]);
        if (!table->columns->len)
            continue;
        g_ptr_array_add(schema->searched, (void *)table);
        foreign_keys_follow(schema, table, table->table->foreign_keys);
        foreign_keys_follow(schema, table, table->table->access->references);
    }
    g_autoptr(GPtrArray) roots = joins_roots(joins);
    for (guint i = 0; i < roots->len; i++) {
        const struct join *root = roots->pdata[i];
        for (const struct join *join = root + 1; join <= root + root->rule->includes->len; join++)
            if (!join->problem)
                relations_add(audit_schema_get(schema, join->table), join->columns,
                              audit_schema_get(schema, join->parent->table), join->parent_columns, false);
    }
    names_follow(schema);
    return schema;
}

void audit_schema_free(struct audit_schema *schema)
{
    g_ptr_array_unref(schema->searched);
    g_hash_table_unref(schema->by_table);
    joins_unref(schema->joins);
    g_free(schema);
}
