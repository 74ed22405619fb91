#include "base/log.h"
#include "cdc/source/grants.h"
#include "cli/audit/report.h"
#include "cli/command.h"
#include "cli/init/draft.h"
#include "cli/init/presets.h"

#include <unistd.h>

enum { SEARCH_MS = 60000 };

static bool servers_audit(struct invocation *call, const struct init_options *options,
                          const struct server_sections *servers, struct audit *audit, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    server_sections_write(servers, bytes_of("", 0), false, text);
    g_string_append(text, "rules: {table: none.none, delete: none}\n");
    g_autoptr(Settings) settings = settings_parse("the options", text_from(text, 0), SETTINGS_ALL, error);
    g_autoptr(Ruleset) rules = settings ? ruleset_new(settings, error) : NULL;
    struct audit_options chosen = {.database = options->database,
                                   .no_rules = true,
                                   .skips_staleness = true,
                                   .names_only = options->preset,
                                   .search_ms = SEARCH_MS,
                                   .progress = isatty(STDERR_FILENO) ? audit_progress_show : NULL};
    g_autoptr(GError) cause = NULL;
    bool done = rules && audit_run(audit, call->loop, rules, &chosen, &cause);
    if (chosen.progress)
        audit_progress_show(NULL, 0);
    if (audit->targets && error_is(cause, ERROR_REFUSED)) /* the schema alone is still worth a file */
        log_warning("%s", cause->message);
    else if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    if (!done && !cause)
        return false;
    audit->complete &= done;
    if (audit->skipped_tables && !options->preset)
        log_warning("%u tables were not searched, since there are too many; choose a database with --database",
                    audit->skipped_tables);
    g_autofree char *grant =
        server_grant_sql(audit->server, "REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES, SELECT", "*.*");
    return audit->catalog->tables.size ||
           fail(error, ERROR_FAILED, "this user sees no tables%s%s; check the name, or run: %s",
                options->database ? " in " : "", options->database ? options->database : "", grant);
}

/* What to do when no rule could be proven. */
static char *advice_find(const struct audit *audit)
{
    g_autofree char *grant = audit->schema->searched->len ? NULL : server_grant_sql(audit->server, "SELECT", "*.*");
    if (grant)
        return g_strdup_printf("This user may read no rows. Delete the file and run init again after: %s", grant);
    if (!audit->scanned && !audit->complete)
        return g_strdup("Redis could not be scanned. Allow that, delete the file, and run init again.");
    return g_strdup(
        audit->scanned
            ? "No cached value was recognised as a row. Check --database and the DB number in --redis, or write "
              "the rules yourself from the list of keys at the file's end."
            : "Redis has no keys. Check the DB number in --redis, or let the application fill its cache. Then "
              "delete the file and run init again.");
}

static bool file_create(const char *path, const GString *text, GError **error)
{
    FILE *file = fopen(path, "wxe");
    bool written = file && fputs(text->str, file) != EOF;
    return (file && fclose(file) == 0 && written) ||
           fail(error, ERROR_FAILED, "cannot write %s: %s", path, g_strerror(errno));
}

static bool draft_create(const char *path, const struct audit *audit, const struct server_sections *servers,
                         GString *text, GError **error)
{
    const struct preset *preset = preset_recognise(audit);
    g_autofree char *offer =
        preset ? g_strdup_printf("This is %s, whose keys cannot all be learnt from values. For complete rules, delete "
                                 "the file and run init again with --preset %s",
                                 preset->title, preset->name)
               : NULL;
    if (offer)
        g_string_append_printf(text, "# %s\n", offer);
    struct draft_counts counts = draft_write(audit, servers, g_string_append_c(text, '\n'));
    if (!file_create(path, text, error))
        return false;
    g_autofree char *advice = counts.live ? NULL : advice_find(audit);
    if (advice)
        log_warning("wrote %s, but with no live rule, since none could be proven. %s", path, offer ? offer : advice);
    else
        log_info("wrote %s. Proven rules: %u. Guesses, in comments: %u. Families of keys left without a rule: %u. Read "
                 "it, then run: unstale audit -c %s",
                 path, counts.live, counts.guessed, counts.left, path);
    if (offer && !advice)
        log_warning("%s", offer);
    return true;
}

static bool file_write(struct invocation *call, const struct init_options *options, GError **error)
{
    if (access(call->path, F_OK) == 0)
        return fail(error, ERROR_FAILED, "%s exists, and init overwrites nothing; name a new file with -c", call->path);
    const struct preset *preset = options->preset ? preset_named(options->preset, error) : NULL;
    g_auto(ServerSections) servers = {0};
    g_auto(Audit) audit = {0};
    if ((options->preset && !preset) || !server_sections_init(&servers, options, error) ||
        !servers_audit(call, options, &servers, &audit, error))
        return false;
    g_autoptr(GString) text =
        g_string_new("# Written by `unstale init`. Read the rules, then run `unstale audit` and `unstale run`.\n"
                     "# `man unstale.yaml` leads to all that can stand here.\n");
    if (!preset)
        return draft_create(call->path, &audit, &servers, text, error);
    if (!preset_write(preset, &audit, &servers, text, error) || !file_create(call->path, text, error))
        return false;
    log_info("wrote %s with the rules for %s. Read it, then run: unstale audit -c %s", call->path, preset->title,
             call->path);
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
        {"preset", 0, 0, G_OPTION_ARG_STRING, &o.preset,
         "Write the rules for wordpress, wordpress-multisite or django-cacheops", "NAME"},
        {0}};
    bool done = command_parse(call, options, error) && file_write(call, &o, error);
    options_free(options);
    return done;
}

const struct command INIT_COMMAND = {
    "init", NULL, "Write a first settings file, with the rules that the cached values prove.",
    "MYSQL_PASSWORD=... unstale init --host 127.0.0.1 --user unstale --database shop", init};
