#include "cli/audit/mismatch.h"

#include "cli/audit/column_view.h"

enum { MIN_ROWS_A_STATUS = 3 };

struct row_result {
    unsigned found, missing;
    uint64_t digest; /* of the missing values */
};

static void result_add(struct row_result *result, const struct column_view *view, guint number, struct bytes value)
{
    enum presence presence =
        view->evidence->comparable ? value_find(view, view->entries->pdata[number], value) : PRESENCE_UNKNOWN;
    result->found += presence > PRESENCE_ABSENT;
    result->missing += presence == PRESENCE_ABSENT;
    result->digest += presence == PRESENCE_ABSENT ? bytes_hash(value) | 1 : 0;
}

static struct row_result row_check(const struct source_table *source, const GPtrArray *entries, guint number, guint row)
{
    struct row_result result = {0};
    for (guint column = 0; column < count_column(source); column++) {
        struct column_view view = column_view_of(source, entries, column);
        result_add(&result, &view, number, row_value(view.rows->pdata[number], row, column));
    }
    return result;
}

static struct row_result counts_check(const struct source_table *source, const GPtrArray *entries, guint number)
{
    struct column_view view = column_view_of(source, entries, count_column(source));
    const GPtrArray *counts = source->counts->pdata[number];
    struct row_result result = {0};
    for (guint i = 0; counts && i < counts->len; i++)
        result_add(&result, &view, number, row_value(counts, i, 0));
    return result;
}

bool row_is_shown(const struct source_table *source, const GPtrArray *entries, guint number, guint row)
{
    struct row_result result = row_check(source, entries, number, row);
    return result.found && !result.missing;
}

/*
 * Whether an application shows or counts a row often depends on a status, or on whether a time such as deleted_at is
 * NULL, past or future. Returns the tally of the row's status in that column: NULL if the column has too many values to
 * be one, and otherwise a new one if need be.
 */
static struct status_tally *status_of(const struct source_table *source, const GPtrArray *rows, guint row, guint column)
{
    struct column_evidence *e = &source->evidence[column];
    struct bytes value = row_value(rows, row, column);
    uint64_t digest = !value.data ? 0
                      : audit_column(source->table, column)->kind == KIND_TIME
                          ? 1 + (memcmp(value.data, source->soon, MIN(value.size, strlen(source->soon))) > 0)
                          : bytes_hash(value);
    if (e->comparable || e->status_count > MAX_STATUSES || column_set_has(&source->by, column))
        return NULL;
    for (guint i = 0; i < e->status_count; i++)
        if (e->statuses[i].digest == digest)
            return &e->statuses[i];
    e->statuses[e->status_count] = (struct status_tally){.digest = digest};
    return &e->statuses[e->status_count];
}

static void statuses_count(const struct source_table *source, const GPtrArray *rows, guint row, bool shown)
{
    for (guint column = 0; column < count_column(source); column++) {
        struct status_tally *status = status_of(source, rows, row, column);
        if (!status)
            continue;
        source->evidence[column].status_count += !status->shown && !status->missing;
        status->shown += shown;
        status->missing += !shown;
    }
}

/* In a table of a few rows, every column has few values. A status is one that several rows share. */
static bool is_status(const struct column_evidence *e)
{
    unsigned rows = 0, values = 0;
    for (guint i = 0; i < e->status_count; i++) {
        rows += e->statuses[i].shown;
        values += e->statuses[i].shown > 0;
    }
    return values && rows >= MIN_ROWS_A_STATUS * values;
}

static bool has_omitted_status(const struct source_table *source, const GPtrArray *rows, guint row)
{
    for (guint column = 0; column < count_column(source); column++) {
        const struct status_tally *status = status_of(source, rows, row, column);
        if (status && status->missing >= status->shown && is_status(&source->evidence[column]))
            return true;
    }
    return false;
}

void source_table_learn_omissions(struct source_table *source, const GPtrArray *entries)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    source->most_rows = 0;
    for (guint i = 0; i < entries->len; i++) {
        const GPtrArray *rows = source->rows->pdata[i];
        struct row_result counts = counts_check(source, entries, i);
        guint shown = 0;
        for (guint row = 0; rows && row < rows->len; row++) {
            struct row_result result = row_check(source, entries, i, row);
            shown += result.found && !result.missing;
            result = result.found || result.missing ? result : counts;
            if ((result.found || result.missing) && g_hash_table_add(seen, rows->pdata[row]))
                statuses_count(source, rows, row, !result.missing);
        }
        source->most_rows = MAX(source->most_rows, shown);
    }
}

void source_table_check(struct source_table *source, const GPtrArray *entries)
{
    unidentified_drop(source, entries, true);
    for (guint i = 0; i < entries->len; i++) {
        struct entry *entry = entries->pdata[i];
        GPtrArray *rows = source->rows->pdata[i];
        struct row_result counts = counts_check(source, entries, i);
        bool limited = rows && rows->len > source->most_rows, filtered = false; /* as by a LIMIT, and by a WHERE */
        for (guint row = rows ? rows->len : 0; row-- > 0;) {
            struct row_result result = row_check(source, entries, i, row);
            bool absent = result.missing && !result.found,
                 omitted = (absent || counts.missing) && has_omitted_status(source, rows, row);
            filtered |= omitted;
            entry->compared |= result.found || result.missing;
            if (source->partial ? result.missing > result.found : absent && (limited || omitted))
                g_ptr_array_remove_index_fast(rows, row);
            else
                entry->mismatch += result.digest;
        }
        entry->compared |= counts.found || counts.missing;
        entry->mismatch += filtered ? 0 : counts.digest;
    }
}
