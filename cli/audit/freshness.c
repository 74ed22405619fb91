#include "cli/audit/freshness.h"

#include "cli/audit/cache.h"
#include "cli/audit/compare.h"
#include "cli/audit/rule_source.h"
#include "cli/audit/verdict.h"

enum { MIN_ROW_BYTES = 16 };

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
    g_autoptr(GPtrArray) batch = family_read(family, x, error);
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
