#include "base/log.h"
#include "cdc/source/choose.h"
#include "cdc/source/grants.h"
#include "cli/init/draft.h"
#include "cli/inspect.h"

#include <unistd.h>

enum { SAMPLE_MS = 1000 };

static struct candidate *candidate_for(struct guesses *guesses, GHashTable *by_name, const struct result *row, bool add)
{
    g_autofree char *key = g_strjoin("\1", result_text(row, 0), result_text(row, 1), NULL);
    if (add)
        g_hash_table_insert(by_name, g_strdup(key),
                            guesses_add_table(guesses, result_text(row, 0), result_text(row, 1)));
    /* A template cannot name such a column. */
    return strpbrk(result_text(row, 2), "<>|") ? NULL : g_hash_table_lookup(by_name, key);
}

static bool schema_read(struct server *server, const char *database, struct guesses *guesses, GError **error)
{
    struct connection *c = server->connection;
    g_autofree char *quoted = database ? connection_quote(c, database) : NULL;
    g_autofree char *where = g_strconcat(
        "TABLE_SCHEMA ", database ? "= " : "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')",
        quoted, NULL);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Result) tables = connection_query(c, error,
                                                "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE "
                                                "%s AND TABLE_TYPE <> 'VIEW' ORDER BY 1, 2",
                                                where);
    g_autoptr(Result) columns = tables ? connection_query(c, error,
                                                          "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, DATA_TYPE "
                                                          "LIKE '%%int' FROM information_schema.COLUMNS WHERE %s",
                                                          where)
                                       : NULL;
    g_autoptr(Result) keys =
        columns ? connection_query(c, error,
                                   "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, INDEX_NAME, SEQ_IN_INDEX FROM "
                                   "information_schema.STATISTICS "
                                   "WHERE %s AND NON_UNIQUE = 0 AND COLUMN_NAME IS NOT NULL ORDER BY 1, 2, 4, 5",
                                   where)
                : NULL;
    while (keys && result_next(tables))
        candidate_for(guesses, by_name, tables, true);
    for (struct candidate *table; keys && result_next(columns);)
        if ((table = candidate_for(guesses, by_name, columns, false)))
            g_hash_table_insert(table->columns, g_strdup(result_text(columns, 2)),
                                GINT_TO_POINTER(result_number(columns, 3)));
    for (struct candidate *table; keys && result_next(keys);) {
        if (!(table = candidate_for(guesses, by_name, keys, false)))
            continue;
        if (g_str_equal(result_text(keys, 3), "PRIMARY"))
            g_ptr_array_add(table->primary, g_strdup(result_text(keys, 2)));
        else if (result_number(keys, 4) == 1)
            g_ptr_array_add(table->unique, g_strdup(result_text(keys, 2)));
        else if (result_number(keys, 4) == 2 && table->unique->len) /* the first was not unique by itself after all */
            g_ptr_array_remove_index(table->unique, table->unique->len - 1);
    }
    g_autofree char *grant = server_grant_sql(server, "REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES", "*.*");
    return keys && (guesses->candidates->len ||
                    fail(error, ERROR_FAILED, "this user sees no tables%s%s; check the name, or run: %s",
                         database ? " in " : "", database ? database : "", grant));
}

static void on_keys(void *guesses, struct bytes ops)
{
    struct op op;
    for (struct cursor c = cursor_over(ops); op_next(&c, &op);)
        for (struct cursor keys = cursor_over(op.args); cursor_left(&keys);)
            guesses_add_key(guesses, op_next_arg(&keys));
}

static bool servers_read(struct invocation *call, const struct init_options *options, const GString *servers,
                         struct guesses *guesses, GError **error)
{
    g_autofree char *text = g_strconcat(servers->str, "rules: {table: none.none, delete: none}\n", NULL);
    g_autoptr(Settings) settings = settings_parse("the options", bytes_of_string(text), SETTINGS_ALL, error);
    g_autoptr(Ruleset) rules = settings ? ruleset_new(settings, error) : NULL;
    g_autoptr(Server) server =
        rules ? server_choose(&settings->mysql, ruleset_filter(rules), NULL, NULL, NULL, error) : NULL;
    g_autoptr(GPtrArray) targets = server && schema_read(server, options->database, guesses, error)
                                       ? redis_targets_new(call->loop, rules, error)
                                       : NULL;
    if (!targets || !router_await(targets->pdata[0], error))
        return false;
    g_autoptr(GString) everything = g_string_new(NULL);
    g_autoptr(GError) cut_short = NULL;
    sweep_of_glob(everything, bytes_of_string("*"));
    inspect_scan(targets->pdata[0], text_from(everything, 0),
                 &(struct inspection){on_keys, .data = guesses, .limit_ms = SAMPLE_MS}, &cut_short);
    if (error_is(cut_short, ERROR_REFUSED))
        log_warning("cannot sample Redis: %s", cut_short->message);
    return true;
}

static bool file_write(struct invocation *call, const struct init_options *options, GError **error)
{
    if (access(call->path, F_OK) == 0)
        return fail(error, ERROR_FAILED, "%s exists, and init overwrites nothing; name a new file with -c", call->path);
    g_autoptr(GString) text = draft_servers(options, error);
    struct guesses guesses;
    guesses_init(&guesses);
    bool read = text && servers_read(call, options, text, &guesses, error);
    unsigned found = read ? draft_rules(text, &guesses) : 0, tables = guesses.candidates->len;
    guesses_clear(&guesses);
    if (!read)
        return false;
    FILE *file = fopen(call->path, "wxe");
    bool written = file && fputs(text->str, file) != EOF;
    if (!file || fclose(file) != 0 || !written)
        return fail(error, ERROR_FAILED, "cannot write %s: %s", call->path, g_strerror(errno));
    log_info("wrote %s: keys of %u of %u tables were found in Redis. Read it, then run: unstale check -c %s",
             call->path, found, tables, call->path);
    return true;
}

static bool init(struct invocation *call, GError **error)
{
    struct init_options o = {0};
    const GOptionEntry options[] = {
        {"host", 0, 0, G_OPTION_ARG_STRING, &o.host, "MySQL's host (default: 127.0.0.1)", "HOST"},
        {"port", 0, 0, G_OPTION_ARG_STRING, &o.port, "MySQL's port (default: 3306)", "PORT"},
        {"socket", 0, 0, G_OPTION_ARG_STRING, &o.socket, "MySQL's socket, instead of those", "PATH"},
        {"user", 0, 0, G_OPTION_ARG_STRING, &o.user, "The user (default: unstale); the password is $MYSQL_PASSWORD",
         "USER"},
        {"tls", 0, 0, G_OPTION_ARG_STRING, &o.tls, "verify, verify_ca, unverified or off", "MODE"},
        {"tls-ca", 0, 0, G_OPTION_ARG_STRING, &o.tls_ca, "The CA of MySQL's certificate", "FILE"},
        {"database", 0, 0, G_OPTION_ARG_STRING, &o.database, "Only this database's tables", "DB"},
        {"redis", 0, 0, G_OPTION_ARG_STRING, &o.redis,
         "Redis (default: redis://127.0.0.1:6379/0); the password is $REDIS_PASSWORD", "URL"},
        {0}};
    bool done = command_parse(call, options, error) && file_write(call, &o, error);
    options_free(options);
    return done;
}

const struct command INIT_COMMAND = {"init", NULL, "Write a first settings file from the schema and the keys in Redis.",
                                     "MYSQL_PASSWORD=... unstale init --host 127.0.0.1 --user unstale --database shop",
                                     init};
