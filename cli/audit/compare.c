#include "cli/audit/compare.h"

#include <math.h>

enum { DISTINCTIVE_BYTES = 6, MIN_COMPARED_VALUES = 5, CONTROL_ROWS = 3, EXCERPT_SLACK = 16, ENOUGH_DISTINCTIVE = 8 };
/* Hundreds of columns are tried for each family, so chance must be this unlikely: about 1 in 160,000. */
static const double MIN_LOG_ODDS = 12;
static const double NEARLY_ALL = 0.8, MOST = 0.6, FEW = 0.1;

/* One column's values for the entries in hand. */
struct column_view {
    const GPtrArray *entries, *rows;
    guint cell, cells; /* its place in a row, and the row's size */
    enum value_kind kind;
    struct column_evidence *evidence;
};

static struct column_view column_view_of(const struct source_table *source, const GPtrArray *entries, guint column)
{
    bool count = column == count_column(source);
    return (struct column_view){entries,
                                count ? source->counts : source->rows,
                                count ? 0 : column,
                                count ? 1 : count_column(source),
                                count                                 ? KIND_NUMBER
                                : column_set_has(&source->by, column) ? KIND_NONE
                                                                      : audit_column(source->table, column)->kind,
                                &source->evidence[column]};
}

static bool is_explained(const struct entry *entry, struct bytes value)
{
    return g_hash_table_contains(entry->explained, &value);
}

static bool is_inside(struct bytes value, struct bytes other)
{
    return other.size > value.size && memmem(other.data, other.size, value.data, value.size);
}

/* A city is in an entry that shows an address, and yet its column is not. */
static bool is_inside_another(const struct column_view *view, const struct bytes *row, const struct entry *entry)
{
    for (guint i = 0; i < view->cells; i++)
        if (is_inside(row[view->cell], row[i]) && content_find(&entry->content, KIND_TEXT, row[i]) > PRESENCE_ABSENT)
            return true;
    GHashTableIter iter;
    void *other = NULL;
    for (g_hash_table_iter_init(&iter, entry->explained); g_hash_table_iter_next(&iter, &other, NULL);)
        if (is_inside(row[view->cell], *(struct bytes *)other))
            return true;
    return false;
}

static enum presence value_find(const struct column_view *view, const struct entry *entry, struct bytes value)
{
    const struct column_evidence *e = view->evidence;
    enum presence presence = content_find(&entry->content, view->kind, value);
    if (presence == PRESENCE_INSIDE && e->whole && value.size < MAX_WHOLE_CHARACTERS)
        presence = PRESENCE_ABSENT;
    bool cut_short = presence == PRESENCE_ABSENT && e->excerpted && value.size > e->longest &&
                     content_has_excerpt(&entry->content, value, false);
    return cut_short || (presence == PRESENCE_ABSENT && entry->content.cut) ? PRESENCE_UNKNOWN : presence;
}

struct tally {
    unsigned entries, all, any; /* entries that could be judged; that have all the values; that have one */
    unsigned values, found, whole;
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
        if (presence == PRESENCE_INSIDE && owner == number && is_inside_another(view, rows->pdata[i], entry))
            continue;
        values += presence != PRESENCE_UNKNOWN;
        if (presence <= PRESENCE_ABSENT)
            continue;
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

static guint rows_count(const GPtrArray *rows, guint cell, struct bytes value)
{
    guint count = 0;
    for (guint i = 0; rows && i < rows->len; i++)
        count += bytes_equal(row_value(rows, i, cell), value);
    return count;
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

static bool beats_chance(unsigned found, unsigned entries, unsigned chance_found, unsigned chances, guint distinctive)
{
    double own = entries ? (double)found / entries : 0, chance = (chance_found + 1.0) / (chances + 2);
    if (own < MOST)
        return false;
    if (!chance_found && distinctive >= (chances ? 2 : 3))
        return true;
    double odds = found * log(own / chance) + (found < entries ? (entries - found) * log((1 - own) / (1 - chance)) : 0);
    return chances && own > chance && odds >= MIN_LOG_ODDS && (own - chance >= 0.4 || own >= 0.97);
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
    if (!own.found)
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
    e->comparable = e->shown && telling && own.values >= MIN_COMPARED_VALUES && own.all >= NEARLY_ALL * own.entries;
    return differ && telling && beats_chance(own.any, own.entries, chance.any, chance.entries, distinctive);
}

/* A value that two rows share identifies neither. */
static bool row_is_identified(const struct source_table *source, const GPtrArray *entries, guint number, guint row)
{
    const GPtrArray *rows = source->rows->pdata[number];
    for (guint column = 0; column < count_column(source); column++) {
        struct column_view view = column_view_of(source, entries, column);
        struct bytes value = row_value(rows, row, column);
        if (view.evidence->identifies && value_find(&view, entries->pdata[number], value) > PRESENCE_ABSENT &&
            rows_count(rows, column, value) == 1)
            return true;
    }
    return false;
}

static void unidentified_drop(const struct source_table *source, const GPtrArray *entries)
{
    for (guint i = 0; source->partial && i < entries->len; i++) {
        g_autoptr(GPtrArray) rows = source->rows->pdata[i];
        GPtrArray *kept = rows ? g_ptr_array_new() : NULL;
        for (guint row = 0; rows && row < rows->len; row++)
            if (row_is_identified(source, entries, i, row))
                g_ptr_array_add(kept, rows->pdata[row]);
        source->rows->pdata[i] = kept;
    }
}

struct row_verdict {
    unsigned found, missing;
    uint64_t doubt;
};

static struct row_verdict row_check(const struct source_table *source, const GPtrArray *entries, guint number,
                                    guint row)
{
    struct row_verdict verdict = {0};
    for (guint column = 0; column < count_column(source); column++) {
        struct column_view view = column_view_of(source, entries, column);
        struct bytes value = row_value(view.rows->pdata[number], row, column);
        enum presence presence =
            view.evidence->comparable ? value_find(&view, entries->pdata[number], value) : PRESENCE_UNKNOWN;
        verdict.found += presence > PRESENCE_ABSENT;
        verdict.missing += presence == PRESENCE_ABSENT;
        verdict.doubt += presence == PRESENCE_ABSENT ? bytes_hash(value) | 1 : 0;
    }
    return verdict;
}

/* Whether an application shows a row often depends on a status, or on whether a time such as deleted_at is set. */
static bool is_usual(const struct source_table *source, const GPtrArray *rows, guint row, guint column, bool learn)
{
    struct column_evidence *e = &source->evidence[column];
    struct bytes value = row_value(rows, row, column);
    uint64_t digest = !value.data ? 0 : audit_column(source->table, column)->kind == KIND_TIME ? 1 : bytes_hash(value);
    if (e->comparable || e->usual_count > MAX_USUAL_VALUES || column_set_has(&source->by, column))
        return true;
    for (guint i = 0; i < e->usual_count; i++)
        if (e->usual[i] == digest)
            return true;
    if (learn && e->usual_count++ < MAX_USUAL_VALUES)
        e->usual[e->usual_count - 1] = digest;
    return learn;
}

static bool row_is_usual(const struct source_table *source, const GPtrArray *rows, guint row, bool learn)
{
    bool usual = true;
    for (guint column = 0; column < count_column(source); column++)
        usual &= is_usual(source, rows, row, column, learn);
    return usual;
}

static void shown_rows_learn(struct source_table *source, const GPtrArray *entries)
{
    source->most_rows = 0;
    for (guint i = 0; i < entries->len; i++) {
        const GPtrArray *rows = source->rows->pdata[i];
        guint shown = 0;
        for (guint row = 0; rows && row < rows->len; row++) {
            struct row_verdict verdict = row_check(source, entries, i, row);
            shown += verdict.found && !verdict.missing && row_is_usual(source, rows, row, true);
        }
        source->most_rows = MAX(source->most_rows, shown);
    }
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
    unidentified_drop(source, entries);
    for (guint column = 0; column <= count_column(source); column++) {
        struct column_view view = column_view_of(source, entries, column);
        view.evidence->identifies &= source->partial;
        if (source->partial && column < count_column(source))
            column_learn(&view);
        source->shown |= view.evidence->shown;
    }
    shown_rows_learn(source, entries);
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

void source_table_check(struct source_table *source, const GPtrArray *entries)
{
    struct column_view counts = column_view_of(source, entries, count_column(source));
    unidentified_drop(source, entries);
    for (guint i = 0; i < entries->len; i++) {
        struct entry *entry = entries->pdata[i];
        GPtrArray *rows = source->rows->pdata[i];
        bool limited = rows && rows->len > source->most_rows; /* as by a LIMIT */
        for (guint row = rows ? rows->len : 0; row-- > 0;) {
            struct row_verdict verdict = row_check(source, entries, i, row);
            bool left_out = source->partial ? verdict.missing > verdict.found
                                            : verdict.missing && !verdict.found &&
                                                  (limited || !row_is_usual(source, rows, row, false));
            if (left_out)
                g_ptr_array_remove_index_fast(rows, row);
            else
                entry->doubt += verdict.doubt;
        }
        const GPtrArray *numbers = counts.evidence->comparable ? source->counts->pdata[i] : NULL;
        for (guint j = 0; numbers && j < numbers->len; j++)
            if (value_find(&counts, entry, row_value(numbers, j, 0)) == PRESENCE_ABSENT)
                entry->doubt += bytes_hash(row_value(numbers, j, 0)) | 1;
    }
}
