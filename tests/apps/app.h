/* A real application, as tests/apps/serve.sh runs it on s->mysql and s->redis. It ends with the case.
 *
 * A page is fresh if its status, its validators and its body are the same with the cache as without. */
#pragma once

#include "tests/rig/stack.h"

struct app {
    struct stack *stack;
    struct process *process;
    int port;
    GTree *pages; /* each path that it has ever listed, with a checksum of the last uncached response */
};

/* Installs it, warms its cache, and makes sql() use `database`. Skips the case if it is not set up. */
struct app *app_start(struct stack *s, const char *name, const char *database);
/* Requests every page through the cache. */
void app_warm(struct app *app);
/* The paths of the pages that are not fresh, one a line. This warms the cache too. */
const char *app_stale_pages(struct app *app);
/* Settles, and then every page must be fresh. */
void app_expect_fresh(struct app *app);

/* Runs SQL while unstale is frozen, which must make a page stale. Once unstale has caught up, all must be fresh.
 * Returns how many keys unstale removed. The cache is warm again afterwards. */
long app_edit(struct app *app, const char *statements);

/* The whole response to one GET. `headers` is "", or lines that end with "\r\n". */
const char *app_get(struct app *app, const char *path, const char *headers);
