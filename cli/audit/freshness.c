#include "cli/audit/freshness.h"

#include "cli/audit/cache.h"
#include "cli/audit/mismatch.h"
#include "cli/audit/rule_source.h"
#include "cli/audit/verdict.h"
#include "cli/audit/words.h"

enum { MIN_VARIANT_ENTRIES = 5, MAX_VARIANTS = 1000 };

/* Two templates can have one shape, as user:<login> and user:<email> do. True also if that cannot be told. */
static bool is_anothers(const struct family *family, const struct examiner *x, const struct entry *entry)
{
    bool found = false;
    for (guint i = 0; !found && i < x->claims->len; i++) {
        const struct claim *claim = x->claims->pdata[i];
        const GPtrArray *tables =
            claim != family->claim && claim->action->kind != ACTION_DELETE_MATCHING ? claim_match(claim, entry) : NULL;
        if (!tables)
            continue;
        g_autoptr(GPtrArray) copies = entries_new();
        struct family *other = family_new(family->target, NULL, claim, tables);
        struct source_table *source = rule_source_new(other, x->schema);
        g_ptr_array_add(copies, entry_new(text_from(entry->key, 0)));
        family_parse(other, copies->pdata[0]);
        content_init(&((struct entry *)copies->pdata[0])->content); /* only its rows matter */
        if (source)
            source_table_fetch(source, x->database, copies);
        found = !source || !source->rows->pdata[0] || source_table_filled(source);
        source_table_free(source);
        family_free(other);
    }
    return found;
}

/* Applications also cache that there is no such row, but not in the form of a row. */
static void rowless_judge(struct family *family, const struct examiner *x, struct entry *entry, guint number,
                          bool counts)
{
    const struct source_table *root = family_root(family);
    const GPtrArray *rows = root->rows->pdata[number];
    if (!family->by_rule || !root->by.count || !(root->unique || family->one_row) || !rows || rows->len ||
        is_anothers(family, x, entry))
        return;
    family->rowless += counts;
    entry->mismatch = family->proven && root->shown && rule_source_is_exact(family) &&
                      words_resemble(&entry->content, family->common_words);
    entry->compared = entry->mismatch;
}

/* Sets the `mismatch` of each. With `counts`, they are seen for the first time. */
static void entries_compare(struct family *family, const struct examiner *x, const GPtrArray *entries, bool counts)
{
    for (guint i = 0; i < entries->len; i++)
        ((struct entry *)entries->pdata[i])->mismatch = 0;
    for (guint i = 0; i < family->sources->len; i++) {
        source_table_fetch(family->sources->pdata[i], x->database, entries);
        for (guint j = 0; !i && j < entries->len; j++) {
            rowless_judge(family, x, entries->pdata[j], j, counts);
            family->miscased += counts && entry_is_miscased(family, entries->pdata[j], j);
        }
        source_table_check(family->sources->pdata[i], entries);
    }
    for (guint i = 0; i < entries->len; i++) {
        struct entry *entry = entries->pdata[i];
        entry->mismatch = entry->mismatch ? (entry->mismatch * 31 + entry->content.digest) | 1 : 0;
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
    digest = g_hash_table_size(family->variants) < MAX_VARIANTS || g_hash_table_contains(family->variants, &digest)
                 ? digest
                 : 0;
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
    g_autoptr(GPtrArray) batch = family_read(family, x, error);
    if (!batch)
        return false;
    entries_compare(family, x, batch, true);
    family->read += batch->len;
    for (guint i = 0; comparable && i < batch->len; i++) {
        struct entry *entry = batch->pdata[i];
        struct variant *variant = variant_of(family, entry);
        bool compared = entry->compared && !entry->content.cut;
        family->checked += compared;
        variant->checked += compared;
        variant->mismatched += compared && entry->mismatch;
        entry_forget(entry);
        if (compared && entry->mismatch)
            g_ptr_array_add(family->suspects, g_steal_pointer(&family->pending->pdata[i]));
    }
    g_ptr_array_remove_range(family->pending, 0, batch->len);
    return true;
}

/* Variants with few keys each, such as timestamps, count as one. */
static struct variant rare_variants_sum(const struct family *family)
{
    struct variant sum = {0};
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, family->variants); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct variant *variant = pointer;
        sum.checked += variant->checked < MIN_VARIANT_ENTRIES ? variant->checked : 0;
        sum.mismatched += variant->checked < MIN_VARIANT_ENTRIES ? variant->mismatched : 0;
    }
    return sum;
}

bool family_recheck(struct family *family, const struct examiner *x, GError **error)
{
    g_autoptr(GPtrArray) suspects = g_steal_pointer(&family->suspects);
    struct variant rare = rare_variants_sum(family);
    family->suspects = entries_new();
    for (guint first = 0; first < suspects->len; first += ENTRIES_A_BATCH) {
        g_autoptr(GPtrArray) batch = entries_slice(suspects, first, ENTRIES_A_BATCH);
        uint64_t mismatches[ENTRIES_A_BATCH] = {0};
        for (guint i = 0; i < batch->len; i++)
            mismatches[i] = ((struct entry *)batch->pdata[i])->mismatch;
        if (!entries_read(x->target, batch, x->cancel, error))
            return false;
        entries_compare(family, x, batch, false);
        for (guint i = 0; i < batch->len; i++) {
            struct entry *entry = batch->pdata[i];
            const struct variant *variant = variant_of(family, entry);
            variant = variant->checked < MIN_VARIANT_ENTRIES ? &rare : variant;
            bool same = entry->content.text && entry->mismatch == mismatches[i];
            entry_forget(entry);
            if (same && (g_hash_table_size(family->variants) == 1 || 5 * variant->mismatched <= variant->checked))
                g_ptr_array_add(family->suspects, g_steal_pointer(&suspects->pdata[first + i]));
        }
    }
    return true;
}
