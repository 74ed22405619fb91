/* One node's part of a pass: it takes pages, and acts on the keys that match, at the pace of sweep_rate. */
#pragma once

#include "base/replies.h"
#include "base/timer.h"
#include "invalidator/target/redis/router.h"

/* What the parts of a pass share. */
struct scan_work {
    struct redis_target *target;
    struct replies replies;
    struct scan_options options;
    struct sweep_matcher *matcher;
    GString *match;
    unsigned busy;       /* nodes, or replies, that the phase still waits for */
    struct timer *timer; /* fires when there are none */
    enum outcome outcome;
    char *problem;
};

/* The first failure counts. */
void scan_work_fail(struct scan_work *work, enum outcome outcome, const char *problem);
/* Fails it if some ops are owed, and returns their outcome. */
enum outcome scan_work_note(struct scan_work *work, const struct ops_result *result);
void scan_work_release(struct scan_work *work);

struct node_scan {
    struct page_reader reader;
    struct scan_work *work;
    char *label;
    uint64_t connection;
    struct scan_cursor done; /* all before it has been dealt with, for every pattern */
    GString *facts[2];       /* what the node said of itself before the scan, and after it */

    GQueue pages; /* those that `done` has not passed */
    bool held;    /* `done` stays: the pass has failed, or a page has left keys for later */
    GString *ops;
    struct timer *timer;
};

struct node_scan *node_scan_new(struct scan_work *work, const struct redis_node *node);
void node_scan_free(void *part);
/* NULL, with the pass failed, unless it is still the process and the connection that the part began with. */
struct redis_node *node_scan_node(struct node_scan *part);
/* Goes on from `done`, and keeps the work busy meanwhile. A `paced` part gives way to those that are not. */
void node_scan_run(struct node_scan *part, bool paced);
void node_scan_cancel(struct node_scan *part);
