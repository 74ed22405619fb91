#include "cdc/stream/query.h"

#include "base/text.h"
#include "cdc/value/inflate.h"

struct statement *query_recognise(const struct query *query, struct locale *locale, GError **error)
{
    uint64_t sql_mode = 0;
    unsigned collation = 0;
    query_read_session(query, &sql_mode, &collation);
    const struct charset *charset = charset_by_collation(collation);
    const struct charmap *map = NULL;
    if (!locale_charmap(locale, charset, &map, error))
        return NULL;

    g_autoptr(GString) inflated = g_string_new(NULL), decoded = g_string_new(NULL);
    if (query->compressed && !inflate_event(query->text, inflated)) {
        struct statement *unreadable = statement_new();
        unreadable->opaque = true;
        return unreadable;
    }
    struct bytes text = query->compressed ? text_from(inflated, 0) : query->text;
    /* Binary literals can make the text invalid in its own set. Its ASCII names are still good as they stand. */
    if (charset && charset->form != CHARSET_AS_IS && charset_decode(charset, map, text, decoded))
        text = text_from(decoded, 0);
    g_autofree char *db = g_utf8_make_valid((const char *)query->db.data, (gssize)query->db.size);
    return statement_parse(text, db, sql_mode);
}
