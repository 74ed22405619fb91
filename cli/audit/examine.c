#include "cli/audit/examine.h"

#include "cli/audit/cache.h"
#include "cli/audit/compare.h"
#include "cli/audit/rule_source.h"
#include "cli/audit/search.h"
#include "cli/audit/verdict.h"

enum { EXAMPLES = 100, MIN_ROW_BYTES = 16, TRIED_ENTRIES = 6 };

static void values_parse(const struct family *family, struct entry *entry)
{
    if (family->rendered)
        return;
    g_clear_pointer(&entry->values, g_ptr_array_unref);
    entry->values = g_ptr_array_new_with_free_func(text_free);
    key_shape_parse(family->shape, text_from(entry->name, 0), entry->jdk, entry->values);
    while (entry->values->len < family->shape->spans->len)
        g_ptr_array_add(entry->values, g_string_new(NULL));
    if (family->hashing)
        hashing_undo(family->hashing, entry);
}

/* Reads up to a batch of the pending entries that are still there, and borrows them. The others are dropped. */
static GPtrArray *batch_read(struct family *family, const struct examiner *x, GError **error)
{
    g_autoptr(GPtrArray) batch = g_ptr_array_new();
    while (batch->len < ENTRIES_A_BATCH && batch->len < family->pending->len) {
        g_autoptr(GPtrArray) more = entries_slice(family->pending, batch->len, ENTRIES_A_BATCH - batch->len);
        if (!entries_read(x->target, more, x->cancel, error))
            return NULL;
        for (guint i = 0; i < more->len; i++) {
            struct entry *entry = more->pdata[i];
            values_parse(family, entry);
            if (entry->content.text)
                g_ptr_array_add(batch, entry);
            else
                g_ptr_array_remove_index(family->pending, batch->len);
        }
    }
    return g_steal_pointer(&batch);
}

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
    for (guint i = 0; i < root->by.count * root->by.count && 10 * filled < 8 * count; i++) {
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
            return;
        }
        source_table_free(swapped);
    }
}

static void rule_root_add(struct family *family, const struct examiner *x)
{
    struct source_table *root = rule_source_new(family, x->schema);
    g_autoptr(GPtrArray) rendered = entries_new();
    if (!root && (root = rule_source_render(family, x->schema, x->database, rendered))) {
        family_note(family,
                    "a filter or the lack of an index hides which row a key names, so only the keys of %u "
                    "sampled rows were looked for",
                    rendered->len);
        family->rendered = true;
        g_ptr_array_set_size(family->pending, 0);
        g_ptr_array_extend_and_steal(family->pending, g_steal_pointer(&rendered));
    }
    if ((family->by_rule = root))
        g_ptr_array_add(family->sources, root);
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
        values_parse(family, tried->pdata[i]);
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
    if ((family->proven = family->by_rule && sources_extend(search, family->sources)) || family->rendered)
        return;
    if (!family->claim && search->deadline_ms && !family->hashing)
        family->hashing = hashing_find(family->shape, family->pending, search->schema, search->database);
    for (guint i = 0; family->hashing && i < search->entries->len; i++)
        values_parse(family, search->entries->pdata[i]);
    g_autoptr(GPtrArray) found = sources_search(search);
    if ((family->proven = found->len)) {
        family->by_rule = false;
        g_ptr_array_set_size(family->sources, 0);
        g_ptr_array_extend_and_steal(family->sources, g_steal_pointer(&found));
    } else if (family->by_rule) {
        swap_try(family, search);
    }
    if (!family->proven && search->hurried && search->deadline_ms)
        family_note(family, "there was no time to try every table; `unstale audit --all` takes that time");
}

static void smallest_learn(struct family *family, const GPtrArray *entries)
{
    const struct source_table *root = family_root(family);
    family->smallest = SIZE_MAX;
    for (guint i = 0; i < entries->len; i++)
        if (root->rows->pdata[i] && ((GPtrArray *)root->rows->pdata[i])->len)
            family->smallest = MIN(family->smallest, ((struct entry *)entries->pdata[i])->content.size);
}

/* Finds the filter that makes a key's value of its row's, where the two differ. */
static void filter_learn(struct family *family, guint number, const GPtrArray *entries)
{
    const struct source_table *root = family_root(family);
    const struct audit_column *column = audit_column(root->table, root->by.at[number]);
    bool same = true, lower = true, upper = true, dashes = false;
    size_t width = SIZE_MAX;
    for (guint i = 0; i < entries->len; i++) {
        const GPtrArray *rows = root->rows->pdata[i];
        const GString *value = ((struct entry *)entries->pdata[i])->values->pdata[root->from.at[number]];
        if (!rows || !rows->len)
            continue;
        same &= bytes_equal(text_from(value, 0), row_value(rows, 0, root->by.at[number]));
        lower &= !strpbrk(value->str, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        upper &= !strpbrk(value->str, "abcdefghijklmnopqrstuvwxyz");
        dashes |= strchr(value->str, '-') != NULL;
        width = MIN(width, value->len);
    }
    char *out = family->filters[number];
    if (!same && column_is_padded(&column->declared))
        g_snprintf(out, sizeof family->filters[0], "|%s%s", dashes ? "uuid" : "hex", lower ? "" : "|upper");
    else if (!same && column->kind == KIND_NUMBER)
        g_snprintf(out, sizeof family->filters[0], "|pad(%zu)", width);
    else
        g_strlcpy(out, same ? "" : lower ? "|lower" : upper ? "|upper" : "", sizeof family->filters[0]);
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
    if (family->claim)
        rule_root_add(family, x);
    g_autoptr(GPtrArray) batch = batch_read(family, x, error);
    struct table_search search = {x->database, x->schema, family->shape,
                                  batch,       likely,    .deadline_ms = x->search_until_ms};
    if (batch && batch->len)
        sources_find(family, &search);
    if (family->proven && !family->by_rule && shape_widen(family)) {
        g_ptr_array_set_size(family->sources, 0);
        return family_learn(family, x, others, error);
    }
    for (guint i = 0; family->proven && family->own_shape && i < others->len; i++)
        family_absorb(family, others->pdata[i], x);
    if (family->proven && batch->len < MIN(family->pending->len, ENTRIES_A_BATCH)) {
        g_ptr_array_unref(batch);
        search.entries = batch = batch_read(family, x, error);
    }
    if (batch && family->proven && (family->proven = sources_learn(&search, family->sources))) {
        smallest_learn(family, batch);
        for (guint i = 0; i < family_root(family)->by.count; i++)
            filter_learn(family, i, batch);
        family_judge(family, x->schema->joins, batch);
    }
    for (guint i = 0; batch && i < batch->len; i++) {
        const struct entry *entry = batch->pdata[i];
        if (i < EXAMPLES && !family->rendered) {
            g_ptr_array_add(family->examples, entry_new(text_from(entry->key, 0)));
            values_parse(family, family->examples->pdata[i]);
        }
        entry_forget(batch->pdata[i]);
    }
    for (guint i = 0; i < family->sources->len; i++)
        source_table_release(family->sources->pdata[i]);
    return batch;
}

/* Applications also cache that a row does not exist, but in fewer bytes than a row takes. */
static bool holds_a_lost_row(const struct family *family, const struct entry *entry)
{
    return family->proven && family_root(family)->shown && rule_source_is_exact(family) &&
           entry->content.size >= MAX(MIN_ROW_BYTES, family->smallest / 4 * 3);
}

static bool is_rowless(const struct family *family, guint number)
{
    const struct source_table *root = family_root(family);
    const GPtrArray *rows = root->rows->pdata[number];
    return family->by_rule && root->unique && rows && !rows->len;
}

/* Sets the `doubt` of each. With `counts`, they are seen for the first time. */
static void entries_compare(struct family *family, const struct examiner *x, const GPtrArray *entries, bool counts)
{
    for (guint i = 0; i < entries->len; i++)
        ((struct entry *)entries->pdata[i])->doubt = 0;
    for (guint i = 0; i < family->sources->len; i++) {
        source_table_fetch(family->sources->pdata[i], x->database, entries);
        for (guint j = 0; !i && j < entries->len; j++) {
            struct entry *entry = entries->pdata[j];
            entry->doubt = is_rowless(family, j) && holds_a_lost_row(family, entry);
            family->rowless += counts && is_rowless(family, j);
            family->miscased += counts && entry_is_miscased(family, entry, j);
        }
        source_table_check(family->sources->pdata[i], entries);
    }
    for (guint i = 0; i < entries->len; i++) {
        struct entry *entry = entries->pdata[i];
        entry->doubt = entry->doubt ? (entry->doubt * 31 + entry->content.digest) | 1 : 0;
    }
    for (guint i = 0; i < family->sources->len; i++)
        source_table_release(family->sources->pdata[i]);
}

/* product:7:en and product:7:fr name one row, but only one of them may hold its text. */
static struct variant *variant_of(const struct family *family, const struct entry *entry)
{
    uint64_t digest = 0;
    for (guint i = 0; !family->by_rule && !family_root(family)->partial && i < family->shape->spans->len; i++) {
        struct span span = shape_span(family->shape, i);
        if (span.first == span.last && !family_uses_token(family, span.first))
            digest = digest * 31 + bytes_hash(text_from(entry->values->pdata[i], 0));
    }
    struct variant *variant = g_hash_table_lookup(family->variants, &digest);
    if (!variant)
        g_hash_table_add(family->variants, variant = g_memdup2(&(struct variant){.digest = digest}, sizeof *variant));
    return variant;
}

static bool has_comparable_column(const struct family *family)
{
    bool comparable = false;
    for (guint i = 0; family->proven && i < family->sources->len; i++) {
        const struct source_table *source = family->sources->pdata[i];
        for (guint column = 0; column <= count_column(source); column++)
            comparable |= source->evidence[column].comparable;
    }
    return comparable && family->verdict != FAMILY_UNKNOWN;
}

bool family_check(struct family *family, const struct examiner *x, GError **error)
{
    bool comparable = has_comparable_column(family);
    if (!comparable && !(family->by_rule && family_root(family)->by.count)) {
        g_ptr_array_set_size(family->pending, 0);
        return true;
    }
    g_autoptr(GPtrArray) batch = batch_read(family, x, error);
    if (!batch)
        return false;
    entries_compare(family, x, batch, true);
    family->checked += comparable ? batch->len : 0;
    for (guint i = 0; comparable && i < batch->len; i++) {
        struct entry *entry = batch->pdata[i];
        struct variant *variant = variant_of(family, entry);
        variant->checked++;
        variant->doubted += entry->doubt != 0;
        entry_forget(entry);
        if (entry->doubt)
            g_ptr_array_add(family->suspects, g_steal_pointer(&family->pending->pdata[i]));
    }
    g_ptr_array_remove_range(family->pending, 0, batch->len);
    return true;
}

bool family_recheck(struct family *family, const struct examiner *x, GError **error)
{
    g_autoptr(GPtrArray) suspects = g_steal_pointer(&family->suspects);
    family->suspects = entries_new();
    for (guint first = 0; first < suspects->len; first += ENTRIES_A_BATCH) {
        g_autoptr(GPtrArray) batch = entries_slice(suspects, first, ENTRIES_A_BATCH);
        uint64_t doubts[ENTRIES_A_BATCH] = {0};
        for (guint i = 0; i < batch->len; i++)
            doubts[i] = ((struct entry *)batch->pdata[i])->doubt;
        if (!entries_read(x->target, batch, x->cancel, error))
            return false;
        entries_compare(family, x, batch, false);
        for (guint i = 0; i < batch->len; i++) {
            struct entry *entry = batch->pdata[i];
            const struct variant *variant = variant_of(family, entry);
            bool same = entry->content.text && entry->doubt == doubts[i];
            entry_forget(entry);
            if (same && (g_hash_table_size(family->variants) == 1 || 5 * variant->doubted <= variant->checked))
                g_ptr_array_add(family->suspects, g_steal_pointer(&suspects->pdata[first + i]));
        }
    }
    return true;
}
