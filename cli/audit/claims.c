#include "cli/audit/claims.h"

#include "invalidator/rules/include.h"
#include "invalidator/rules/planner.h"

void claimed_row_init(struct claimed_row *claimed, const struct rule *rule, const struct include *include,
                      const struct table *table, const struct audit_table *columns, const struct bytes *row)
{
    claimed->image = (struct image){claimed->slots, 0, claimed->columns, row ? claimed->cells : NULL, claimed->cells};
    claimed->count = rule->scope.slot_names->len;
    for (guint i = 0; i < claimed->count; i++) {
        const char *name = slot_column(rule, i);
        bool own = (include ? include->slots : ~rule->included_slots) >> i & 1;
        const struct column_spec *spec = own ? table_find(table, name, false) : NULL;
        int column = row && own ? audit_column_find(columns, name) : -1;
        int from = column < 0 ? FROM_UNKNOWN : (int)i;
        claimed->slots[i] = (struct slot){{from, from}, NULL, spec ? *spec : (struct column_spec){0}};
        if (!include && rule->group_slots >> i & 1)
            claimed->slots[i] = (struct slot){{FROM_TABLE_NAME, FROM_TABLE_NAME},
                                              .text = rule_group(rule, table->db, table->name, name)};
        claimed->columns[i] = (struct column){name, TYPE_VARCHAR, .charset = charset_by_name("binary")};
        struct bytes value = column < 0 ? (struct bytes){0} : row[column];
        claimed->cells[i] = (struct cell){value.data, (uint32_t)value.size, value.data ? CELL_VALUE : CELL_NULL};
    }
}

void claimed_row_clear(struct claimed_row *claimed)
{
    for (guint i = 0; i < claimed->count; i++)
        g_free(claimed->slots[i].text);
}

static void tokens_add(struct key_shape *shape, const struct template *template, bool glob, const struct image *image)
{
    for (guint i = 0; i < template->parts->len; i++) {
        const struct part *part = &g_array_index(template->parts, struct part, i);
        if (part->let && !part->filters) {
            tokens_add(shape, part->let, false, image);
            continue;
        }
        g_autoptr(GString) start = part->literal && glob ? glob_start(text_from(part->literal, 0)) : NULL;
        if (part->literal && (!glob || start->len == part->literal->len)) {
            key_shape_add(shape, TOKEN_FIXED, text_from(part->literal, 0), NULL);
            continue;
        }
        g_autoptr(GArray) alone = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *part), part, 1);
        g_auto(Shape) own = shape_new();
        template_shape(&(struct template){.parts = alone}, image, glob, FREE_TEXT, &own);
        g_string_replace(own.regex, FREE_TEXT, "(?:[a-z]+://.*|" FREE_TEXT ")", 0);
        key_shape_add(shape, TOKEN_TEXT, text_from(own.regex, 0), part);
    }
}

static struct key_shape *claim_shape_new(const struct claim *claim, const struct table *table)
{
    struct claimed_row unknown;
    claimed_row_init(&unknown, claim->rule, NULL, table, NULL, NULL);
    claimed_row_clear(&unknown);
    for (guint i = 0; i < unknown.count; i++) /* one shape serves every table of the rule */
        unknown.slots[i] = (struct slot){{FROM_UNKNOWN, FROM_UNKNOWN}, NULL, unknown.slots[i].spec};
    struct key_shape *shape = key_shape_new(claim->keyspace->jdk);
    key_shape_add(shape, TOKEN_FIXED, claim->keyspace->prefix, NULL);
    tokens_add(shape, claim->template, claim->action->kind == ACTION_DELETE_MATCHING, &unknown.image);
    if (!key_shape_seal(shape))
        g_clear_pointer(&shape, key_shape_free);
    return shape;
}

static bool is_group(const struct claim *claim, const struct part *part)
{
    return part && !part->literal && !part->let && claim->rule->group_slots >> part->slot & 1;
}

static char *table_groups(const struct claim *claim, const struct table *table)
{
    GString *text = g_string_new(NULL);
    struct claimed_row named;
    claimed_row_init(&named, claim->rule, NULL, table, NULL, NULL);
    for (guint i = 0; i < claim->shape->tokens->len; i++) {
        const struct part *part = shape_token(claim->shape, i)->part;
        g_autoptr(GArray) alone =
            g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *part), part, is_group(claim, part));
        if (alone->len && template_render(&(struct template){.parts = alone}, &named.image, text) == VALUE_KNOWN)
            text_add_char(text, '\n');
    }
    claimed_row_clear(&named);
    text_end(text);
    return g_string_free(text, FALSE);
}

const GPtrArray *claim_match(const struct claim *claim, const struct entry *entry)
{
    g_autoptr(GPtrArray) values = claim->rule->group_slots ? g_ptr_array_new_with_free_func(text_free) : NULL;
    if (!key_shape_parse(claim->shape, text_from(entry->name, 0), entry->jdk, values))
        return NULL;
    g_autoptr(GString) groups = g_string_new(NULL);
    for (guint i = 0; values && i < values->len; i++)
        if (is_group(claim, shape_token(claim->shape, shape_span(claim->shape, i).first)->part))
            g_string_append_printf(groups, "%s\n", ((GString *)values->pdata[i])->str);
    return g_hash_table_lookup(claim->tables, groups->str);
}

static void claim_free(void *pointer)
{
    g_autofree struct claim *claim = pointer;
    key_shape_free(claim->shape);
    g_hash_table_unref(claim->tables);
}

static void claim_add(GPtrArray *claims, struct claim claim, const GPtrArray *tables)
{
    if (!tables->len || !(claim.shape = claim_shape_new(&claim, tables->pdata[0])))
        return;
    claim.tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < tables->len; i++) {
        g_autofree char *groups = table_groups(&claim, tables->pdata[i]);
        GPtrArray *list = g_hash_table_lookup(claim.tables, groups);
        if (!list)
            g_hash_table_insert(claim.tables, g_steal_pointer(&groups), list = g_ptr_array_new());
        g_ptr_array_add(list, tables->pdata[i]);
    }
    g_ptr_array_add(claims, g_memdup2(&claim, sizeof claim));
}

/* More fixed text comes first, and at a tie a counter or a tag. A glob comes last, since it may take many families. */
static long specificity(const struct claim *claim)
{
    long fixed = 0;
    for (guint i = 0; i < claim->shape->tokens->len; i++)
        fixed += shape_token(claim->shape, i)->kind == TOKEN_FIXED ? (long)shape_token(claim->shape, i)->text->len : 0;
    return claim->action->kind == ACTION_DELETE_MATCHING ? -1 : 2 * fixed + !claim_deletes(claim);
}

static int claims_order(const void *a, const void *b)
{
    long difference = specificity(*(const struct claim *const *)b) - specificity(*(const struct claim *const *)a);
    return (difference > 0) - (difference < 0);
}

GPtrArray *claims_new(const struct ruleset *rules, const struct catalog *catalog, uint64_t targets)
{
    g_autoptr(GPtrArray) all = catalog_list(catalog),
                         by_rule = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    while (by_rule->len < rules->count)
        g_ptr_array_add(by_rule, g_ptr_array_new());
    for (guint i = 0; i < all->len; i++) {
        const struct table *table = all->pdata[i];
        g_autoptr(GPtrArray) matched = ruleset_match(rules, table->db, table->name, catalog->fold_case);
        for (guint j = 0; table->access && !table->view && j < matched->len; j++)
            g_ptr_array_add(by_rule->pdata[((struct rule *)matched->pdata[j])->index], (void *)table);
    }
    GPtrArray *claims = g_ptr_array_new_with_free_func(claim_free);
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        for (guint i = 0; i < rule->actions->len * rule->targets->len; i++) {
            const struct action *action = &g_array_index(rule->actions, struct action, i / rule->targets->len);
            int target = g_array_index(rule->targets, int, i % rule->targets->len);
            for (guint j = 0; targets >> target & 1 && action->kind != ACTION_PUBLISH && j < action->keys->len; j++)
                claim_add(claims,
                          (struct claim){rule, action, action->keys->pdata[j], .keyspace = &rules->keyspaces[target]},
                          by_rule->pdata[rule->index]);
        }
    }
    g_ptr_array_sort(claims, claims_order);
    return claims;
}

static enum removal image_removal(const struct claim *claim, const struct image *image, const struct entry *entry)
{
    g_autoptr(GString) key = g_string_new(NULL);
    if (!conditions_pass(claim->rule->conditions, image, key))
        return REMOVES_NOTHING;
    key->len = 0;
    text_add(key, claim->keyspace->prefix);
    bool glob = claim->action->kind == ACTION_DELETE_MATCHING;
    if (!glob && template_render(claim->template, image, key) == VALUE_KNOWN)
        return g_string_equal(key, entry->name)                       ? REMOVES_KEY
               : text_equal_caseless(text_end(key), entry->name->str) ? REMOVES_OTHER_CASE
                                                                      : REMOVES_OTHER_KEYS;
    g_auto(Shape) shape = shape_new();
    shape_add_literal(&shape, claim->keyspace->prefix);
    g_autoptr(KeyRegex) regex = template_shape(claim->template, image, glob, ANY_TEXT, &shape)
                                    ? key_regex_new(text_from(shape.regex, 0), true, NULL)
                                    : NULL;
    return key_regex_test(regex, text_from(entry->name, 0)) == MATCH_YES ? REMOVES_KEY : REMOVES_OTHER_KEYS;
}

enum removal claim_removal(const struct claim *claim, const struct table *table, const struct audit_table *columns,
                           const struct bytes *row, const struct entry *entry)
{
    struct claimed_row claimed;
    claimed_row_init(&claimed, claim->rule, NULL, table, columns, row);
    enum removal removal = image_removal(claim, &claimed.image, entry);
    claimed_row_clear(&claimed);
    return removal;
}
