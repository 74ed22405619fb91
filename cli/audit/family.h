/* The keys of one shape, and all that an audit has found out about them. */
#pragma once

#include "cli/audit/claims.h"
#include "cli/audit/hashing.h"
#include "cli/audit/source_table.h"

/* The worst first. */
enum family_verdict { FAMILY_WRONG, FAMILY_INCOMPLETE, FAMILY_STALE, FAMILY_UNCOVERED, FAMILY_OK, FAMILY_UNKNOWN };

struct family {
    const struct key_shape *shape;
    struct key_shape *own_shape; /* the same, unless it is a claim's */
    int target;
    const struct claim *claim; /* the template that its keys fit, unless that is a glob; or NULL */
    const GPtrArray *tables;   /* the struct table of that claim */
    GPtrArray *claims;         /* every one that some of its keys fit */

    GPtrArray *pending;   /* struct entry that are still to be checked */
    GPtrArray *examples;  /* a few that have been */
    GPtrArray *suspects;  /* those that seem stale, and in the end those that are */
    GHashTable *variants; /* struct variant, by the digest of the values in a key that name no row */

    GPtrArray *siblings; /* the families that it was joined from, until that is decided; or NULL */
    guint joining_token; /* in which they differ */

    bool learnt;
    bool timed_out;                    /* there was no time to try every table */
    GPtrArray *sources;                /* struct source_table; the first may be there without being proven */
    bool proven;                       /* its entries show those tables' rows */
    bool by_rule;                      /* its rows are found as the claim says */
    bool keys_from_rows;               /* by making keys from rows, since the template cannot be read backwards */
    bool rule_failed;                  /* the keys that were made from rows did not hold them */
    const char *guess;                 /* why the proof is not enough for a rule, or NULL */
    char filters[MAX_SET_COLUMNS][16]; /* such as "|lower", for the columns that find the first table */
    struct column_set twins;           /* other indexed columns that the key's one value equals in every entry */
    struct hashing *hashing;           /* NULL unless a hash in its keys has been undone */
    struct column_set extra_columns, extra_tokens; /* more columns that are in its keys, and where */
    GHashTable *common_words;                      /* of its entries; NULL unless it is proven */
    bool one_row;                                  /* no key names several rows */

    uint64_t keys, read, checked, stale, rowless, miscased, removed;
    enum family_verdict verdict;
    GPtrArray *notes; /* sentences */
};

struct variant {
    uint64_t digest, checked, mismatched;
};

/* It takes `shape`, or borrows the claim's. */
struct family *family_new(int target, struct key_shape *shape, const struct claim *claim, const GPtrArray *tables);
void family_free(void *family);
/* Moves the other's keys to it. A family with no keys is not reported. */
void family_take_over(struct family *family, struct family *other);
void family_note(struct family *family, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Its template, or its shape with a * for each value. */
char *family_title(const struct family *family);
/* The struct rule of its claims, each once. */
GPtrArray *family_rules(const struct family *family);
const char *family_verdict_name(enum family_verdict verdict);

static inline struct source_table *family_root(const struct family *family)
{
    return family->sources->len ? family->sources->pdata[0] : NULL;
}

/* Whether this token is a part of a value of the first table. */
bool family_uses_token(const struct family *family, guint token);
