#include "cli/audit/sorter.h"

#include "cli/audit/grouping.h"

enum { GROUPED_AT_ONCE = 20000, MAX_FAMILIES = 5000 };

void sorter_init(struct sorter *sorter, int target, const GPtrArray *claims, GPtrArray *families)
{
    *sorter = (struct sorter){
        target,
        claims,
        families,
        G_MAXUINT,
        .by_tables = g_hash_table_new(NULL, NULL),
        .by_start = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        .rest = entries_new()};
}

void sorter_clear(struct sorter *sorter)
{
    g_hash_table_unref(sorter->by_tables);
    g_hash_table_unref(sorter->by_start);
    g_ptr_array_unref(sorter->rest);
}

static void family_take(const struct sorter *sorter, struct family *family, struct entry *entry)
{
    family->keys++;
    if (family->pending->len < sorter->max_pending && !family->keys_from_rows)
        g_ptr_array_add(family->pending, entry);
    else
        entry_free(entry);
}

static char *start_of(const char *name)
{
    size_t size = 0;
    while (g_ascii_isalpha(name[size]))
        size++;
    return g_strndup(name, size);
}

static guint text_tokens(const struct key_shape *shape)
{
    guint count = 0;
    for (guint i = 0; i < shape->tokens->len; i++)
        count += shape_token(shape, i)->kind >= TOKEN_TEXT;
    return count;
}

static void on_shape(void *pointer, struct key_shape *shape, const GPtrArray *entries)
{
    struct sorter *sorter = pointer;
    if (sorter->families->len >= MAX_FAMILIES) {
        sorter->ungrouped += entries->len;
        key_shape_free(shape);
        return;
    }
    struct family *family = family_new(sorter->target, shape, NULL, NULL);
    g_ptr_array_add(sorter->families, family);
    for (guint i = 0; i < entries->len; i++)
        family_take(sorter, family, entry_new(text_from(((struct entry *)entries->pdata[i])->key, 0)));
    g_autofree char *text = key_shape_text(shape), *start = start_of(text);
    GPtrArray *list = g_hash_table_lookup(sorter->by_start, start);
    if (!list)
        g_hash_table_insert(sorter->by_start, g_steal_pointer(&start), list = g_ptr_array_new());
    guint at = 0; /* a text also takes numbers and fixed words, so shapes with fewer texts go first */
    while (at < list->len && text_tokens(((struct family *)list->pdata[at])->shape) <= text_tokens(shape))
        at++;
    g_ptr_array_insert(list, (gint)at, family);
}

void sorter_finish(struct sorter *sorter)
{
    keys_group(sorter->rest, on_shape, sorter);
    g_ptr_array_set_size(sorter->rest, 0);
}

/* Sets *matched if only a glob takes the key. */
static struct family *claimed_family(struct sorter *sorter, const struct entry *entry, bool *matched)
{
    for (guint i = 0; i < sorter->claims->len; i++) {
        const struct claim *claim = sorter->claims->pdata[i];
        const GPtrArray *tables = claim_match(claim, entry);
        if (!tables)
            continue;
        if ((*matched = claim->action->kind == ACTION_DELETE_MATCHING))
            return NULL;
        struct family *family = g_hash_table_lookup(sorter->by_tables, tables);
        if (!family) {
            g_ptr_array_add(sorter->families, family = family_new(sorter->target, NULL, claim, tables));
            g_hash_table_insert(sorter->by_tables, (void *)tables, family);
        }
        return family;
    }
    return NULL;
}

static struct family *shaped_family(const struct sorter *sorter, const struct entry *entry, const char *start)
{
    const GPtrArray *list = g_hash_table_lookup(sorter->by_start, start);
    for (guint i = 0; list && i < list->len; i++) {
        struct family *family = list->pdata[i];
        if (family->keys && key_shape_parse(family->shape, text_from(entry->name, 0), entry->jdk, NULL))
            return family;
    }
    return start[0] ? shaped_family(sorter, entry, "") : NULL;
}

void sorter_add(struct sorter *sorter, struct entry *entry)
{
    bool matched = false;
    struct family *family = claimed_family(sorter, entry, &matched);
    if (!family && !matched && sorter->rules_only) {
        entry_free(entry);
        return;
    }
    g_autofree char *start = family ? NULL : start_of(entry->name->str);
    if (family || (family = shaped_family(sorter, entry, start)))
        family_take(sorter, family, entry);
    else
        g_ptr_array_add(sorter->rest, entry);
    if (sorter->rest->len == GROUPED_AT_ONCE)
        sorter_finish(sorter);
}
