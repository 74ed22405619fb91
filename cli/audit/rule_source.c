#include "cli/audit/rule_source.h"

enum { MAX_SHARDS = 64 };

/* Whether MySQL finds the row by the value as these filters leave it, at least mostly. */
static bool filters_can_be_undone(const GPtrArray *filters, const struct audit_column *column)
{
    for (guint i = 0; filters && i < filters->len; i++) {
        const struct filter *filter = filters->pdata[i];
        enum filter_kind kind = filter->kind;
        bool undone =
            kind == FILTER_LOWER || kind == FILTER_UPPER
                ? column_is_padded(&column->declared) || g_str_has_suffix(column->spec->collation, "_ci")
            : kind == FILTER_HEX || kind == FILTER_UUID ? column_is_padded(&column->declared) && !filter->number
            : kind == FILTER_PAD ? column->kind == KIND_NUMBER && ((GString *)filter->args->pdata[1])->str[0] == '0'
                                 : kind == FILTER_DEFAULT || kind == FILTER_REPLACE;
        if (!undone)
            return false;
    }
    return column_is_comparable(&column->declared);
}

struct source_table *rule_source_new(const struct family *family, struct audit_schema *schema)
{
    const struct rule *rule = family->claim->rule;
    const struct audit_table *table = audit_schema_get(schema, family->tables->pdata[0]);
    struct column_set by = {0}, from = {0};
    bool whole = true, unique = false;
    for (guint i = 0; i < family->shape->spans->len; i++) {
        const struct part *part = shape_token(family->shape, shape_span(family->shape, i).first)->part;
        if (!part->let && (rule->group_slots | rule->included_slots) >> part->slot & 1)
            continue;
        int column = part->let ? -1 : audit_column_find(table, rule->scope.slot_names->pdata[part->slot]);
        bool usable = column >= 0 && by.count < MAX_SET_COLUMNS &&
                      filters_can_be_undone(part->filters, audit_column(table, (guint)column));
        whole &= usable;
        if (usable && !column_set_has(&by, (guint)column)) {
            by.at[by.count++] = (guint)column;
            from.at[from.count++] = i;
        }
    }
    if (!table->columns->len || (by.count && !audit_index_for(table, &by, &unique)) || !(whole || unique))
        return NULL;
    struct source_table *source = source_table_new(table, by, from);
    source->ruled = true;
    source->shards = g_ptr_array_new();
    for (guint i = 1; i < MIN(family->tables->len, MAX_SHARDS); i++) {
        const struct audit_table *shard = audit_schema_get(schema, family->tables->pdata[i]);
        if (shard->columns->len == table->columns->len && table_has_same_columns(shard->table, table->table))
            g_ptr_array_add(source->shards, (void *)shard);
    }
    return source;
}

/* The columns that a key is made of, if an index finds rows by them; else the primary key. */
static bool columns_choose(const struct claim *claim, const struct audit_table *table, struct column_set *by, bool *own)
{
    const struct rule *rule = claim->rule;
    const struct table_index *primary = table_access_primary(table->table->access);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (uint64_t slots = claim->template->slots & ~rule->group_slots; slots; slots &= slots - 1)
        g_ptr_array_add(names, rule->scope.slot_names->pdata[__builtin_ctzll(slots)]);
    *own = column_set_init(by, table, names, names->len) && audit_index_for(table, by, NULL);
    return *own || (primary && column_set_init(by, table, primary->columns, primary->columns->len));
}

struct source_table *rule_source_render(const struct family *family, struct audit_schema *schema,
                                        struct database *database, GPtrArray *entries)
{
    const struct claim *claim = family->claim;
    const struct audit_table *table = audit_schema_get(schema, family->tables->pdata[0]);
    struct column_set by, from = {0};
    bool own = false;
    if (!columns_choose(claim, table, &by, &own))
        return NULL;
    g_autoptr(GPtrArray) found = rows_find(database, table, &(struct column_set){0}, NULL, 1);
    g_autoptr(GHashTable) names = g_hash_table_new((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal);
    g_autoptr(GString) name = g_string_new(NULL), encoded = g_string_new(NULL);
    const GPtrArray *rows = found->pdata[0];
    for (guint i = 0; rows && i < rows->len; i++) {
        struct claimed_row row;
        claimed_row_init(&row, claim->rule, NULL, table->table, table, rows->pdata[i]);
        text_add(g_string_truncate(name, 0), claim->keyspace->prefix);
        bool known = template_render(claim->template, &row.image, name) == VALUE_KNOWN,
             repeated = known && g_hash_table_contains(names, name);
        claimed_row_clear(&row);
        if (repeated && !own) /* the key is that of a list, whose other rows cannot be found */
            return NULL;
        if (!known || repeated || keyspace_protects(claim->keyspace, text_from(name, 0)))
            continue;
        struct entry *entry = entry_new(keyspace_encode(claim->keyspace, text_from(name, 0), encoded));
        entry->values = g_ptr_array_new_with_free_func(text_free);
        for (guint j = 0; j < by.count; j++) {
            struct bytes value = row_value(rows, i, by.at[j]);
            g_ptr_array_add(entry->values, g_string_new_len((const char *)value.data, (gssize)value.size));
        }
        g_hash_table_add(names, entry->name);
        g_ptr_array_add(entries, entry);
    }
    for (; from.count < by.count; from.count++)
        from.at[from.count] = from.count;
    return source_table_new(table, by, from);
}

bool rule_source_is_exact(const struct family *family)
{
    const struct source_table *root = family_root(family);
    bool exact = family->by_rule && root->shards && root->shards->len + 1 == family->tables->len;
    bool open = false; /* in <lang>-<slug>, a text can end at any dash */
    for (guint i = 0; exact && i < family->shape->tokens->len; i++) {
        const struct token *token = shape_token(family->shape, i);
        const struct part *part = token->part;
        bool text = part && strstr(token->text->str, FREE_TEXT);
        exact = !(open && text);
        open = part ? open || text : open && !strchr(token->text->str, ':');
        for (guint j = 0; part && part->filters && j < part->filters->len; j++) {
            enum filter_kind kind = ((struct filter *)part->filters->pdata[j])->kind;
            exact &= kind != FILTER_REPLACE && kind != FILTER_DEFAULT;
        }
    }
    return exact;
}
