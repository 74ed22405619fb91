#include "cdc/schema/indirect_writes.h"

#include "base/log.h"
#include "cdc/source/grants.h"

enum { MAX_REMEMBERED = 10000 };

/* Keywords and built-in functions that "(" can follow. If we cannot list stored functions, any other name may be one.
 */
static const char BUILT_IN[] =
    "VALUES VALUE IN AND OR NOT ON USING FROM JOIN SELECT WHERE SET AS BY EXISTS INDEX KEY PARTITION IF WHEN THEN ELSE "
    "UNION ALL ANY OVER ROW RETURN NOW SYSDATE CURDATE CURRENT_TIMESTAMP UTC_TIMESTAMP UNIX_TIMESTAMP FROM_UNIXTIME "
    "DATE DATE_ADD DATE_SUB DATE_FORMAT UUID COUNT SUM MIN MAX AVG BIT_XOR COALESCE IFNULL ISNULL NULLIF LOWER UPPER "
    "CONCAT CONCAT_WS CONV CONVERT CAST CHAR DECIMAL CRC32 MD5 SHA1 HEX UNHEX LPAD SUBSTRING LENGTH REPLACE ROUND "
    "GREATEST LEAST LAST_INSERT_ID NAME_CONST";

struct indirect_writes {
    struct server *server;
    GPtrArray *grants;
    GHashTable *bodies; /* struct statement, by name: what a write to that table or a call of that routine runs */
};

struct indirect_writes *indirect_writes_new(struct server *server)
{
    struct indirect_writes *indirect = g_new0(struct indirect_writes, 1);
    indirect->server = server;
    indirect->bodies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)statement_free);
    return indirect;
}

void indirect_writes_free(struct indirect_writes *indirect)
{
    g_clear_pointer(&indirect->grants, g_ptr_array_unref);
    g_hash_table_unref(indirect->bodies);
    g_free(indirect);
}

/* Takes a result with the columns (definition, sql_mode). A definition that the user may not see is empty. */
static bool definitions_add(struct statement *body, struct result *taken, const char *db, bool view)
{
    g_autoptr(Result) rows = taken;
    while (rows && result_next(rows)) {
        const char *mode = result_text(rows, 1);
        uint64_t sql_mode = (strstr(mode, "ANSI_QUOTES") ? MODE_ANSI_QUOTES : 0) |
                            (strstr(mode, "MSSQL") ? MODE_MSSQL : 0) |
                            (strstr(mode, "NO_BACKSLASH_ESCAPES") ? MODE_NO_BACKSLASH_ESCAPES : 0);
        body->opaque |= !result_text(rows, 0)[0];
        statement_add_body(body, result_bytes(rows, 0), db, sql_mode, view);
    }
    return rows;
}

static bool body_load(struct indirect_writes *indirect, const struct mention *m, bool call, struct statement *body,
                      GError **error)
{
    struct connection *c = indirect->server->connection;
    g_autofree char *db = connection_quote(c, m->db), *name = connection_quote(c, m->name);
    if (call) {
        struct lexer word = lexer_over(bytes_of_string(m->name), 0);
        if (!grants_allow(indirect->grants, "SELECT", NULL)) {
            body->opaque = !lexer_is(&word, BUILT_IN);
            return true;
        }
        return definitions_add(body,
                               connection_query(c, error,
                                                "SELECT ROUTINE_DEFINITION, SQL_MODE FROM information_schema.ROUTINES "
                                                "WHERE ROUTINE_SCHEMA = %s AND ROUTINE_NAME = %s",
                                                db, name),
                               m->db, false);
    }
    body->opaque = !grants_allow(indirect->grants, "TRIGGER", m->db);
    return definitions_add(body,
                           connection_query(c, error,
                                            "SELECT ACTION_STATEMENT, SQL_MODE FROM information_schema.TRIGGERS "
                                            "WHERE EVENT_OBJECT_SCHEMA = %s AND EVENT_OBJECT_TABLE = %s",
                                            db, name),
                           m->db, false) &&
           /* A MERGE table does not show its base tables. It gives an empty definition here, so it may write any. */
           definitions_add(body,
                           connection_query(c, error,
                                            "SELECT (SELECT VIEW_DEFINITION FROM information_schema.VIEWS WHERE "
                                            "TABLE_SCHEMA = %s AND TABLE_NAME = %s), '' FROM information_schema.TABLES "
                                            "WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s AND "
                                            "(TABLE_TYPE = 'VIEW' OR ENGINE = 'MRG_MyISAM')",
                                            db, name, db, name),
                           m->db, true);
}

static const struct statement *body_get(struct indirect_writes *indirect, const struct mention *m, bool call,
                                        GError **error)
{
    g_autofree char *key = g_strjoin("\1", m->db, m->name, call ? "call" : "write", NULL);
    struct statement *known = g_hash_table_lookup(indirect->bodies, key);
    if (known)
        return known;
    g_autoptr(Statement) body = statement_new();
    if ((!indirect->grants && !(indirect->grants = server_grants(indirect->server, error))) ||
        !body_load(indirect, m, call, body, error))
        return NULL;
    if (body->opaque) {
        g_autofree char *fix = server_grant_sql(indirect->server, "SELECT, SHOW VIEW, TRIGGER", "*.*");
        log_error("a statement-logged write uses %s.%s, and this user cannot see what that writes in turn, so it "
                  "sweeps every rule; run: %s",
                  m->db, m->name, fix);
    }
    g_hash_table_insert(indirect->bodies, g_steal_pointer(&key), body);
    return g_steal_pointer(&body);
}

static bool mentions_follow(struct indirect_writes *indirect, const struct statement *from, struct statement *into,
                            GPtrArray *bodies, GError **error)
{
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, from->mentions); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const struct mention *m = pointer;
        if (g_str_equal(m->db, "mysql")) /* it has no triggers, and RDS logs its heartbeat there as statements */
            continue;
        for (int call = 0; call <= 1 && !into->opaque; call++) {
            if (!(m->effects & (call ? EFFECT_CALL : EFFECT_INSERT | EFFECT_WRITE)))
                continue;
            const struct statement *body = indirect->server ? body_get(indirect, m, call, error) : NULL;
            if (!body && indirect->server)
                return false;
            into->opaque = !body || body->opaque;
            if (body && g_hash_table_size(body->mentions) && !g_ptr_array_find(bodies, body, NULL))
                g_ptr_array_add(bodies, (void *)body);
        }
    }
    return true;
}

bool indirect_writes_add(struct indirect_writes *indirect, struct statement *statement, bool *asked, GError **error)
{
    if (g_hash_table_size(indirect->bodies) > MAX_REMEMBERED)
        g_hash_table_remove_all(indirect->bodies);
    guint known = g_hash_table_size(indirect->bodies);
    g_autoptr(GPtrArray) bodies = g_ptr_array_new();
    g_ptr_array_add(bodies, statement);
    for (guint i = 0; i < bodies->len; i++)
        if (!mentions_follow(indirect, bodies->pdata[i], statement, bodies, error))
            return false;
    for (guint i = 1; i < bodies->len; i++)
        statement_merge(statement, bodies->pdata[i]);
    *asked = g_hash_table_size(indirect->bodies) > known;
    return true;
}
