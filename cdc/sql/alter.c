#include "cdc/sql/alter.h"

/* Table options that only say how rows are stored, or that apply only to future rows and columns. */
static const char HARMLESS_OPTIONS[] =
    "COMMENT ALGORITHM LOCK AUTO_INCREMENT STATS_PERSISTENT STATS_AUTO_RECALC STATS_SAMPLE_PAGES ROW_FORMAT "
    "KEY_BLOCK_SIZE COMPRESSION PAGE_COMPRESSED PAGE_COMPRESSION_LEVEL ENCRYPTION ENCRYPTED PACK_KEYS AVG_ROW_LENGTH "
    "CHARSET COLLATE";

/* Whether the token names an engine that keeps every row that is copied into it. The name may be quoted. */
static bool engine_keeps_rows(const struct lexer *lexer)
{
    struct bytes name = lexer->token;
    if ((lexer->kind == TOKEN_STRING || lexer->kind == TOKEN_QUOTED_NAME) && name.size >= 2)
        name = bytes_of(name.data + 1, name.size - 2);
    struct lexer word = lexer_over(name, 0);
    return lexer_take(&word, "INNODB MYISAM ARIA") && word.kind == TOKEN_END;
}

/* Table options can follow each other without commas, so all up to the end of the clause must be harmless. */
static bool options_are_harmless(struct lexer *lexer)
{
    while (lexer->kind != TOKEN_END && !lexer_is(lexer, ", ;")) {
        lexer_take(lexer, "DEFAULT");
        bool engine = lexer_take(lexer, "ENGINE");
        if (!engine && !lexer_take(lexer, HARMLESS_OPTIONS) &&
            !(lexer_take(lexer, "CHARACTER") && lexer_take(lexer, "SET")))
            return false;
        lexer_take(lexer, "=");
        if (engine && !engine_keeps_rows(lexer))
            return false;
        lexer_next(lexer);
    }
    return true;
}

/* Steps over [COLUMN] [IF [NOT] EXISTS] name, and returns the name; NULL if there is none. */
static char *column_name_take(struct lexer *lexer)
{
    lexer_take(lexer, "COLUMN");
    lexer_skip_all(lexer, "IF NOT EXISTS");
    return lexer_take_name(lexer);
}

/* Takes `column`. */
static unsigned column_modified(char *column, GPtrArray *modified)
{
    if (!column)
        return EFFECT_REPLACE;
    g_ptr_array_add(modified, column);
    return EFFECT_MODIFY | EFFECT_COLUMNS | EFFECT_DEFAULT;
}

static unsigned add_read(struct lexer *lexer, GPtrArray *modified)
{
    if (lexer_take(lexer, "CONSTRAINT") && !lexer_is(lexer, "PRIMARY UNIQUE FOREIGN CHECK"))
        lexer_next(lexer);
    if (lexer_is(lexer, "FOREIGN"))
        return EFFECT_LINK;
    if (lexer_is(lexer, "PARTITION"))
        return EFFECT_PARTITION;
    if (lexer_is(lexer, "UNIQUE INDEX KEY FULLTEXT SPATIAL CHECK"))
        return 0;
    lexer_take(lexer, "COLUMN");
    /* IF NOT EXISTS does nothing if the old definition has the column. */
    return lexer_is(lexer, "IF") ? column_modified(column_name_take(lexer), modified) : EFFECT_REPLACE;
}

static unsigned drop_read(const struct lexer *lexer)
{
    if (lexer_is(lexer, "FOREIGN CONSTRAINT"))
        return EFFECT_UNLINK;
    if (lexer_is(lexer, "INDEX KEY CHECK"))
        return 0;
    return lexer_is(lexer, "PARTITION") ? EFFECT_DATA : EFFECT_REPLACE;
}

static unsigned rename_read(struct lexer *lexer)
{
    if (lexer_is(lexer, "INDEX KEY"))
        return 0;
    lexer_take(lexer, "TO AS =");
    return lexer_is(lexer, "COLUMN") ? EFFECT_REPLACE | EFFECT_RENAME : EFFECT_REMOVE;
}

/* Two columns of one type can swap names and leave the definition as it was, so a new name always counts. */
static unsigned change_read(struct lexer *lexer, GPtrArray *modified)
{
    g_autofree char *old_name = column_name_take(lexer), *new_name = lexer_take_name(lexer);
    if (g_strcmp0(old_name, new_name) != 0)
        return EFFECT_REPLACE | EFFECT_RENAME;
    return column_modified(g_steal_pointer(&old_name), modified);
}

static unsigned alter_read(struct lexer *lexer)
{
    if (lexer_is(lexer, "INDEX KEY CHECK CONSTRAINT"))
        return 0;
    g_free(column_name_take(lexer));
    return lexer_take(lexer, "SET DROP") && lexer_is(lexer, "DEFAULT") ? EFFECT_DEFAULT : EFFECT_REPLACE;
}

/* A partition operation is the last clause, and its commas separate partitions, not clauses. */
static void partitions_skip(struct lexer *lexer)
{
    while (lexer->kind != TOKEN_END)
        lexer_next(lexer);
}

/*
 * The server insists that new RANGE partitions (VALUES LESS THAN) cover the old ones. With LIST partitions (VALUES IN),
 * it silently deletes the rows whose value is no longer listed.
 */
static unsigned reorganize_read(struct lexer *lexer)
{
    while (lexer->kind != TOKEN_END && !lexer_take(lexer, "VALUES"))
        lexer_next(lexer);
    bool by_range = lexer_is(lexer, "LESS");
    partitions_skip(lexer);
    return by_range ? 0 : EFFECT_RELIST | EFFECT_PARTITION;
}

unsigned alter_clause_read(struct lexer *lexer, GPtrArray *modified)
{
    if (lexer_take(lexer, "ADD"))
        return add_read(lexer, modified);
    if (lexer_take(lexer, "DROP"))
        return drop_read(lexer);
    if (lexer_take(lexer, "RENAME"))
        return rename_read(lexer);
    if (lexer_take(lexer, "MODIFY"))
        return column_modified(column_name_take(lexer), modified);
    if (lexer_take(lexer, "CHANGE"))
        return change_read(lexer, modified);
    if (lexer_take(lexer, "ALTER"))
        return alter_read(lexer);
    if (lexer_take(lexer, "REORGANIZE"))
        return reorganize_read(lexer);
    if (lexer_take(lexer, "REBUILD COALESCE ANALYZE OPTIMIZE CHECK")) {
        partitions_skip(lexer);
        return 0;
    }
    if (lexer_is(lexer, "ENABLE DISABLE FORCE REMOVE"))
        return 0;
    if (lexer_is(lexer, "TRUNCATE EXCHANGE DISCARD IMPORT REPAIR"))
        return EFFECT_DATA;
    return options_are_harmless(lexer) ? 0 : EFFECT_REPLACE;
}
