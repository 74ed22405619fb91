/* Remembers since when each server has shown each position of the log. Server 0 is the source; the others are replicas.
 */
#pragma once

#include "base/clock.h"
#include "invalidator/source/source.h"

struct visibility_calls {
    void (*changed)(void *data); /* a server shows something new */
    /* A replica lacks changes that were already settled, so what is read from it is old until it shows `head`. */
    void (*lacks)(void *data, unsigned server, const struct position *visible, const struct position *head);
};

struct visibility *visibility_new(struct clock clock, struct source *source, const struct visibility_calls *calls,
                                  void *data);
void visibility_free(struct visibility *visibility);
/* The number of servers; 0 for NULL. */
unsigned visibility_count(const struct visibility *visibility);

/* The stream now reads from this one of mysql.hosts. */
void visibility_follow(struct visibility *visibility, const char *label);
/* An earlier process settled all before this position, so each replica is expected to show it. */
void visibility_start_at(struct visibility *visibility, const struct position *start);
/* Someone waits for this server to show more. */
void visibility_hurry(struct visibility *visibility, unsigned server);
/* After a gap in the log, earlier observations mean nothing. */
void visibility_forget(struct visibility *visibility);

/* When the server was first seen to show this, or -1 if it has not yet. */
int64_t visibility_since_ms(const struct visibility *visibility, unsigned server, const struct position *position);
/* The latest position that it has shown for at least this long, or NULL. */
const struct position *visibility_shown_for(const struct visibility *visibility, unsigned server, int64_t delay_ms);

struct server_status {
    const char *label, *problem; /* they last until the loop runs */
    int64_t behind_ms;           /* since the source first showed something that this server still lacks */
};
struct server_status visibility_describe(const struct visibility *visibility, unsigned server);
