#pragma once

/* A Cluster's hash slots, and its own account of who has them. No I/O. */

#include "base/address.h"
#include "base/cursor.h"

#include <glib.h>

enum { SLOT_COUNT = 16384 };

unsigned key_slot(struct bytes key);
/* The smallest number that, as a hash tag, lies in this slot. */
unsigned slot_tag(unsigned slot);

/* One line of CLUSTER NODES. */
struct member {
    struct address *address; /* by host name, if it announces one */
    char *id, *ip;
    char *ip_label; /* as MOVED may spell it */
    bool myself, primary;
    uint64_t epoch;
    char **slots; /* "0-5460", "7", and in brackets those that are moving */
};

/* struct member, for those with an address. `asked_host` stands in for a node that does not know its own. */
GPtrArray *members_parse(const char *text, const char *asked_host);
/* False for a slot that is moving, or for nonsense. */
bool slot_range_parse(const char *text, unsigned *first, unsigned *last);
/* Reads "MOVED 7 host:port" or "ASK 7 host:port". */
struct address *redirect_parse(const char *text, const char *asked_host, unsigned *slot);
