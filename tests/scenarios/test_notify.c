/* systemd's notify protocol, with the test in systemd's place. */
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/rig/scenario.h"
#include "tests/rig/users.h"

/* Starts a command as a unit of Type=notify with a short watchdog. Returns the socket that it reports to. */
static int supervise(struct stack *s, const char *command)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    assert_in_range(g_strlcpy(address.sun_path, text("%s/notify", s->dir), sizeof address.sun_path), 1,
                    sizeof address.sun_path - 1);
    int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(manager, (struct sockaddr *)&address, sizeof address), 0);
    g_setenv("NOTIFY_SOCKET", address.sun_path, TRUE);
    g_setenv("WATCHDOG_USEC", "600000", TRUE);
    s->sidecar = unstale_start(s, "%s", command);
    g_unsetenv("NOTIFY_SOCKET");
    g_unsetenv("WATCHDOG_USEC");
    return manager;
}

/* The next message, or "" if none waits. */
static const char *receive(int manager)
{
    char message[1024];
    ssize_t size = recv(manager, message, sizeof message, 0);
    return size > 0 ? text("%.*s", (int)size, message) : "";
}

/* Passes over the messages before it, so calls in a row also assert an order. */
static void expect_message(int manager, const char *pattern)
{
    eventually(matches(receive(manager), pattern), "no message matches /%s/", pattern);
}

static void expect_clean_stop(struct stack *s, int manager)
{
    process_signal(s->sidecar, SIGTERM);
    expect_message(manager, "^STOPPING=1$");
    expect_exit(process_finish(s->sidecar), 0);
    close(manager);
}

static void test_start_reload_and_stop(struct stack *s)
{
    users_create(s, 1);
    write_settings(s, USER_RULES);
    int manager = supervise(s, "run");
    expect_message(manager, "^READY=1$");
    expect_message(manager, "^STATUS=idle");

    /* A reload that fails must end too, or `systemctl reload` would hang. */
    for (const char *const *rules = LIST(USER_RULES, "[{"); *rules; rules++) {
        write_settings(s, *rules);
        process_signal(s->sidecar, SIGHUP);
        expect_message(manager, "^RELOADING=1\\nMONOTONIC_USEC=\\d+$");
        expect_message(manager, "^READY=1$");
        expect_message(manager, "^WATCHDOG=1$");
    }
    expect_clean_stop(s, manager);
}

static void test_servers_that_hang_are_no_failure(struct stack *s)
{
    proxy_silence(stack_proxy_mysql(s));
    proxy_silence(stack_proxy_redis(s));
    write_settings(s, USER_RULES);
    int manager = supervise(s, "run");
    expect_message(manager, "^READY=1$");
    for (int beat = 0; beat < 4; beat++)
        expect_message(manager, "^WATCHDOG=1\\nSTATUS=starting");
    expect_clean_stop(s, manager);
}

static void test_the_worker_reports_without_a_broker(struct stack *s)
{
    s->more_settings = text("kafka: {brokers: '127.0.0.1:%d'}\n", port_reserve());
    write_settings(s, USER_RULES);
    int manager = supervise(s, "retry");
    expect_message(manager, "^READY=1$");
    expect_message(manager, "^WATCHDOG=1$");
    expect_clean_stop(s, manager);
}

static void test_bad_settings_never_report_ready(struct stack *s)
{
    write_settings(s, "[{table: shop.users}]");
    int manager = supervise(s, "run");
    expect_exit(process_finish(s->sidecar), 2);
    expect_no_match(receive(manager), "READY");
    close(manager);
}

SCENARIOS(SCENARIO(test_the_worker_reports_without_a_broker, ON_NO_MYSQL),
          SCENARIO(test_bad_settings_never_report_ready, ON_NO_MYSQL), SCENARIO(test_start_reload_and_stop, ON_MARIADB),
          SCENARIO(test_servers_that_hang_are_no_failure, ON_MARIADB))
