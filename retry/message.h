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

/* Fails if the message names a target or a script that these rules lack. Call message_clear even then. */
bool message_parse(struct bytes text, const struct ruleset *rules, struct message *message, GError **error);
void message_clear(struct message *message);
