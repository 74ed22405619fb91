#include "cli/check/findings.h"

#include "cdc/source/vet.h"
#include "cdc/source/visible.h"
#include "invalidator/rules/fit.h"

enum { SHORT_RETENTION_S = 86400 };

static void server_advise(struct findings *f, struct server *server)
{
    if (!server->gtids)
        finding(f, VERDICT_WARNING,
                "GTIDs are off, so a failover costs a sweep, and second deletes rest on a best guess of when a commit "
                "is visible; "
                "put gtid_mode=ON and enforce_gtid_consistency=ON in my.cnf");
    if (server->retention_s && server->retention_s < SHORT_RETENTION_S)
        finding(f, VERDICT_WARNING,
                "the binlog's retention is only %ld s, and a longer outage costs a sweep; run: SET GLOBAL %s;",
                server->retention_s,
                server->version_id < 80000 ? "expire_logs_days=7" : "binlog_expire_logs_seconds=604800");
    g_autoptr(GPtrArray) grants = server_grants(server, NULL);
    g_autofree char *references = server_grant_sql(server, "REFERENCES"),
                    *code = server_grant_sql(server, "SELECT, SHOW VIEW, TRIGGER");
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
        g_autoptr(Result) status = replica ? server_replica_status(replica, NULL) : NULL;
        bool stopped =
            status && !(result_next(status) && !g_strcmp0(replica_status_field(status, "Replica_SQL_Running"), "Yes"));
        if (!replica || !replica_visible(replica, &visible, &error))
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

static void cascades_show(struct findings *f, const struct table *table)
{
    static const char *const reactions[] = {"NO ACTION", "CASCADE", "SET NULL"};
    for (guint i = 0; i < table->foreign_keys->len; i++) {
        const struct foreign_key *key = table->foreign_keys->pdata[i];
        finding(f, VERDICT_NOTE,
                "changes to %s.%s cascade into %s.%s (ON DELETE %s, ON UPDATE %s); unless the server logs cascades, "
                "keys that use more than the foreign key are swept then",
                key->parent_db, key->parent_name, table->db, table->name, reactions[key->on_delete],
                reactions[key->on_update]);
    }
}

static void rules_check(struct findings *f, const struct ruleset *rules, const struct catalog *catalog,
                        const GPtrArray *all_tables)
{
    g_autoptr(GArray) misfits = rules_misfits(rules, catalog, all_tables);
    g_autoptr(GPtrArray) tables = catalog_list(catalog);
    g_autofree unsigned *counts = g_new0(unsigned, rules->count);
    g_autofree bool *broken = g_new0(bool, rules->count);
    for (guint i = 0; i < misfits->len; i++) {
        finding(f, VERDICT_MISTAKE, "%s", g_array_index(misfits, struct misfit, i).text);
        broken[g_array_index(misfits, struct misfit, i).rule->index] = true;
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
        cascades_show(f, table);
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
    g_autoptr(Server) server = server_choose(settings, NULL, NULL, &error);
    g_auto(Survey) survey = {0};
    if (server && survey_server(server, rules, &survey, &error)) {
        finding(f, VERDICT_OK, "MySQL at %s, version %s, logs rows, %s GTIDs", server->connection->address->label,
                server->version, server->gtids ? "with" : "without");
        server_advise(f, server);
    } else {
        g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
        for (char **line = lines; *line; line++)
            finding(f, VERDICT_PROBLEM, "%s%s", *line,
                    error_is(error, ERROR_DOWN) ? "; check that it is up, and mysql.host and mysql.port" : "");
        if (survey.all_tables && !survey.catalog) /* so that the rules' mistakes show in the same run */
            survey.catalog = catalog_load(server, survey.all_tables, ruleset_filter(rules), NULL);
    }
    for (guint i = 0; settings->hosts->len > 1 && i < settings->hosts->len; i++) {
        g_autoptr(GError) down = NULL;
        g_autoptr(Server) other = server_open(settings, settings->hosts->pdata[i], PROBE_TIMEOUT_S, NULL, &down);
        if (!other)
            finding(f, VERDICT_WARNING, "%s; a failover to it would not be followed", down->message);
        else if (!other->log_bin || !other->logs_replicated)
            finding(f, VERDICT_WARNING,
                    "%s does not log what it replicates, so a failover to it can cost a sweep; put log_bin and "
                    "log_slave_updates=ON in its my.cnf",
                    other->connection->address->label);
    }
    replicas_check(f, settings, server, survey.present);
    if (survey.catalog)
        rules_check(f, rules, survey.catalog, survey.all_tables);
    return g_steal_pointer(&survey.catalog);
}
