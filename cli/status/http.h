#pragma once

/* The read-only listener: /metrics, /healthz, /readyz, /status.json, /history.json and the page. */

#include "base/error.h"
#include "cli/service.h"

struct http;

/* On each struct address. With none, *http stays NULL. The service must outlast it. */
bool http_start(struct service *service, const GPtrArray *addresses, struct http **http, GError **error);
void http_stop(struct http *http);
