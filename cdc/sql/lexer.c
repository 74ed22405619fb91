#include "cdc/sql/lexer.h"

static bool starts(const struct cursor *c, const char *text)
{
    return *c->at == (uint8_t)*text && bytes_start_with(bytes_of(c->at, cursor_left(c)), bytes_of_string(text));
}

static void skip_past(struct cursor *c, const char *text)
{
    const uint8_t *found = memmem(c->at, cursor_left(c), text, strlen(text));
    c->at = found ? found + strlen(text) : c->end;
}

/* The server logs a versioned comment that it did not run as a plain comment, so any that is left was run as SQL. */
static void blanks_skip(struct lexer *lexer)
{
    for (struct cursor *c = &lexer->rest; cursor_left(c);) {
        if (*c->at <= ' ') {
            c->at++;
        } else if (starts(c, "#") || (starts(c, "--") && (cursor_left(c) == 2 || c->at[2] <= ' '))) {
            skip_past(c, "\n");
        } else if (starts(c, "/*!") || starts(c, "/*M!")) {
            skip_past(c, "!");
            for (int digits = 0; digits < 6 && cursor_left(c) && g_ascii_isdigit(*c->at); digits++)
                c->at++;
            lexer->in_code_comment = true;
        } else if (starts(c, "/*")) {
            c->at += 2;
            skip_past(c, "*/");
        } else if (lexer->in_code_comment && starts(c, "*/")) {
            c->at += 2;
            lexer->in_code_comment = false;
        } else {
            return;
        }
    }
}

static bool is_word_byte(uint8_t c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || c >= 0x80;
}

static void quoted_skip(struct cursor *c, uint8_t quote, bool escapes)
{
    while (cursor_left(c)) {
        uint8_t byte = *c->at++;
        bool doubled = byte == quote && cursor_left(c) && *c->at == quote;
        if (doubled || (byte == '\\' && escapes))
            cursor_take(c, 1);
        else if (byte == quote)
            return;
    }
}

void lexer_next(struct lexer *lexer)
{
    struct cursor *c = &lexer->rest;
    blanks_skip(lexer);
    const uint8_t *start = c->at;
    uint8_t first = cursor_byte(c);
    if (c->at == start) {
        lexer->kind = TOKEN_END;
    } else if (is_word_byte(first)) {
        lexer->kind = TOKEN_WORD;
        while (cursor_left(c) && is_word_byte(*c->at))
            c->at++;
    } else if (first == '`' || first == '"' || first == '\'') {
        bool name = first == '`' || (first == '"' && lexer->sql_mode & MODE_ANSI_QUOTES);
        lexer->kind = name ? TOKEN_QUOTED_NAME : TOKEN_STRING;
        quoted_skip(c, first, !name && !(lexer->sql_mode & MODE_NO_BACKSLASH_ESCAPES));
    } else if (first == '[' && lexer->sql_mode & MODE_MSSQL) {
        lexer->kind = TOKEN_QUOTED_NAME;
        quoted_skip(c, ']', false);
    } else {
        lexer->kind = TOKEN_SIGN;
    }
    lexer->token = bytes_of(start, (size_t)(c->at - start));
}

struct lexer lexer_over(struct bytes text, uint64_t sql_mode)
{
    struct lexer lexer = {.rest = cursor_over(text), .sql_mode = sql_mode};
    lexer_next(&lexer);
    return lexer;
}

bool lexer_is(const struct lexer *lexer, const char *words)
{
    const struct cursor *c = &lexer->rest;
    if (lexer->kind == TOKEN_WORD && cursor_left(c) >= 2 && c->at[0] == '.' && is_word_byte(c->at[1]))
        return false; /* before ".name", even a reserved word is a name */
    while (*words && (lexer->kind == TOKEN_WORD || lexer->kind == TOKEN_SIGN)) {
        size_t length = (size_t)(strchrnul(words, ' ') - words);
        if (length == lexer->token.size && !g_ascii_strncasecmp(words, (const char *)lexer->token.data, length))
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

bool lexer_take(struct lexer *lexer, const char *words)
{
    bool found = lexer_is(lexer, words);
    if (found)
        lexer_next(lexer);
    return found;
}

void lexer_skip_all(struct lexer *lexer, const char *words)
{
    while (lexer_take(lexer, words))
        continue;
}

char *lexer_take_name(struct lexer *lexer)
{
    if (lexer->kind != TOKEN_WORD && lexer->kind != TOKEN_QUOTED_NAME)
        return NULL;
    struct bytes token = lexer->token;
    size_t quotes = lexer->kind == TOKEN_QUOTED_NAME;
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t i = quotes; i + quotes < token.size; i += 1 + (quotes && token.data[i] == token.data[token.size - 1]))
        g_string_append_c(name, (char)token.data[i]);
    lexer_next(lexer);
    return g_utf8_make_valid(name->str, (gssize)name->len);
}
