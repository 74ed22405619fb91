#pragma once

#include <stdbool.h>

/* Where a server listens. */
struct address {
    char *host; /* or the path of a socket, when port is 0 */
    int port;
    char *label; /* host:port, for people and for comparing */
};

struct address *address_new(const char *host, int port);
/* Reads host, host:port, [::1]:port or /path. NULL if it is none of them. */
struct address *address_parse(const char *text, int default_port);
void address_free(void *address);
bool address_is_local(const struct address *address);
