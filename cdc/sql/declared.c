#include "cdc/sql/declared.h"

#include <string.h>

enum { MAX_DECLARED = 4096 };

#define TEXT_TYPES "CHAR VARCHAR TINYTEXT TEXT MEDIUMTEXT LONGTEXT ENUM SET"
#define OTHER_TYPES                                                                                                    \
    "TINYINT SMALLINT MEDIUMINT INT BIGINT DECIMAL FLOAT DOUBLE BIT YEAR DATE TIME DATETIME TIMESTAMP BINARY "         \
    "VARBINARY TINYBLOB BLOB MEDIUMBLOB LONGBLOB JSON UUID INET4 INET6"

static const struct {
    const char *words, *type;
    bool text;
} SYNONYMS[] = {
    {"INTEGER", "int", false},
    {"BOOL BOOLEAN", "tinyint", false},
    {"SERIAL", "bigint", false},
    {"DEC NUMERIC FIXED", "decimal", false},
    {"REAL", "double", false},
    {"CHARACTER NCHAR NATIONAL", "char", true},
    {"NVARCHAR VARCHAR2", "varchar", true},
};

static void column_free(void *pointer)
{
    struct declared_column *column = pointer;
    g_free(column->name);
    g_free(column->type);
    g_free(column);
}

GPtrArray *declared_columns_new(void)
{
    return g_ptr_array_new_with_free_func(column_free);
}

/* NULL for a type that is not known. */
static GString *type_name_take(struct lexer *lexer, bool *text)
{
    g_autofree char *name = NULL;
    *text = lexer_is(lexer, TEXT_TYPES);
    if (*text || lexer_is(lexer, OTHER_TYPES))
        name = g_ascii_strdown((const char *)lexer->token.data, (gssize)lexer->token.size);
    for (size_t i = 0; !name && i < G_N_ELEMENTS(SYNONYMS); i++) {
        name = lexer_is(lexer, SYNONYMS[i].words) ? g_strdup(SYNONYMS[i].type) : NULL;
        *text = SYNONYMS[i].text;
    }
    lexer_next(lexer);
    return name ? g_string_new(name) : NULL;
}

/* The server keeps a label as it is written only if that is in single quotes, with no space at its end. */
static bool is_plain_argument(const struct lexer *lexer, bool labels)
{
    struct bytes token = lexer->token;
    if (!labels)
        return g_ascii_isdigit(token.data[0]);
    return token.data[0] == '\'' && token.size >= 2 && token.data[token.size - 2] != ' ' &&
           g_utf8_validate_len((const char *)token.data, token.size, NULL) && !memchr(token.data, '\\', token.size);
}

/* Appends "(10,2)" or the labels. False if they are not all plain. */
static bool arguments_take(struct lexer *lexer, bool labels, GString *type)
{
    for (char sign = '('; lexer_take(lexer, sign == '(' ? "(" : ","); sign = ',') {
        if (lexer->kind == TOKEN_END || !is_plain_argument(lexer, labels))
            return false;
        g_string_append_len(g_string_append_c(type, sign), (const char *)lexer->token.data, (gssize)lexer->token.size);
        lexer_next(lexer);
        if (lexer_take(lexer, ")")) {
            g_string_append_c(type, ')');
            return true;
        }
    }
    return !labels && !strchr(type->str, '(');
}

static void column_read(struct lexer lexer, GPtrArray *columns)
{
    if (lexer_is(&lexer, "PRIMARY UNIQUE INDEX KEY FULLTEXT SPATIAL FOREIGN CHECK CONSTRAINT PARTITION"))
        return;
    g_autofree char *name = lexer_take_name(&lexer);
    bool text = false, labels = lexer_is(&lexer, "ENUM SET");
    g_autoptr(GString) type = name && columns->len < MAX_DECLARED ? type_name_take(&lexer, &text) : NULL;
    if (!type)
        return;
    if (!arguments_take(&lexer, labels, type)) {
        if (!labels)
            return;
        g_string_assign(type, "varchar");
    }
    lexer_skip_all(&lexer, "SIGNED UNSIGNED");
    if (lexer_is(&lexer, "ZEROFILL")) /* its width may be left to the server */
        return;
    if (lexer_take(&lexer, "CHARSET") || (lexer_take(&lexer, "CHARACTER") && lexer_take(&lexer, "SET")))
        text &= !lexer_is(&lexer, "BINARY");
    struct declared_column column = {g_steal_pointer(&name), g_strdup(type->str), text};
    g_ptr_array_add(columns, g_memdup2(&column, sizeof column));
}

void declared_list_read(struct lexer lexer, GPtrArray *columns)
{
    if (!lexer_take(&lexer, "("))
        return;
    column_read(lexer, columns);
    for (long depth = 1; depth && lexer.kind != TOKEN_END;) {
        bool next = depth == 1 && lexer_is(&lexer, ",");
        depth += lexer_is(&lexer, "(") - lexer_is(&lexer, ")");
        lexer_next(&lexer);
        if (next)
            column_read(lexer, columns);
    }
}

void declared_clause_read(struct lexer lexer, GPtrArray *columns)
{
    bool renames = lexer_is(&lexer, "CHANGE");
    if (!lexer_take(&lexer, "ADD CHANGE MODIFY"))
        return;
    lexer_take(&lexer, "COLUMN");
    lexer_skip_all(&lexer, "IF NOT EXISTS");
    if (renames)
        lexer_next(&lexer);
    (lexer_is(&lexer, "(") ? declared_list_read : column_read)(lexer, columns);
}
