/* A TCP proxy between unstale and a server, to play a bad network or an address that moves. It ends with the case. */
#pragma once

#include "tests/rig/server.h"

struct proxy;

struct proxy *proxy_start(const struct server *server);
int proxy_port(const struct proxy *proxy);

/* Closes every connection, and new ones too until proxy_resume(). */
void proxy_cut(struct proxy *proxy);
/* Connections stay open and never pass another byte. So do new ones, until proxy_resume(). */
void proxy_silence(struct proxy *proxy);
/* New connections work again. */
void proxy_resume(struct proxy *proxy);
/* Closes every connection; new ones work, and lead to `server`. */
void proxy_redirect(struct proxy *proxy, const struct server *server);

/* Once: closes the connection on which the server sends `marker`, just before the marker. */
void proxy_cut_at(struct proxy *proxy, const char *marker);
/* Once: that connection goes silent there instead. */
void proxy_silence_at(struct proxy *proxy, const char *marker);
/* Once: flips a bit in the last byte of `marker` as the server sends it. */
void proxy_corrupt_at(struct proxy *proxy, const char *marker);
/* From now on, replaces `from` with `to`, which is as long, in what the server sends. */
void proxy_rewrite(struct proxy *proxy, const char *from, const char *to);
/* From now on, a connection that has been idle for this long goes silent, as behind a cloud load balancer. */
void proxy_drop_idle(struct proxy *proxy, int idle_ms);
/* Whether the marker is still to come. It is missed if it spans two reads, so have it occur many times in bulk data. */
bool proxy_armed(struct proxy *proxy);

/* What the client has sent on the newest open connection on which it sent `marker`, or NULL. */
const GString *proxy_transcript(struct proxy *proxy, const char *marker);

/* For the scenario runner. */
void proxies_end_case(void);
