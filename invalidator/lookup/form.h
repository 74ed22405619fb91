/*
 * The columns of a table that lookups deal in, and rows of just those. Their values are text, as SELECT prints it, so
 * that a row from the binlog and a row from a query look the same. No I/O.
 */
#pragma once

#include "cdc/binlog/rows.h"
#include "invalidator/rules/joins.h"

enum { MAX_FORM_COLUMNS = 128, MAX_VALUE_BYTES = 64 << 10 };

/* What makes lookups need the rows as they were before a change. */
enum history_need { NEED_CASCADES = 1, NEED_PARTIAL_IMAGES = 2, NEED_INCLUDED_KEYS = 4 };
enum { NEED_KINDS = 3 };

struct row_form {
    struct forms *forms;
    const struct table *table;
    GPtrArray *names;
    guint printed; /* of the columns after these, only whether they changed is known */
    uint64_t id;   /* the same in each catalog, while the table and the names are */
    struct layout layout;
    bool readable;  /* this user may SELECT them all */
    bool joined;    /* a query for some include can ask for its rows */
    bool cascaded;  /* a cascade into it cannot be followed from the parent's row alone */
    bool completed; /* a MINIMAL image of it lacks some of the columns */
};

/* The forms of one catalog's tables. Reference-counted; any thread may use it. */
struct forms {
    struct joins *joins;

    GMutex lock;
    GHashTable *by_table;

    /* Kept by forms_needs and forms_digest, which only one thread may call. */
    unsigned possible;                         /* the needs that have been looked for */
    const struct table *witnesses[NEED_KINDS]; /* a table that has each need, or NULL */
    bool digested;
    uint64_t digest;
};

struct forms *forms_new(const struct joins *joins);
/* The same, but its needs and its digest follow from the old ones, in the time that the changed tables take. */
struct forms *forms_follow(const struct forms *old, const struct joins *joins);
struct forms *forms_ref(const struct forms *forms);
void forms_unref(struct forms *forms);
typedef struct forms Forms;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Forms, forms_unref)
/* NULL for a table that is not in the catalog. */
const struct row_form *forms_get(struct forms *forms, const char *db, const char *name);
/* Which of these needs the rules and tables have. */
unsigned forms_needs(struct forms *forms, unsigned possible);
/* Differs if the cascades, the joins, the primary keys or the right to read the tables do. */
uint64_t forms_digest(struct forms *forms);

/* Whether the rows that a cascade changes in it are looked up, and whether its changes must be remembered. */
bool form_is_cascaded(const struct row_form *form, unsigned needs);
bool form_is_remembered(const struct row_form *form, unsigned needs);

/* Whether this event on the parent, in a row event with these flags, can set off a cascade that is not logged. */
static inline bool foreign_key_reacts(const struct foreign_key *key, enum row_event event, uint16_t flags)
{
    return !(flags & (ROWS_NO_FOREIGN_KEY_CHECKS | ROWS_CASCADES_LOGGED)) && event != EVENT_INSERT &&
           (event == EVENT_DELETE ? key->on_delete : key->on_update) != REACTION_NONE;
}

/*
 * A packed row: its size in 4 bytes, then for each column a state in a byte and, for a value, its size and its bytes.
 * CELL_DIFF stands for a value that is not known, where CELL_ABSENT would mean that an update left it as it was.
 */
void row_pack(GString *out, const struct cell *cells, guint count);
/* Steps over one, and returns it whole. */
struct bytes row_next(struct cursor *rows);
/* The cells point into the row. */
void row_unpack(struct bytes row, struct cell *cells, guint count);

/* MariaDB logs a REPLACE as an update. Its MINIMAL image lacks the columns that go back to their defaults, and differs
 * from that of most updates only in having the primary key. */
enum { CHANGE_MAY_REPLACE = 0x80 };

/* Packed, a change is its event, its flags and its rows. Unpacked, an insert or a delete has its row on both sides. */
struct change {
    enum row_event event;
    uint16_t flags;
    struct cell before[MAX_FORM_COLUMNS], after[MAX_FORM_COLUMNS];
};

void change_pack(GString *out, const struct row_form *form, const struct change *change);
bool change_next(struct cursor *changes, const struct row_form *form, struct change *change);
/* As the planner takes it. */
struct rows change_rows(const struct row_form *form, struct change *change);
