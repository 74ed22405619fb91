#include "cdc/schema/load.h"

#include "base/clock.h"
#include "base/text.h"
#include "cdc/schema/revision.h"

/*
 * A group has as many tables as the server answers for in about GROUP_MS, from any number of databases. So round trips
 * count for little, and a slow server stays far from the timeout.
 */
enum { FIRST_GROUP_TABLES = 1000, MIN_GROUP_TABLES = 100, MAX_GROUP_TABLES = 20000, GROUP_MS = 5000 };

/* Tables that are read together. */
struct group {
    struct connection *connection;
    const struct server *server;
    const struct catalog *catalog;
    GString *quoted_dbs, *quoted_names;
    GHashTable *tables; /* the new ones, by key */
    bool partitioned;   /* some of them are */
};

static void kind_read(struct table *table, const char *kind)
{
    table->view = strstr(kind, "VIEW");
    table->versioned = g_str_equal(kind, "SYSTEM VERSIONED");
}

GPtrArray *tables_list(struct server *server, GError **error)
{
    g_autoptr(Result) rows =
        connection_query(server->connection, error,
                         "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES "
                         "WHERE TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')");
    GPtrArray *tables = rows ? g_ptr_array_new_with_free_func(table_unref) : NULL;
    while (rows && result_next(rows)) {
        struct table *table = table_new(result_text(rows, 0), result_text(rows, 1));
        kind_read(table, result_text(rows, 2));
        g_ptr_array_add(tables, table);
    }
    return tables;
}

bool table_is_merge(struct server *server, const char *db, const char *name)
{
    g_autofree char *quoted_db = connection_quote(server->connection, db),
                    *quoted = connection_quote(server->connection, name);
    g_autoptr(Result) rows = connection_query(server->connection, NULL,
                                              "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND "
                                              "TABLE_NAME = %s AND ENGINE = 'MRG_MyISAM'",
                                              quoted_db, quoted);
    return !rows || result_next(rows);
}

/* Each row starts with its table's database and name, which may be those of a table outside the group. */
static struct result *group_query(const struct group *group, const char *columns, const char *view,
                                  const char *db_column, const char *rest, GError **error)
{
    return connection_query(
        group->connection, error,
        "SELECT %s, TABLE_NAME, %s FROM information_schema.%s WHERE %s IN (%s) AND TABLE_NAME IN (%s) %s", db_column,
        columns, view, db_column, group->quoted_dbs->str, group->quoted_names->str, rest);
}

static struct table *group_next(const struct group *group, struct result *rows)
{
    while (rows && result_next(rows)) {
        g_autofree char *key = catalog_key(group->catalog, result_text(rows, 0), result_text(rows, 1));
        struct table *table = g_hash_table_lookup(group->tables, key);
        if (table)
            return table;
    }
    return NULL;
}

/* Only numbers and plain words, which every server spells as SELECT prints them. MariaDB puts text in quotes. */
static const char *default_parse(const struct column_spec *spec, const char *text, bool mariadb)
{
    size_t length = strlen(text);
    long double number = 0;
    if (!spec->charset)
        return strstr(spec->type, "int") && !strstr(spec->type, "zerofill") && text_is_number(text, &number)
                   ? g_intern_string(text)
                   : NULL;
    if (mariadb && (length < 2 || text[0] != '\''))
        return NULL;
    g_autofree char *bare = g_strndup(text + mariadb, length - (size_t)2 * mariadb);
    return bytes_are_ascii(bytes_of_string(bare)) && !strpbrk(bare, "'\\?") ? g_intern_string(bare) : NULL;
}

static void column_access_read(const struct group *group, const struct result *rows, const struct column_spec *spec,
                               struct table_access *access)
{
    const char *text = result_text(rows, 11);
    bool readable = strstr(result_text(rows, 10), "select"),
         computed = spec->generated || strstr(result_text(rows, 9), "GENERATED");
    bool null = (!rows->row[11] && spec->nullable) || (group->server->mariadb && g_str_equal(text, "NULL"));
    table_access_digest(access, (const char *[]){spec->name, readable ? "select" : "", text, NULL});
    if (!readable)
        g_ptr_array_add(access->unreadable, (char *)spec->name);
    if (null && !computed)
        return;
    g_ptr_array_add(access->defaults, (char *)spec->name);
    g_ptr_array_add(access->defaults,
                    computed || !rows->row[11] ? NULL : (char *)default_parse(spec, text, group->server->mariadb));
}

static bool indexes_load(const struct group *group, GError **error)
{
    const struct server *server = group->server;
    const char *usable = server->mariadb               ? (server->version_id >= 100600 ? "AND IGNORED = 'NO'" : "")
                         : server->version_id >= 80000 ? "AND IS_VISIBLE = 'YES'"
                                                       : "";
    g_autofree char *rest =
        g_strdup_printf("AND INDEX_TYPE = 'BTREE' %s ORDER BY BINARY TABLE_SCHEMA, BINARY TABLE_NAME, 3, 4", usable);
    g_autoptr(Result) rows =
        group_query(group, "INDEX_NAME, SEQ_IN_INDEX, COLUMN_NAME, NON_UNIQUE OR NULLABLE = 'YES', SUB_PART",
                    "STATISTICS", "TABLE_SCHEMA", rest, error);
    struct table_index *index = NULL;
    for (struct table *table; (table = group_next(group, rows));) {
        const char *column = result_text(rows, 4);
        if (!table->access)
            continue;
        table_access_digest(table->access, (const char *[]){result_text(rows, 2), result_text(rows, 3), column,
                                                            result_text(rows, 5), NULL});
        if (!index || result_number(rows, 3) == 1)
            index = table_access_add_index(table->access, result_text(rows, 2));
        if (column[0] && index->columns->len + 1 == result_number(rows, 3))
            g_ptr_array_add(index->columns, (char *)g_intern_string(column));
        index->unique &= !result_number(rows, 5);
        index->whole &= column[0] && !result_number(rows, 6);
    }
    return rows;
}

static bool columns_load(struct group *group, GError **error)
{
    g_autoptr(Result) kinds =
        group_query(group, "TABLE_TYPE, ENGINE, CREATE_OPTIONS", "TABLES", "TABLE_SCHEMA", "", error);
    for (struct table *table; (table = group_next(group, kinds));) {
        kind_read(table, result_text(kinds, 2));
        table->in_memory = g_str_equal(result_text(kinds, 3), "MEMORY");
        table->dropped = false;
        group->partitioned |= strstr(result_text(kinds, 4), "partitioned") != NULL;
        table_access_unref(table->access);
        table->access = table_access_new();
        table->access->transactional = g_str_equal(result_text(kinds, 3), "InnoDB");
        table_access_digest(table->access, (const char *[]){result_text(kinds, 3), NULL});
    }
    g_autoptr(Result) rows =
        kinds ? group_query(group,
                            "ORDINAL_POSITION, COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, GENERATION_EXPRESSION, "
                            "COLLATION_NAME, IS_NULLABLE, EXTRA, PRIVILEGES, COLUMN_DEFAULT",
                            "COLUMNS", "TABLE_SCHEMA", "", error)
              : NULL;
    for (struct table *table; (table = group_next(group, rows));) {
        /* By position, since a generated primary key or a column grant can leave holes. */
        guint position = (guint)CLAMP(result_number(rows, 2), 1, MAX_COLUMNS);
        const char *charset = result_text(rows, 5), *expression = result_text(rows, 6);
        g_autofree char *type = g_utf8_make_valid(result_text(rows, 4), -1);
        g_autofree char *valid_expression = g_utf8_make_valid(expression, -1);
        g_array_set_size(table->columns, MAX(table->columns->len, position));
        g_array_index(table->columns, struct column_spec, position - 1) =
            (struct column_spec){.name = g_intern_string(result_text(rows, 3)),
                                 .type = g_intern_string(type),
                                 .charset = charset[0] ? g_intern_string(charset) : NULL,
                                 .generated = expression[0],
                                 .row_end = g_str_equal(expression, "ROW END"),
                                 .collation = g_intern_string(result_text(rows, 7)),
                                 .expression = expression[0] ? g_intern_string(valid_expression) : NULL,
                                 .nullable = g_str_equal(result_text(rows, 8), "YES"),
                                 .auto_increment = strstr(result_text(rows, 9), "auto_increment"),
                                 .invisible = strstr(result_text(rows, 9), "INVISIBLE")};
        if (rows && table->access)
            column_access_read(group, rows, &g_array_index(table->columns, struct column_spec, position - 1),
                               table->access);
    }
    return rows;
}

static bool partitions_load(const struct group *group, GError **error)
{
    g_autoptr(Result) rows = group_query(group, "PARTITION_DESCRIPTION", "PARTITIONS", "TABLE_SCHEMA",
                                         "AND PARTITION_METHOD LIKE 'LIST%'", error);
    for (struct table *table; (table = group_next(group, rows));) {
        struct table_access *access = table->access;
        if (!access)
            continue;
        access->listed_values = access->listed_values ? access->listed_values : g_string_new(NULL);
        text_add(access->listed_values, result_bytes(rows, 2));
        g_string_append_c(access->listed_values, ',');
        table_access_digest(access, (const char *[]){result_text(rows, 2), NULL});
    }
    return rows;
}

static enum reaction reaction_parse(const char *rule)
{
    return g_str_equal(rule, "CASCADE")    ? REACTION_CASCADE
           : g_str_has_prefix(rule, "SET") ? REACTION_SET_NULL
                                           : REACTION_NONE;
}

static char *constraint_key(const struct result *row)
{
    return g_strjoin("\1", result_text(row, 0), result_text(row, 1), result_text(row, 2), NULL);
}

static bool foreign_keys_load(const struct group *group, GError **error)
{
    g_autoptr(Result) rules = group_query(group, "CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE", "REFERENTIAL_CONSTRAINTS",
                                          "CONSTRAINT_SCHEMA", "", error);
    g_autoptr(GHashTable) reactions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    while (group_next(group, rules)) {
        const int pair[] = {reaction_parse(result_text(rules, 3)), reaction_parse(result_text(rules, 4))};
        g_hash_table_insert(reactions, constraint_key(rules), g_memdup2(pair, sizeof pair));
    }
    g_autoptr(Result) rows =
        rules
            ? group_query(group,
                          "CONSTRAINT_NAME, ORDINAL_POSITION, COLUMN_NAME, REFERENCED_TABLE_SCHEMA, "
                          "REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME",
                          "KEY_COLUMN_USAGE", "TABLE_SCHEMA",
                          "AND REFERENCED_TABLE_NAME IS NOT NULL ORDER BY BINARY TABLE_SCHEMA, BINARY TABLE_NAME, 3, 4",
                          error)
            : NULL;
    struct foreign_key *key = NULL;
    for (struct table *table; (table = group_next(group, rows));) {
        g_autofree char *name = constraint_key(rows);
        const int *pair = g_hash_table_lookup(reactions, name); /* MariaDB hides it from a user with only SELECT */
        if (!table->access)                                     /* it was created after its columns were asked for */
            continue;
        table_access_digest(table->access,
                            (const char *[]){result_text(rows, 4), result_text(rows, 5), result_text(rows, 6), NULL});
        if (!key || result_number(rows, 3) == 1)
            key = table_add_foreign_key(table, result_text(rows, 5), result_text(rows, 6),
                                        pair ? pair[0] : REACTION_CASCADE, pair ? pair[1] : REACTION_CASCADE);
        g_ptr_array_add(key->columns, (char *)g_intern_string(result_text(rows, 4)));
        g_ptr_array_add(key->parent_columns, (char *)g_intern_string(result_text(rows, 7)));
    }
    return rows;
}

static void name_list_add(struct connection *connection, GString *list, GHashTable *listed, const char *name)
{
    g_autofree char *quoted = g_hash_table_add(listed, (void *)name) ? connection_quote(connection, name) : NULL;
    if (quoted)
        g_string_append_printf(list, "%s%s", list->len ? "," : "", quoted);
}

/* Reads the next `count` of the wanted tables, and appends the new definitions to `loaded`. */
static bool group_load(const struct catalog *catalog, struct server *server, const GPtrArray *wanted, guint count,
                       GPtrArray *loaded, GError **error)
{
    g_autoptr(GString) dbs = g_string_new(NULL), names = g_string_new(NULL);
    g_autoptr(GHashTable) listed_dbs = name_set_new(), listed_names = name_set_new();
    g_autoptr(GHashTable) tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint end = MIN(loaded->len + count, wanted->len); loaded->len < end;) {
        const struct table *old = wanted->pdata[loaded->len];
        struct table *table = table_new(old->db, old->name);
        table->dropped = true;
        table->stale = old->stale;
        name_list_add(server->connection, dbs, listed_dbs, old->db);
        name_list_add(server->connection, names, listed_names, old->name);
        g_hash_table_insert(tables, catalog_key(catalog, old->db, old->name), table);
        g_ptr_array_add(loaded, table);
    }
    struct group group = {server->connection, server, catalog, dbs, names, .tables = tables};
    return columns_load(&group, error) && indexes_load(&group, error) && foreign_keys_load(&group, error) &&
           (!group.partitioned || partitions_load(&group, error));
}

/* The parents that the catalog lacks. */
static GPtrArray *parents_list(const struct catalog *catalog, const GPtrArray *tables)
{
    GPtrArray *parents = g_ptr_array_new_with_free_func(table_unref);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < tables->len; i++) {
        const GPtrArray *keys = ((struct table *)tables->pdata[i])->foreign_keys;
        for (guint j = 0; j < keys->len; j++) {
            const struct foreign_key *key = keys->pdata[j];
            if (!catalog_find(catalog, key->parent_db, key->parent_name) &&
                g_hash_table_add(seen, catalog_key(catalog, key->parent_db, key->parent_name)))
                g_ptr_array_add(parents, table_new(key->parent_db, key->parent_name));
        }
    }
    return parents;
}

bool catalog_reload(struct catalog *catalog, struct server *server, const GPtrArray *tables, GError **error)
{
    if (tables->len == 0) {
        catalog_seal(catalog);
        return true;
    }
    g_autoptr(GPtrArray) loaded = g_ptr_array_new_with_free_func(table_unref);
    for (int64_t count = FIRST_GROUP_TABLES; loaded->len < tables->len;) {
        int64_t start_ms = clock_ms();
        if (!group_load(catalog, server, tables, (guint)count, loaded, error))
            return false;
        count = CLAMP(count * GROUP_MS / MAX(clock_ms() - start_ms, 1), MIN_GROUP_TABLES, MAX_GROUP_TABLES);
    }
    g_autoptr(Position) head = server_head(server, error);
    if (!head)
        return false;
    for (guint i = 0; i < loaded->len; i++) {
        struct table *table = loaded->pdata[i];
        const struct table *older = catalog_find(catalog, table->db, table->name);
        if (older) {
            table_inherit(table, older);
            table_inherit_revisions(table, older);
        }
        table->since = position_ref(head);
        if (table->access)
            table->access->since = position_ref(head);
        catalog_put(catalog, table_ref(table));
    }
    g_autoptr(GPtrArray) parents = parents_list(catalog, loaded);
    return catalog_reload(catalog, server, parents, error);
}

/* A query reads each of a group's names in each of its databases, so a database should lie in one group. */
static int database_compare(const void *left, const void *right)
{
    return strcmp((*(struct table *const *)left)->db, (*(struct table *const *)right)->db);
}

struct catalog *catalog_load(struct server *server, const GPtrArray *all, struct table_filter filter, GError **error)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    g_autoptr(Position) head = server_head(server, error);
    if (!head)
        return NULL;
    for (guint i = 0; i < all->len; i++) {
        const struct table *table = all->pdata[i];
        if (filter.accepts(filter.data, table->db, table->name, server->fold_case))
            g_ptr_array_add(wanted, all->pdata[i]);
    }
    g_ptr_array_sort(wanted, database_compare);
    g_autoptr(Catalog) catalog = catalog_new(server->fold_case, server->time_zone, head);
    return catalog_reload(catalog, server, wanted, error) ? g_steal_pointer(&catalog) : NULL;
}
