#include "invalidator/lookup/history.h"

enum { MAX_BYTES = 8 << 20, TABLE_OVERHEAD_BYTES = 5000 };

struct period {
    GHashTable *tables;   /* struct row_set, by the id of its form */
    struct position *end; /* none of its rows was written later */
    size_t bytes;
    bool closed;
    GString *scratch;
};

static void period_drop(struct history *history)
{
    g_autofree struct period *period = g_queue_pop_head(&history->periods);
    history->bytes -= period->bytes;
    g_hash_table_unref(period->tables);
    position_unref(period->end);
    text_free(period->scratch);
}

void history_break(struct history *history, const struct position *at)
{
    while (history->periods.length)
        period_drop(history);
    position_assign(&history->complete_from, at);
}

void history_clear(struct history *history)
{
    history_break(history, NULL);
}

void history_forget(struct history *history, const struct position *visible)
{
    while (history->periods.length && position_shows(visible, ((struct period *)history->periods.head->data)->end))
        period_drop(history);
    if (history->periods.length)
        ((struct period *)history->periods.tail->data)->closed = true;
}

bool history_completes(const struct history *history, const struct position *visible)
{
    return !history->complete_from || position_shows(visible, history->complete_from);
}

void history_add(struct history *history, const struct row_form *form, const struct cell *cells)
{
    struct period *period = g_queue_peek_tail(&history->periods);
    if (!period || period->closed) {
        period = g_new(struct period, 1);
        *period = (struct period){g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, row_set_free),
                                  .scratch = g_string_new(NULL)};
        g_queue_push_tail(&history->periods, period);
    }
    struct row_set *set = g_hash_table_lookup(period->tables, &form->id);
    size_t bytes = set ? 0 : TABLE_OVERHEAD_BYTES;
    if (!set)
        g_hash_table_insert(period->tables, g_memdup2(&form->id, sizeof form->id), set = row_set_new());
    if (period->end != history->now)
        position_assign(&period->end, history->now);
    period->scratch->len = 0;
    row_pack(period->scratch, cells, form->names->len);
    bytes += row_set_add(set, text_from(period->scratch, 0));
    period->bytes += bytes;
    history->bytes += bytes;
    if (history->bytes > MAX_BYTES)
        history_break(history, history->complete_from ? history->now : NULL);
}

void history_find(const struct history *history, const struct row_form *form, const struct column_list *list,
                  const struct cell *values, GArray *found)
{
    for (const GList *entry = history->periods.head; entry; entry = entry->next) {
        struct row_set *set = g_hash_table_lookup(((struct period *)entry->data)->tables, &form->id);
        if (set)
            row_set_find(set, form, list, values, found);
    }
}
