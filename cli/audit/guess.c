#include "cli/audit/guess.h"

#include "cli/audit/words.h"

enum { JUDGED_ENTRIES = 30 };

/* Whether a word of the key's fixed text is among these. customer:3:resetToken has three words. */
static bool has_word(const struct key_shape *shape, const char *const *words)
{
    g_autofree char *text = key_shape_text(shape);
    g_auto(GStrv) parts = g_regex_split_simple("[^A-Za-z]+|(?<=[a-z])(?=[A-Z])", text, G_REGEX_RAW, 0);
    for (char **part = parts; *part; part++) {
        g_autofree char *plain = word_plain(*part), *word = word_singular(plain);
        if (g_strv_contains(words, word))
            return true;
    }
    return false;
}

/* A table called sessions or carts may well be cached under its name. */
bool family_looks_like_state(const struct family *family)
{
    static const char *const words[] = {"lock",    "mutex",     "sess",  "session", "rate",         "ratelimit",
                                        "limit",   "throttle",  "queue", "job",     "counter",      "token",
                                        "otp",     "nonce",     "seq",   "cart",    "basket",       "draft",
                                        "pending", "transient", "reset", "verify",  "verification", "confirm",
                                        "csrf",    "secret",    "mfa",   "invite",  "ban",          NULL};
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (const char *const *word = words; *word; word++)
        if (!family->proven || !g_str_equal(*word, family_root(family)->table->word))
            g_ptr_array_add(others, (char *)*word);
    g_ptr_array_add(others, NULL);
    return has_word(family->shape, (const char *const *)others->pdata);
}

/* Pages of one list hold several rows each, and no row twice. */
static bool are_pages(const struct source_table *root)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    guint count = 0;
    for (guint i = 0; i < root->rows->len; i++) {
        const GPtrArray *rows = root->rows->pdata[i];
        for (guint j = 0; rows && j < rows->len; j++, count++)
            g_hash_table_add(seen, rows->pdata[j]);
    }
    return count == g_hash_table_size(seen) && count >= 3 * source_table_filled(root);
}

/* The application may count in Redis, and write the count to its column only now and then. */
static bool may_be_counters(const struct family *family, const struct entry *entry)
{
    bool counts = content_is_number(&entry->content) || g_str_equal(entry->content.type, "hash");
    for (guint i = 0; i < family->sources->len; i++) {
        const struct source_table *source = family->sources->pdata[i];
        for (guint column = 0; column < count_column(source); column++)
            counts &= !source->evidence[column].shown ||
                      (column_type_is_integer(audit_column(source->table, column)->declared.type) &&
                       !audit_index_for(source->table, &(struct column_set){1, {column}}, NULL));
    }
    return counts;
}

/* A field is called so, or the key names just the table. */
static bool has_checksum(const struct family *family)
{
    static const char *const fields[] = {"etag", "hash", "checksum", "digest", "md5", "sha1", "version", "gravatar"};
    g_autofree char *text = key_shape_text(family->shape), *plain = word_plain(text), *word = word_singular(plain);
    bool found = g_str_has_suffix(word, family_root(family)->table->word);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        found |= g_hash_table_contains(family->common_words, fields[i]);
    return found;
}

/* A cache holds rows and little else. State only mentions a row, as a password reset holds an address. */
static const char *leftover_judge(const struct family *family, const GPtrArray *entries)
{
    guint columns = 0, judged = 0, other = 0, random = 0;
    for (guint i = 0; i < family->sources->len; i++)
        for (guint column = 0; column <= count_column(family->sources->pdata[i]); column++)
            columns += ((struct source_table *)family->sources->pdata[i])->evidence[column].shown;
    g_autoptr(GString) known = g_string_new(NULL);
    for (guint number = 0; number < entries->len && judged < JUDGED_ENTRIES; number++) {
        const struct entry *entry = entries->pdata[number];
        known_text_add(g_string_truncate(known, 0), &(struct bytes){(uint8_t *)entry->name->str, entry->name->len}, 1);
        size_t start = known->len;
        for (guint i = 0; i < family->sources->len; i++) {
            const struct source_table *source = family->sources->pdata[i];
            const GPtrArray *rows = source->rows->pdata[number];
            for (guint row = 0; rows && row < rows->len; row++)
                known_text_add(known, rows->pdata[row], count_column(source));
        }
        struct leftover leftover =
            known->len > start ? words_left_over(&entry->content, known, family->common_words) : (struct leftover){0};
        judged += known->len > start;
        other += leftover.words > 0;
        random += leftover.random;
    }
    if (5 * random > 4 * judged && !(columns > 1 && has_checksum(family)))
        return "its values also hold a random text that is in no row, as tokens do";
    return columns == 1 && 2 * other > judged && judged > 2
               ? "its values show just one column, beside other data that is in no row"
               : NULL;
}

const char *family_guess_find(const struct family *family, const GPtrArray *entries)
{
    static const char *const lists[] = {"page",   "list",     "all",     "top",    "latest", "recent", "newest",
                                        "search", "featured", "popular", "offset", "index",  "feed",   NULL};
    const struct source_table *root = family_root(family);
    bool hashed = false;
    for (guint i = 0; i < family->shape->tokens->len; i++)
        hashed |= shape_token(family->shape, i)->kind == TOKEN_OPAQUE && !family_uses_token(family, i);
    if (family_looks_like_state(family))
        return "its name suggests state that must not be removed, rather than a cache";
    const char *type = ((struct entry *)entries->pdata[0])->content.type;
    if (g_str_equal(type, "stream") ||
        (!root->by.count && !g_str_equal(type, "string") && !g_str_equal(type, "ReJSON-RL")))
        return "the application probably keeps such a collection up to date itself";
    if (may_be_counters(family, entries->pdata[0]))
        return "its values are counts, which may be ahead of their rows";
    if (hashed && !root->by.count)
        return "its keys hold a hash, so the application may retire them through a tag or a version";
    if (!root->by.count && family->shape->spans->len && !has_word(family->shape, lists) && !are_pages(root))
        return "no value in its keys names those rows, so a rule would remove all its keys on each change";
    return leftover_judge(family, entries);
}
