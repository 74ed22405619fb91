/* A retry topic on a real broker, read and written with kcat, and the worker that drains it. */
#pragma once

#include "tests/rig/stack.h"

/* Every broker creates topics only on request, with several partitions. */
#define KAFKA_OPTIONS "auto.create.topics.enable=false num.partitions=4"

struct topic {
    struct server *broker;
    const char *name;
    const char *dead_letters;
};

/* Names a new topic and adds a `kafka` section to s->more_settings. `properties` is "" or starts with a comma. */
struct topic kafka_use_broker(struct stack *s, struct server *broker, const char *properties);
/* The same, but unstale connects to `addresses`, the items of a YAML list. The rig still uses `broker`. */
struct topic kafka_use_addresses(struct stack *s, struct server *broker, const char *addresses, const char *properties);
/* The same on the broker that the cases of this program share. */
struct topic kafka_use(struct stack *s);

/* Writes one record for that target, always to partition 0. The topic must exist: unstale creates it. */
void topic_send(const struct topic *topic, const char *target, const char *message);
/* Sends a message of the documented form that deletes these keys. */
void topic_send_delete(const struct topic *topic, const char *target, const char *const *keys);
/* Every record so far, one a line. */
const char *topic_read(const struct topic *topic);
/* The same for the dead letters, each after its headers. */
const char *topic_read_dead_letters(const struct topic *topic);
/* Waits until a regular expression matches the topic's records. */
void topic_expect(const struct topic *topic, const char *pattern);

/* Starts a sidecar that cannot reach s->redis. Returns a twin that can, for the worker. `link` may be NULL. */
struct stack *start_cut_off(struct stack *s, const char *rules, struct proxy **link);
/* Starts `unstale retry` on the settings as they are, and waits until it is ready. */
struct process *worker_start(struct stack *s);
