#include "invalidator/source/mysql_source.h"

#include "invalidator/source/head.h"
#include "invalidator/source/monitor.h"
#include "invalidator/source/preflight.h"
#include "invalidator/source/probe.h"
#include "invalidator/source/stream_loop.h"

struct mysql_source {
    struct source base;
    struct event_base *loop;
    struct settings *settings;
};

static struct mysql_source *mysql_of(struct source *source)
{
    return (struct mysql_source *)source;
}

static struct change_stream *stream(struct source *source, const struct stream_options *options,
                                    const struct stream_calls *calls, void *data)
{
    return stream_start(mysql_of(source)->loop, options, calls, data);
}

static struct probe *probe(struct source *source, unsigned server, const char *label, observation_handler *handler,
                           void *data)
{
    const struct mysql_settings *mysql = &mysql_of(source)->settings->mysql;
    const struct address *address = server ? mysql->replicas->pdata[server - 1] : mysql->hosts->pdata[0];
    for (guint i = 0; !server && i < mysql->hosts->len; i++)
        if (!g_strcmp0(((struct address *)mysql->hosts->pdata[i])->label, label))
            address = mysql->hosts->pdata[i];
    return probe_start(mysql_of(source)->loop, mysql_of(source)->settings, address, server > 0, handler, data);
}

static struct activity *preflight(struct source *source, const struct ruleset *rules, const struct position *read,
                                  enum preflight_mode mode, preflight_handler *handler, void *data)
{
    return preflight_start(mysql_of(source)->loop, rules, read, mode, handler, data);
}

static struct monitor *monitor(struct source *source, const struct ruleset *rules, monitor_handler *handler, void *data)
{
    return monitor_start(mysql_of(source)->loop, rules, handler, data);
}

static struct activity *head(struct source *source, const struct ruleset *rules, const struct catalog *catalog,
                             const struct position *read, int64_t since_ms, head_handler *handler, void *data)
{
    return head_query_start(mysql_of(source)->loop, rules, catalog, read, since_ms, handler, data);
}

struct source *mysql_source_new(struct event_base *loop, const struct settings *settings)
{
    static const struct source_calls calls = {stream, probe, preflight, monitor, head};
    struct mysql_source *source = g_new(struct mysql_source, 1);
    *source = (struct mysql_source){{&calls, settings->mysql.replicas->len}, loop, settings_ref(settings)};
    return &source->base;
}

void mysql_source_free(struct source *source)
{
    if (source)
        settings_unref(mysql_of(source)->settings);
    g_free(source);
}
