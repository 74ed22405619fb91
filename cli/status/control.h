#pragma once

/* The socket in the state folder, which only its owner can use. One line goes in: "status", "wait" or "compare-schema".
 * One JSON value comes out. */

#include "cli/service.h"
#include "invalidator/sidecar/sidecar.h"

struct control;

/* The sidecar has the folder's lock, and it and the service must outlast this. */
struct control *control_start(struct service *service, struct sidecar *sidecar, GError **error);
void control_stop(struct control *control);

/* Blocking, for the other commands. ERROR_DOWN if no answer came in time. */
json_t *control_ask(const char *state_dir, const char *request, int64_t timeout_ms, GError **error);
/* The same. Until the answer comes, it calls `show` twice a second, unless that is NULL. */
json_t *control_ask_showing(const char *state_dir, const char *request, int64_t timeout_ms,
                            void (*show)(const char *state_dir), GError **error);
