#include "tests/apps/app.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define UNCACHED "X-Uncached: 1\r\n"
#define INSTALL_SECONDS 180

/* The caller frees it: a crawl reads too much for the rig to keep. */
static char *fetch(const struct app *app, const char *path, const char *headers)
{
    int connection = port_connect(app->port);
    if (connection < 0)
        rig_fail("%s takes no connection:\n%s", app->process->name, process_log(app->process));
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = DEADLINE_SECONDS},
               sizeof(struct timeval));
    g_autofree char *request = g_strdup_printf("GET %s HTTP/1.0\r\nHost: app.test\r\n%s\r\n", path, headers);
    assert_int_equal(write(connection, request, strlen(request)), strlen(request));

    GString *response = g_string_new(NULL);
    char buffer[16384];
    ssize_t size = 0;
    while ((size = read(connection, buffer, sizeof buffer)) > 0)
        g_string_append_len(response, buffer, size);
    close(connection);
    /* Two error pages would be equal, and so would pass for fresh. */
    if (size < 0 || !strstr(response->str, "\r\n\r\n") || response->str[strlen("HTTP/1.x ")] == '5')
        rig_fail("GET %s failed:\n%.2000s\n%s", path, response->str, process_log(app->process));
    return g_string_free(response, FALSE);
}

const char *app_get(struct app *app, const char *path, const char *headers)
{
    return rig_keep(fetch(app, path, headers));
}

/* Leaves out the headers that tell the time of day. */
static char *page_checksum(const struct app *app, const char *path, const char *headers)
{
    g_autofree char *response = fetch(app, path, headers);
    char *body = strstr(response, "\r\n\r\n");
    *body++ = '\0';
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_auto(GStrv) lines = g_strsplit(response, "\r\n", -1);
    for (char **line = lines; *line; line++)
        if (!g_str_has_prefix(*line, "Date:") && !g_str_has_prefix(*line, "Expires:"))
            g_checksum_update(checksum, (const guchar *)*line, -1);
    g_checksum_update(checksum, (const guchar *)body, -1);
    return g_strdup(g_checksum_get_string(checksum));
}

/* Paths stay once listed, because the page of a deleted row must go too. */
static void list_pages(struct app *app)
{
    g_autofree char *response = fetch(app, "/pages", UNCACHED);
    g_auto(GStrv) paths = g_strsplit(strstr(response, "\r\n\r\n"), "\n", -1);
    for (char **path = paths; *path; path++)
        if (**path == '/' && !g_tree_lookup(app->pages, *path))
            g_tree_insert(app->pages, g_strdup(*path), g_strdup(""));
    assert_true(g_tree_nnodes(app->pages) > 0);
}

/* Reads every page without the cache. Returns the paths that were read before, and are different now. */
static GPtrArray *read_uncached(struct app *app)
{
    list_pages(app);
    GPtrArray *changed = g_ptr_array_new();
    for (GTreeNode *page = g_tree_node_first(app->pages); page; page = g_tree_node_next(page)) {
        char *path = g_tree_node_key(page), *checksum = page_checksum(app, path, UNCACHED);
        const char *before = g_tree_node_value(page);
        if (*before && !g_str_equal(checksum, before))
            g_ptr_array_add(changed, path);
        g_tree_insert(app->pages, g_strdup(path), checksum);
    }
    return changed;
}

static bool is_stale(const struct app *app, const char *path)
{
    g_autofree char *checksum = page_checksum(app, path, "");
    return !g_str_equal(checksum, g_tree_lookup(app->pages, path));
}

/* Against the last read_uncached(). */
static const char *stale_pages(const struct app *app)
{
    GString *stale = g_string_new(NULL);
    for (GTreeNode *page = g_tree_node_first(app->pages); page; page = g_tree_node_next(page))
        if (is_stale(app, g_tree_node_key(page)))
            g_string_append_printf(stale, "%s\n", (const char *)g_tree_node_key(page));
    return rig_keep(g_string_free(stale, FALSE));
}

const char *app_stale_pages(struct app *app)
{
    g_ptr_array_unref(read_uncached(app));
    return stale_pages(app);
}

void app_warm(struct app *app)
{
    list_pages(app);
    for (GTreeNode *page = g_tree_node_first(app->pages); page; page = g_tree_node_next(page))
        g_free(fetch(app, g_tree_node_key(page), ""));
}

void app_expect_fresh(struct app *app)
{
    if (app->stack->sidecar)
        settle(app->stack);
    const char *stale = app_stale_pages(app);
    if (*stale)
        rig_fail("these pages are stale:\n%.2000s", stale);
}

long app_edit(struct app *app, const char *statements)
{
    struct stack *s = app->stack;
    process_signal(s->sidecar, SIGSTOP);
    sql(s, "%s", statements);
    g_autoptr(GPtrArray) changed = read_uncached(app);
    guint fresh = 0;
    while (fresh < changed->len && !is_stale(app, changed->pdata[fresh]))
        fresh++;
    if (fresh == changed->len)
        rig_fail("no page is stale even without unstale, after: %s", statements);

    long keys = redis(s->redis, "DBSIZE")->integer;
    process_signal(s->sidecar, SIGCONT);
    settle(s);
    long removed = keys - redis(s->redis, "DBSIZE")->integer;
    const char *stale = stale_pages(app);
    if (*stale)
        rig_fail("after: %s\nthese pages are stale:\n%.2000s", statements, stale);
    print_message("%u of %d pages changed, %ld of %ld keys removed: %.70s\n", changed->len, g_tree_nnodes(app->pages),
                  removed, keys, statements);
    return removed;
}

static bool is_listening(struct app *app)
{
    if (!process_running(app->process))
        rig_fail("%s ended with status %d", app->process->name, app->process->status);
    int connection = port_connect(app->port);
    return connection >= 0 && close(connection) == 0;
}

static int compare_paths(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

struct app *app_start(struct stack *s, const char *name, const char *database)
{
    const char *serve = source_path("tests/apps/serve.sh");
    if (process_run(LIST(serve, "has", name)).status == 77)
        rig_skip(text("%s is not installed", name));

    struct app *app = rig_keep(g_new(struct app, 1));
    *app = (struct app){s, NULL, port_reserve(), g_tree_new_full(compare_paths, NULL, g_free, g_free)};
    app->process = process_start(name, LIST(serve, name, folder_new(name), text("%d", app->port),
                                            text("%d", s->mysql->port), text("%d", s->redis->port)));
    eventually_within(INSTALL_SECONDS, is_listening(app), "%s did not start", name);
    sql(s, "USE %s", database);
    app_warm(app);
    app_expect_fresh(app);
    return app;
}
