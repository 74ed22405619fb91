#include "config/redis_url.h"

static const char *url_part(GPtrArray *blocks, const char *part)
{
    if (!part || !part[0])
        return NULL;
    char *copy = g_strdup(part);
    g_ptr_array_add(blocks, copy);
    return copy;
}

static bool db_read(struct target_settings *target, GUri *uri, bool is_socket)
{
    const char *query = g_uri_get_query(uri), *path = is_socket ? "" : g_uri_get_path(uri);
    path += path[0] == '/';
    if (query && (path[0] || !g_str_has_prefix(query, "db=")))
        return false;
    const char *number = query ? query + 3 : path;
    return !number[0] || g_ascii_string_to_signed(number, 10, 0, INT32_MAX, &target->db, NULL);
}

/* No message here repeats the URL, which may hold a password. */
bool redis_url_read(struct target_settings *target, const struct node *map, GPtrArray *blocks, GError **error)
{
    const struct node *at = target->url ? node_find(map, "url") : map;
    struct tls_settings *tls = &target->tls;
    bool asks_tls = tls->mode != TLS_AUTO || tls->ca || tls->cert;
    const char *url = target->url ? target->url : asks_tls ? "rediss://" : "redis://";
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "", *host = uri ? g_uri_get_host(uri) : NULL;
    bool is_socket = g_str_equal(scheme, "unix"), secure = g_str_equal(scheme, "rediss");
    if (!(is_socket || secure || g_str_equal(scheme, "redis")) || g_uri_get_fragment(uri) || !g_uri_get_port(uri) ||
        !(is_socket ? g_uri_get_path(uri)[0] : (host && host[0]) || target->sentinel.master))
        return node_fail(at, error,
                         "url must be like redis://host:6379/0, rediss://host or unix:///run/redis.sock; "
                         "put a password with special characters in \"password:\"");
    if (!db_read(target, uri, is_socket))
        return node_fail(at, error, "url must end in a DB number, as in redis://host/0 or unix:///path?db=0");
    if (asks_tls && !secure)
        return node_fail(at, error, "there are tls settings, but this url is not encrypted; start it with rediss://");
    tls->mode = !secure ? TLS_OFF : tls->mode == TLS_AUTO ? TLS_VERIFY : tls->mode;

    int port = g_uri_get_port(uri);
    target->address =
        is_socket ? address_new(g_uri_get_path(uri), 0) : address_new(host ? host : "", port < 0 ? 6379 : port);
    const char *user = url_part(blocks, g_uri_get_user(uri)), *password = url_part(blocks, g_uri_get_password(uri));
    if ((user && target->login.user) || (password && target->login.password))
        return node_fail(at, error, "the login is both in url and beside it; keep one");
    if (user && !password && !target->login.password && !target->login.password_file && !g_uri_get_password(uri))
        return node_fail(at, error, "url has a user but no password; write redis://:PASSWORD@host or USER:PASSWORD@");
    target->login.user = user ? user : target->login.user;
    target->login.password = password ? password : target->login.password;
    return true;
}
