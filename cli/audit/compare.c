#include "cli/audit/compare.h"

#include "cli/audit/column_view.h"
#include "cli/audit/mismatch.h"
#include "cli/audit/replaced.h"

#include <math.h>

enum { DISTINCTIVE_BYTES = 6, MIN_COMPARED_ENTRIES = 5, CONTROL_ROWS = 3, EXCERPT_SLACK = 16, ENOUGH_DISTINCTIVE = 8 };
/* Hundreds of columns are tried for each family, so chance must be this unlikely: about 1 in 160,000. */
static const double MIN_LOG_ODDS = 12;
static const double NEARLY_ALL = 0.8, MOST = 0.6, SOME = 0.35, FEW = 0.1;

static bool is_explained(const struct entry *entry, struct bytes value)
{
    return g_hash_table_contains(entry->explained, &value);
}

/* A number counts only where no other digit touches it. */
static bool is_inside(struct bytes value, enum value_kind kind, struct bytes other)
{
    const uint8_t *end = other.data + other.size;
    for (const uint8_t *at = other.data;
         other.size > value.size && (at = memmem(at, (size_t)(end - at), value.data, value.size)); at++)
        if (kind != KIND_NUMBER || ((at == other.data || !g_ascii_isdigit(at[-1])) &&
                                    (at + value.size == end || !g_ascii_isdigit(at[value.size]))))
            return true;
    return false;
}

static bool equals_another(const struct column_view *view, const struct bytes *row)
{
    for (guint i = 0; i < view->cells; i++)
        if (i != view->cell && bytes_equal(row[i], row[view->cell]))
            return true;
    return false;
}

/* A city is in an entry that shows an address, and a 3 in one that shows "Brand 3". Yet their columns are not. */
static bool is_inside_another(const struct column_view *view, const struct bytes *row, const struct entry *entry)
{
    for (guint i = 0; view->kind == KIND_TEXT && i < view->cells; i++)
        if (is_inside(row[view->cell], KIND_TEXT, row[i]) &&
            content_find(&entry->content, KIND_TEXT, row[i]) > PRESENCE_ABSENT)
            return true;
    GHashTableIter iter;
    void *other = NULL;
    for (g_hash_table_iter_init(&iter, entry->explained); g_hash_table_iter_next(&iter, &other, NULL);)
        if (is_inside(row[view->cell], view->kind, *(struct bytes *)other))
            return true;
    return false;
}

struct tally {
    unsigned entries, all, any; /* entries that could be judged; that have all the values; that have one */
    unsigned values, found, whole;
    unsigned alone, found_alone; /* values that no other column of their row has */
    size_t bytes, longest;
};

/* Looks for the values of one entry's rows in that entry, or in another. */
static void tally_add(struct tally *tally, const struct column_view *view, guint owner, guint number,
                      GHashTable *distinctive)
{
    const GPtrArray *rows = view->rows->pdata[owner];
    const struct entry *entry = view->entries->pdata[number];
    unsigned values = 0, found = 0;
    for (guint i = 0; rows && entry->content.text && i < rows->len; i++) {
        struct bytes *value = (struct bytes *)rows->pdata[i] + view->cell;
        enum presence presence = is_explained(view->entries->pdata[owner], *value) || is_explained(entry, *value)
                                     ? PRESENCE_UNKNOWN
                                     : value_find(view, entry, *value);
        bool spelled = view->kind == KIND_NUMBER && presence == PRESENCE_WHOLE && !entry->content.binary;
        if ((presence == PRESENCE_INSIDE || spelled) && owner == number &&
            is_inside_another(view, rows->pdata[i], entry))
            continue;
        values += presence != PRESENCE_UNKNOWN;
        bool alone = presence != PRESENCE_UNKNOWN && owner == number && !equals_another(view, rows->pdata[i]);
        tally->alone += alone;
        if (presence <= PRESENCE_ABSENT)
            continue;
        tally->found_alone += alone;
        found++;
        tally->whole += presence == PRESENCE_WHOLE || value->size >= MAX_WHOLE_CHARACTERS;
        tally->bytes += value->size;
        tally->longest = MAX(tally->longest, value->size);
        if (distinctive && view->kind == KIND_TEXT && value->size >= DISTINCTIVE_BYTES &&
            g_hash_table_size(distinctive) < ENOUGH_DISTINCTIVE)
            g_hash_table_add(distinctive, value);
    }
    tally->entries += values > 0;
    tally->all += values && found == values;
    tally->any += found > 0;
    tally->values += values;
    tally->found += found;
}

static struct tally own_tally(const struct column_view *view, GHashTable *distinctive)
{
    struct tally tally = {0};
    for (guint i = 0; i < view->entries->len; i++)
        tally_add(&tally, view, i, i, distinctive);
    return tally;
}

static bool all_have_the_same_rows(const GPtrArray *lists)
{
    const GPtrArray *first = NULL;
    for (guint i = 0; i < lists->len; i++) {
        const GPtrArray *rows = lists->pdata[i];
        first = first || !rows || !rows->len ? first : rows;
        if (rows && rows->len && (rows->len != first->len || rows->pdata[0] != first->pdata[0]))
            return false;
    }
    return true;
}

/*
 * What chance alone finds: each entry's values, looked for in two other entries. `changed` counts only values that the
 * other entry's own rows lack, and so tells how often a change would go unnoticed.
 */
static struct tally chance_tally(const struct column_view *view, struct tally *changed)
{
    struct tally tally = {0};
    guint count = all_have_the_same_rows(view->rows) ? 0 : view->entries->len;
    for (guint i = 0; i < count; i++) {
        const GPtrArray *rows = view->rows->pdata[i];
        guint next = (i + 1) % count;
        tally_add(&tally, view, i, next, NULL);
        if (count > 3)
            tally_add(&tally, view, i, (i + count / 2) % count, NULL);
        const struct entry *other = view->entries->pdata[next];
        for (guint j = 0; rows && other->content.text && j < MIN(rows->len, CONTROL_ROWS); j++) {
            struct bytes value = row_value(rows, j, view->cell);
            if (!value.size || rows_count(view->rows->pdata[next], view->cell, value))
                continue;
            changed->values++;
            changed->found += value_find(view, other, value) > PRESENCE_ABSENT;
        }
    }
    return tally;
}

static double log_odds(unsigned found, unsigned entries, double chance)
{
    double own = (double)found / entries;
    return own <= chance
               ? 0
               : found * log(own / chance) + (found < entries ? (entries - found) * log((1 - own) / (1 - chance)) : 0);
}

static double chance_of(unsigned found, unsigned tries)
{
    return (found + 1.0) / (tries + 2);
}

static bool beats_chance(unsigned found, unsigned entries, unsigned chance_found, unsigned chances, guint distinctive)
{
    double own = entries ? (double)found / entries : 0, chance = chance_of(chance_found, chances);
    if (own < MOST)
        return false;
    if (!chance_found && distinctive >= (chances ? 2 : 3))
        return true;
    return chances && log_odds(found, entries, chance) >= MIN_LOG_ODDS && (own - chance >= 0.4 || own >= 0.97);
}

/* Whether a value is mostly that of one row. */
static bool values_differ(const struct column_view *view)
{
    unsigned values = 0, distinct = 0;
    for (guint i = 0; i < view->rows->len && values < SAMPLED_ROWS; i++) {
        const GPtrArray *rows = view->rows->pdata[i];
        g_autoptr(GHashTable) seen = g_hash_table_new(bytes_table_hash, bytes_table_equal);
        for (guint j = 0; rows && j < rows->len; j++, values++)
            distinct += g_hash_table_add(seen, (struct bytes *)rows->pdata[j] + view->cell);
    }
    return distinct >= NEARLY_ALL * values;
}

static bool is_excerpted(const struct column_view *view)
{
    for (guint i = 0; view->kind == KIND_TEXT && i < view->entries->len; i++) {
        const GPtrArray *rows = view->rows->pdata[i];
        const struct entry *entry = view->entries->pdata[i];
        for (guint j = 0; rows && j < rows->len; j++) {
            struct bytes value = row_value(rows, j, view->cell);
            if (value.size > view->evidence->longest &&
                content_has_excerpt(&entry->content, value, value.size <= view->evidence->longest + EXCERPT_SLACK))
                return true;
        }
    }
    return false;
}

/* Returns whether it could tell which of an entry's rows are in it. */
static bool column_learn(const struct column_view *view)
{
    struct column_evidence *e = view->evidence;
    *e = (struct column_evidence){.identifies = e->identifies};
    struct tally own = view->kind == KIND_NONE ? (struct tally){0} : own_tally(view, NULL), changed = {0};
    e->entries = own.entries;
    /* updated_at may mostly equal created_at. Where the two differ shows which of them is in the entries. */
    if (!own.found || (2 * own.found_alone < own.alone && 2 * own.found_alone < own.found))
        return false;
    e->whole = own.whole >= (1 - FEW) * own.found;
    e->longest = own.longest;
    e->excerpted = own.found < own.values && is_excerpted(view);
    g_autoptr(GHashTable) texts = g_hash_table_new(bytes_table_hash, bytes_table_equal);
    own = own_tally(view, texts);
    struct tally chance = chance_tally(view, &changed);
    bool differ = values_differ(view);
    guint distinctive = chance.entries || differ ? g_hash_table_size(texts) : 0;
    bool telling = changed.values ? changed.found <= FEW * changed.values : view->kind == KIND_TEXT;
    e->entries = own.entries;
    e->found = own.all;
    e->bytes = own.bytes;
    e->promising =
        2 * own.any >= own.entries && (!chance.entries || own.found * chance.values > chance.found * own.values);
    e->shown = e->identifies || beats_chance(own.all, own.entries, chance.all, chance.entries, distinctive);
    e->comparable = e->shown && (telling || (changed.values && changed.found <= SOME * changed.values)) &&
                    own.entries >= MIN_COMPARED_ENTRIES && own.all >= NEARLY_ALL * own.entries;
    e->partly = telling && chance.entries && own.all && own.all >= FEW * own.entries &&
                own.all < NEARLY_ALL * own.entries &&
                log_odds(own.all, own.entries, chance_of(chance.all, chance.entries)) >= MIN_LOG_ODDS;
    return differ && telling && beats_chance(own.any, own.entries, chance.any, chance.entries, distinctive);
}

/* One row's number is often another's too, so numbers identify rows only where no text does. */
static void identifiers_narrow(const struct source_table *source)
{
    bool text = false;
    for (guint column = 0; column < count_column(source); column++)
        text |= source->evidence[column].identifies && audit_column(source->table, column)->kind == KIND_TEXT;
    for (guint column = 0; text && column < count_column(source); column++)
        source->evidence[column].identifies &= audit_column(source->table, column)->kind == KIND_TEXT;
}

void source_table_learn(struct source_table *source, const GPtrArray *entries)
{
    bool several = false, complete = false;
    for (guint i = 0; i < entries->len; i++)
        several |= source->rows->pdata[i] && ((GPtrArray *)source->rows->pdata[i])->len > 1;
    source->partial = source->shown = false;
    for (guint column = 0; column <= count_column(source); column++) {
        struct column_view view = column_view_of(source, entries, column);
        view.evidence->identifies = false;
        view.evidence->identifies = column_learn(&view) && several && column < count_column(source);
        source->partial |= view.evidence->identifies;
        complete |= view.evidence->identifies &&
                    view.evidence->found >= (source->paged ? 1 : NEARLY_ALL) * view.evidence->entries;
    }
    source->partial &= !complete;
    identifiers_narrow(source);
    unidentified_drop(source, entries, false);
    for (guint column = 0; column <= count_column(source); column++) {
        struct column_view view = column_view_of(source, entries, column);
        view.evidence->identifies &= source->partial;
        if (source->partial && column < count_column(source))
            column_learn(&view);
        source->shown |= view.evidence->shown;
    }
    for (guint column = 0; (source->shown || source->ruled) && column < count_column(source); column++) {
        struct column_evidence *e = &source->evidence[column];
        struct column_view view = column_view_of(source, entries, column);
        e->comparable |= e->partly && column_is_replaced(source, &view);
        e->shown |= e->comparable;
        source->shown |= e->shown;
    }
    source_table_learn_omissions(source, entries);
}

static void value_explain(struct entry *entry, struct bytes value)
{
    if (!value.size)
        return;
    struct bytes *copy = g_malloc(sizeof *copy + value.size);
    *copy = bytes_of(memcpy(copy + 1, value.data, value.size), value.size);
    g_hash_table_add(entry->explained, copy);
}

void entries_explain_keys(const GPtrArray *entries)
{
    for (guint i = 0; i < entries->len; i++) {
        struct entry *entry = entries->pdata[i];
        g_clear_pointer(&entry->explained, g_hash_table_unref);
        entry->explained = g_hash_table_new_full(bytes_table_hash, bytes_table_equal, g_free, NULL);
        for (guint j = 0; j < entry->values->len; j++)
            value_explain(entry, text_from(entry->values->pdata[j], 0));
    }
}

/* Small numbers are equal by chance too often for that. */
void source_table_explain(const struct source_table *source, const GPtrArray *entries)
{
    for (guint column = 0; column < count_column(source); column++) {
        for (guint i = 0; source->evidence[column].shown && i < entries->len; i++) {
            const GPtrArray *rows = source->rows->pdata[i];
            for (guint row = 0; rows && row < rows->len; row++)
                if (row_value(rows, row, column).size > 2)
                    value_explain(entries->pdata[i], row_value(rows, row, column));
        }
    }
}
