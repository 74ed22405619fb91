#include "tests/rig/stack.h"

#include <stdlib.h>
#include <string.h>

struct stack *stack_twin(const struct stack *s)
{
    struct stack *twin = rig_keep(g_memdup2(s, sizeof *s));
    twin->sidecar = NULL;
    twin->dir = folder_new("unstale");
    twin->settings_path = text("%s/unstale.yaml", twin->dir);
    twin->state_dir = text("%s/state", twin->dir);
    return twin;
}

static const char *mysql_settings_for(int port)
{
    return text("host: 127.0.0.1, port: %d, " MYSQL_LOGIN, port);
}

static const char *redis_settings_for(int port)
{
    return text("url: 'redis://127.0.0.1:%d'", port);
}

struct proxy *stack_proxy_mysql(struct stack *s)
{
    struct proxy *proxy = proxy_start(s->mysql);
    s->mysql_settings = mysql_settings_for(proxy_port(proxy));
    return proxy;
}

struct proxy *stack_proxy_redis(struct stack *s)
{
    struct proxy *proxy = proxy_start(s->redis);
    s->redis_settings = redis_settings_for(proxy_port(proxy));
    return proxy;
}

static const char *optional_line(const char *key, const char *value)
{
    return value ? text("%s: %s\n", key, value) : "";
}

void write_settings(struct stack *s, const char *rules)
{
    /* A case without MySQL still names a port of its own, where nothing listens. */
    const char *mysql =
        s->mysql_settings ? s->mysql_settings : mysql_settings_for(s->mysql ? s->mysql->port : port_reserve());
    file_write(s->settings_path, text("mysql: {%s}\nredis: {%s}\nstate_dir: %s\n%s%s%s\nrules:%s%s\n", mysql,
                                      s->redis_settings ? s->redis_settings : redis_settings_for(s->redis->port),
                                      s->state_dir, optional_line("second_delete", s->second_delete),
                                      optional_line("sweep_interval", s->sweep_interval),
                                      s->more_settings ? s->more_settings : "", *rules == '[' ? " " : "\n", rules));
}

const char *unstale_path(void)
{
    const char *path = g_getenv("UNSTALE");
    return path ? path : source_path("build/unstale");
}

struct process *unstale_start(struct stack *s, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *words = text_v(format, arguments);
    va_end(arguments);
    const char *const *argv =
        list_join(list_join(LIST(unstale_path()), list_parse(words)), LIST("-c", s->settings_path));
    struct process *process = process_start(text("unstale %s", words), argv);
    process->under_test = true;
    return process;
}

struct result expect_exit(struct result result, int status)
{
    if (result.status != status)
        rig_fail("exit status %d instead of %d, after:\n%s%s", result.status, status, result.out, result.err);
    return result;
}

const char *expect_check_fails(struct stack *s, const char *cause)
{
    struct result check = expect_exit(unstale(s, "check"), 1);
    const char *output = text("%s%s", check.out, check.err);
    expect_match(output, cause);
    return output;
}

void start_again(struct stack *s)
{
    s->sidecar = unstale_start(s, "run");
    expect_log(s, "\\bready\\b");
}

void start(struct stack *s, const char *rules)
{
    write_settings(s, rules);
    start_again(s);
}

void start_for_peak_memory(struct stack *s, const char *rules)
{
    const char *options = text("%s", g_getenv("ASAN_OPTIONS") ? g_getenv("ASAN_OPTIONS") : "");
    g_setenv("ASAN_OPTIONS", text("%s:quarantine_size_mb=1", options), TRUE);
    start(s, rules);
    g_setenv("ASAN_OPTIONS", options, TRUE);
}

void stop(struct stack *s)
{
    assert_int_equal(process_stop(s->sidecar), 0);
}

void crash(struct stack *s)
{
    process_kill(s->sidecar);
}

void settle(struct stack *s)
{
    struct result result = unstale(s, "wait --timeout %ds", DEADLINE_SECONDS);
    if (result.status != 0)
        rig_fail("unstale wait: %sstatus: %s", result.err, unstale(s, "status --json").out);
}

json_t *status_get(struct stack *s, const char *path)
{
    json_t *value = rig_keep(json_loads(unstale(s, "status --json").out, 0, NULL));
    g_auto(GStrv) steps = g_strsplit(path, ".", -1);
    for (char **step = steps; *step; step++)
        value = json_is_array(value) ? json_array_get(value, strtoul(*step, NULL, 10)) : json_object_get(value, *step);
    return value;
}

double status_number(struct stack *s, const char *path)
{
    json_t *value = status_get(s, path);
    if (!json_is_number(value))
        rig_fail("status --json has no number at %s", path);
    return json_number_value(value);
}

const char *status_text(struct stack *s, const char *path)
{
    json_t *value = status_get(s, path);
    if (!value)
        return "";
    return json_is_string(value) ? json_string_value(value) : rig_keep(json_dumps(value, JSON_ENCODE_ANY));
}

void await_owed(struct stack *s)
{
    eventually(status_number(s, "owed_ranges") > 0, "nothing is noted as owed");
}

void await_problem(struct stack *s, const char *pattern)
{
    eventually(matches(status_text(s, "problems"), pattern), "no problem matches /%s/: %s", pattern,
               status_text(s, "problems"));
    expect_exit(unstale(s, "status"), 1);
}

void await_healthy(struct stack *s)
{
    eventually(unstale(s, "status").status == 0, "it is not healthy: %s", status_text(s, "problems"));
}

const char *hang_up(struct stack *s, const char *pattern)
{
    size_t seen = strlen(process_log(s->sidecar));
    process_signal(s->sidecar, SIGHUP);
    eventually(matches(process_log(s->sidecar) + seen, pattern), "SIGHUP did not log /%s/", pattern);
    return process_log(s->sidecar) + seen;
}
