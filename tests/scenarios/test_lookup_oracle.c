/* Random schemas, rules and transactions, with MySQL's own joins as the judge of which keys changed. */
#include "tests/rig/scenario.h"

enum { SEEDS = 3, TABLES = 4, ROWS = 12, LINKS = 2, TRANSACTIONS = 25 };

/* Each table has id, code, version and the links f0 and f1, which are foreign keys to these tables. */
struct schema {
    GRand *random;
    int parents[TABLES][LINKS];
    bool text_ids;
    const char *rules, *oracle;
    int aliases;
};

static int below(const struct schema *schema, int limit)
{
    return g_rand_int_range(schema->random, 0, limit);
}

static const char *some_id(const struct schema *schema)
{
    return text(schema->text_ids ? "'k%d'" : "%d", below(schema, ROWS + 2));
}

static void tables_create(struct stack *s, struct schema *schema)
{
    const char *const actions[] = {"CASCADE", "CASCADE", "SET NULL", "RESTRICT"},
                      *type = schema->text_ids ? "VARCHAR(9)" : "INT";
    sql(s, "DROP DATABASE shop; CREATE DATABASE shop; USE shop");
    for (int t = 0; t < TABLES; t++) {
        const char *keys = "";
        for (int link = 0; link < LINKS; link++) {
            int parent = schema->parents[t][link] = below(schema, t + (link || !t));
            const char *on_delete = actions[below(schema, 4)], *on_update = actions[below(schema, 3)];
            keys = text("%s, f%d %s, FOREIGN KEY (f%d) REFERENCES t%d (id) ON DELETE %s ON UPDATE %s", keys, link, type,
                        link, parent, on_delete, on_update);
        }
        sql(s, "CREATE TABLE t%d (id %s PRIMARY KEY, code VARCHAR(9) DEFAULT 'new', version INT%s)", t, type, keys);
        for (int row = 0; row < ROWS; row++)
            sql(s,
                schema->text_ids ? "INSERT INTO t%d (id, code) VALUES ('k%d', 'c%d')"
                                 : "INSERT INTO t%d (id, code) VALUES (%d, 'c%d')",
                t, row, row);
        for (int i = 0; i < 2 * ROWS; i++) {
            const char *parent = some_id(schema), *id = some_id(schema);
            sql(s, "UPDATE IGNORE t%d SET f%d = %s WHERE id = %s", t, below(schema, LINKS), parent, id);
        }
    }
}

/* The SQL that reads an entry. */
struct entry {
    const char *joins, *columns;
};

static const char *row_text(int alias)
{
    return text("CONCAT_WS(',', a%d.id, a%d.code, a%d.version, IFNULL(a%d.f0, '-'), IFNULL(a%d.f1, '-'))", alias, alias,
                alias, alias, alias);
}

/* Follows a random foreign key from or to the table, and returns that as an item of `includes`. */
static const char *include_make(struct schema *schema, int table, int alias, int depth, struct entry *entry)
{
    int own = schema->aliases++, link = below(schema, LINKS), child = below(schema, TABLES);
    bool down = schema->parents[child][link] == table;
    int other = down ? child : schema->parents[table][link];
    const char *its = down ? text("f%d", link) : "id", *ours = down ? "id" : text("f%d", link);
    entry->joins = text("%s LEFT JOIN t%d a%d ON a%d.%s = a%d.%s", entry->joins, other, own, own, its, alias, ours);
    entry->columns = text("%s, %s", entry->columns, row_text(own));
    const char *nested =
        depth && below(schema, 2) ? text(", includes: [%s]", include_make(schema, other, own, depth - 1, entry)) : "";
    return text("{table: t%d, as: a%d, join: {%s: %s}%s}", other, own, its, ours, nested);
}

static void rule_add(struct schema *schema, int table, const char *includes, const char *template, const char *key,
                     struct entry entry)
{
    schema->rules = text("%s- {table: shop.t%d, delete: '%s'%s}\n", schema->rules, table, template, includes);
    schema->oracle = text("%s%sSELECT CONCAT(%s), CONCAT_WS(' ', %s) FROM t%d a0%s", schema->oracle,
                          schema->oracle[0] ? " UNION " : "", key, entry.columns, table, entry.joins);
}

static void rules_make(struct schema *schema)
{
    schema->rules = schema->oracle = "";
    for (int t = 0; t < TABLES; t++) {
        struct entry plain = {"", row_text(0)}, joined = plain;
        schema->aliases = 1;
        const char *includes = text(", includes: [%s]", include_make(schema, t, 0, 1, &joined));
        rule_add(schema, t, "", text("p%d:<code>:<f0|default(-)>:<id>", t),
                 text("'p%d:', a0.code, ':', IFNULL(a0.f0, '-'), ':', a0.id", t), plain);
        if (below(schema, 2))
            rule_add(schema, t, includes, text("j%d:<id>", t), text("'j%d:', a0.id", t), joined);
        else
            rule_add(schema, t, includes, text("k%d:<id>:<a1.code>", t), text("'k%d:', a0.id, ':', a1.code", t),
                     joined);
    }
}

/* By key, all that its entry is made of. */
static GHashTable *entries_read(MYSQL *session, const struct schema *schema)
{
    GHashTable *entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (mysql_query(session, text("%s ORDER BY 1, 2", schema->oracle)))
        rig_fail("%s", mysql_error(session));
    MYSQL_RES *rows = mysql_store_result(session);
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));)
        if (row[0])
            g_hash_table_insert(entries, g_strdup(row[0]),
                                g_strconcat(row[1], ";", g_hash_table_lookup(entries, row[0]), NULL));
    mysql_free_result(rows);
    return entries;
}

static const char *statement_make(const struct schema *schema)
{
    int table = below(schema, TABLES), link = below(schema, LINKS), number = below(schema, 1000);
    const char *id = some_id(schema), *other = some_id(schema);
    switch (below(schema, 10)) {
    case 0:
    case 1:
        return text("DELETE FROM t%d WHERE id = %s", table, id);
    case 2:
        return text("UPDATE t%d SET id = %s WHERE id = %s", table, other, id);
    case 3:
        return text("REPLACE INTO t%d (id, f%d) VALUES (%s, %s)", table, link, id, other);
    case 4:
    case 5:
        return text("INSERT INTO t%d (id, code, f%d) VALUES (%s, 'n%d', %s)", table, link, id, number, other);
    case 6:
        return text("UPDATE t%d SET code = 'u%d' WHERE id = %s", table, number, id);
    case 7:
        return text("UPDATE t%d SET version = %d WHERE id = %s", table, number, id);
    default:
        return text("UPDATE t%d SET f%d = %s WHERE id = %s", table, link, other, id);
    }
}

struct tally {
    int changed, unchanged, unchanged_removed;
};

static void transaction_judge(struct stack *s, MYSQL *session, const struct schema *schema, struct tally *tally)
{
    g_autoptr(GHashTable) before = entries_read(session, schema);
    const char *done = "";
    session_sql(session, "BEGIN");
    for (int left = 1 + below(schema, 4); left > 0; left--) {
        const char *statement = statement_make(schema);
        if (mysql_query(session, statement) == 0) /* many break a constraint */
            done = text("%s%s; ", done, statement);
    }
    g_autoptr(GHashTable) after = entries_read(session, schema);
    g_autoptr(GList) keys = g_list_concat(g_hash_table_get_keys(before), g_hash_table_get_keys(after));
    for (const GList *key = keys; key; key = key->next)
        redis(s->redis, "SET %s x", (char *)key->data);
    session_sql(session, "COMMIT");
    settle(s);
    for (const GList *key = keys; key; key = key->next) {
        bool changed = g_strcmp0(g_hash_table_lookup(before, key->data), g_hash_table_lookup(after, key->data)) != 0;
        bool kept = key_exists(s->redis, key->data);
        if (changed && kept)
            rig_fail("%s is stale after %s\n%s", (char *)key->data, done, schema->rules);
        tally->changed += changed;
        tally->unchanged += !changed;
        tally->unchanged_removed += !changed && !kept;
    }
}

/* SEED=7 starts from another seed. */
static void test_only_and_all_changed_keys_go(struct stack *s)
{
    struct tally tally = {0};
    guint32 first = g_getenv("SEED") ? (guint32)g_ascii_strtoull(g_getenv("SEED"), NULL, 10) : 1;
    double fallbacks = 0;
    s->second_delete = "off";
    for (guint32 seed = first; seed < first + SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct schema schema = {random, .text_ids = seed % 3 == 0};
        struct stack *run = stack_twin(s);
        print_message("SEED=%u\n", seed);
        tables_create(s, &schema);
        rules_make(&schema);
        start(run, schema.rules);
        MYSQL *session = session_open(s->mysql);
        session_sql(session, "USE shop");
        for (int i = 0; i < TRANSACTIONS; i++)
            transaction_judge(run, session, &schema, &tally);
        mysql_close(session);
        fallbacks += status_number(run, "lookups.fallbacks");
        stop(run);
    }
    print_message("%d changed keys and %d of %d others were removed, with %.0f fall-backs\n", tally.changed,
                  tally.unchanged_removed, tally.unchanged, fallbacks);
    assert_true(tally.changed > 100);
    assert_true(tally.unchanged_removed < tally.changed / 10);
}

static void test_the_same_with_minimal_images(struct stack *s)
{
    test_only_and_all_changed_keys_go(s);
}

SCENARIOS(SCENARIO(test_only_and_all_changed_keys_go, ON_ALL),
          SCENARIO_WITH(test_the_same_with_minimal_images, ON_BOTH | ON_57, "--binlog-row-image=MINIMAL"))
