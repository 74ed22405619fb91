#pragma once

/* Keeps asking the source and each replica what is visible there, and remembers since when. Server 0 is the source. */

#include "cdc/position.h"
#include "config/settings.h"

#include <event2/event.h>

struct watch;

struct watch_calls {
    void (*changed)(void *data); /* a server shows something new */
    /* A replica lacks changes that were dealt with, so what is read from it is old until it is past `head`. */
    void (*lacks)(void *data, unsigned server, const struct position *visible, const struct position *head);
};

struct watch *watch_new(struct event_base *loop, const struct settings *settings, const struct watch_calls *calls,
                        void *data);
void watch_free(struct watch *watch);
unsigned watch_count(const struct watch *watch);
/* The source is whichever of mysql.hosts the stream reads from. */
void watch_follow(struct watch *watch, const char *label);
/* All before this was dealt with by an earlier process, so each replica is expected to show it. */
void watch_start_at(struct watch *watch, const struct position *start);
/* Someone waits for this server to show more: ask it often for a while. */
void watch_hurry(struct watch *watch, unsigned server);
void watch_forget(struct watch *watch);

/* When the server was first seen to show this, or -1 if it has not yet. */
int64_t watch_since_ms(const struct watch *watch, unsigned server, const struct position *position);
/* The latest that it has shown for at least this long, or NULL. */
const struct position *watch_ripe(const struct watch *watch, unsigned server, int64_t delay_ms);

struct watched {
    const char *label, *problem; /* they last until the loop runs */
    int64_t behind_ms;           /* since the source first showed something that it still lacks */
};
struct watched watch_describe(const struct watch *watch, unsigned server);
