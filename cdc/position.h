#pragma once

/*
 * A place between two transactions: by file and offset on one server, by GTIDs on any, or both.
 * Reference-counted, and immutable once shared.
 */

#include "cdc/gtid.h"

#include <jansson.h>

enum { MAX_OPEN_XA = 1000 };

struct position {
    char *server, *file; /* GRefString; file is NULL when only the GTIDs are known */
    uint64_t offset;
    struct gtid_set *gtids; /* NULL without GTIDs */
    /* MariaDB: the GTIDs, as text, that the server had applied without logging them when reading began. They are no
     * gap. A GRefString; NULL if not known, as in what 0.1.0 stored. */
    char *unlogged;

    /* A reset log reuses names, offsets and GTIDs, so a resume checks these against it. 0: not known. */
    uint32_t created;                   /* the file's time */
    uint32_t anchor_offset, anchor_crc; /* an event shortly before `offset` */

    /* struct open_xa, or NULL. Carried along so that a stream from here can find the rows of each XA COMMIT. */
    GPtrArray *xa;
};

struct open_xa {
    char *id;
    struct position *prepare; /* just before its rows; NULL if none of them matter */
};

struct position *position_new(const char *server, const char *file, uint64_t offset);
struct position *position_copy(const struct position *position);
/* These three accept NULL. */
struct position *position_ref(const struct position *position);
void position_unref(struct position *position);
void position_assign(struct position **slot, const struct position *position);
typedef struct position Position;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Position, position_unref)

/* For the one owner of a position. */
void position_set_file(struct position *position, const char *server, const char *file, uint64_t offset);
void position_set_unlogged(struct position *position, const struct gtid_set *unlogged);
void position_open_xa(struct position *position, const char *id, bool matters);
void position_close_xa(struct position *position, const char *id);
const struct open_xa *position_find_xa(const struct position *position, const char *id);

/* Whether a stream at `a` has read all that `b` has. False if they cannot be compared, or one is NULL. */
bool position_covers(const struct position *a, const struct position *b);
bool position_equal(const struct position *a, const struct position *b);
/* Whether a server that shows `visible` shows all of `b`. Here GTIDs, which are exact, outrank offsets. */
bool position_shows(const struct position *visible, const struct position *b);
/* Binlog files are numbered in their extension. */
uint64_t binlog_file_number(const char *file);

char *position_text(const struct position *position);
json_t *position_to_json(const struct position *position);
/* NULL for what is not a position. */
struct position *position_from_json(const json_t *json);
