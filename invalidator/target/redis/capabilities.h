/*
 * Finds the commands on which a server hangs up, as twemproxy does on SCAN. It works on a new connection before any
 * deletes are sent on it, so a hang-up costs nothing. A server that answers an error needs none of this.
 */
#pragma once

#include "invalidator/target/redis/link.h"

struct capabilities {
    struct link *link;
    void (*done)(void *data);
    void *data;
    GPtrArray *refused; /* verbs */
    size_t step;
    unsigned hang_ups; /* in this step */
    bool learnt;       /* it is of the kind that hangs up, and `refused` is complete */
    bool probing;      /* a hang-up now is no fault */
};

void capabilities_init(struct capabilities *capabilities, struct link *link, void (*done)(void *data), void *data);
void capabilities_clear(struct capabilities *capabilities);
/* Call it on each new connection. It ends in `done`, after which the link refuses those commands, or in a hang-up. */
void capabilities_learn(struct capabilities *capabilities);
