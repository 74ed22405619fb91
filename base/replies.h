/*
 * Lets an object be closed while replies to it are still on their way. Its memory stays until the last has come, and
 * each handler begins with replies_take. For one thread.
 */
#pragma once

#include <stdbool.h>

struct replies {
    void (*free)(void *owner);
    void *owner;
    unsigned awaited;
    bool closed;
};

/* Before sending a request. */
static inline void replies_await(struct replies *replies)
{
    replies->awaited++;
}

/* False if the owner has been closed. It may then have been freed, so the handler must return at once. */
static inline bool replies_take(struct replies *replies)
{
    bool closed = replies->closed;
    if (--replies->awaited == 0 && closed)
        replies->free(replies->owner);
    return !closed;
}

/* Frees the owner, now or with its last reply. */
static inline void replies_close(struct replies *replies)
{
    replies->closed = true;
    if (!replies->awaited)
        replies->free(replies->owner);
}
