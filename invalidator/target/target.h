/* A cache that keys are removed from. The engine knows a target only by these calls; redis/ is the real one. */
#pragma once

#include "invalidator/rules/ruleset.h"
#include "invalidator/rules/sweep_matcher.h"

#include <jansson.h>

/* Named for what the caller must do. */
enum outcome {
    OUTCOME_DONE,
    OUTCOME_RETRY,    /* later: the node is down, or cannot serve just now */
    OUTCOME_DENIED,   /* after someone has changed an ACL or a proxy */
    OUTCOME_REJECTED, /* never: the key is of another type, or the script is at fault */
};

struct target_health {
    unsigned up, down;   /* primaries; a target that has none yet counts as one that is down */
    bool tried;          /* each has had its first try */
    bool sharded;        /* each primary has only some of the keys */
    const char *problem; /* of one that is down; it lasts until the loop runs */
    const char *where;
};

/* Some ops, none of them a sweep. */
struct op_span {
    struct bytes ops;
    atomic_uint_fast64_t *hits; /* counts the keys that were there; or NULL */
};

struct ops_result {
    /* The ops that ended in each outcome but the first, and why; NULL if there are none. */
    GString *ops[OUTCOME_REJECTED + 1];
    char *reasons[OUTCOME_REJECTED + 1];
};

/* Why some ops that can still be done are not, or OUTCOME_DONE. */
static inline enum outcome ops_result_owed(const struct ops_result *result)
{
    return result->ops[OUTCOME_RETRY] ? OUTCOME_RETRY : result->ops[OUTCOME_DENIED] ? OUTCOME_DENIED : OUTCOME_DONE;
}

typedef void ops_handler(void *data, const struct ops_result *result);

struct run_options {
    const struct op_span *spans; /* their bytes must last until `removed` or `done` is called */
    size_t count;
    int64_t second_delete_ms; /* for the members of tags, which only the target gets to know; or OFF */
    /* Called before `done` if no op has failed by the time that all keys have been removed once. May be NULL. */
    void (*removed)(void *data);
    ops_handler *done;
    void *data;
};

struct scan_counts {
    uint64_t scanned, removed, left;
    uint64_t left_untyped; /* of those left, the near misses of a column of unknown type */
    uint64_t rejected;     /* pages with an action that can never succeed */
};

struct scan_result {
    enum outcome outcome; /* OUTCOME_DONE if every key that was there all along has been dealt with */
    const char *problem;
    uint64_t matched;
    const struct sweep_matcher *matcher; /* with the counts of each pattern */
};

struct scan_options {
    struct bytes sweeps;                        /* copied */
    const char *node;                           /* only this one, or NULL */
    struct scan_counts *counts;                 /* added to as it goes */
    void (*list)(void *data, struct bytes ops); /* if set, it is given each page's ops, and nothing is removed */
    void (*done)(void *data, const struct scan_result *result); /* never before the scan has been returned */
    void *data;
    int64_t deadline_us; /* monotonic; 0 for none */
    /* Called at most once, before `done`, when the patterns that the matcher has as finished are done. May be NULL. */
    void (*some_done)(void *data, const struct sweep_matcher *matcher);
    json_t *bookmark; /* of an earlier pass for these sweeps, which this one goes on from if it can; or NULL */
};

/* One pass over the keys. It frees itself after `done`. */
struct scan {
    void (*cancel)(struct scan *scan);           /* no callback follows */
    double (*progress)(const struct scan *scan); /* from 0 to 1; a lookup has none */
    /* How far it has come, or NULL. It may be called from `done`. A lookup has none. */
    json_t *(*bookmark)(const struct scan *scan);
};

struct indexed_pattern {
    struct bytes title;
    const char *obstacle; /* why it costs a scan just now, or NULL */
};

struct index_status {
    GArray *patterns; /* struct indexed_pattern, for each `delete_matching`; the texts last until the loop runs */
    uint64_t keys, bytes, loads;
};

/* A primary that holds keys, and so a mark. The texts last until the loop runs. */
struct target_node {
    const char *label;
    const char *run_id;  /* names its process; "" if it will not say */
    uint64_t connection; /* differs each time that it comes up */
    bool up;
    bool newcomer;       /* it joined without taking over the data of a node that was lost */
    bool evicts;         /* it may have evicted a mark */
    int64_t empty_ms;    /* when its process started, if that was with no data; else 0 */
    int mark_place;      /* changes when a reshard moves its mark to another key */
    const char *history; /* differs once it may have loaded other data; "" if it will not say */
};

/* `value` is empty if there is no mark, and after a write. */
typedef void mark_handler(void *data, enum outcome outcome, struct bytes value);

enum lock_request { LOCK_ACQUIRE, LOCK_RENEW, LOCK_RELEASE };
enum { LOCK_LEASE_MS = 3000 };
typedef void lock_handler(void *data, enum outcome outcome, bool ours);

/* Whoever can ask MySQL about keys. */
struct key_judge {
    /* Takes the struct key_question, and hands them back with their verdicts: exactly once, and never at once. */
    void (*ask)(struct key_judge *judge, GArray *questions, void (*done)(void *data, const GArray *questions),
                void *data);
};

struct target;

/* Each handler is called exactly once, perhaps before the call returns, and at the latest when the target is freed. */
struct target_calls {
    struct target_health (*health)(const struct target *target);
    /* What is in flight, less what waits for a node that has stopped answering and must hold up nothing else. */
    size_t (*backlog_bytes)(struct target *target);
    /* A publish is sent after the other ops have been answered. */
    void (*run)(struct target *target, const struct run_options *options);
    struct scan *(*scan)(struct target *target, const struct scan_options *options);
    GArray *(*nodes)(const struct target *target); /* struct target_node */
    /* Reads the mark on a node that is up or, given a value, writes it. */
    void (*mark)(struct target *target, const char *node, const char *name, const char *value, mark_handler *done,
                 void *data);
    void (*lock)(struct target *target, enum lock_request request, const char *name, const char *token,
                 lock_handler *done, void *data);
    void (*rules_changed)(struct target *target);

    /* Starts or ends the key index. Without one, nothing is indexed and there is no status. End its lookups first. */
    void (*keep_index)(struct target *target, bool keep);
    bool (*is_indexed)(struct target *target, const struct sweep *sweep);
    /* As `scan`, for one or more sweeps that are indexed, and at no pace. If it fails, scan for them. */
    struct scan *(*look_up)(struct target *target, const struct scan_options *options);
    struct index_status (*index_status)(struct target *target);
};

struct target {
    const struct target_calls *calls;
    const char *name;
    int index;
    struct ruleset *rules;   /* the latest */
    struct key_judge *judge; /* or NULL; whoever uses the target may set it */
    uint64_t recoveries;     /* grows when more of its primaries are up than before */
    /* Called when a node comes up, goes down or changes its role. Whoever uses the target may set it. */
    void (*changed)(void *data);
    void *changed_data;
};

static inline struct target_health target_health(const struct target *target)
{
    return target->calls->health(target);
}

static inline void target_run(struct target *target, struct bytes ops, ops_handler *done, void *data)
{
    target->calls->run(target, &(struct run_options){&(struct op_span){ops, NULL}, 1,
                                                     target->rules->settings->second_delete_ms, NULL, done, data});
}

static inline void target_set_rules(struct target *target, const struct ruleset *rules)
{
    g_autoptr(Ruleset) old = target->rules;
    target->rules = ruleset_ref(rules);
    target->calls->rules_changed(target);
}

static inline void targets_set_judge(const GPtrArray *targets, struct key_judge *judge)
{
    for (guint i = 0; i < targets->len; i++)
        ((struct target *)targets->pdata[i])->judge = judge;
}

static inline const struct keyspace *target_keyspace(const struct target *target)
{
    return &target->rules->keyspaces[target->index];
}
