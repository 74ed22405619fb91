#include "invalidator/lookup/form.h"

#include "base/lock.h"
#include "invalidator/rules/include.h"

static void form_free(void *pointer)
{
    struct row_form *form = pointer;
    for (guint i = 0; i < form->names->len; i++)
        column_clear((struct column *)&form->layout.declared[i]);
    g_free((void *)form->layout.declared);
    g_free(form->layout.columns);
    g_ptr_array_unref(form->names);
    g_free(form);
}

static void names_add(struct row_form *form, const GPtrArray *names)
{
    for (guint i = 0; i < names->len; i++) {
        const struct column_spec *spec = table_find(form->table, names->pdata[i], false);
        if (spec && names_find(form->names, spec->name) < 0 && form->names->len < MAX_FORM_COLUMNS)
            g_ptr_array_add(form->names, (char *)spec->name);
    }
}

static void nodes_list(const struct node *list, GPtrArray *names)
{
    for (size_t i = 0; i < node_count(list); i++)
        g_ptr_array_add(names, node_item(list, i)->text);
}

/* Lists the columns that its own rules print, or only compare. */
static void rules_list(struct row_form *form, GPtrArray *printed, GPtrArray *compared)
{
    const struct joins *joins = form->forms->joins;
    const struct table *table = form->table;
    g_autoptr(GPtrArray) rules = ruleset_match(joins->rules, table->db, table->name, joins->catalog->fold_case);
    for (guint i = 0; i < rules->len; i++) {
        const struct rule *rule = rules->pdata[i];
        nodes_list(rule->settings->changed, compared);
        for (guint slot = 0; slot < rule->scope.slot_names->len; slot++) {
            if ((rule->group_slots | rule->included_slots) >> slot & 1)
                continue;
            g_ptr_array_add(printed, (char *)slot_column(rule, slot));
            for (guint j = 0; j < table->foreign_keys->len && rule->action_slots >> slot & 1; j++)
                form->cascaded |= names_find(((struct foreign_key *)table->foreign_keys->pdata[j])->columns,
                                             slot_column(rule, slot)) < 0;
        }
    }
}

/* Lists the columns by which it cascades, is cascaded into, or is joined. */
static void links_list(struct row_form *form, GPtrArray *printed, GPtrArray *compared)
{
    const struct catalog *catalog = form->forms->joins->catalog;
    const struct table *table = form->table;
    const GPtrArray *children = catalog_children(catalog, table->db, table->name),
                    *joins = joins_of(form->forms->joins, table);
    for (guint i = 0; i < table->foreign_keys->len; i++)
        g_ptr_array_extend(printed, ((struct foreign_key *)table->foreign_keys->pdata[i])->columns, NULL, NULL);
    for (guint i = 0; children && i < children->len; i++) {
        const GPtrArray *keys = ((struct table *)children->pdata[i])->foreign_keys;
        for (guint j = 0; j < keys->len; j++)
            if (foreign_key_refers_to(catalog, keys->pdata[j], table))
                g_ptr_array_extend(printed, ((struct foreign_key *)keys->pdata[j])->parent_columns, NULL, NULL);
    }
    for (guint i = 0; joins && i < joins->len; i++) {
        const struct join *join = joins->pdata[i];
        join_list_columns(join, printed);
        nodes_list(join->include ? join->include->settings->changed : NULL, compared);
        form->joined |= join_is_queried(join);
    }
    form->cascaded = table->foreign_keys->len && (form->cascaded || children || joins);
}

static void layout_make(struct row_form *form)
{
    guint count = form->names->len;
    struct column *declared = g_new(struct column, count);
    form->layout = (struct layout){count, .columns = g_new(struct column, count), .declared = declared, .named = true};
    form->id = bytes_hash(bytes_of_string(form->table->db)) * 31 + bytes_hash(bytes_of_string(form->table->name)) +
               form->printed;
    form->readable = form->table->access && count;
    for (guint i = 0; i < count; i++) {
        const struct column_spec *spec = table_find(form->table, form->names->pdata[i], false);
        column_parse(&declared[i], spec->name, spec->type, spec->charset);
        declared[i].length = declared[i].precision;
        declared[i].generated = spec->generated;
        /* As with a generated column, a new value that is not known counts as a change. */
        form->layout.columns[i] =
            (struct column){spec->name, TYPE_VARCHAR, .generated = true, .charset = charset_by_name("binary")};
        form->id = form->id * 31 + bytes_hash(bytes_of_string(spec->name));
        form->readable &= i >= form->printed || table_access_may_read(form->table->access, spec->name);
    }
}

static struct row_form *form_new(struct forms *forms, const struct table *table)
{
    struct row_form *form = g_new(struct row_form, 1);
    *form = (struct row_form){forms, table, .names = g_ptr_array_new()};
    g_autoptr(GPtrArray) printed = g_ptr_array_new(), compared = g_ptr_array_new();
    const struct table_index *primary = table_access_primary(table->access);
    if (primary)
        names_add(form, primary->columns);
    rules_list(form, printed, compared);
    links_list(form, printed, compared);
    names_add(form, printed);
    form->printed = form->names->len;
    form->completed = primary && form->printed > primary->columns->len;
    names_add(form, compared);
    layout_make(form);
    return form;
}

const struct row_form *forms_get(struct forms *forms, const char *db, const char *name)
{
    const struct table *table = catalog_find(forms->joins->catalog, db, name);
    if (!table)
        return NULL;
    LOCK_FOR_BLOCK(&forms->lock);
    struct row_form *form = g_hash_table_lookup(forms->by_table, table);
    if (!form)
        g_hash_table_insert(forms->by_table, (void *)table, form = form_new(forms, table));
    return form;
}

static uint64_t link_hash(const struct table *table, const char *other, const GPtrArray *columns)
{
    uint64_t hash = bytes_hash(bytes_of_string(table->db)) * 31 + bytes_hash(bytes_of_string(table->name));
    for (guint i = 0; i < columns->len; i++)
        hash = hash * 31 + bytes_hash(bytes_of_string(columns->pdata[i]));
    return hash * 31 + bytes_hash(bytes_of_string(other));
}

struct forms *forms_new(const struct joins *joins)
{
    struct forms *forms = g_atomic_rc_box_new0(struct forms);
    forms->joins = joins_ref(joins);
    forms->by_table = g_hash_table_new_full(NULL, NULL, NULL, form_free);
    return forms;
}

/* One table's share of the digest. */
static uint64_t table_digest(const struct joins *joins, const struct table *table)
{
    if (!table)
        return 0;
    const struct table_index *primary = table_access_primary(table->access);
    const GPtrArray *places = joins_of(joins, table);
    uint64_t digest =
        primary ? link_hash(table, table->access->unreadable->len ? "" : "readable", primary->columns) : 0;
    for (guint i = 0; i < table->foreign_keys->len; i++) {
        const struct foreign_key *key = table->foreign_keys->pdata[i];
        digest += link_hash(table, key->parent_name, key->columns) + (uint64_t)(3 * key->on_delete + key->on_update);
    }
    for (guint i = 0; places && i < places->len; i++)
        digest += link_hash(table, "", ((struct join *)places->pdata[i])->columns);
    return digest;
}

uint64_t forms_digest(struct forms *forms)
{
    g_autoptr(GPtrArray) tables = forms->digested ? g_ptr_array_new() : catalog_list(forms->joins->catalog);
    for (guint i = 0; i < tables->len; i++)
        forms->digest += table_digest(forms->joins, tables->pdata[i]);
    forms->digested = true;
    return forms->digest;
}

struct forms *forms_ref(const struct forms *forms)
{
    return g_atomic_rc_box_acquire((void *)forms);
}

static void forms_clear(void *pointer)
{
    struct forms *forms = pointer;
    g_hash_table_unref(forms->by_table);
    joins_unref(forms->joins);
    g_mutex_clear(&forms->lock);
}

void forms_unref(struct forms *forms)
{
    if (forms)
        g_atomic_rc_box_release_full(forms, forms_clear);
}

static unsigned needs_witnessed(const struct forms *forms)
{
    unsigned needs = 0;
    for (int kind = 0; kind < NEED_KINDS; kind++)
        needs |= forms->witnesses[kind] ? 1U << kind : 0;
    return needs;
}

/* Makes the table, which may be NULL, the witness of each of its needs that has none. */
static void needs_note(struct forms *forms, const struct table *table)
{
    unsigned open = forms->possible & ~needs_witnessed(forms), needs = 0;
    if (!table || !open)
        return;
    const GPtrArray *places = open & NEED_INCLUDED_KEYS ? joins_of(forms->joins, table) : NULL;
    for (guint i = 0; places && i < places->len; i++) {
        const struct rule *rule = ((struct join *)places->pdata[i])->rule;
        needs |= rule->action_slots & rule->included_slots ? NEED_INCLUDED_KEYS : 0;
    }
    if (((table->foreign_keys->len && open & NEED_CASCADES) || open & NEED_PARTIAL_IMAGES) && table->access &&
        table->access->unreadable->len != table->columns->len) {
        const struct row_form *form = forms_get(forms, table->db, table->name);
        if (form->readable && form->completed)
            needs |= NEED_PARTIAL_IMAGES;
        if (form->readable && table->foreign_keys->len && form_is_cascaded(form, forms->possible))
            needs |= NEED_CASCADES;
    }
    for (int kind = 0; kind < NEED_KINDS; kind++)
        if (needs & open & 1U << kind)
            forms->witnesses[kind] = table;
}

static void needs_search(struct forms *forms)
{
    g_autoptr(GPtrArray) tables = catalog_list(forms->joins->catalog);
    for (guint i = 0; i < tables->len; i++)
        needs_note(forms, tables->pdata[i]);
}

unsigned forms_needs(struct forms *forms, unsigned possible)
{
    if (possible != forms->possible) {
        forms->possible = possible;
        memset(forms->witnesses, 0, sizeof forms->witnesses);
        needs_search(forms);
    }
    return needs_witnessed(forms);
}

/* A table's form and its share of the digest depend on nothing but the table, its children and its joins. */
struct forms *forms_follow(const struct forms *old, const struct joins *joins)
{
    const struct catalog *before = old->joins->catalog, *after = joins->catalog;
    struct forms *forms = forms_new(joins);
    forms->possible = old->possible;
    forms->digested = old->digested;
    forms->digest = old->digest;
    for (int kind = 0; kind < NEED_KINDS; kind++)
        if (old->witnesses[kind])
            needs_note(forms, catalog_find(after, old->witnesses[kind]->db, old->witnesses[kind]->name));

    g_autoptr(GHashTable) changed = name_set_new();
    name_map_compare(&before->tables, &after->tables, changed);
    name_map_compare(&before->children, &after->children, changed);
    name_map_compare(&old->joins->by_table, &joins->by_table, changed);
    GHashTableIter iter;
    void *key = NULL;
    for (g_hash_table_iter_init(&iter, changed); g_hash_table_iter_next(&iter, &key, NULL);) {
        const struct table *table = name_map_get(&after->tables, key);
        needs_note(forms, table);
        if (forms->digested)
            forms->digest += table_digest(joins, table) - table_digest(old->joins, name_map_get(&before->tables, key));
    }
    if (needs_witnessed(old) & ~needs_witnessed(forms)) /* a witness has gone, and there may be another */
        needs_search(forms);
    return forms;
}

bool form_is_cascaded(const struct row_form *form, unsigned needs)
{
    return form->cascaded || (needs & NEED_PARTIAL_IMAGES && form->completed);
}

bool form_is_remembered(const struct row_form *form, unsigned needs)
{
    return form->readable && (form->joined || (needs & NEED_CASCADES && form->cascaded) ||
                              (needs & NEED_PARTIAL_IMAGES && form->completed));
}

void row_pack(GString *out, const struct cell *cells, guint count)
{
    size_t start = out->len;
    text_grow(out, sizeof(uint32_t));
    for (guint i = 0; i < count; i++) {
        text_add_char(out, (char)cells[i].state);
        if (cells[i].state != CELL_VALUE)
            continue;
        text_add(out, bytes_of(&cells[i].size, sizeof(uint32_t)));
        text_add(out, cell_bytes(&cells[i]));
    }
    memcpy(out->str + start, &(uint32_t){(uint32_t)(out->len - start)}, sizeof(uint32_t));
}

struct bytes row_next(struct cursor *rows)
{
    uint32_t size = 0;
    memcpy(&size, rows->at, sizeof size);
    return cursor_take(rows, size);
}

void row_unpack(struct bytes row, struct cell *cells, guint count)
{
    const uint8_t *at = row.data + sizeof(uint32_t);
    for (guint i = 0; i < count; i++) {
        cells[i] = (struct cell){.state = *at++};
        if (cells[i].state != CELL_VALUE)
            continue;
        memcpy(&cells[i].size, at, sizeof(uint32_t));
        cells[i].data = at + sizeof(uint32_t);
        at = cells[i].data + cells[i].size;
    }
}

void change_pack(GString *out, const struct row_form *form, const struct change *change)
{
    text_add(out, bytes_of((uint8_t[]){(uint8_t)change->event, (uint8_t)change->flags}, 2));
    row_pack(out, change->event == EVENT_INSERT ? change->after : change->before, form->names->len);
    if (change->event == EVENT_UPDATE)
        row_pack(out, change->after, form->names->len);
}

bool change_next(struct cursor *changes, const struct row_form *form, struct change *change)
{
    if (!cursor_left(changes))
        return false;
    change->event = cursor_byte(changes);
    change->flags = cursor_byte(changes);
    struct bytes before = row_next(changes);
    row_unpack(before, change->before, form->names->len);
    row_unpack(change->event == EVENT_UPDATE ? row_next(changes) : before, change->after, form->names->len);
    return true;
}

struct rows change_rows(const struct row_form *form, struct change *change)
{
    return (struct rows){change->event, change->before, change->after, change->flags, .layout = &form->layout};
}
