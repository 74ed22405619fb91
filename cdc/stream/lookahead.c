#include "cdc/stream/lookahead.h"

#include "cdc/stream/query.h"
#include "cdc/stream/reader.h"

static const unsigned NOTED_EFFECTS[] = {EFFECT_COLUMNS, EFFECT_VACATE, EFFECT_LINK, EFFECT_PARTITION};

struct lookahead {
    struct log_range range;
    struct locale *locale;
    struct progress progress;
    /* Where the last statement with each of NOTED_EFFECTS starts, by catalog_key. A database has the name "". */
    GHashTable *last[G_N_ELEMENTS(NOTED_EFFECTS)];
    struct position *last_code_removal;
};

struct lookahead *lookahead_new(const struct mysql_settings *settings, struct server *server, struct locale *locale)
{
    struct lookahead *l = g_new(struct lookahead, 1);
    *l = (struct lookahead){.range = {.settings = settings, .server = server}, .locale = locale};
    for (size_t i = 0; i < G_N_ELEMENTS(l->last); i++)
        l->last[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)position_unref);
    return l;
}

void lookahead_free(struct lookahead *l)
{
    position_unref(l->progress.done);
    for (size_t i = 0; i < G_N_ELEMENTS(l->last); i++)
        g_hash_table_unref(l->last[i]);
    position_unref(l->last_code_removal);
    g_free(l);
}

static bool event_note(struct lookahead *l, const struct catalog *catalog, const struct binlog_event *event,
                       GError **error)
{
    struct query query;
    if (event->role != ROLE_QUERY || !event_read_query(event, &query) || query_control(&query) != CONTROL_NONE)
        return true;
    g_autoptr(Statement) statement = query_recognise(&query, l->locale, error);
    if (!statement)
        return false;
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, statement->mentions); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct mention *m = pointer;
        for (size_t i = 0; i < G_N_ELEMENTS(l->last); i++)
            if (m->effects & NOTED_EFFECTS[i])
                g_hash_table_insert(l->last[i], catalog_key(catalog, m->db, m->name ? m->name : ""),
                                    position_copy(l->progress.done));
    }
    if (statement->removes_code) {
        position_unref(l->last_code_removal);
        l->last_code_removal = position_copy(l->progress.done);
    }
    return true;
}

static bool range_scan(struct lookahead *l, const struct catalog *catalog, GError **error)
{
    struct reader *reader = reader_open(&l->range, &l->progress, error);
    if (!reader)
        return false;
    struct binlog_event event;
    enum read_result result;
    while ((result = reader_next(reader, &event, error)) == READ_EVENT && event_note(l, catalog, &event, error))
        reader_settle(reader);
    reader_close(reader);
    return result == READ_END;
}

bool lookahead_read(struct lookahead *l, const struct catalog *catalog, const struct position *at,
                    const struct position *until, GError **error)
{
    if (!position_covers(l->progress.done, at)) {
        position_unref(l->progress.done);
        l->progress = (struct progress){.done = position_copy(at)};
        for (size_t i = 0; i < G_N_ELEMENTS(l->last); i++)
            g_hash_table_remove_all(l->last[i]);
        position_assign(&l->last_code_removal, NULL);
    }
    l->range.until = until;
    return position_covers(l->progress.done, until) || range_scan(l, catalog, error);
}

static bool starts_after(const struct position *start, const struct position *at)
{
    return start && !position_covers(at, start);
}

bool lookahead_finds(const struct lookahead *l, const struct catalog *catalog, const char *db, const char *name,
                     const struct position *at, unsigned effects)
{
    g_autofree char *table_key = catalog_key(catalog, db, name), *db_key = catalog_key(catalog, db, "");
    for (size_t i = 0; i < G_N_ELEMENTS(l->last); i++)
        if (effects & NOTED_EFFECTS[i] && (starts_after(g_hash_table_lookup(l->last[i], table_key), at) ||
                                           starts_after(g_hash_table_lookup(l->last[i], db_key), at)))
            return true;
    return false;
}

bool lookahead_holds(struct lookahead *l, const struct catalog *catalog, const struct table *table,
                     const struct position *at, bool *holds, GError **error)
{
    *holds = position_covers(at, table->since);
    if (*holds)
        return true;
    if (!lookahead_read(l, catalog, at, table->since, error))
        return false;
    *holds = !lookahead_finds(l, catalog, table->db, table->name, at, EFFECT_COLUMNS);
    return true;
}

bool lookahead_removes_code(const struct lookahead *l, const struct position *at)
{
    return starts_after(l->last_code_removal, at);
}
