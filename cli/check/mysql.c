#include "cli/check/findings.h"

#include "cdc/source/choose.h"
#include "cdc/source/grants.h"
#include "cdc/source/replication.h"
#include "cdc/source/visible.h"
#include "invalidator/lookup/form.h"
#include "invalidator/rules/schema_check.h"

enum { SHORT_RETENTION_S = 86400 };

static void retention_advise(struct findings *f, struct server *server)
{
    int64_t retention_s = server_retention_s(server);
    const char *fix = server->rds                  ? "CALL mysql.rds_set_configuration('binlog retention hours', 168)"
                      : server->version_id < 80000 ? "SET GLOBAL expire_logs_days=7"
                                                   : "SET GLOBAL binlog_expire_logs_seconds=604800";
    if (retention_s < 0)
        finding(f, VERDICT_WARNING,
                "this user cannot read mysql.rds_configuration, and by default RDS keeps its binlog for only minutes; "
                "unless that has been done, run: %s;",
                fix);
    else if (retention_s && retention_s < SHORT_RETENTION_S)
        finding(f, VERDICT_WARNING, "the binlog's retention is only %ld s, and a longer outage costs a sweep; run: %s;",
                retention_s, fix);
}

/* Database filters judge DDL by the session's default database, not by the table that it changes. */
static void filters_advise(struct findings *f, struct server *server, const struct replication *replication)
{
    g_autoptr(Result) status = result_first(server_log_status(server, NULL), NULL);
    const char *filter = !status                     ? NULL
                         : result_text(status, 2)[0] ? "binlog-do-db"
                         : result_text(status, 3)[0] ? "binlog-ignore-db"
                                                     : NULL;
    for (guint i = 0; i < replication->filters->len; i++)
        for (const char *const *name = (const char *const[]){"replicate-do-db", "replicate-ignore-db", NULL}; *name;
             name++)
            filter = g_hash_table_contains(replication->filters->pdata[i], *name) ? *name : filter;
    if (filter)
        finding(
            f, VERDICT_WARNING,
            "%s hides DDL that is run from another default database: a changed column is noticed late, and a TRUNCATE "
            "never; remove the filter, or always USE the table's database first",
            filter);
    if (server->row_metadata[0] && !g_str_equal(server->row_metadata, "FULL"))
        finding(f, filter ? VERDICT_WARNING : VERDICT_NOTE,
                "with binlog_row_metadata=FULL, rows name their own columns, so that DDL which is not logged cannot "
                "mislead; %s",
                server->rds ? "set it in the parameter group"
                            : "run SET GLOBAL binlog_row_metadata=FULL; and put it in my.cnf");
}

static void replication_check(struct findings *f, struct server *server)
{
    g_autoptr(GError) error = NULL;
    g_auto(Replication) replication = {0};
    if (!replication_read(server, &replication, &error) || replication.problem)
        finding(f, VERDICT_PROBLEM, "%s", error ? error->message : replication.problem);
    else if (replication.receives)
        finding(f, VERDICT_OK, "it is %s, %ld s behind",
                server->cluster ? "in the quorum of its cluster" : "a running replica", replication.lag_s);
    filters_advise(f, server, &replication);
}

static void server_advise(struct findings *f, struct server *server)
{
    bool galera = server->cluster == CLUSTER_GALERA && server->mariadb;
    g_autofree char *gtids =
        server_setting_advice(server, galera ? "wsrep_gtid_mode=ON and one wsrep_gtid_domain_id for all nodes"
                                             : "gtid_mode=ON and enforce_gtid_consistency=ON");
    if (!server->gtids && galera)
        finding(f, VERDICT_WARNING, "the Galera nodes do not share GTIDs, so a move to another node costs a sweep; %s",
                gtids);
    else if (!server->gtids)
        finding(f, VERDICT_WARNING,
                "GTIDs are off, so a failover costs a sweep, and second deletes rest on a best guess of when a commit "
                "is visible; %s",
                gtids);
    retention_advise(f, server);
    replication_check(f, server);
    g_autoptr(GPtrArray) grants = server_grants(server, NULL);
    g_autofree char *references = server_grant_sql(server, "REFERENCES", "*.*"),
                    *code = server_grant_sql(server, "SELECT, SHOW VIEW, TRIGGER", "*.*");
    if (grants && !grants_allow(grants, "REFERENCES", NULL))
        finding(f, VERDICT_WARNING,
                "this user may not see every table and foreign key, so a cascade could go unnoticed; run: %s",
                references);
    if (grants && !(grants_allow(grants, "TRIGGER", NULL) && grants_allow(grants, "SELECT", NULL) &&
                    grants_allow(grants, "SHOW VIEW", NULL)))
        finding(f, VERDICT_NOTE,
                "any write that is logged as a statement will sweep every rule; to narrow that, run: %s", code);
}

static void replicas_check(struct findings *f, const struct mysql_settings *settings, const struct server *source,
                           const struct position *head)
{
    for (guint i = 0; i < settings->replicas->len; i++) {
        const struct address *address = settings->replicas->pdata[i];
        g_autoptr(GError) error = NULL;
        g_autoptr(Position) visible = NULL;
        g_autoptr(Server) replica = server_open(settings, address, PROBE_TIMEOUT_S, NULL, &error);
        g_auto(Replication) replication = {0};
        struct probe_history first = {0};
        bool answered = replica && replication_read(replica, &replication, &error) &&
                        replica_visible(replica, &first, &visible, &error);
        position_unref(first.candidate);
        bool stopped = !replication.unknown && (replication.problem || !replication.receives) && replication.lag_s == 0;
        if (!answered)
            finding(f, VERDICT_PROBLEM, "replica %s: %s", address->label, error->message);
        else if (source && visible && !visible->gtids && !g_str_equal(visible->server, source->id))
            finding(f, VERDICT_PROBLEM,
                    "replica %s does not replicate straight from the source; turn on GTIDs, or remove it from "
                    "mysql.replicas",
                    address->label);
        else if (head && !position_shows(visible, head))
            finding(f, stopped ? VERDICT_PROBLEM : VERDICT_NOTE, "replica %s is behind%s", address->label,
                    stopped ? ", and is not replicating; run START REPLICA there, or remove it from mysql.replicas"
                            : " just now");
        else
            finding(f, VERDICT_OK, "replica %s", address->label);
    }
}

static void lookups_show(struct findings *f, const struct row_form *form, bool partial_images)
{
    static const char *const reactions[] = {"NO ACTION", "CASCADE", "SET NULL"};
    const struct table *table = form->table;
    g_autofree char *name = table_sql_name(table);
    for (guint i = 0; i < table->foreign_keys->len; i++) {
        const struct foreign_key *key = table->foreign_keys->pdata[i];
        g_autofree char *cascade = g_strdup_printf("changes to %s.%s cascade into %s.%s (ON DELETE %s, ON UPDATE %s)",
                                                   key->parent_db, key->parent_name, table->db, table->name,
                                                   reactions[key->on_delete], reactions[key->on_update]);
        if (form->cascaded && !form->readable)
            finding(f, VERDICT_WARNING,
                    "%s; before MySQL 9.6 each costs a sweep, which takes fresh keys too and repeats only once in "
                    "sweep_interval; for exact keys, run: GRANT SELECT ON %s TO this user",
                    cascade, name);
        else
            finding(f, VERDICT_NOTE, "%s; %s", cascade,
                    form->cascaded ? "the rows are looked up, unless the server logs them"
                                   : "the parent's row names the keys");
    }
    if (partial_images && form->completed && !(form->readable && table->access->transactional))
        finding(f, VERDICT_WARNING,
                "binlog_row_image is not FULL, so changes to %s.%s can cost a sweep; for exact keys, set it to FULL, "
                "or %s %s%s",
                table->db, table->name, form->readable ? "use InnoDB for" : "run: GRANT SELECT ON", name,
                form->readable ? "" : " TO this user");
}

static void rules_check(struct findings *f, const struct ruleset *rules, const struct catalog *catalog,
                        const GPtrArray *all_tables, bool partial_images)
{
    g_autoptr(Joins) joins = joins_new(rules, catalog);
    g_autoptr(Forms) forms = forms_new(joins);
    g_autoptr(GArray) rule_errors = rules_check_schema(rules, catalog, all_tables);
    g_autoptr(GPtrArray) tables = catalog_list(catalog);
    g_autofree unsigned *counts = g_new0(unsigned, rules->count);
    g_autofree bool *broken = g_new0(bool, rules->count);
    for (guint i = 0; i < rule_errors->len; i++) {
        finding(f, VERDICT_MISTAKE, "%s", g_array_index(rule_errors, struct rule_error, i).text);
        broken[g_array_index(rule_errors, struct rule_error, i).rule->index] = true;
    }
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        g_autoptr(GPtrArray) matched = ruleset_match(rules, table->db, table->name, catalog->fold_case);
        for (guint j = 0; j < matched->len; j++) {
            const struct rule *rule = matched->pdata[j];
            counts[rule->index] += !table->view;
            if (table->view && !broken[rule->index])
                finding(f, VERDICT_WARNING,
                        "rule %s matches the view %s.%s, which has no rows in the binlog; give its base tables rules",
                        rule->name, table->db, table->name);
        }
        lookups_show(f, forms_get(forms, table->db, table->name), partial_images);
    }
    for (size_t i = 0; i < rules->count; i++)
        if (!broken[i] && counts[i])
            finding(f, VERDICT_OK, "rule %s fits its %u table%s", rules->rules[i].name, counts[i],
                    counts[i] == 1 ? "" : "s");
        else if (!broken[i])
            finding(f, VERDICT_WARNING,
                    "rule %s matches no table that this user can see; check the pattern and the grants",
                    rules->rules[i].name);
}

struct catalog *check_mysql(struct findings *f, const struct ruleset *rules)
{
    const struct mysql_settings *settings = &rules->settings->mysql;
    g_autoptr(GError) error = NULL;
    g_autoptr(Server) server = server_choose(settings, ruleset_filter(rules), NULL, NULL, NULL, &error);
    g_auto(Preflight) preflight = {0};
    if (server && preflight_run(server, rules, &preflight, &error)) {
        finding(f, VERDICT_OK, "MySQL at %s, version %s, logs rows, %s GTIDs", server->connection->address->label,
                server->version, server->gtids ? "with" : "without");
        server_advise(f, server);
    } else {
        g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
        for (char **line = lines; *line; line++)
            finding(f, VERDICT_PROBLEM, "%s%s", *line,
                    error_is(error, ERROR_DOWN) ? "; check that it is up, and mysql.host and mysql.port" : "");
        if (preflight.all_tables && !preflight.catalog) /* so that the rules' mistakes show in the same run */
            preflight.catalog = catalog_load(server, preflight.all_tables, ruleset_filter(rules), NULL);
    }
    for (guint i = 0; settings->hosts->len > 1 && i < settings->hosts->len; i++) {
        g_autoptr(GError) down = NULL;
        g_autoptr(Server) other = server_open(settings, settings->hosts->pdata[i], PROBE_TIMEOUT_S, NULL, &down);
        if (!other)
            finding(f, VERDICT_WARNING, "%s; a failover to it would not be followed", down->message);
        else if (!other->log_bin || !other->logs_replicated)
            finding(f, VERDICT_WARNING,
                    "%s does not log what it replicates, so it is not read while it is a replica, and a failover to it "
                    "can cost a sweep; turn on log_bin and log_slave_updates there",
                    other->connection->address->label);
    }
    replicas_check(f, settings, server, preflight.present);
    if (preflight.catalog)
        rules_check(f, rules, preflight.catalog, preflight.all_tables, server && server->partial_images);
    return g_steal_pointer(&preflight.catalog);
}
