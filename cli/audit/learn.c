#include "cli/audit/learn.h"

#include "cli/audit/rule_source.h"
#include "cli/audit/search.h"
#include "cli/audit/spelling.h"
#include "cli/audit/verdict.h"
#include "cli/audit/words.h"

enum { EXAMPLES = 100, TRIED_ENTRIES = 6, MIN_SWAPPED_KEYS = 10 };

static void claims_collect(struct family *family, const struct examiner *x, GPtrArray *likely)
{
    g_ptr_array_set_size(family->claims, 0);
    for (guint i = 0; i < x->claims->len; i++) {
        const struct claim *claim = x->claims->pdata[i];
        const GPtrArray *tables = NULL;
        guint count = MIN(family->pending->len, EXAMPLES), fitting = 0;
        for (guint j = 0; j < count; j++) {
            const GPtrArray *own = claim_match(claim, family->pending->pdata[j]);
            tables = own ? own : tables;
            fitting += own != NULL;
        }
        if (!tables || (2 * fitting < count && claim->action->kind != ACTION_DELETE_MATCHING))
            continue;
        g_ptr_array_add(family->claims, (void *)claim);
        g_ptr_array_add(likely, tables->pdata[0]);
    }
}

/* Where the values tell nothing, keys that have rows only when two of their parts are swapped still do. */
static void swap_try(struct family *family, const struct table_search *search)
{
    struct source_table *root = family_root(family);
    source_table_fetch(root, search->database, search->entries);
    guint count = search->entries->len, filled = source_table_filled(root);
    for (guint i = 0; i < root->by.count * root->by.count && 10 * filled < 8 * count && count >= MIN_SWAPPED_KEYS;
         i++) {
        guint a = i / root->by.count, b = i % root->by.count;
        struct column_set from = root->from;
        from.at[a] = root->from.at[b];
        from.at[b] = root->from.at[a];
        struct source_table *swapped = a < b ? source_table_new(root->table, root->by, from) : NULL;
        if (swapped)
            source_table_fetch(swapped, search->database, search->entries);
        if (swapped && 20 * source_table_filled(swapped) >= 19 * count) {
            family_note(family, "only %u of %u keys name a row, but %u do with %s and %s swapped", filled, count,
                        source_table_filled(swapped), audit_column(root->table, root->by.at[a])->spec->name,
                        audit_column(root->table, root->by.at[b])->spec->name);
            family->verdict = FAMILY_WRONG;
            family->by_rule = false;
            family->sources->pdata[0] = swapped;
            source_table_free(root);
            family_learn_spelling(family, search->entries);
            return;
        }
        source_table_free(swapped);
    }
}

/* Returns the entries that were pending, if it has replaced them with keys made from rows. */
static GPtrArray *rule_root_add(struct family *family, const struct examiner *x)
{
    struct source_table *root = rule_source_new(family, x->schema);
    g_autoptr(GPtrArray) rendered = entries_new();
    GPtrArray *scanned = NULL;
    if (!root && (root = rule_source_render(family, x->schema, x->database, rendered))) {
        family_note(family,
                    "a filter or the lack of an index hides which row a key names, so only the keys of %u "
                    "sampled rows were looked for",
                    rendered->len);
        family->keys_from_rows = true;
        scanned = family->pending;
        family->pending = g_steal_pointer(&rendered);
    }
    if ((family->by_rule = root))
        g_ptr_array_add(family->sources, root);
    return scanned;
}

/* SKU-7 and AB-12 have different shapes, and yet are values of one column. Returns whether its shape has changed. */
static bool shape_widen(struct family *family)
{
    const struct source_table *root = family_root(family);
    for (guint i = 0; family->own_shape && !family->hashing && i < root->from.count; i++) {
        struct span span = shape_span(family->shape, root->from.at[i]);
        if (span.first == span.last)
            continue;
        struct key_shape *wide = key_shape_widen(family->shape, span);
        key_shape_free(family->own_shape);
        family->shape = family->own_shape = wide;
        return true;
    }
    return false;
}

static void family_absorb(struct family *family, struct family *other, const struct examiner *x)
{
    const struct source_table *root = family_root(family);
    const struct entry *first = other->pending->len ? other->pending->pdata[0] : NULL;
    if (other == family || other->learnt || other->claim || other->siblings || !first || !root->by.count ||
        !key_shape_parse(family->shape, text_from(first->name, 0), first->jdk, NULL))
        return;
    g_autoptr(GPtrArray) tried = entries_slice(other->pending, 0, TRIED_ENTRIES);
    for (guint i = 0; i < tried->len; i++) {
        family_parse(family, tried->pdata[i]);
        entry_forget(tried->pdata[i]);
        content_init(&((struct entry *)tried->pdata[i])->content); /* only its rows matter */
    }
    struct source_table *source = source_table_new(root->table, root->by, root->from);
    source_table_fetch(source, x->database, tried);
    for (guint i = 0; i < tried->len; i++)
        entry_forget(tried->pdata[i]);
    if (2 * source_table_filled(source) > tried->len)
        family_take_over(family, other);
    source_table_free(source);
}

static void sources_find(struct family *family, struct table_search *search)
{
    family->proven = family->by_rule && sources_extend(search, family->sources);
    if (family->keys_from_rows)
        return;
    if (!family->claim && search->deadline_ms && !family->hashing)
        family->hashing = hashing_find(family->shape, family->pending, search->schema, search->database);
    for (guint i = 0; family->hashing && i < search->entries->len; i++)
        family_parse(family, search->entries->pdata[i]);
    search->keyed = family->claim && family->shape->spans->len;
    g_autoptr(GPtrArray) found =
        family->proven ? sources_search_better(search, family_root(family)) : sources_search(search);
    if (found->len) {
        family->proven = true;
        family->by_rule = false;
        g_ptr_array_set_size(family->sources, 0);
        g_ptr_array_extend_and_steal(family->sources, g_steal_pointer(&found));
    } else if (family->by_rule && !family->proven) {
        swap_try(family, search);
    }
    family->timed_out = !family->proven && search->timed_out;
}

/* What an entry that holds a row is like. */
static void likeness_learn(struct family *family, const GPtrArray *entries)
{
    const struct source_table *root = family_root(family);
    g_autoptr(GPtrArray) holding = g_ptr_array_new();
    guint rowless = 0;
    family->one_row = true;
    for (guint i = 0; i < entries->len; i++) {
        const GPtrArray *rows = root->rows->pdata[i];
        family->one_row &= !rows || rows->len <= 1;
        rowless += rows && !rows->len;
        if (rows && rows->len && holding->len < EXAMPLES)
            g_ptr_array_add(holding, entries->pdata[i]);
    }
    family->common_words = words_in_common(holding);
    if (!family->by_rule && root->unique && 20 * rowless > entries->len)
        family_note(family, "%u of %u sampled keys name no row of %s", rowless, entries->len, root->table->table->name);
}

bool family_learn(struct family *family, const struct examiner *x, const GPtrArray *others, GError **error)
{
    g_autoptr(GPtrArray) likely = g_ptr_array_new();
    family->learnt = true;
    claims_collect(family, x, likely);
    if (family->claim && !claim_deletes(family->claim)) {
        family_note(family, "the rule changes these keys with `%s`, so they are not compared",
                    action_name(family->claim->action->kind));
        return true;
    }
    g_autoptr(GPtrArray) scanned = family->claim && !family->rule_failed ? rule_root_add(family, x) : NULL;
    g_autoptr(GPtrArray) batch = family_read(family, x, error);
    struct table_search search = {x->database, x->schema, family->shape,
                                  batch,       likely,    .deadline_ms = x->search_until_ms};
    if (batch && batch->len)
        sources_find(family, &search);
    if (batch && scanned && !family->proven) { /* the rule may name the wrong column */
        g_ptr_array_unref(family->pending);
        family->pending = g_steal_pointer(&scanned);
        family->rule_failed = true;
        family->by_rule = family->keys_from_rows = false;
        g_ptr_array_set_size(family->sources, 0);
        g_ptr_array_set_size(family->notes, 0);
        return family_learn(family, x, others, error);
    }
    if (family->proven && !family->by_rule && shape_widen(family)) {
        family->proven = false;
        g_ptr_array_set_size(family->sources, 0);
        return family_learn(family, x, others, error);
    }
    for (guint i = 0; family->proven && family->own_shape && i < others->len; i++)
        family_absorb(family, others->pdata[i], x);
    if (batch && family->proven && batch->len < MIN(family->pending->len, ENTRIES_A_BATCH)) {
        g_ptr_array_unref(batch);
        search.entries = batch = family_read(family, x, error);
    }
    if ((family->proven = batch && batch->len && family->proven && sources_learn(&search, family->sources))) {
        if (search.tied)
            family_note(family, "%s.%s has the same values, so make sure that this is the right table",
                        search.tied->table->db, search.tied->table->name);
        likeness_learn(family, batch);
        family_learn_spelling(family, batch);
        family_judge(family, x->schema->joins, batch);
    }
    if (batch && batch->len)
        g_ptr_array_set_size(family->examples, 0);
    for (guint i = 0; batch && i < batch->len; i++) {
        const struct entry *entry = batch->pdata[i];
        if (i < EXAMPLES && !family->keys_from_rows) {
            g_ptr_array_add(family->examples, entry_new(text_from(entry->key, 0)));
            family_parse(family, family->examples->pdata[i]);
        }
        entry_forget(batch->pdata[i]);
    }
    for (guint i = 0; i < family->sources->len; i++)
        source_table_release(family->sources->pdata[i]);
    return batch;
}
