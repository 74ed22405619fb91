#include "cdc/sql/statement.h"

#include "cdc/sql/alter.h"

struct scan {
    struct lexer lexer;
    struct statement *statement;
    const char *db;
    const struct mention *last; /* of the name that was read last; NULL if that was not noted */
};

static guint mention_hash(const void *pointer)
{
    const struct mention *m = pointer;
    return g_str_hash(m->db) * 31 + (m->name ? g_str_hash(m->name) : 0);
}

static gboolean mention_equal(const void *left, const void *right)
{
    const struct mention *a = left, *b = right;
    return g_str_equal(a->db, b->db) && g_strcmp0(a->name, b->name) == 0;
}

static void mention_free(void *pointer)
{
    struct mention *m = pointer;
    g_free(m->db);
    g_free(m->name);
    g_free(m);
}

struct statement *statement_new(void)
{
    struct statement *statement = g_new0(struct statement, 1);
    statement->mentions = g_hash_table_new_full(mention_hash, mention_equal, mention_free, NULL);
    statement->modified = g_ptr_array_new_with_free_func(g_free);
    statement->declared = declared_columns_new();
    statement->copies = g_array_new(FALSE, FALSE, sizeof(struct column_copy));
    statement->verb = "a statement";
    return statement;
}

void statement_free(struct statement *statement)
{
    g_hash_table_unref(statement->mentions);
    g_ptr_array_unref(statement->modified);
    g_ptr_array_unref(statement->declared);
    g_array_unref(statement->copies);
    g_free(statement);
}

static const struct mention *mention_add(struct statement *statement, const char *db, const char *name,
                                         unsigned effects)
{
    struct mention key = {(char *)db, (char *)name, effects};
    struct mention *known = g_hash_table_lookup(statement->mentions, &key);
    if (known)
        known->effects |= effects;
    else if (g_hash_table_size(statement->mentions) >= MAX_MENTIONS)
        statement->opaque = true;
    else if (effects && db[0])
        g_hash_table_add(statement->mentions,
                         known = g_memdup2(&(struct mention){g_strdup(db), g_strdup(name), effects}, sizeof key));
    return known;
}

void statement_merge(struct statement *statement, const struct statement *other)
{
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, other->mentions); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct mention *m = pointer;
        mention_add(statement, m->db, m->name, m->effects);
    }
}

/* Reads name, db.name or db.name.column. If "(" follows, it gets `before_bracket` instead of `effects`. */
static bool name_read(struct scan *scan, unsigned effects, unsigned before_bracket)
{
    g_autofree char *first = lexer_take_name(&scan->lexer), *second = NULL;
    scan->last = NULL;
    if (!first)
        return false;
    while (lexer_take(&scan->lexer, ".")) {
        g_autofree char *part = lexer_take_name(&scan->lexer);
        if (!second)
            second = g_steal_pointer(&part);
    }
    scan->last = mention_add(scan->statement, second ? first : scan->db, second ? second : first,
                             lexer_is(&scan->lexer, "(") ? before_bracket : effects);
    return true;
}

static bool table_read(struct scan *scan, unsigned effects)
{
    return name_read(scan, effects, effects);
}

/* For places where the grammar demands a table. If its name cannot be read, the statement may concern any table. */
static bool required_table_read(struct scan *scan, unsigned effects)
{
    bool read = table_read(scan, effects);
    scan->statement->opaque |= !read;
    return read;
}

static void copy_note(struct statement *statement, const struct mention *from, const struct mention *to)
{
    if (from && to && statement->copies->len < MAX_MENTIONS)
        g_array_append_vals(statement->copies, &(struct column_copy){from, to}, 1);
}

static void tables_read(struct scan *scan, unsigned effects)
{
    while (required_table_read(scan, effects) && lexer_take(&scan->lexer, ","))
        continue;
}

static bool is_followed_by(struct lexer lexer, const char *words)
{
    lexer_next(&lexer);
    return lexer_is(&lexer, words);
}

/* Steps to the first of these words, and returns whether there is one. */
static bool seek(struct lexer *lexer, const char *words)
{
    while (lexer->kind != TOKEN_END && !lexer_is(lexer, words))
        lexer_next(lexer);
    return lexer->kind != TOKEN_END;
}

static void insert_read(struct scan *scan)
{
    struct lexer ahead = scan->lexer;
    bool overwrites = lexer_is(&ahead, "REPLACE") || (seek(&ahead, "DUPLICATE ;") && lexer_is(&ahead, "DUPLICATE"));
    lexer_next(&scan->lexer);
    lexer_skip_all(&scan->lexer, "LOW_PRIORITY DELAYED HIGH_PRIORITY IGNORE INTO TABLE");
    table_read(scan, overwrites ? EFFECT_WRITE : EFFECT_INSERT);
}

/* The tables of an UPDATE or a DELETE. Aliases are recorded too, which is harmless; tables of subqueries are not. */
static void references_read(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    /* QUICK, HISTORY and OJ are not reserved: outside their place in the grammar, they are table names. */
    const char *modifiers = lexer_is(lexer, "DELETE") ? "LOW_PRIORITY IGNORE QUICK HISTORY" : "LOW_PRIORITY IGNORE";
    lexer_next(lexer);
    lexer_skip_all(lexer, modifiers);
    bool expected = true;
    for (long depth = 0, subquery_depth = 0; lexer->kind != TOKEN_END && !lexer_is(lexer, ";");) {
        if (depth == 0 && lexer_is(lexer, "SET WHERE"))
            return;
        if (!subquery_depth && lexer_is(lexer, "SELECT WITH"))
            subquery_depth = depth;
        depth += lexer_is(lexer, "(") - lexer_is(lexer, ")");
        subquery_depth = depth < subquery_depth ? 0 : subquery_depth;
        bool leads = lexer_is(lexer, ", ( JOIN STRAIGHT_JOIN FROM USING") ||
                     (lexer_is(lexer, "{") && is_followed_by(*lexer, "OJ") && lexer_take(lexer, "{"));
        if (leads || !name_read(scan, expected && !subquery_depth ? EFFECT_WRITE : 0, EFFECT_CALL))
            lexer_next(lexer);
        expected = leads;
    }
}

/* Finds writes and calls anywhere, so that it serves for one statement and for a routine's body alike. */
static void writes_read(struct scan *scan, bool view)
{
    struct lexer *lexer = &scan->lexer;
    for (bool from = false; lexer->kind != TOKEN_END && !scan->statement->opaque;) {
        bool table_follows = view && (lexer_is(lexer, "FROM JOIN STRAIGHT_JOIN") || (from && lexer_is(lexer, "(")));
        bool number =
            lexer->kind == TOKEN_WORD && g_ascii_isdigit(lexer->token.data[0]) && is_followed_by(*lexer, ", )");
        if (table_follows || number || lexer->kind == TOKEN_SIGN || lexer->kind == TOKEN_STRING) {
            lexer_next(lexer);
        } else if (lexer_is(lexer, "INSERT REPLACE") && !is_followed_by(*lexer, "(")) {
            insert_read(scan);
        } else if (lexer_take(lexer, "KEY FOR")) {
            lexer_take(lexer, "UPDATE");
        } else if (lexer_is(lexer, "UPDATE DELETE")) {
            references_read(scan);
        } else if (lexer_take(lexer, "TABLE")) { /* LOAD DATA ... INTO TABLE */
            table_read(scan, EFFECT_INSERT);
        } else if (lexer_take(lexer, "CALL")) {
            table_read(scan, EFFECT_CALL);
        } else {
            name_read(scan, from ? EFFECT_WRITE : 0, EFFECT_CALL);
        }
        from = table_follows;
    }
}

static void alter_table_read(struct scan *scan, bool ignore)
{
    struct lexer *lexer = &scan->lexer;
    struct scan at_name = *scan;
    const struct mention *renamed = NULL;
    /* IGNORE deletes the rows that break a constraint or fit no partition. */
    unsigned effects = EFFECT_DEFINE | (ignore ? EFFECT_DATA : 0);
    required_table_read(scan, 0);
    if (lexer_take(lexer, "WAIT"))
        lexer_next(lexer);
    lexer_take(lexer, "NOWAIT");
    do {
        declared_clause_read(*lexer, scan->statement->declared);
        unsigned clause = alter_clause_read(lexer, scan->statement->modified);
        if (clause & EFFECT_VACATE && table_read(scan, EFFECT_REPLACE | EFFECT_RENAME))
            renamed = scan->last;
        effects |= clause;
        for (long depth = 0; lexer->kind != TOKEN_END && (depth || !lexer_is(lexer, ","));) {
            depth += lexer_is(lexer, "(") - lexer_is(lexer, ")");
            if (lexer_take(lexer, "TABLE")) /* EXCHANGE PARTITION ... WITH TABLE, and MariaDB's CONVERT */
                table_read(scan, EFFECT_DATA | EFFECT_DEFINE | EFFECT_VACATE);
            else
                lexer_next(lexer);
        }
    } while (lexer_take(lexer, ","));
    table_read(&at_name, effects);
    scan->statement->subject = at_name.last;
    copy_note(scan->statement, at_name.last, renamed);
}

/* Just after the name in CREATE TABLE. */
static void new_columns_read(struct scan scan)
{
    struct statement *statement = scan.statement;
    statement->subject = scan.last;
    declared_list_read(scan.lexer, statement->declared);
    lexer_take(&scan.lexer, "(");
    if (lexer_take(&scan.lexer, "LIKE") && table_read(&scan, EFFECT_MODEL))
        copy_note(statement, scan.last, statement->subject);
}

static void renames_read(struct scan *scan)
{
    for (const struct mention *from = NULL; required_table_read(scan, EFFECT_REMOVE); lexer_next(&scan->lexer)) {
        copy_note(scan->statement, from, scan->last);
        if (!seek(&scan->lexer, "TO ,"))
            return;
        from = lexer_is(&scan->lexer, "TO") ? scan->last : NULL;
    }
}

/* CREATE, ALTER or DROP. */
static void definition_read(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    bool create = lexer_is(lexer, "CREATE"), drop = lexer_is(lexer, "DROP"), replace = false, ignore = false;
    const char *objects = "TABLE TABLES DATABASE SCHEMA TEMPORARY VIEW TRIGGER FUNCTION PROCEDURE PACKAGE "
                          "INDEX EVENT USER ROLE SERVER TABLESPACE SEQUENCE";
    for (lexer_next(lexer); lexer->kind != TOKEN_END && !lexer_is(lexer, objects); lexer_next(lexer)) {
        replace |= lexer_is(lexer, "REPLACE");
        ignore |= lexer_is(lexer, "IGNORE");
    }
    bool table = lexer_is(lexer, "TABLE TABLES"), database = lexer_is(lexer, "DATABASE SCHEMA");
    scan->statement->defines_code = lexer_is(lexer, "VIEW TRIGGER FUNCTION PROCEDURE PACKAGE");
    scan->statement->removes_code = scan->statement->defines_code && (!create || replace);
    lexer_next(lexer);
    bool conditional = lexer_is(lexer, "IF");
    lexer_skip_all(lexer, "IF NOT EXISTS");
    if (database && (drop || replace)) {
        g_autofree char *name = lexer_take_name(lexer);
        mention_add(scan->statement, name ? name : "", NULL, EFFECT_REMOVE | EFFECT_DROP);
    } else if (table && drop) {
        tables_read(scan, EFFECT_REMOVE | EFFECT_DROP);
    } else if (table && create) {
        struct lexer ahead = *lexer, options = *lexer;
        bool filled = seek(&ahead, "SELECT"), merge = seek(&options, "UNION");
        table_read(scan, replace
                             ? EFFECT_REMOVE
                             : EFFECT_DEFINE | (filled ? EFFECT_DATA : 0) | (conditional || merge ? 0 : EFFECT_CREATE));
        new_columns_read(*scan);
        *lexer = ahead;
        writes_read(scan, false);
    } else if (table) {
        alter_table_read(scan, ignore);
    }
}

static void verb_read(struct scan *scan)
{
    static const char *const verbs[] = {"CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "REPAIR"};
    struct lexer *lexer = &scan->lexer;
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (lexer_is(lexer, verbs[i]))
            scan->statement->verb = verbs[i];
    if (lexer_is(lexer, "CREATE ALTER DROP")) {
        definition_read(scan);
    } else if (lexer_take(lexer, "TRUNCATE")) {
        lexer_take(lexer, "TABLE");
        required_table_read(scan, EFFECT_DATA);
    } else if (lexer_take(lexer, "REPAIR")) {
        lexer_take(lexer, "NO_WRITE_TO_BINLOG LOCAL");
        lexer_take(lexer, "TABLE TABLES VIEW");
        tables_read(scan, EFFECT_DATA);
    } else if (lexer_take(lexer, "RENAME")) {
        if (!lexer_take(lexer, "TABLE TABLES"))
            return;
        lexer_skip_all(lexer, "IF EXISTS");
        renames_read(scan);
    } else if (lexer_is(lexer, "INSERT REPLACE UPDATE DELETE LOAD WITH SELECT DO CALL (")) {
        writes_read(scan, false);
    } else if (lexer->kind != TOKEN_END &&
               !lexer_is(lexer, "BEGIN COMMIT ROLLBACK SAVEPOINT RELEASE XA SET GRANT REVOKE FLUSH ANALYZE OPTIMIZE "
                                "INSTALL UNINSTALL")) {
        scan->statement->opaque = true;
    }
}

struct statement *statement_parse(struct bytes text, const char *db, uint64_t sql_mode)
{
    struct scan scan = {lexer_over(text, sql_mode), statement_new(), .db = db};
    struct lexer *lexer = &scan.lexer;
    /* MariaDB's prefixes, which run the statement that follows. */
    while (lexer_is(lexer, "SET") && is_followed_by(*lexer, "STATEMENT") && seek(lexer, "FOR"))
        lexer_next(lexer);
    if (lexer_is(lexer, "ANALYZE") && is_followed_by(*lexer, "FORMAT INSERT REPLACE UPDATE DELETE"))
        seek(lexer, "INSERT REPLACE UPDATE DELETE");
    verb_read(&scan);
    return scan.statement;
}

void statement_add_body(struct statement *statement, struct bytes text, const char *db, uint64_t sql_mode, bool view)
{
    struct scan scan = {lexer_over(text, sql_mode), statement, .db = db};
    writes_read(&scan, view);
}
