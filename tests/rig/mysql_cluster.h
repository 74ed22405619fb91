/* Three MySQL servers as a Galera cluster or a replication group. They end with the case. */
#pragma once

#include "tests/rig/stack.h"

enum { MEMBERS = 3 };

struct mysql_cluster {
    struct server *members[MEMBERS];
};

/* Both prepare the database, point s->mysql at the first member, and list them all as `hosts`. */
struct mysql_cluster galera_start(struct stack *s, const char *options);
struct mysql_cluster group_start(struct stack *s);

/* Waits until a member that has started, or has been cut off, takes writes again. */
void galera_await_synced(struct server *node);
void galera_isolate(struct server *node, bool isolated);

/* The member that unstale's log last said that it streams from. */
struct server *member_being_read(const struct stack *s);
/* Makes sql() go there. */
void member_use(struct stack *s, struct server *member);
