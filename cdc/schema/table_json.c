#include "cdc/schema/table_json.h"

#include "cdc/schema/revision.h"

static json_t *spec_details_to_json(const struct column_spec *spec)
{
    return json_pack("{ss ss* so* so* so*}", "collation", spec->collation, "expression", spec->expression, "nullable",
                     spec->nullable ? json_true() : NULL, "auto_increment", spec->auto_increment ? json_true() : NULL,
                     "invisible", spec->invisible ? json_true() : NULL);
}

static json_t *specs_to_json(const GArray *specs)
{
    json_t *list = json_array();
    for (guint i = 0; i < specs->len; i++) {
        const struct column_spec *spec = &g_array_index(specs, struct column_spec, i);
        const char *role = spec->row_end ? "row_end" : spec->generated ? "generated" : NULL;
        json_t *details = spec->collation ? spec_details_to_json(spec) : NULL;
        json_array_append_new(list, json_pack(details ? "[s?s?s?s?o]" : "[s?s?s?s*o*]", spec->name, spec->type,
                                              spec->charset, role, details));
    }
    return list;
}

static json_t *names_to_json(const GPtrArray *names)
{
    json_t *list = json_array();
    for (guint i = 0; i < names->len; i++)
        json_array_append_new(list, json_string(names->pdata[i]));
    return list;
}

static json_t *foreign_keys_to_json(const struct table *table)
{
    json_t *keys = json_array();
    for (guint i = 0; i < table->foreign_keys->len; i++) {
        const struct foreign_key *key = table->foreign_keys->pdata[i];
        json_array_append_new(keys, json_pack("{ss ss so so si si}", "db", key->parent_db, "table", key->parent_name,
                                              "columns", names_to_json(key->columns), "references",
                                              names_to_json(key->parent_columns), "on_delete", key->on_delete,
                                              "on_update", key->on_update));
    }
    return keys;
}

static json_t *revisions_to_json(const GPtrArray *revisions)
{
    json_t *list = revisions ? json_array() : NULL;
    for (guint i = 0; list && i < revisions->len; i++) {
        const struct revision *revision = revisions->pdata[i];
        json_array_append_new(list, json_pack("{so sb so}", "until", position_to_json(revision->until), "unlogged",
                                              revision->unlogged, "columns", specs_to_json(revision->columns)));
    }
    return list;
}

json_t *table_to_json(const struct table *table, const struct table *above)
{
    return json_pack("{ss ss so* so so sb sb sb sb so* so*}", "db", table->db, "table", table->name, "columns",
                     above && table_has_equal_columns(table, above) ? NULL : specs_to_json(table->columns), "former",
                     specs_to_json(table->former), "foreign_keys", foreign_keys_to_json(table), "view", table->view,
                     "versioned", table->versioned, "stale", table->stale, "dropped", table->dropped, "in_memory",
                     table->in_memory ? json_true() : NULL, "revisions", revisions_to_json(table->revisions));
}

bool table_equal(const struct table *a, const struct table *b)
{
    json_auto_t *x = table_to_json(a, NULL), *y = table_to_json(b, NULL);
    return json_equal(x, y) && table_has_same_access(a, b);
}

static const char *interned(const json_t *list, size_t index)
{
    return g_intern_string(json_string_value(json_array_get(list, index)));
}

static void spec_details_from_json(struct column_spec *spec, const json_t *details)
{
    spec->collation = g_intern_string(json_string_value(json_object_get(details, "collation")));
    spec->expression = g_intern_string(json_string_value(json_object_get(details, "expression")));
    spec->nullable = json_is_true(json_object_get(details, "nullable"));
    spec->auto_increment = json_is_true(json_object_get(details, "auto_increment"));
    spec->invisible = json_is_true(json_object_get(details, "invisible"));
}

static bool specs_from_json(GArray *specs, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *role = interned(item, 3);
        struct column_spec spec = {.name = interned(item, 0),
                                   .type = interned(item, 1),
                                   .charset = interned(item, 2),
                                   .generated = role,
                                   .row_end = !g_strcmp0(role, "row_end")};
        spec_details_from_json(&spec, json_array_get(item, 4));
        if (spec.name && !spec.type)
            return false;
        g_array_append_val(specs, spec);
    }
    return json_is_array(list);
}

static bool foreign_key_from_json(struct table *table, json_t *json)
{
    const char *db = NULL, *name = NULL;
    json_t *columns = NULL, *references = NULL;
    int on_delete = 0, on_update = 0;
    if (json_unpack(json, "{ss ss so so si si}", "db", &db, "table", &name, "columns", &columns, "references",
                    &references, "on_delete", &on_delete, "on_update", &on_update) != 0)
        return false;
    struct foreign_key *key = table_add_foreign_key(table, db, name, on_delete, on_update);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        if (!interned(columns, i) || !interned(references, i))
            return false;
        g_ptr_array_add(key->columns, (char *)interned(columns, i));
        g_ptr_array_add(key->parent_columns, (char *)interned(references, i));
    }
    return true;
}

static bool revision_from_json(struct table *table, const json_t *json)
{
    g_autoptr(Position) until = position_from_json(json_object_get(json, "until"));
    g_autoptr(GArray) columns = g_array_new(FALSE, TRUE, sizeof(struct column_spec));
    if (!until || !specs_from_json(columns, json_object_get(json, "columns")))
        return false;
    table_add_revision(table, &(struct revision){until, columns, json_is_true(json_object_get(json, "unlogged"))});
    return true;
}

struct table *table_from_json(const json_t *json, const struct table *above)
{
    const char *db = NULL, *name = NULL;
    json_t *columns = NULL, *former = NULL, *keys = NULL;
    int view = 0, versioned = 0, stale = 0, dropped = 0;
    if (json_unpack((json_t *)json, "{ss ss s?o so so sb sb sb sb}", "db", &db, "table", &name, "columns", &columns,
                    "former", &former, "foreign_keys", &keys, "view", &view, "versioned", &versioned, "stale", &stale,
                    "dropped", &dropped) != 0)
        return NULL;
    struct table *table = table_new(db, name);
    table->view = view;
    table->versioned = versioned;
    table->stale = stale;
    table->dropped = dropped;
    table->in_memory = json_is_true(json_object_get(json, "in_memory"));
    bool shares = !columns && above;
    if (shares) {
        g_array_unref(table->columns);
        table->columns = g_array_ref(above->columns);
    }
    bool whole = (shares || specs_from_json(table->columns, columns)) && specs_from_json(table->former, former);
    for (size_t i = 0; whole && i < json_array_size(keys); i++)
        whole = foreign_key_from_json(table, json_array_get(keys, i));
    const json_t *revisions = json_object_get(json, "revisions");
    for (size_t i = 0; whole && i < json_array_size(revisions); i++)
        whole = revision_from_json(table, json_array_get(revisions, i));
    if (!whole)
        g_clear_pointer(&table, table_unref);
    return table;
}
