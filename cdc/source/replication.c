#include "cdc/source/replication.h"

#include "base/text.h"
#include "cdc/schema/load.h"
#include "cdc/source/grants.h"

/* The first problem stands. */
G_GNUC_PRINTF(3, 4) static void problem_set(struct replication *r, const struct server *server, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (!r->problem)
        r->problem = g_strdup_printf("MySQL at %s %s", server->connection->address->label, text);
}

/* Takes a refusal for an answer, and passes on any other error. */
static bool is_denied(GError *cause, GError **error)
{
    if (!error_is(cause, ERROR_REFUSED))
        g_propagate_error(error, g_error_copy(cause));
    return error_is(cause, ERROR_REFUSED);
}

static bool galera_read(struct server *server, struct replication *r, GError **error)
{
    g_autoptr(Result) rows = connection_query(server->connection, error,
                                              "SHOW GLOBAL STATUS WHERE Variable_name IN ('wsrep_cluster_status', "
                                              "'wsrep_ready', 'wsrep_local_state_comment', "
                                              "'wsrep_local_recv_queue')");
    if (!rows)
        return false;
    g_autoptr(GHashTable) status = variables_collect(rows);
    const char *state = variable(status, "wsrep_local_state_comment");
    if (!g_str_equal(variable(status, "wsrep_cluster_status"), "Primary") || !variable_is_on(status, "wsrep_ready"))
        problem_set(r, server, "is outside the quorum of its Galera cluster; list the other nodes in mysql.hosts");
    /* Flow control keeps only a synced node from falling behind. */
    else if (!g_str_equal(state, "Synced") && !g_str_equal(variable(status, "wsrep_local_recv_queue"), "0"))
        problem_set(r, server, "is behind its Galera cluster, in the state %s; list the other nodes in mysql.hosts",
                    state);
    return true;
}

static bool group_read(struct server *server, struct replication *r, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Result) members = connection_query_row(
        server->connection, &cause,
        "SELECT SUM(MEMBER_ID = @@server_uuid AND MEMBER_STATE = 'ONLINE'), "
        "2 * SUM(MEMBER_STATE IN ('ONLINE', 'RECOVERING')) > COUNT(*), %s, "
        "COUNT(*) = 0 OR SUM(MEMBER_STATE = 'OFFLINE') = COUNT(*) "
        "FROM performance_schema.replication_group_members",
        server->version_id < 80000
            ? "0"
            : "(SELECT TIMESTAMPDIFF(SECOND, MIN(APPLYING_TRANSACTION_ORIGINAL_COMMIT_TIMESTAMP), NOW(6)) "
              "FROM performance_schema.replication_applier_status_by_worker "
              "WHERE CHANNEL_NAME = 'group_replication_applier' AND APPLYING_TRANSACTION_ORIGINAL_COMMIT_TIMESTAMP > "
              "0)");
    if (!members) {
        g_autofree char *fix = server_grant_sql(server, "SELECT", "performance_schema.*");
        problem_set(r, server, "uses Group Replication, and this user cannot see whether it has a quorum; run: %s",
                    fix);
        r->unknown = true;
        return is_denied(cause, error);
    }
    r->lag_s = MAX(result_number(members, 2), 0);
    if (result_number(members, 3))
        problem_set(r, server,
                    "is outside the quorum of its replication group, since it is OFFLINE; start Group Replication, or "
                    "unset group_replication_group_name");
    else if (!result_number(members, 0) || !result_number(members, 1))
        problem_set(r, server, "is outside the quorum of its replication group; list the other members in mysql.hosts");
    return true;
}

/* As SQL's LIKE. */
static bool wildcard_matches(const char *pattern, const char *text)
{
    g_autoptr(GString) glob = g_string_new(NULL);
    for (; *pattern; pattern++) {
        bool escaped = *pattern == '\\' && pattern[1];
        pattern += escaped;
        g_string_append_c(glob, escaped ? *pattern : *pattern == '%' ? '*' : *pattern == '_' ? '?' : *pattern);
    }
    return g_pattern_match_simple(glob->str, text);
}

static bool filter_has(GHashTable *filters, const char *filter, const char *name, bool fold_case)
{
    bool wild = strstr(filter, "wild");
    g_autofree char *lower_name = g_utf8_strdown(name, -1);
    for (char **item = g_hash_table_lookup(filters, filter); item && *item; item++) {
        g_autofree char *lower_item = g_utf8_strdown(*item, -1);
        const char *a = fold_case ? lower_item : *item, *b = fold_case ? lower_name : name;
        if (wild ? wildcard_matches(a, b) : g_str_equal(a, b))
            return true;
    }
    return false;
}

/* The filter is a list of names: from, to, from, to. */
static bool is_rewritten_away(GHashTable *filters, const char *db, bool fold_case)
{
    char **names = g_hash_table_lookup(filters, "replicate-rewrite-db");
    bool on_side[2] = {false, false};
    for (size_t i = 0; names && names[i]; i++)
        on_side[i % 2] |= fold_case ? text_equal_caseless(names[i], db) : g_str_equal(names[i], db);
    return on_side[0] && !on_side[1];
}

/* In the order in which a replica tests them for a row event. */
static const char *channel_filter_of(GHashTable *filters, const char *db, const char *table, bool fold_case)
{
    static const char *const by_table[] = {"replicate-do-table", "replicate-ignore-table", "replicate-wild-do-table",
                                           "replicate-wild-ignore-table"};
    if (is_rewritten_away(filters, db, fold_case))
        return "replicate-rewrite-db";
    if (g_hash_table_contains(filters, "replicate-do-db")) {
        if (!filter_has(filters, "replicate-do-db", db, fold_case))
            return "replicate-do-db";
    } else if (filter_has(filters, "replicate-ignore-db", db, fold_case)) {
        return "replicate-ignore-db";
    }
    for (size_t i = 0; i < G_N_ELEMENTS(by_table); i++)
        if (filter_has(filters, by_table[i], table, fold_case))
            return strstr(by_table[i], "ignore") ? by_table[i] : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(by_table); i++)
        if (!strstr(by_table[i], "ignore") && g_hash_table_contains(filters, by_table[i]))
            return by_table[i];
    return NULL;
}

static GHashTable *filters_read(const struct result *channel)
{
    static const char *const filters[][2] = {{"Replicate_Do_DB", "replicate-do-db"},
                                             {"Replicate_Ignore_DB", "replicate-ignore-db"},
                                             {"Replicate_Do_Table", "replicate-do-table"},
                                             {"Replicate_Ignore_Table", "replicate-ignore-table"},
                                             {"Replicate_Wild_Do_Table", "replicate-wild-do-table"},
                                             {"Replicate_Wild_Ignore_Table", "replicate-wild-ignore-table"}};
    GHashTable *set = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_strfreev);
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        const char *value = result_named(channel, filters[i][0]);
        if (value && value[0])
            g_hash_table_insert(set, (char *)filters[i][1], g_strsplit(value, ",", -1));
    }
    /* MySQL shows "(a,b),(c,d)", and MariaDB "a->b,c->d". */
    const char *rewrites = result_named(channel, "Replicate_Rewrite_DB");
    if (rewrites && rewrites[0])
        g_hash_table_insert(set, (char *)"replicate-rewrite-db",
                            g_regex_split_simple("\\)?,\\(?|->|\\)$", rewrites + (rewrites[0] == '('), 0, 0));
    return set;
}

static bool lists_other_ids(const char *list, uint32_t own, uint32_t own_too)
{
    g_auto(GStrv) ids = g_strsplit(list ? list : "", ",", -1);
    for (char **id = ids; *id; id++)
        if (strtoul(*id, NULL, 10) != own && strtoul(*id, NULL, 10) != own_too)
            return true;
    return false;
}

/* The option by which a channel drops transactions for their origin, or NULL. In a ring, a server drops its own. */
static const char *origin_filter_of(const struct server *server, const struct result *channel)
{
    const char *only = result_named(channel, "Replicate_Do_Domain_Ids"),
               *ignored = result_named(channel, "Replicate_Ignore_Domain_Ids");
    if (only && only[0])
        return "DO_DOMAIN_IDS";
    if (ignored && ignored[0] &&
        (server->read_only ||
         lists_other_ids(ignored, server->domain_id, server->scope.galera ? server->scope.domain : server->domain_id)))
        return "IGNORE_DOMAIN_IDS";
    return lists_other_ids(result_named(channel, "Replicate_Ignore_Server_Ids"), server->server_id, server->server_id)
               ? "IGNORE_SERVER_IDS"
               : NULL;
}

/* A writable server writes the ruled tables itself, if the channel's filters leave out every one that is needed. */
static bool channel_is_unrelated(struct server *server, GHashTable *filters)
{
    if (server->read_only || !server->ruled.accepts || !g_hash_table_size(filters))
        return false;
    g_autoptr(GPtrArray) all = server->catalog ? NULL : tables_list(server, NULL);
    if (all)
        server->catalog = catalog_load(server, all, server->ruled, NULL);
    g_autoptr(GPtrArray) needed = server->catalog ? catalog_needed(server->catalog, server->ruled) : g_ptr_array_new();
    for (guint i = 0; i < needed->len; i++) {
        const struct table *table = needed->pdata[i];
        g_autofree char *name = g_strconcat(table->db, ".", table->name, NULL);
        if (!channel_filter_of(filters, table->db, name, server->fold_case))
            return false;
    }
    return needed->len;
}

static void channel_read(struct server *server, const struct result *channel, struct replication *r)
{
    g_autoptr(GHashTable) filters = filters_read(channel);
    r->follows = true;
    if (channel_is_unrelated(server, filters))
        return;
    g_ptr_array_add(r->filters, g_steal_pointer(&filters));
    /* With several channels, such filters keep a transaction from arriving twice. */
    r->origin_filter = r->filters->len == 1 ? origin_filter_of(server, channel) : NULL;
    const char *lag = replica_status_field(channel, "Seconds_Behind_Source");
    r->lag_s = MAX(r->lag_s, lag ? g_ascii_strtoll(lag, NULL, 10) : 0);
    bool applies = !g_strcmp0(replica_status_field(channel, "Replica_SQL_Running"), "Yes");
    r->receives |= applies;
    if (!applies || g_strcmp0(replica_status_field(channel, "Replica_IO_Running"), "Yes") != 0)
        problem_set(r, server,
                    "is a replica that is not receiving its source's writes; start replication there, or if "
                    "it has been promoted, run RESET %s ALL",
                    server->mariadb || server->version_id < 80022 ? "SLAVE" : "REPLICA");
}

/*
 * MariaDB shows its channels only with a privilege of their own. Without it, the signs of a replica are a running SQL
 * thread, and that it has ever applied a transaction. A Galera node can have the latter from its cluster.
 */
static bool hidden_channels_read(struct server *server, struct replication *r, GError **error)
{
    g_autoptr(Result) row = connection_query_row(
        server->connection, error,
        "SELECT (SELECT VARIABLE_VALUE FROM information_schema.GLOBAL_STATUS WHERE VARIABLE_NAME = 'SLAVES_RUNNING'), "
        "@@global.gtid_slave_pos <> ''");
    if (!row)
        return false;
    r->follows = result_number(row, 0) > 0;
    r->receives |= r->follows;
    if (r->follows || (result_number(row, 1) && !server->cluster)) {
        g_autofree char *fix = server_grant_sql(server, "SLAVE MONITOR", "*.*");
        r->unknown |= !r->problem;
        problem_set(r, server,
                    "is or was a replica, and this user cannot see whether it is receiving its source's "
                    "writes; run: %s",
                    fix);
    }
    return true;
}

static bool channels_read(struct server *server, struct replication *r, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Result) channels = server_replica_status(server, &cause);
    if (!channels) /* on MySQL, a user who may not see them may not see the binlog either, and is told so */
        return is_denied(cause, error) && (!server->mariadb || hidden_channels_read(server, r, error));
    while (result_next(channels)) {
        const char *source = replica_status_field(channels, "Source_Host");
        /* In a group, a channel from outside runs only on the primary. */
        bool standby = server->cluster == CLUSTER_GROUP_REPLICATION && server->read_only;
        if (source && source[0] && !standby)
            channel_read(server, channels, r);
    }
    r->unrelated = r->follows && !r->filters->len && !server->cluster;
    return true;
}

bool replication_read(struct server *server, struct replication *r, GError **error)
{
    *r = (struct replication){.receives = server->cluster != CLUSTER_NONE,
                              .filters = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref)};
    if ((server->cluster == CLUSTER_GALERA && !galera_read(server, r, error)) ||
        (server->cluster == CLUSTER_GROUP_REPLICATION && !group_read(server, r, error)))
        return false;
    r->cut_off = r->problem && !r->unknown;
    if (!channels_read(server, r, error))
        return false;
    if (r->origin_filter)
        problem_set(
            r, server,
            "is a replica whose %s leaves out some of its source's writes; change that, or read from its source",
            r->origin_filter);
    if (r->lag_s > MAX_REPLICATION_LAG_S)
        problem_set(r, server, "is more than %d s behind its own source, and keys stay stale for as long",
                    MAX_REPLICATION_LAG_S);
    /* As a primary is that has been replaced. */
    if (server->read_only && !r->receives)
        problem_set(r, server,
                    "is read-only and replicates from no other server, so writes must be going elsewhere; "
                    "list every server that can become the primary in mysql.hosts");
    return true;
}

void replication_clear(struct replication *r)
{
    g_clear_pointer(&r->problem, g_free);
    g_clear_pointer(&r->filters, g_ptr_array_unref);
}

const char *replication_filter_of(const struct replication *r, const char *db, const char *name, bool fold_case)
{
    g_autofree char *table = r->filters->len ? g_strconcat(db, ".", name, NULL) : NULL;
    const char *filter = NULL;
    for (guint i = 0; i < r->filters->len; i++)
        if (!(filter = channel_filter_of(r->filters->pdata[i], db, table, fold_case)))
            break;
    return filter;
}

bool replication_skipped(struct server *server, const struct replication *replication, const struct position *read)
{
    if (!read || !read->gtids || !server->gtids || server->logs_replicated || replication->receives ||
        replication->unrelated)
        return false;
    g_autoptr(GtidSet) unlogged = server_unlogged(server, NULL);
    return unlogged && server_unlogged_is_gap(server, unlogged, read);
}
