/* What follows a catalog from one DDL to the next must equal what is made from scratch. */
#include "tests/unit/unit.h"

#include "cdc/schema/catalog_file.h"
#include "cdc/schema/table_json.h"
#include "invalidator/lookup/form.h"
#include "invalidator/rules/schema_check.h"

enum { ALL_NEEDS = NEED_CASCADES | NEED_PARTIAL_IMAGES | NEED_INCLUDED_KEYS };

static unsigned below(unsigned limit)
{
    return (unsigned)g_random_int_range(0, (int)limit);
}

/* From a small alphabet, so that keys repeat and begin with each other. */
static const char *key_random(void)
{
    char key[6] = "";
    for (unsigned i = 0, length = below(sizeof key); i < length; i++)
        key[i] = "\1ab\xff"[below(4)];
    return g_intern_string(key);
}

static void differences_expect(GHashTable *a, GHashTable *b, GHashTable *found)
{
    g_autoptr(GList) keys = g_list_concat(g_hash_table_get_keys(a), g_hash_table_get_keys(b));
    g_autoptr(GHashTable) expected = name_set_new();
    for (const GList *key = keys; key; key = key->next)
        if (g_hash_table_lookup(a, key->data) != g_hash_table_lookup(b, key->data)) {
            g_hash_table_add(expected, key->data);
            assert_true(g_hash_table_contains(found, key->data));
        }
    assert_int_equal(g_hash_table_size(found), g_hash_table_size(expected));
}

static void values_expect(const struct name_map *map, GHashTable *model, const char *prefix)
{
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(model), (GCompareFunc)strcmp);
    g_autoptr(GPtrArray) values = name_map_values(map, prefix);
    guint count = 0;
    for (const GList *key = keys; key; key = key->next) {
        assert_ptr_equal(name_map_get(map, key->data), g_hash_table_lookup(model, key->data));
        if (g_str_has_prefix(key->data, prefix))
            assert_ptr_equal(count < values->len ? values->pdata[count++] : NULL, name_map_get(map, key->data));
    }
    assert_int_equal(values->len, count);
    assert_int_equal(map->size, g_hash_table_size(model));
}

static void entry_copy(void *key, void *value, void *to)
{
    g_hash_table_insert(to, key, value);
}

TEST(test_versions_of_a_map_agree_with_hash_tables)
{
    g_random_set_seed(1);
    g_auto(NameMap) map = {0};
    g_autoptr(GHashTable) model = name_set_new();
    for (int round = 0; round < 2000; round++) {
        g_auto(NameMap) old = name_map_copy(&map);
        g_autoptr(GHashTable) old_model = name_set_new(), found = name_set_new();
        g_hash_table_foreach(model, entry_copy, old_model);
        for (unsigned changes = below(6); changes; changes--) {
            const char *key = key_random();
            if (below(10) < (round / 250 % 2 ? 1U : 7U)) { /* it grows and shrinks in turn */
                name_map_put(&map, key, g_strdup(key), g_free);
                g_hash_table_insert(model, (void *)key, name_map_get(&map, key));
            } else {
                name_map_remove(&map, key);
                g_hash_table_remove(model, key);
                assert_null(name_map_get(&map, key));
            }
        }
        values_expect(&map, model, key_random());
        values_expect(&old, old_model, "");
        name_map_compare(&old, &map, found);
        differences_expect(old_model, model, found);
    }
}

/* Replaces or removes one of a few tables in a few databases. */
static struct catalog *ddl_random(const struct catalog *before)
{
    static const char *const names[] = {"users", "posts", "notes"}, *const dbs[] = {"a", "b", "c"};
    const char *db = dbs[below(3)], *name = names[below(3)];
    struct catalog *catalog = catalog_copy(before);
    g_autoptr(Table) table = table_of(db, name, below(8) ? "id int; user int; slug int" : "id int; user int");
    table->since = position_new("", "log.1", below(1000));
    table->dropped = !below(8);
    table->access = table_access_new();
    if (below(2))
        g_ptr_array_add(table_access_add_index(table->access, "PRIMARY")->columns, (char *)g_intern_string("id"));
    if (below(2)) {
        struct foreign_key *key = table_add_foreign_key(table, below(4) ? db : "a", "users", (int)below(2), 0);
        g_ptr_array_add(key->columns, (char *)g_intern_string("user"));
        g_ptr_array_add(key->parent_columns, (char *)g_intern_string("id"));
    }
    if (below(3))
        catalog_put(catalog, g_steal_pointer(&table));
    else
        catalog_remove(catalog, db, name);
    catalog_seal(catalog);
    return catalog;
}

static struct catalog *catalog_rebuilt(const struct catalog *catalog)
{
    g_autoptr(GPtrArray) tables = catalog_list(catalog);
    struct catalog *rebuilt = catalog_new(false, "UTC", catalog->since);
    for (guint i = 0; i < tables->len; i++)
        catalog_put(rebuilt, table_ref(tables->pdata[i]));
    catalog_seal(rebuilt);
    return rebuilt;
}

static guint length_of(const GPtrArray *list)
{
    return list ? list->len : 0;
}

static void links_compare(const struct joins *followed, const struct joins *made)
{
    g_autoptr(GPtrArray) tables = catalog_list(made->catalog);
    assert_int_equal(followed->trees.size, made->trees.size);
    assert_int_equal(followed->by_table.size, made->by_table.size);
    assert_int_equal(followed->catalog->children.size, made->catalog->children.size);
    assert_int_equal(followed->catalog->dropped.size, made->catalog->dropped.size);
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        const GPtrArray *children = catalog_children(followed->catalog, table->db, table->name),
                        *expected = catalog_children(made->catalog, table->db, table->name),
                        *places = joins_of(followed, table);
        assert_int_equal(length_of(children), length_of(expected));
        for (guint j = 0; j < length_of(children); j++)
            assert_true(g_ptr_array_find((GPtrArray *)expected, children->pdata[j], NULL));
        assert_int_equal(length_of(places), length_of(joins_of(made, table)));
        for (guint j = 0; j < length_of(places); j++)
            assert_ptr_equal(((struct join *)places->pdata[j])->table, table);
    }
}

TEST(test_what_follows_ddl_equals_what_is_made_anew)
{
    g_random_set_seed(1);
    g_autoptr(Ruleset) rules = rules_of("", "- {table: '*.posts', delete: 'post:<users.slug>', includes: users}\n"
                                            "- {table: '*.notes', delete: 'note:<slug>'}");
    g_autoptr(Catalog) catalog = catalog_of(table_of("a", "other", "id int"));
    g_autoptr(Joins) first = joins_new(rules, catalog);
    g_autoptr(Forms) forms = forms_new(first);
    g_autoptr(GArray) errors = rules_check_schema(rules, catalog, NULL);
    unsigned needs_seen = 0, needs_missed = 0, with_errors = 0;
    for (int round = 0; round < 3000; round++) {
        g_autoptr(Forms) old = forms;
        g_autoptr(GArray) old_errors = errors;
        g_autoptr(Catalog) next = ddl_random(old->joins->catalog), rebuilt = catalog_rebuilt(next);
        g_autoptr(Joins) joins = joins_follow(old->joins, next), made = joins_new(rules, rebuilt);
        g_autoptr(Forms) made_forms = forms_new(made);
        g_autoptr(GArray) made_errors = rules_check_schema(rules, rebuilt, NULL);
        forms = forms_follow(old, joins);
        errors = rules_recheck_schema(joins, old->joins, old_errors);

        links_compare(joins, made);
        assert_int_equal(forms_digest(forms), forms_digest(made_forms));
        assert_int_equal(forms_needs(forms, ALL_NEEDS), forms_needs(made_forms, ALL_NEEDS));
        assert_int_equal(errors->len, made_errors->len);
        needs_seen |= forms_needs(forms, ALL_NEEDS);
        needs_missed |= ~forms_needs(forms, ALL_NEEDS);
        with_errors += errors->len > 0;
    }
    assert_int_equal(needs_seen & needs_missed, ALL_NEEDS);
    assert_in_range(with_errors, 1, 2999);
}

static void stored_tables_compare(const struct catalog *read, const struct catalog *expected)
{
    assert_non_null(read);
    g_autoptr(GPtrArray) a = catalog_list(read), b = catalog_list(expected);
    assert_int_equal(a->len, b->len);
    for (guint i = 0; i < a->len; i++) {
        json_auto_t *x = table_to_json(a->pdata[i], NULL), *y = table_to_json(b->pdata[i], NULL);
        assert_true(json_equal(x, y));
        assert_int_equal(((struct table *)a->pdata[i])->since->offset, ((struct table *)b->pdata[i])->since->offset);
    }
}

static struct catalog *catalog_parsed(char *text, size_t size)
{
    FILE *file = fmemopen(text, size, "r");
    struct catalog *catalog = catalog_read(file);
    fclose(file);
    return catalog;
}

TEST(test_a_file_that_is_cut_off_gives_its_last_whole_section)
{
    g_random_set_seed(1);
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    g_autoptr(Catalog) catalog = catalog_of(table_of("a", "other", "id int"));
    assert_true(catalog_write(catalog, NULL, file) && fflush(file) == 0);
    size_t first_size = size;
    for (int round = 0; round < 40; round++) {
        size_t old_size = size;
        g_autoptr(Catalog) old = catalog, between = ddl_random(old);
        catalog = ddl_random(between);
        assert_true(catalog_write(catalog, old, file) && fflush(file) == 0);
        for (size_t cut = old_size; cut < size - 1; cut += 1 + below(60)) {
            g_autoptr(Catalog) torn = catalog_parsed(text, cut);
            stored_tables_compare(torn, old);
        }
        g_autoptr(Catalog) whole = catalog_parsed(text, size);
        stored_tables_compare(whole, catalog);
    }
    fclose(file);
    assert_null(catalog_parsed(text, first_size - 2));
    text[first_size] = '?'; /* damage, since more follows */
    assert_null(catalog_parsed(text, size));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_versions_of_a_map_agree_with_hash_tables),
        cmocka_unit_test(test_what_follows_ddl_equals_what_is_made_anew),
        cmocka_unit_test(test_a_file_that_is_cut_off_gives_its_last_whole_section),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
