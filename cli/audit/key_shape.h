/* The form that the keys of one family share: fixed text, and the values between it. No I/O. */
#pragma once

#include "invalidator/rules/template.h"

/* A text that no template describes ends at one of these. */
#define KEY_SEPARATORS ":|/[]{},="
#define SEGMENT_REGEX "[^:|/\\[\\]{},=]*"

enum token_kind { TOKEN_FIXED, TOKEN_NUMBER, TOKEN_TEXT, TOKEN_OPAQUE /* a hash, or bytes that are no text */ };

struct token {
    enum token_kind kind;
    GString *text;           /* the fixed text, or a regex for the value */
    const struct part *part; /* the placeholder that it comes from, or NULL */
};

/* Tokens that may together be the value of one column, as "SKU-" and a number may. */
struct span {
    guint first, last;
};

struct key_shape {
    GArray *tokens; /* struct token */
    GArray *spans;  /* struct span */
    GRegex *regex;
    bool jdk; /* its keys are serialised Java strings */
};

struct key_shape *key_shape_new(bool jdk);
void key_shape_free(void *shape);
void key_shape_add(struct key_shape *shape, enum token_kind kind, struct bytes text, const struct part *part);
/* Offers the tokens from `first` on as one value. Each single value is offered anyway. */
void key_shape_add_span(struct key_shape *shape, guint first);
/* After the last token. False if it is too large. */
bool key_shape_seal(struct key_shape *shape);

static inline const struct token *shape_token(const struct key_shape *shape, guint index)
{
    return &g_array_index(shape->tokens, struct token, index);
}

static inline struct span shape_span(const struct key_shape *shape, guint index)
{
    return g_array_index(shape->spans, struct span, index);
}

/* A sealed copy, in which the tokens of a span are one text. */
struct key_shape *key_shape_widen(const struct key_shape *shape, struct span span);

/* Whether a key has this shape. If so, and unless `values` is NULL, it appends a GString for each span. */
bool key_shape_parse(const struct key_shape *shape, struct bytes name, bool jdk, GPtrArray *values);
/* With a * for each value. */
char *key_shape_text(const struct key_shape *shape);
