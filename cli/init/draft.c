#include "cli/init/draft.h"

#include "base/text.h"

enum { MAX_TEMPLATES_PER_TABLE = 12, MAX_UNEXPLAINED = 10 };

static char *quoted(const char *value)
{
    g_autofree char *line = text_one_line(value);
    GString *text = g_string_new(line);
    g_string_replace(text, "'", "''", 0);
    return g_string_free(g_string_append_c(g_string_prepend_c(text, '\''), '\''), FALSE);
}

static void setting_add(GString *text, const char *name, const char *value)
{
    g_autofree char *scalar = value ? quoted(value) : NULL;
    if (scalar)
        g_string_append_printf(text, "  %s: %s\n", name, scalar);
}

GString *draft_servers(const struct init_options *o, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(o->redis ? o->redis : "redis://127.0.0.1:6379/0", G_URI_FLAGS_HAS_PASSWORD, NULL);
    if (!uri) {
        fail(error, ERROR_SETTINGS, "--redis takes a URL such as redis://127.0.0.1:6379/0");
        return NULL;
    }
    if (g_uri_get_password(uri))
        g_setenv("REDIS_PASSWORD", g_uri_get_password(uri), TRUE);
    g_autofree char *url = g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO);
    g_autofree char *socket = o->socket ? g_canonicalize_filename(o->socket, NULL) : NULL,
                    *ca = o->tls_ca ? g_canonicalize_filename(o->tls_ca, NULL) : NULL;
    GString *text =
        g_string_new("# Written by `unstale init`. Read the rules, then run `unstale check` and `unstale run`.\n"
                     "# `man unstale.yaml` leads to all that can stand here.\n\nmysql:\n");
    setting_add(text, socket ? "socket" : "host", socket ? socket : o->host ? o->host : "127.0.0.1");
    if (o->port && !socket)
        g_string_append_printf(text, "  port: %ld\n", strtol(o->port, NULL, 10));
    setting_add(text, "user", o->user ? o->user : "unstale");
    g_string_append_printf(text, "  %spassword: ${MYSQL_PASSWORD}\n", g_getenv("MYSQL_PASSWORD") ? "" : "# ");
    setting_add(text, "tls", o->tls);
    setting_add(text, "tls_ca", ca);
    g_string_append(text, "\nredis:\n");
    setting_add(text, "url", url);
    setting_add(text, "user", g_uri_get_user(uri) && g_uri_get_user(uri)[0] ? g_uri_get_user(uri) : NULL);
    if (g_getenv("REDIS_PASSWORD"))
        g_string_append(text, "  password: ${REDIS_PASSWORD}\n");
    return g_string_append(text, "  # protect: ['session:*']  # keys that nothing may remove\n\n");
}

static gint by_count(gconstpointer a, gconstpointer b, gpointer tally)
{
    unsigned left = GPOINTER_TO_UINT(g_hash_table_lookup(tally, a)),
             right = GPOINTER_TO_UINT(g_hash_table_lookup(tally, b));
    return left != right ? (left < right ? 1 : -1) : strcmp(a, b);
}

static GList *commonest(GHashTable *tally)
{
    return g_list_sort_with_data(g_hash_table_get_keys(tally), by_count, tally);
}

static void rule_begin(GString *text, const struct candidate *c, const char *margin)
{
    bool plain = !strpbrk(c->db, ".,") && !strpbrk(c->name, ".,");
    g_autofree char *name = g_strdup_printf(plain ? "%s.%s" : "`%s`.`%s`", c->db, c->name), *scalar = quoted(name);
    g_string_append_printf(text, "  %s- table: %s\n  %s  delete:\n", margin, scalar, margin);
}

static void proposals_add(GString *text, const struct candidate *c, const char *margin)
{
    g_autoptr(GPtrArray) templates = candidate_propose(c);
    if (templates->len)
        rule_begin(text, c, margin);
    for (guint i = 0; i < templates->len; i++) {
        g_autofree char *scalar = quoted(templates->pdata[i]);
        g_string_append_printf(text, "  %s    - %s\n", margin, scalar);
    }
}

unsigned draft_rules(GString *text, const struct guesses *g)
{
    unsigned found = 0;
    g_string_append(text, "rules:\n");
    for (guint i = 0; i < g->candidates->len; i++) {
        const struct candidate *c = g->candidates->pdata[i];
        g_autoptr(GList) templates = commonest(c->found);
        found += templates != NULL;
        if (templates)
            rule_begin(text, c, "");
        const GList *link = templates;
        for (int shown = 0; link && shown < MAX_TEMPLATES_PER_TABLE; link = link->next, shown++) {
            g_autofree char *scalar = quoted(link->data);
            g_string_append_printf(text, "      - %s  # %u in the sample of Redis\n", scalar,
                                   GPOINTER_TO_UINT(g_hash_table_lookup(c->found, link->data)));
        }
    }
    g_string_append_printf(
        text,
        "%s  # Guesses from primary and unique keys: no such key was in Redis. Make them match your application's.\n",
        found ? "\n" : "");
    for (guint i = 0; i < g->candidates->len; i++)
        if (!g_hash_table_size(((struct candidate *)g->candidates->pdata[i])->found))
            proposals_add(text, g->candidates->pdata[i], found ? "# " : "");
    g_autoptr(GList) shapes = commonest(g->unexplained);
    const GList *link = shapes;
    for (int shown = 0; link && shown < MAX_UNEXPLAINED; link = link->next, shown++)
        g_string_append_printf(
            text, "%s#   %s (%u)\n",
            shown ? ""
                  : "\n# Other keys in the sample, which no table explains or which look like state, not a cache:\n",
            (char *)link->data, GPOINTER_TO_UINT(g_hash_table_lookup(g->unexplained, link->data)));
    return found;
}
