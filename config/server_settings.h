/* How to reach MySQL and Redis: parts of the settings. */
#pragma once

#include "base/address.h"
#include "config/node.h"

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
    int64_t db, backend_db;
    GPtrArray *backends; /* struct address: the servers behind a proxy */
    struct login login;
    struct tls_settings tls; /* its mode is never TLS_AUTO */
    struct sentinel_settings sentinel;
    int key_encoding;
    int64_t index_memory; /* bytes, or OFF */
    GPtrArray *protect;   /* globs, as const char * */
    const struct node *sentinel_node;
};
