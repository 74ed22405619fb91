#include "cli/init/servers.h"

#include "cli/audit/proposal.h"

static void setting_add(GString *text, const char *name, const char *value)
{
    g_autofree char *scalar = value ? yaml_quote(value) : NULL;
    if (scalar)
        g_string_append_printf(text, "  %s: %s\n", name, scalar);
}

bool server_sections_init(struct server_sections *s, const struct init_options *o, GError **error)
{
    *s = (struct server_sections){g_string_new(NULL), g_string_new(NULL)};
    g_autoptr(GUri) uri = g_uri_parse(o->redis ? o->redis : "redis://127.0.0.1:6379/0", G_URI_FLAGS_HAS_PASSWORD, NULL);
    if (!uri)
        return fail(error, ERROR_SETTINGS, "--redis takes a URL such as redis://127.0.0.1:6379/0");
    if (g_uri_get_password(uri))
        g_setenv("REDIS_PASSWORD", g_uri_get_password(uri), TRUE);
    g_autofree char *url = g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO);
    g_autofree char *socket = o->socket ? g_canonicalize_filename(o->socket, NULL) : NULL,
                    *ca = o->tls_ca ? g_canonicalize_filename(o->tls_ca, NULL) : NULL;
    setting_add(s->mysql, socket ? "socket" : "host", socket ? socket : o->host ? o->host : "127.0.0.1");
    if (o->port && !socket)
        g_string_append_printf(s->mysql, "  port: %ld\n", strtol(o->port, NULL, 10));
    setting_add(s->mysql, "user", o->user ? o->user : "unstale");
    g_string_append_printf(s->mysql, "  %spassword: ${MYSQL_PASSWORD}\n", g_getenv("MYSQL_PASSWORD") ? "" : "# ");
    setting_add(s->mysql, "tls", o->tls);
    setting_add(s->mysql, "tls_ca", ca);
    setting_add(s->redis, "url", url);
    setting_add(s->redis, "user", g_uri_get_user(uri) && g_uri_get_user(uri)[0] ? g_uri_get_user(uri) : NULL);
    if (g_getenv("REDIS_PASSWORD"))
        g_string_append(s->redis, "  password: ${REDIS_PASSWORD}\n");
    return true;
}

void server_sections_clear(struct server_sections *sections)
{
    g_clear_pointer(&sections->mysql, text_free);
    g_clear_pointer(&sections->redis, text_free);
}

void server_sections_write(const struct server_sections *s, struct bytes prefix, bool java, GString *out)
{
    g_autofree char *text = prefix.size ? g_strndup((const char *)prefix.data, prefix.size) : NULL;
    g_string_append_printf(out, "mysql:\n%s\nredis:\n%s", s->mysql->str, s->redis->str);
    setting_add(out, "prefix", text);
    g_string_append(out, "  # protect: ['session:*']  # keys that nothing may remove\n\n");
    if (!java)
        return;
    g_autoptr(GString) indented = g_string_new(s->redis->str);
    g_string_replace(indented, "\n", "\n  ", 0);
    g_string_append_printf(out,
                           "# The same Redis, for keys that Java has serialised.\ntargets:\n  " JAVA_TARGET
                           ":\n  %s  key_encoding: jdk\n\n",
                           indented->str);
}
