/* Sends ops that are one command each, all pipelined, and collects those that are not done. */
#pragma once

#include "invalidator/target/redis/router.h"

struct commands {
    struct redis_target *target;
    void (*idle)(struct commands *commands); /* nothing is awaited any more */
    unsigned awaited;
    struct ops_result result;
    size_t open_deletes[OUTCOME_REJECTED + 1];
};

/* It starts with one commands_hold, so that `idle` cannot be called before all has been added. */
void commands_init(struct commands *commands, struct redis_target *target, void (*idle)(struct commands *commands));
void commands_clear(struct commands *commands);
void commands_hold(struct commands *commands);
void commands_release(struct commands *commands);

/* The op's bytes, and `hits` unless it is NULL, must last until `idle`. */
void commands_add(struct commands *commands, struct op op, atomic_uint_fast64_t *hits);
void commands_add_all(struct commands *commands, struct bytes ops, atomic_uint_fast64_t *hits);
void commands_note_failure(struct commands *commands, struct op op, enum outcome outcome, const char *reason);

/* By the latest `protect`, since work may be older than that, or come from a tag set or from Kafka. */
bool op_is_allowed(const struct keyspace *keyspace, struct op op);
