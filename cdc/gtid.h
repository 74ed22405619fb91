#pragma once

/* Transaction ids and sets of them, MySQL's (uuid:tag:1-5) and MariaDB's (domain-server-number) alike. */

#include "base/cursor.h"

#include <glib.h>

enum { MAX_GTID_TAG = 32 };

/* Who numbered a transaction: a uuid and a zero-filled tag, or for MariaDB a big-endian domain in `uuid`. */
struct gtid_origin {
    uint8_t uuid[16];
    char tag[MAX_GTID_TAG];
};

struct gtid {
    struct gtid_origin origin;
    uint64_t number; /* 0: the transaction has no id */
    uint32_t server_id;
    bool mariadb;
};

struct gtid_set;

struct gtid_set *gtid_set_new(void);
struct gtid_set *gtid_set_copy(const struct gtid_set *set);
void gtid_set_free(struct gtid_set *set);
typedef struct gtid_set GtidSet;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GtidSet, gtid_set_free)

/* These return NULL for what is not a set. */
struct gtid_set *gtid_set_parse(const char *text);
struct gtid_set *gtid_set_decode(struct bytes encoded);
char *gtid_set_text(const struct gtid_set *set);
/* As MySQL's dump command takes it. */
GByteArray *gtid_set_encode(const struct gtid_set *set);

void gtid_set_add(struct gtid_set *set, const struct gtid *gtid);
void gtid_set_merge(struct gtid_set *set, const struct gtid_set *other);
bool gtid_set_has(const struct gtid_set *set, const struct gtid *gtid);
bool gtid_set_covers(const struct gtid_set *set, const struct gtid_set *other);
bool gtid_set_is_empty(const struct gtid_set *set);

void gtid_set_domain(struct gtid *gtid, uint32_t domain);
char *gtid_text(const struct gtid *gtid);

/* The ranges of `set` that `other` does not wholly have. */
struct gtid_set *gtid_set_beyond(const struct gtid_set *set, const struct gtid_set *other);

/*
 * A MariaDB Galera node logs what it does not replicate under its own server_id, outside the cluster's domain. No
 * other node has those transactions, so positions leave them out. All zero leaves nothing out.
 */
struct gtid_scope {
    bool galera;
    uint32_t server_id, domain;
};

bool gtid_is_in_scope(const struct gtid *gtid, const struct gtid_scope *scope);
void gtid_set_restrict(struct gtid_set *set, const struct gtid_scope *scope);
