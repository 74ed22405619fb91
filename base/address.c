#include "base/address.h"

#include <glib.h>
#include <string.h>

struct address *address_new(const char *host, int port)
{
    struct address *address = g_new(struct address, 1);
    *address = (struct address){g_strdup(host), port, NULL};
    if (port == 0)
        address->label = g_strdup(host);
    else
        address->label = g_strdup_printf(strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
    return address;
}

struct address *address_parse(const char *text, int default_port)
{
    if (text[0] == '/')
        return address_new(text, 0);
    if (g_hostname_is_ip_address(text))
        return default_port ? address_new(text, default_port) : NULL;
    g_autofree char *uri = g_strconcat("tcp://", text, NULL), *host = NULL;
    int port = -1;
    if (strpbrk(text, "/@?#, ") || !g_uri_split_network(uri, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) || !host[0])
        return NULL;
    port = port < 0 ? default_port : port;
    return port ? address_new(host, port) : NULL;
}

void address_free(void *pointer)
{
    struct address *address = pointer;
    if (!address)
        return;
    g_free(address->host);
    g_free(address->label);
    g_free(address);
}

bool address_is_local(const struct address *address)
{
    const char *host = address->host;
    return address->port == 0 || g_str_equal(host, "localhost") || g_str_equal(host, "::1") ||
           (g_hostname_is_ip_address(host) && g_str_has_prefix(host, "127."));
}
