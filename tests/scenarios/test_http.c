/* The listener: metrics as Prometheus reads them, the probes, its limits, and the page in a real browser. */
#include <sys/socket.h>
#include <unistd.h>

#include "tests/rig/kafka.h"
#include "tests/rig/scenario.h"
#include "tests/rig/users.h"
#include "tests/scenarios/catalogue.h"

/* A name that must be escaped both in a label and in a page. */
#define ODD_RULES "[{name: '<b>\"a\\b\"</b>', table: shop.users, delete: 'user:<id>'}]"

static int listen_with(struct stack *s, const char *setting)
{
    int port = port_reserve();
    s->more_settings = text("%s%s: 127.0.0.1:%d\n", s->more_settings ? s->more_settings : "", setting, port);
    return port;
}

/* The whole response, or "" if nothing listens. */
static const char *exchange(int port, const char *request)
{
    int fd = port_connect(port);
    if (fd < 0)
        return "";
    struct timeval deadline = {.tv_sec = DEADLINE_SECONDS};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &deadline, sizeof deadline), 0);
    assert_true(write(fd, request, strlen(request)) > 0);
    GString *response = g_string_new(NULL);
    char block[4096];
    for (ssize_t size; (size = read(fd, block, sizeof block)) > 0;)
        g_string_append_len(response, block, size);
    close(fd);
    return rig_keep(g_string_free(response, FALSE));
}

static const char *get(int port, const char *path)
{
    return exchange(port, text("GET %s HTTP/1.0\r\n\r\n", path));
}

static const char *body_of(const char *response)
{
    expect_match(response, "\\AHTTP/1\\.. 200 ");
    return strstr(response, "\r\n\r\n") + 4;
}

static void await_code(int port, const char *path, int code)
{
    eventually(matches(get(port, path), text("\\AHTTP/1\\.. %d ", code)), "%s gives: %s", path, get(port, path));
}

static const char *promtool(void)
{
    const char *cached = text("%s/unstale/promtool/usr/bin/promtool", g_get_user_cache_dir());
    char *found = g_find_program_in_path(g_file_test(cached, G_FILE_TEST_EXISTS) ? cached : "promtool");
    if (!found)
        rig_skip("promtool is not installed; `make setup` installs it");
    return rig_keep(found);
}

/* Returns the metrics, if promtool finds no fault with them. */
static const char *scrape(struct stack *s, int port)
{
    const char *metrics = body_of(get(port, "/metrics")), *path = text("%s/metrics", s->dir);
    file_write(path, metrics);
    expect_exit(process_run(LIST("sh", "-c", "exec \"$0\" check metrics <\"$1\"", promtool(), path)), 0);
    return metrics;
}

/* The page's markup after its script has run for a few rounds. */
static const char *render(int port)
{
    char *chromium = g_find_program_in_path("chromium");
    if (!chromium)
        rig_skip("chromium is not installed; `make setup` installs it");
    const char *const *argv = LIST(rig_keep(chromium), "--headless", "--disable-gpu", "--disable-quic",
                                   "--no-first-run", "--disable-background-networking", "--disable-component-update",
                                   "--disable-sync", text("--user-data-dir=%s", folder_new("chromium")),
                                   "--virtual-time-budget=3500", "--dump-dom", text("http://127.0.0.1:%d/", port));
    /* Its sandbox refuses to start as root. */
    return expect_exit(process_run(list_join(argv, geteuid() == 0 ? LIST("--no-sandbox") : NULL)), 0).out;
}

/* Three rows change, of which two were cached. */
static int start_with_traffic(struct stack *s)
{
    int port = listen_with(s, "http");
    users_create(s, 3);
    start(s, ODD_RULES);
    cache_fill(s, "user:1", "user:2");
    users_change(s, 1, 3);
    settle(s);
    return port;
}

static void test_metrics(struct stack *s)
{
    int port = start_with_traffic(s);
    const char *metrics = scrape(s, port);
    for (const char *const *sample =
             LIST("healthy 1", "active 1", "rule_rows_total{.*} 3", "rule_keys_total{.*} 3", "rule_hits_total{.*} 2",
                  "rule_skips_total{.*} 0", "target_up{target=\"redis\"} 1", "commit_to_removal_seconds_count 1",
                  "commit_to_removal_seconds_bucket{le=\"\\+Inf\"} 1");
         *sample; sample++)
        expect_match(metrics, text("^unstale_%s$", *sample));
    for (const char *const *path = LIST("/", "/metrics", "/status.json"); *path; path++)
        expect_no_match(body_of(get(port, *path)), "user:\\d|" MYSQL_ACCOUNT_PASSWORD);
}

static void test_the_alert_rules_are_valid(struct stack *s G_GNUC_UNUSED)
{
    expect_exit(process_run(LIST(promtool(), "check", "rules", source_path("examples/monitoring/alerts.yml"))), 0);
}

static void test_probes_follow_the_servers(struct stack *s)
{
    int port = listen_with(s, "http");
    struct proxy *mysql = stack_proxy_mysql(s), *cache = stack_proxy_redis(s);
    users_create(s, 1);
    proxy_cut(mysql);
    write_settings(s, USER_RULES);
    s->sidecar = unstale_start(s, "run");
    await_code(port, "/readyz", 503);
    await_code(port, "/healthz", 503);
    expect_match(scrape(s, port), "^unstale_healthy 0$");

    proxy_resume(mysql);
    await_code(port, "/readyz", 200);
    await_code(port, "/healthz", 200);

    proxy_cut(cache);
    eventually(matches(get(port, "/metrics"), "^unstale_target_up{.*} 0$"), "the target still counts as up");
    expect_match(get(port, "/healthz"), "(?s) 503 .*Redis");
    await_code(port, "/readyz", 200);
}

static void test_requests_are_limited(struct stack *s)
{
    int port = start_with_traffic(s), silent = port_connect(port);
    const char *padding = rig_keep(g_strnfill(20000, 'a'));
    for (const char *const *request =
             LIST("POST /metrics HTTP/1.0\r\nContent-Length: 0\r\n\r\n", "DELETE / HTTP/1.0\r\n\r\n",
                  "GET / HTTP/1.0\r\nContent-Length: 2\r\n\r\nab", "GET /../unstale.yaml HTTP/1.0\r\n\r\n",
                  "nonsense\r\n\r\n", text("GET / HTTP/1.0\r\nX-Padding: %s\r\n\r\n", padding));
         *request; request++)
        expect_match(exchange(port, *request), "\\AHTTP/1\\.. (4\\d\\d|501) ");
    assert_string_equal(body_of(exchange(port, "HEAD /metrics HTTP/1.0\r\n\r\n")), "");

    /* A client that says nothing holds up neither the others nor the work. */
    assert_string_equal(body_of(get(port, "/healthz?from=probe")), "ok\n");
    users_expect_invalidated(s, 1, 1);
    close(silent);
}

static void test_a_port_in_use_is_named(struct stack *s)
{
    int port = listen_with(s, "http"), taken = port_listen(port);
    write_settings(s, USER_RULES);
    expect_match(expect_exit(unstale(s, "run"), 1).err, text("cannot listen on 127.0.0.1:%d: .*in use", port));
    close(taken);
}

static void test_the_page(struct stack *s)
{
    int port = start_with_traffic(s);
    eventually(matches(body_of(get(port, "/history.json")), "\"lag\":\\[[^]]*,"), "there is no history");
    const char *page = render(port);
    expect_match(page, "id=\"state\"[^>]*>(idle|streaming)<");
    expect_match(page, "<td>&lt;b&gt;\"a\\\\b\"&lt;/b&gt;</td><td>3</td><td>3</td><td>2</td><td>0</td>");
    expect_match(page, text(">%s<", database_position(s->mysql)));
    for (const char *const *plot = LIST("Lag", "Rate"); *plot; plot++)
        expect_match(page, text("<h2>%s: [\\d.]+ .*<polyline points=\"[\\d.,]+ [\\d., ]+\"", *plot));
}

static void test_audits_are_in_the_metrics_and_on_the_page(struct stack *s)
{
    s->more_settings = "audit_interval: 1h\n";
    int port = listen_with(s, "http");
    catalogue_create(s);
    cache_query(s, PRODUCTS_CACHED);
    sql(s, "UPDATE products SET name = 'New' WHERE id <= 2");
    start(s, PRODUCT_RULE);
    await_problem(s, "the last audit");
    expect_match(
        scrape(s, port),
        "^unstale_rule_audit_checked_total{rule=\"shop.products\"} 300$(.|\\n)*^unstale_rule_audit_stale_total{.*} 2$");
    expect_match(render(port), "<th id=\"audit\">Stale(.|\\n)*<td>2 of 300</td>");
}

static void test_the_worker_has_its_own_listener(struct stack *s)
{
    struct topic topic = kafka_use(s);
    int sidecar_port = listen_with(s, "http"), port = listen_with(s, "retry_http");
    users_create(s, 1);
    start(s, USER_RULES);
    struct process *worker = worker_start(s);
    await_code(port, "/readyz", 200);
    await_code(port, "/healthz", 200);
    topic_send_delete(&topic, "redis", users_keys(1, 3));
    eventually(matches(get(port, "/metrics"), "^unstale_worker_messages_total 1$"), "the message was not counted");
    expect_match(scrape(s, port), "^unstale_worker_keys_total 3$");
    expect_no_match(scrape(s, sidecar_port), "^unstale_worker");
    expect_match(render(port), "<h2>Backlog: \\d");

    assert_int_equal(process_stop(worker), 0);
    topic_send_delete(&topic, "redis", users_keys(4, 5));
    /* Both commands give up on a broker that is slow to answer. */
    eventually(g_str_equal(status_text(s, "kafka.backlog"), "1"), "the backlog is %s", status_text(s, "kafka.backlog"));
    struct result check;
    eventually((check = unstale(s, "check")).status == 0 && matches(check.out, "^ok +Kafka .* 1 message"),
               "check does not show the backlog:\n%s%s", check.out, check.err);
}

static void test_the_page_opens_with_its_history(struct stack *s)
{
    int port = listen_with(s, "http");
    users_create(s, 1);
    start(s, USER_RULES);
    users_change(s, 1, 1);
    eventually(matches(body_of(get(port, "/history.json")), "\"lag\":\\[[^]]*,.*\"rate\":\\[[^]]*[1-9]"),
               "there is no history");
}

SCENARIOS(SCENARIO(test_the_alert_rules_are_valid, ON_NO_MYSQL), SCENARIO(test_a_port_in_use_is_named, ON_NO_MYSQL),
          SCENARIO(test_metrics, ON_MARIADB), SCENARIO(test_probes_follow_the_servers, ON_MARIADB),
          SCENARIO(test_requests_are_limited, ON_MARIADB), SCENARIO(test_the_page, ON_MARIADB),
          SCENARIO(test_audits_are_in_the_metrics_and_on_the_page, ON_MARIADB),
          SCENARIO(test_the_worker_has_its_own_listener, ON_MARIADB),
          SCENARIO(test_the_page_opens_with_its_history, ON_MARIADB))
