#include "cli/service.h"

#include "base/clock.h"
#include "base/log.h"

#include <malloc.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

enum { STATUS_MS = 5000, TRIM_MS = 30000 };

static void on_signal(evutil_socket_t number, short what G_GNUC_UNUSED, void *pointer)
{
    struct service *service = pointer;
    if (number != SIGHUP) {
        log_info("stopping");
        event_base_loopbreak(service->loop);
        return;
    }
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%ld", g_get_monotonic_time());
    if (service->reload)
        service->reload(service->data);
    else
        log_warning("this command does not reload; restart it to use new settings");
    sd_notify(0, "READY=1");
}

/* On the loop that does the work, so that a hang there is what systemd sees. */
static void on_beat(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *pointer)
{
    struct service *service = pointer;
    json_auto_t *report = service->report ? service->report(service->data) : NULL;
    const char *state = json_string_value(json_object_get(report, "state"));
    sd_notifyf(0, "WATCHDOG=1\nSTATUS=%s", state ? state : "running");
}

/* malloc would keep the room of the largest burst for ever. */
static void on_trim(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    malloc_trim(0);
}

static void event_repeat(GPtrArray *events, struct service *service, event_callback_fn handler, int64_t every_ms)
{
    struct timeval every = clock_interval(every_ms);
    g_ptr_array_add(events, event_new(service->loop, -1, EV_PERSIST, handler, service));
    event_add(events->pdata[events->len - 1], &every);
}

void service_run(struct service *service)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        g_ptr_array_add(events, evsignal_new(service->loop, numbers[i], on_signal, service));
        event_add(events->pdata[i], NULL);
    }
    /* At once, since a server that is down is no failure of this service. */
    if (sd_notify(0, "READY=1") > 0) {
        uint64_t watchdog_us = 0;
        bool watched = sd_watchdog_enabled(0, &watchdog_us) > 0;
        event_repeat(events, service, on_beat, watched ? MIN((int64_t)watchdog_us / 3000, STATUS_MS) : STATUS_MS);
    }
    event_repeat(events, service, on_trim, TRIM_MS);
    event_base_dispatch(service->loop);
    sd_notify(0, "STOPPING=1");
}
