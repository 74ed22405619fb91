#include "cdc/stream/statements.h"

#include "base/log.h"
#include "cdc/schema/compare.h"
#include "cdc/schema/indirect_writes.h"
#include "cdc/stream/declarations.h"
#include "cdc/stream/query.h"

enum { MAX_PLAIN_TABLES = 10000 };

struct statements {
    const struct change_sink *sink;
    struct tracker *tracker;
    struct locale *locale;
    struct server *server;
    bool from_files; /* which may be from any time, before or after the catalog was read */
    const struct progress *progress;
    struct indirect_writes *indirect;
    struct declarations *declarations;
    struct position *consulted_at; /* the end of the log when triggers, views and routines were last consulted */
    GHashTable *consulted; /* with files: the names that were looked up, by catalog_key; a database is named "" */
    GHashTable *plain; /* tables that have no triggers: this stream saw them created, and no trigger created since */
};

/* A ruled table, or one that cascades into one, and what a statement does to it. */
struct touch {
    struct table *table;
    unsigned effects;
};

struct statements *statements_new(const struct change_sink *sink, struct tracker *tracker, struct locale *locale,
                                  const struct log_range *range, const struct progress *progress)
{
    struct statements *s = g_new(struct statements, 1);
    *s = (struct statements){.sink = sink,
                             .tracker = tracker,
                             .locale = locale,
                             .server = range->server,
                             .from_files = range->files,
                             .progress = progress,
                             .indirect = indirect_writes_new(range->server)};
    s->declarations = declarations_new(range->server, tracker_catalog(tracker)->fold_case);
    s->consulted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    s->plain = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return s;
}

void statements_free(struct statements *s)
{
    indirect_writes_free(s->indirect);
    declarations_free(s->declarations);
    position_unref(s->consulted_at);
    g_hash_table_unref(s->consulted);
    g_hash_table_unref(s->plain);
    g_free(s);
}

static void touch_clear(void *touch)
{
    table_unref(((struct touch *)touch)->table);
}

static void touch_add(const struct statements *s, GArray *touches, struct table *table, unsigned effects,
                      const struct position *here)
{
    const struct catalog *catalog = tracker_catalog(s->tracker);
    /* DROP IF EXISTS of a missing table changes nothing, but only a catalog from before it can show that. */
    bool read_after = position_covers(table->since ? table->since : catalog->since, here);
    if (effects & EFFECT_DROP && (table->dropped || !table->since) && !read_after && !s->from_files)
        effects = 0;
    /* A definition that was read after this statement lacks the foreign key, so earlier cascades were missed. */
    if (effects & EFFECT_UNLINK && read_after)
        effects |= EFFECT_WRITE;
    g_array_append_vals(touches, &(struct touch){table, effects}, 1);
    /*
     * Cascades were also missed if the parent or a child was read after this rename: the foreign key then has the new
     * names, while the earlier rows have the old ones.
     */
    const GPtrArray *children = effects & EFFECT_RENAME ? catalog_children(catalog, table->db, table->name) : NULL;
    for (guint i = 0; children && i < children->len; i++) {
        const struct table *child = children->pdata[i];
        if (read_after || position_covers(child->since, here))
            g_array_append_vals(touches, &(struct touch){table_ref(child), EFFECT_WRITE}, 1);
    }
}

static GArray *touches_list(const struct statements *s, const struct statement *statement, const struct position *here)
{
    const struct catalog *catalog = tracker_catalog(s->tracker);
    const struct table_filter *filter = &s->sink->filter;
    GArray *touches = g_array_new(FALSE, FALSE, sizeof(struct touch));
    g_array_set_clear_func(touches, touch_clear);
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, statement->mentions); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct mention *m = pointer;
        guint before = touches->len;
        g_autoptr(GPtrArray) all = m->name ? NULL : catalog_list_database(catalog, m->db);
        for (guint i = 0; all && i < all->len; i++)
            touch_add(s, touches, table_ref(all->pdata[i]), m->effects, here);
        if (all && touches->len == before &&
            (s->from_files ||
             position_covers(catalog->since, here))) /* the database was dropped before the catalog was read */
            s->sink->everything(s->sink->data, catalog, m->db);
        const struct table *known = m->name ? catalog_find(catalog, m->db, m->name) : NULL;
        /* In a write, a name that we do not know is an alias or a temporary table. */
        bool defined = m->name && m->effects & (EFFECT_DATA | EFFECT_DEFINE);
        if ((known && m->effects != EFFECT_MODEL) ||
            (defined && filter->accepts(filter->data, m->db, m->name, catalog->fold_case)))
            touch_add(s, touches, known ? table_ref(known) : table_new(m->db, m->name), m->effects, here);
    }
    return touches;
}

/* Renaming a parent or its columns also changes the foreign keys of its children, so they are read again too. */
static void children_touch(const struct catalog *catalog, GArray *touches)
{
    for (guint i = 0, count = touches->len; i < count; i++) {
        struct touch parent = g_array_index(touches, struct touch, i);
        const GPtrArray *children =
            parent.effects & EFFECT_COLUMNS ? catalog_children(catalog, parent.table->db, parent.table->name) : NULL;
        for (guint j = 0; children && j < children->len; j++)
            if (children->pdata[j] != parent.table)
                g_array_append_vals(touches, &(struct touch){table_ref(children->pdata[j]), EFFECT_DEFINE}, 1);
    }
}

/* Whether the table changed in a way that the statement does not explain, and that may have left keys stale. */
static bool reveals_other_ddl(struct statements *s, const struct touch *touch)
{
    const struct table *before = touch->table,
                       *after = catalog_find(tracker_catalog(s->tracker), before->db, before->name);
    if (!after || !before->columns->len || before->stale || before->view)
        return false;
    if (after->dropped || !(table_has_same_columns(before, after) || table_keeps_values(before, after)))
        return !(touch->effects & (EFFECT_COLUMNS | EFFECT_DATA));
    return table_gains_cascade(before, after) && !(touch->effects & (EFFECT_LINK | EFFECT_DATA)) &&
           !tracker_foresees(s->tracker, after, EFFECT_LINK, false);
}

static bool touches_redefine(struct statements *s, const struct statement *statement, const GArray *touches,
                             GError **error)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new(), redefined = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < touches->len; i++) {
        struct touch *touch = &g_array_index(touches, struct touch, i);
        if (touch->effects & EFFECT_DEFINE && g_hash_table_add(seen, touch->table)) {
            g_ptr_array_add(tables, touch->table);
            g_ptr_array_add(redefined, touch);
        }
    }
    /* A stale definition cannot be compared, for this ALTER or for the next, and that would cost a sweep. */
    bool wait = g_str_equal(statement->verb, "ALTER");
    if (tables->len && !tracker_redefine(s->tracker, tables, wait, error))
        return false;
    declarations_note(s->declarations, statement, tracker_catalog(s->tracker));
    for (guint i = 0; i < tables->len; i++) {
        const struct table *before = tables->pdata[i],
                           *declared = declarations_find(s->declarations, before->db, before->name);
        if (reveals_other_ddl(s, redefined->pdata[i]))
            tracker_note_unlogged(s->tracker, before);
        if (declared)
            tracker_note_former(s->tracker, declared, before->dropped || statement->declared->len);
    }
    if (tables->len)
        s->sink->catalog(s->sink->data, tracker_catalog(s->tracker));
    return true;
}

/* Keys may have been made from the old columns or the new, and the two can print differently. */
static void touch_report(struct statements *s, const struct touch *touch, const char *verb)
{
    const struct change_sink *sink = s->sink;
    const struct catalog *catalog = tracker_catalog(s->tracker);
    const struct table *before = touch->table, *after = catalog_find(catalog, before->db, before->name);
    bool cascades = touch->effects & EFFECT_WRITE || (after && tracker_hides_ddl(s->tracker, after));
    if (sink->filter.accepts(sink->filter.data, before->db, before->name, catalog->fold_case))
        log_info("%s on %s.%s logged no rows; sweeping its keys", verb, before->db, before->name);
    if (!after || (before->since && before != after))
        sink->table(sink->data, catalog, before, cascades);
    if (after)
        tracker_report(s->tracker, sink, after, cascades);
}

static bool modify_keeps_values(struct statements *s, const struct statement *statement, const struct table *before,
                                const struct table *after)
{
    for (guint i = 0; i < statement->modified->len; i++)
        if (!table_shows_column(before, statement->modified->pdata[i]))
            return false;
    return table_keeps_values(before, after) && tracker_brackets_statement(s->tracker, before, after);
}

/* A later statement could have listed a value again, whose rows this one deleted. */
static bool relist_keeps_rows(struct statements *s, const struct table *before, const struct table *after)
{
    return table_keeps_listed_values(before, after) && position_covers(s->progress->done, before->access->since) &&
           tracker_brackets_statement(s->tracker, before, after) &&
           !tracker_foresees(s->tracker, after, EFFECT_PARTITION, true);
}

/* Whether SELECT may return something else after the statement. The table has already been read again. */
static bool touch_changes_rows(struct statements *s, const struct statement *statement, const struct touch *touch)
{
    const struct table *before = touch->table,
                       *after = catalog_find(tracker_catalog(s->tracker), before->db, before->name);
    if (touch->effects & (EFFECT_DATA | EFFECT_INSERT | EFFECT_WRITE) ||
        (after && tracker_hides_ddl(s->tracker, after)))
        return true;
    if (touch->effects & EFFECT_DEFAULT && table_reads_defaults(after ? after : before))
        return true;
    if (touch->effects & EFFECT_MODIFY)
        return !after || !modify_keeps_values(s, statement, before, after);
    return touch->effects & EFFECT_RELIST && (!after || !relist_keeps_rows(s, before, after));
}

/* A job's scratch table is often dropped before we look for its triggers. Knowing that it had none saves a sweep. */
static void plain_note(struct statements *s, const struct statement *statement)
{
    if (statement->defines_code || g_hash_table_size(s->plain) > MAX_PLAIN_TABLES)
        g_hash_table_remove_all(s->plain);
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, statement->mentions); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct mention *m = pointer;
        g_autofree char *key =
            m->name && m->effects & EFFECT_DEFINE ? catalog_key(tracker_catalog(s->tracker), m->db, m->name) : NULL;
        if (key && m->effects & EFFECT_CREATE)
            g_hash_table_add(s->plain, g_steal_pointer(&key));
        else if (key && m->effects & EFFECT_COLUMNS)
            g_hash_table_remove(s->plain, key);
    }
}

static void consulted_note(struct statements *s, const struct statement *statement)
{
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, statement->mentions); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct mention *m = pointer;
        g_autofree char *key = catalog_key(tracker_catalog(s->tracker), m->db, m->name ? m->name : "");
        if (g_hash_table_contains(s->plain, key))
            continue;
        g_hash_table_add(s->consulted, g_steal_pointer(&key));
        g_hash_table_add(s->consulted, catalog_key(tracker_catalog(s->tracker), m->db, ""));
    }
}

/*
 * Binlog files need not be on the server, so they cannot be read ahead. With files, a write whose trigger, view or
 * routine was already gone is made up for at the statement that removed it. Returns whether this may be that statement.
 */
static bool removes_consulted(struct statements *s, const struct statement *statement, const struct position *here)
{
    if (!position_covers(s->consulted_at, here)) {
        g_hash_table_remove_all(s->consulted);
        return false;
    }
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, statement->mentions); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct mention *m = pointer;
        if (!(m->effects & EFFECT_VACATE))
            continue;
        g_autofree char *key = catalog_key(tracker_catalog(s->tracker), m->db, m->name ? m->name : "");
        if (g_hash_table_contains(s->consulted, key))
            return true;
    }
    return statement->removes_code;
}

/*
 * The server was asked for today's triggers, views and routines. If one was removed between this write and then, the
 * write may have run it, and becomes opaque. The sweep thus belongs to the write itself, and survives a restart.
 */
static bool later_removals_check(struct statements *s, struct statement *statement, GError **error)
{
    const struct position *at = s->progress->done;
    const struct catalog *catalog = tracker_catalog(s->tracker);
    struct lookahead *lookahead = tracker_lookahead(s->tracker);
    if (statement->opaque || !s->consulted_at || position_covers(at, s->consulted_at))
        return true;
    if (!lookahead_read(lookahead, catalog, at, s->consulted_at, error))
        return false;
    statement->opaque = lookahead_removes_code(lookahead, at);
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, statement->mentions); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct mention *m = pointer;
        const char *name = m->name ? m->name : "";
        g_autofree char *key = catalog_key(catalog, m->db, name);
        statement->opaque |= !g_hash_table_contains(s->plain, key) &&
                             lookahead_finds(lookahead, catalog, m->db, name, at, EFFECT_VACATE);
    }
    return true;
}

static bool writes_follow(struct statements *s, struct statement *statement, const struct position *here,
                          GError **error)
{
    bool writes = false;
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, statement->mentions); g_hash_table_iter_next(&iter, &pointer, NULL);)
        writes |= ((struct mention *)pointer)->effects & (EFFECT_INSERT | EFFECT_WRITE | EFFECT_CALL);
    statement->opaque |= s->from_files && removes_consulted(s, statement, here);
    plain_note(s, statement);
    if (!writes) { /* any DDL may move or redefine a trigger */
        if (statement->defines_code || g_hash_table_size(statement->mentions)) {
            indirect_writes_free(s->indirect);
            s->indirect = indirect_writes_new(s->server);
        }
        return true;
    }
    bool asked = false;
    if (!tracker_confirm(s->tracker, "", "", error) || !indirect_writes_add(s->indirect, statement, &asked, error))
        return false;
    if (asked) {
        if (s->from_files)
            consulted_note(s, statement);
        position_unref(s->consulted_at);
        if (!(s->consulted_at = server_head(s->server, error)))
            return false;
    }
    return s->from_files || later_removals_check(s, statement, error);
}

bool statements_apply(struct statements *s, const struct query *query, bool *concerned, GError **error)
{
    g_autoptr(Position) here = progress_seen(s->progress);
    g_autoptr(Statement) statement = query_recognise(query, s->locale, error);
    if (!statement || !writes_follow(s, statement, here, error))
        return false;
    g_autoptr(GArray) touches = touches_list(s, statement, here);
    children_touch(tracker_catalog(s->tracker), touches);
    if (!touches_redefine(s, statement, touches, error))
        return false;
    for (guint i = 0; i < touches->len; i++) {
        const struct touch *touch = &g_array_index(touches, struct touch, i);
        if (!touch->table->view && touch_changes_rows(s, statement, touch)) {
            touch_report(s, touch, statement->verb);
            *concerned = true;
        }
    }
    if (statement->opaque) {
        log_warning("a statement in the binlog may have written any table; sweeping every rule");
        s->sink->everything(s->sink->data, tracker_catalog(s->tracker), NULL);
        *concerned = true;
    }
    return true;
}
