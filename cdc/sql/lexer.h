#pragma once

/* SQL text as tokens, without its comments. A lexer is a plain value: copy it to look ahead. */

#include "base/cursor.h"

#include <glib.h>

enum { MODE_ANSI_QUOTES = 1 << 2, MODE_MSSQL = 1 << 10, MODE_NO_BACKSLASH_ESCAPES = 1 << 20 };

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED_NAME, TOKEN_STRING, TOKEN_SIGN };

struct lexer {
    enum token_kind kind; /* of the current token */
    struct bytes token;   /* with its quotes */
    struct cursor rest;
    uint64_t sql_mode;
    bool in_code_comment;
};

struct lexer lexer_over(struct bytes text, uint64_t sql_mode);
void lexer_next(struct lexer *lexer);

/* Whether the token is one of these upper-case words or signs, which are separated by spaces. */
bool lexer_is(const struct lexer *lexer, const char *words);
/* The same, and steps over the token if it matches. */
bool lexer_take(struct lexer *lexer, const char *words);
void lexer_skip_all(struct lexer *lexer, const char *words);
/* Steps over a word or a quoted name and returns it unquoted; NULL for any other token. */
char *lexer_take_name(struct lexer *lexer);
