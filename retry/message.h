#pragma once

/* Ops as Kafka messages: versioned JSON, described in docs/retry.md. No I/O. */

#include "invalidator/ops/op.h"
#include "invalidator/rules/ruleset.h"

enum { MAX_MESSAGE_BYTES = 4 << 20 };

/* The texts of as many messages as it takes to keep each well under a broker's limit. */
GPtrArray *messages_format(const char *target, struct bytes ops);

struct message {
    int target;
    GString *ops, *sweeps;
};

/* It may name only the targets and scripts of these rules. What they protect is left out. */
bool message_parse(struct bytes text, const struct ruleset *rules, struct message *message, GError **error);
void message_clear(struct message *message);
