#pragma once

/* The settings file, checked and typed. Immutable and reference-counted, so any thread may hold it. */

#include "config/rule_settings.h"
#include "config/server_settings.h"

struct kafka_settings {
    GPtrArray *brokers; /* struct address; empty without Kafka */
    const char *topic, *dead_letter_topic, *group;
    const struct node *properties;
    GPtrArray *property_values; /* expanded, in the order of `properties` */
};

struct settings {
    char *path;
    const struct node *root;
    struct mysql_settings mysql;
    struct target_settings *targets; /* the first is `redis` */
    size_t target_count;
    struct kafka_settings kafka;
    struct rule_settings *rules;
    size_t rule_count;
    const char *state_dir, *ha_group;
    GPtrArray *http, *retry_http; /* struct address */
    int64_t second_delete_ms, sweep_interval_ms, max_lag_ms, audit_interval_ms, sweep_rate, rate;
    int log_level, log_json;

    const struct node *mysql_node, *redis_node, *targets_node, *kafka_node, *rules_node;
    struct field_reader reader;
    GPtrArray *nodes;
};

enum { MAX_TARGETS = 64, MAX_REPLICAS = 63 };

/* How much of the file a command needs. What it does not need may name secrets that it does not have. */
enum settings_scope { SETTINGS_ALL, SETTINGS_WORKER, SETTINGS_STATE };

struct settings *settings_load(const char *path, enum settings_scope scope, GError **error);
/* Just the state folder, even from a file that has been broken since its sidecar read it. */
char *settings_state_dir(const char *path, GError **error);
struct settings *settings_parse(const char *path, struct bytes text, enum settings_scope scope, GError **error);
struct settings *settings_ref(const struct settings *settings);
void settings_unref(struct settings *settings);
typedef struct settings Settings;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_unref)

/* The password for a new connection, or "". A password_file is read again each time, so that it can be rotated. */
char *login_password(const struct login *login);

/* -1 if there is none. */
int settings_find_target(const struct settings *settings, const char *name);

extern const struct field TOP_FIELDS[], MYSQL_FIELDS[], TARGET_FIELDS[], SENTINEL_FIELDS[], KAFKA_FIELDS[];
