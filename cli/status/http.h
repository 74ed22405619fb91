#pragma once

/* The read-only listener: /metrics, /healthz, /readyz, /status.json and the page. */

#include "base/error.h"
#include "cli/service.h"

#include <event2/http.h>

/* On each struct address. With none, *http stays NULL. The service must outlast it. */
bool http_start(struct service *service, const GPtrArray *addresses, struct evhttp **http, GError **error);
