#pragma once

/* One connection to one Redis process, on the loop: pipelined, logged in, and made again whenever it breaks. */

#include "config/settings.h"
#include "invalidator/ops/op.h"
#include "invalidator/target/redis/reply.h"

#include <event2/event.h>

#include <openssl/ssl.h>

struct link;

/* What all the links of a target share. It must outlast them. */
struct link_options {
    struct event_base *loop;
    SSL_CTX *tls;
    bool checks_host; /* in the TLS certificate */
    const char *configured_host;
    const struct login *login;
    int64_t db;
};

struct link_calls {
    void (*opened)(void *data);
    void (*closed)(void *data, const char *reason); /* also after each failed try */
    /* For a subscriber, else NULL. It sees each reply first, and returns whether that was a message instead. */
    bool (*message)(void *data, const redisReply *reply);
};

/* `reply` is NULL if the link broke first. It lasts for the call. */
typedef void reply_handler(void *data, const redisReply *reply);

struct link *link_new(const struct link_options *options, const struct address *address, const struct link_calls *calls,
                      void *data);
/* Another link to the host that this one is connected to. */
struct link *link_new_beside(const struct link *other, const struct link_calls *calls, void *data);
/* Waiting handlers are called. Do not call it from one of this link's own. */
void link_free(struct link *link);
bool link_is_open(const struct link *link);
/* Closes it, once the current callback has returned, and opens it again after a backoff. */
void link_reset(struct link *link, const char *reason);
/* The next break is retried at once. */
void link_mark_healthy(struct link *link);
/* Until the next call, these commands are not sent, and get an error for a reply. It borrows the list, or takes NULL.
 */
void link_refuse(struct link *link, const GPtrArray *verbs);
/* Hosts to try in turn if its own cannot be reached. It copies the list. */
void link_set_fallbacks(struct link *link, const char *const *hosts);
/* Whether the connection is to one of those. */
bool link_has_fallen_back(const struct link *link);
/* How long the oldest command has waited without any reply coming. */
int64_t link_silence_ms(const struct link *link);

/* Only while it is open. `args` is `count` arguments in wire form. The handler may be NULL. */
void link_send(struct link *link, const char *verb, uint32_t count, struct bytes args, reply_handler *handler,
               void *data);
/* The same, from ARGS or NULL. */
void link_ask(struct link *link, reply_handler *handler, void *data, const char *verb, const struct bytes *args);
#define TEXT bytes_of_string
