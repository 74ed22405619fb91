#pragma once

/* The header of a binlog event, and the bodies that frame transactions. No I/O. */

#include "cdc/gtid.h"

enum { EVENT_HEADER_BYTES = 19, FIRST_EVENT_OFFSET = 4, MAX_EVENT_BYTES = 1 << 30 };

enum event_type {
    LOG_QUERY = 2,
    LOG_ROTATE = 4,
    LOG_FORMAT = 15,
    LOG_XID = 16,
    LOG_LOAD_QUERY = 18,
    LOG_TABLE_MAP = 19,
    LOG_INSERT_V1 = 23,
    LOG_INCIDENT = 26,
    LOG_HEARTBEAT = 27,
    LOG_INSERT = 30,
    LOG_GTID = 33,
    LOG_ANONYMOUS_GTID = 34,
    LOG_PREVIOUS_GTIDS = 35,
    LOG_XA_PREPARE = 38,
    LOG_PARTIAL_UPDATE = 39,
    LOG_PAYLOAD = 40,
    LOG_HEARTBEAT_V2 = 41,
    LOG_TAGGED_GTID = 42,
    LOG_MARIADB_GTID = 162,
    LOG_MARIADB_GTID_LIST = 163,
    LOG_START_ENCRYPTION = 164,
    LOG_COMPRESSED_QUERY = 165,
    LOG_COMPRESSED_INSERT_V1 = 166,
    LOG_COMPRESSED_INSERT = 169,
};

/* What an event is to us. */
enum event_role { ROLE_UNKNOWN, ROLE_NO_DATA, ROLE_GTID, ROLE_QUERY, ROLE_TABLE_MAP, ROLE_ROWS, ROLE_PAYLOAD };

enum { EVENT_ARTIFICIAL = 0x20, EVENT_IGNORABLE = 0x80 };

struct binlog_event {
    uint8_t type, role;
    uint16_t flags;
    uint32_t timestamp, server_id;
    uint32_t next_offset; /* its low 32 bits; 0 where the server leaves it out */
    struct bytes raw, body;
};

/* What the header at the start of these bytes gives as the size, or the size of a header if that is not all there. */
size_t event_peek_size(struct bytes start);
/* False if the size in the header is not that of `raw`. The body still ends in the checksum, if there is one. */
bool event_parse(struct bytes raw, struct binlog_event *event);
/* Checks the trailing CRC32 and takes it off the body. */
bool event_strip_checksum(struct binlog_event *event);
uint32_t event_fingerprint(const struct binlog_event *event);
/* Where it ends, if the event before it ended at `previous`. The server may have skipped some in between. */
uint64_t event_end_offset(const struct binlog_event *event, uint64_t previous);

/* Of a format description. */
bool event_has_checksums(const struct binlog_event *event);
bool event_is_from_mariadb(const struct binlog_event *event);
/* Whether the file is the first since the server started. A dump that starts further into the file says no. */
bool event_follows_restart(const struct binlog_event *event);

struct transaction_start {
    struct gtid gtid;
    int64_t commit_us; /* wall clock; whole seconds on servers that log no more */
    bool opens;        /* no BEGIN follows, and a single statement does not end it */
    bool xa;
};
bool event_read_gtid(const struct binlog_event *event, struct transaction_start *start);
/* Of PREVIOUS_GTIDS or MariaDB's GTID list; NULL if malformed. */
struct gtid_set *event_read_gtid_set(const struct binlog_event *event);

struct query {
    struct bytes db, text;
    struct bytes status; /* for query_read_session */
    bool compressed;     /* `text` is for inflate_event */
};
bool event_read_query(const struct binlog_event *event, struct query *query);
void query_read_session(const struct query *query, uint64_t *sql_mode, unsigned *client_collation);

enum query_control {
    CONTROL_NONE,
    CONTROL_BEGIN,
    CONTROL_END,
    CONTROL_XA_START,
    CONTROL_XA_COMMIT,
    CONTROL_XA_ROLLBACK
};
/* Recognises the statements that the server itself writes around a transaction. */
enum query_control query_control(const struct query *query);
/* The id in XA COMMIT or XA ROLLBACK, and in XA_PREPARE, spelled alike. The latter is NULL for a one-phase commit. */
char *query_xa_id(const struct query *query);
char *event_xa_id(const struct binlog_event *event);
