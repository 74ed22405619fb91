#pragma once

/* One Redis process of a target: a link, and what that process said of itself when the link opened. */

#include "invalidator/target/redis/capabilities.h"
#include "invalidator/target/redis/pager.h"

struct redis_node {
    struct address *address;
    struct link *link;
    struct pager *pager;
    int64_t db;
    bool up;
    bool primary;  /* we delete on it */
    bool newcomer; /* it joined a Cluster that lost no primary, so it took over no one's data */
    bool proxy;    /* the keys are on the target's `backends` */
    bool clustered;
    bool evicts;            /* it may have evicted a key that has no TTL */
    int64_t empty_ms;       /* when its process started, if that was with no data; else 0 */
    char *cluster_id;       /* as the Cluster knows it, or NULL */
    char *run_id;           /* "" where INFO is denied */
    char *history;          /* as in struct target_node */
    uint64_t cluster_epoch; /* its configuration epoch, as the Cluster last gave it */
    uint64_t slots_digest;  /* changes with the slots that it has in a Cluster */
    uint64_t connection;    /* differs for each time that any node came up */
    int64_t down_since_ms;
    char *problem; /* why it is down; NULL until a first try has failed */

    const char *target_name;
    void (*changed)(void *data, struct redis_node *node); /* it came up or went down */
    void *data;
    struct capabilities capabilities;
    bool complained;
};

struct redis_node *redis_node_new(const struct link_options *options, const struct address *address,
                                  const char *target_name, void (*changed)(void *data, struct redis_node *node),
                                  void *data);
void redis_node_free(void *node);

static inline bool redis_node_is_up(const struct redis_node *node)
{
    return node && node->up && link_is_open(node->link);
}

/* Whether it is scanned, and holds a mark. */
static inline bool redis_node_has_keys(const struct redis_node *node)
{
    return node->primary && !node->proxy;
}

/* Takes it down, so that it is looked at afresh when it comes up again. */
void redis_node_reset(struct redis_node *node, const char *reason);
