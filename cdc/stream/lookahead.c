#include "cdc/stream/lookahead.h"

#include "cdc/stream/query.h"
#include "cdc/stream/reader.h"

struct lookahead {
    struct log_range range;
    struct locale *locale;
    struct progress progress;
    GHashTable *last_ddl; /* where it starts, by catalog_key; a whole database has the name "" */
};

struct lookahead *lookahead_new(const struct mysql_settings *settings, struct server *server, struct locale *locale)
{
    struct lookahead *l = g_new(struct lookahead, 1);
    *l = (struct lookahead){.range = {.settings = settings, .server = server}, .locale = locale};
    l->last_ddl = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)position_unref);
    return l;
}

void lookahead_free(struct lookahead *l)
{
    position_unref(l->progress.done);
    g_hash_table_unref(l->last_ddl);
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
        if (m->effects & EFFECT_COLUMNS)
            g_hash_table_insert(l->last_ddl, catalog_key(catalog, m->db, m->name ? m->name : ""),
                                position_copy(l->progress.done));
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

static bool has_ddl_after(const struct lookahead *l, const struct catalog *catalog, const char *db, const char *name,
                          const struct position *at)
{
    g_autofree char *key = catalog_key(catalog, db, name);
    const struct position *ddl = g_hash_table_lookup(l->last_ddl, key);
    return ddl && !position_covers(at, ddl);
}

bool lookahead_holds(struct lookahead *l, const struct catalog *catalog, const struct table *table,
                     const struct position *at, bool *holds, GError **error)
{
    *holds = position_covers(at, table->since);
    if (*holds)
        return true;
    if (!position_covers(l->progress.done, at)) {
        position_unref(l->progress.done);
        l->progress = (struct progress){.done = position_copy(at)};
        g_hash_table_remove_all(l->last_ddl);
    }
    l->range.until = table->since;
    if (!position_covers(l->progress.done, table->since) && !range_scan(l, catalog, error))
        return false;
    *holds = !has_ddl_after(l, catalog, table->db, table->name, at) && !has_ddl_after(l, catalog, table->db, "", at);
    return true;
}
