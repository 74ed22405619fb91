#pragma once

/* The keys that a template could produce: a glob for Redis to narrow the search, and a regex that decides. */

#include "base/error.h"
#include "base/text.h"

/* Free text in a key. A key that needs it to hold a colon is only a near miss. */
#define FREE_TEXT "[^:]*"
#define ANY_TEXT ".*"
/* A value whose type is not known: a number, a UUID or an email address. Any other text is only a near miss. */
#define UNTYPED_VALUE "(?:-?[0-9]+|[0-9a-fA-F-]{32,36}|[^:@]+@[^:@]+)"

#define VALUE_GROUP "value"

struct shape {
    GString *glob, *regex;
    uint64_t grouped_slots; /* a bit for the one whose value is to be in the group VALUE_GROUP, if any */
};

struct shape shape_new(void);
void shape_clear(struct shape *shape);
typedef struct shape Shape;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Shape, shape_clear)

void shape_add_literal(struct shape *shape, struct bytes text);
void shape_add_glob(struct shape *shape, struct bytes glob);
void shape_add_regex(struct shape *shape, const char *regex);
void regex_add_literal(GString *regex, struct bytes text);
void glob_add_literal(GString *glob, struct bytes text);

/* The stretches of a glob between its wildcards, as GStrings. The first is its start, and may be empty. */
GPtrArray *glob_literals(struct bytes glob);
/* Only the first of those. */
GString *glob_start(struct bytes glob);
/* Whether a key can be a near miss of this regex. */
bool shape_has_near_misses(struct bytes regex);
/* Keeps these keys out of the shape. Add such exceptions last; there may be any number of them. */
void shape_add_exception(struct shape *shape, const char *regex);

/* PCRE refuses a pattern that compiles to more than 64 KB. */
enum { MAX_REGEX_BYTES = 24000 };

/* A shape's regex, compiled. With `loose`, it takes the near misses too. */
struct key_regex *key_regex_new(struct bytes regex, bool loose, GError **error);
void key_regex_free(struct key_regex *regex);
typedef struct key_regex KeyRegex;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeyRegex, key_regex_free)

/* The answer is unknown if the regex is NULL, or if PCRE gives up on the key. */
enum match { MATCH_NO, MATCH_YES, MATCH_UNKNOWN };
enum match key_regex_test(const struct key_regex *regex, struct bytes key);
/* What VALUE_GROUP takes of a key; NULL data if there is none. */
struct bytes key_regex_value(const struct key_regex *regex, struct bytes key);
