#include "cli/status/http.h"

#include "base/address.h"
#include "base/embed.h"
#include "cli/status/history.h"
#include "cli/status/metrics.h"

#include <event2/buffer.h>
#include <event2/http.h>

enum { MAX_HEADER_BYTES = 16 << 10, TIMEOUT_S = 10 };

EMBED(status_page, "cli/status/page.html");

struct http {
    struct service *service;
    struct evhttp *server;
    struct history *history;
};

static void reply(struct evhttp_request *request, int status, const char *type, const char *body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Content-Security-Policy",
                      "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    evhttp_send_reply(request, status, NULL, NULL);
}

static void on_request(struct evhttp_request *request, void *pointer)
{
    const struct http *http = pointer;
    const char *given = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)), *path = given ? given : "/";
    const char *plain = "text/plain; charset=utf-8";
    json_auto_t *report = http->service->report(http->service->data);
    if (g_str_equal(path, "/")) {
        reply(request, HTTP_OK, "text/html; charset=utf-8", status_page);
    } else if (g_str_equal(path, "/status.json") || g_str_equal(path, "/history.json")) {
        g_autofree char *text =
            json_dumps(path[1] == 's' ? report : history_json(http->history), JSON_COMPACT | JSON_REAL_PRECISION(12));
        reply(request, HTTP_OK, "application/json", text);
    } else if (g_str_equal(path, "/metrics")) {
        g_autoptr(GString) text = metrics_format(report);
        reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text->str);
    } else if (g_str_equal(path, "/healthz") || g_str_equal(path, "/readyz")) {
        bool fine = json_is_true(json_object_get(report, path[1] == 'h' ? "healthy" : "ready"));
        const char *problem = json_string_value(json_array_get(json_object_get(report, "problems"), 0));
        g_autofree char *text = g_strconcat(fine ? "ok" : problem ? problem : "starting", "\n", NULL);
        reply(request, fine ? HTTP_OK : HTTP_SERVUNAVAIL, plain, text);
    } else {
        reply(request, HTTP_NOTFOUND, plain, "not found\n");
    }
}

bool http_start(struct service *service, const GPtrArray *addresses, struct http **http, GError **error)
{
    if (!addresses->len)
        return true;
    struct evhttp *server = evhttp_new(service->loop);
    *http = g_memdup2(&(struct http){service, server, history_new(service)}, sizeof **http);
    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(server, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_timeout(server, TIMEOUT_S);
    evhttp_set_gencb(server, on_request, *http);
    for (guint i = 0; i < addresses->len; i++) {
        const struct address *address = addresses->pdata[i];
        if (!address->port || evhttp_bind_socket(server, address->host, (uint16_t)address->port) != 0)
            return fail(error, ERROR_FAILED, "cannot listen on %s: %s; choose another address in the settings",
                        address->label, address->port ? g_strerror(errno) : "it needs a host and a port");
    }
    return true;
}

void http_stop(struct http *http)
{
    evhttp_free(http->server);
    history_free(http->history);
    g_free(http);
}
