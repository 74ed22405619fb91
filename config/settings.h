#pragma once

/* The settings file, checked and typed. Immutable and reference-counted, so any thread may hold it. */

#include "base/address.h"
#include "config/rule_settings.h"

enum tls_mode { TLS_AUTO, TLS_VERIFY, TLS_UNVERIFIED, TLS_VERIFY_CA, TLS_OFF };
enum key_encoding { ENCODING_RAW, ENCODING_JDK };

struct login {
    const char *user, *password, *password_file;
};

struct tls_settings {
    int mode; /* enum tls_mode */
    const char *ca, *cert, *key;
};

struct mysql_settings {
    const char *host, *socket, *time_zone;
    int64_t port;
    GPtrArray *hosts;    /* struct address: every candidate for the source, however it was given */
    GPtrArray *replicas; /* struct address */
    struct login login;
    struct tls_settings tls;
};

struct sentinel_settings {
    const char *master; /* NULL without Sentinel */
    GPtrArray *nodes;   /* struct address */
    struct login login;
};

struct target_settings {
    const char *name, *url, *prefix;
    struct address *address;
    int64_t db;
    struct login login;
    struct tls_settings tls; /* its mode is never TLS_AUTO */
    struct sentinel_settings sentinel;
    int key_encoding;
    GPtrArray *protect; /* globs, as const char * */
    const struct node *sentinel_node;
};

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
    int64_t second_delete_ms, sweep_interval_ms, sweep_rate, rate;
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
