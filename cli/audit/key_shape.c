#include "cli/audit/key_shape.h"

#include "invalidator/rules/shape.h"

static void token_clear(void *token)
{
    text_free(((struct token *)token)->text);
}

struct key_shape *key_shape_new(bool jdk)
{
    struct key_shape shape = {g_array_new(FALSE, FALSE, sizeof(struct token)),
                              g_array_new(FALSE, FALSE, sizeof(struct span)), NULL, jdk};
    g_array_set_clear_func(shape.tokens, token_clear);
    return g_memdup2(&shape, sizeof shape);
}

void key_shape_free(void *pointer)
{
    g_autofree struct key_shape *shape = pointer;
    if (!shape)
        return;
    g_array_unref(shape->tokens);
    g_array_unref(shape->spans);
    g_clear_pointer(&shape->regex, g_regex_unref);
}

void key_shape_add(struct key_shape *shape, enum token_kind kind, struct bytes text, const struct part *part)
{
    if (!text.size)
        return;
    struct token token = {kind, g_string_new_len((const char *)text.data, (gssize)text.size), part};
    struct span span = {shape->tokens->len, shape->tokens->len};
    g_array_append_val(shape->tokens, token);
    if (kind != TOKEN_FIXED)
        g_array_append_val(shape->spans, span);
}

void key_shape_add_span(struct key_shape *shape, guint first)
{
    struct span span = {first, shape->tokens->len - 1};
    if (first + 1 < shape->tokens->len)
        g_array_append_val(shape->spans, span);
}

bool key_shape_seal(struct key_shape *shape)
{
    g_autoptr(GString) regex = g_string_new(NULL);
    for (guint i = 0; i < shape->tokens->len; i++) {
        const struct token *token = shape_token(shape, i);
        g_string_append_c(regex, '(');
        (token->kind == TOKEN_FIXED ? regex_add_literal : text_add)(regex, text_from(token->text, 0));
        g_string_append_c(regex, ')');
    }
    g_string_append(regex, "\\z");
    return (shape->regex = g_regex_new(regex->str, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_ANCHORED, 0, NULL));
}

struct key_shape *key_shape_widen(const struct key_shape *shape, struct span span)
{
    struct key_shape *wide = key_shape_new(shape->jdk);
    for (guint i = 0; i < shape->tokens->len; i++) {
        const struct token *token = shape_token(shape, i);
        if (i == span.first)
            key_shape_add(wide, TOKEN_TEXT, bytes_of_string(SEGMENT_REGEX), NULL);
        else if (i < span.first || i > span.last)
            key_shape_add(wide, token->kind, text_from(token->text, 0), token->part);
    }
    key_shape_seal(wide);
    return wide;
}

bool key_shape_parse(const struct key_shape *shape, struct bytes name, bool jdk, GPtrArray *values)
{
    struct bytes rest = name;
    for (guint i = 0; i < shape->tokens->len && shape_token(shape, i)->kind == TOKEN_FIXED; i++) {
        const GString *start = shape_token(shape, i)->text;
        if (!bytes_start_with(rest, text_from(start, 0)))
            return false;
        rest = bytes_of(rest.data + start->len, rest.size - start->len);
    }
    g_autoptr(GMatchInfo) match = NULL;
    if (jdk != shape->jdk || !g_regex_match_full(shape->regex, (const char *)name.data, (gssize)name.size, 0, 0,
                                                 values ? &match : NULL, NULL))
        return false;
    for (guint i = 0; values && i < shape->spans->len; i++) {
        int start = 0, end = 0;
        g_match_info_fetch_pos(match, (int)shape_span(shape, i).first + 1, &start, NULL);
        g_match_info_fetch_pos(match, (int)shape_span(shape, i).last + 1, NULL, &end);
        g_ptr_array_add(values, g_string_new_len((const char *)name.data + start, end - start));
    }
    return true;
}

char *key_shape_text(const struct key_shape *shape)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < shape->tokens->len; i++)
        text_add_printable(text, shape_token(shape, i)->kind == TOKEN_FIXED ? text_from(shape_token(shape, i)->text, 0)
                                                                            : bytes_of_string("*"));
    text_end(text);
    return g_string_free(text, FALSE);
}
