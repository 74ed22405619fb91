#include "cli/audit/grouping.h"

/*
 * Keys are split at separators, and compared segment by segment. Numbers and hashes are values. So is a segment that
 * has many spellings with few keys each, as in user:ann:profile and user:bob:profile. While that goes on, a shape is a
 * string in which the bytes below stand for values and mark the segments.
 */
#define HASH_REGEX "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-zA-Z]{16,}"
enum { MARK_NUMBER = TOKEN_NUMBER, MARK_TEXT = TOKEN_TEXT, MARK_HASH = TOKEN_OPAQUE, MARK_END, MARK_REST };
#define VALUE_MARKS "\1\2\3"

enum { MAX_NAME_BYTES = 1000, MAX_SEGMENTS = 24, MIN_HASH_BYTES = 16, UUID_BYTES = 36 };
enum { RARE_KEYS = 3, LAST_SPELLINGS = 3, INNER_SPELLINGS = 30, MIN_SAME_START = 8, START_PERCENT = 15 };

struct key_place {
    struct entry *entry;
    const char *at;
};

struct grouping {
    void (*found)(void *data, struct key_shape *shape, const GPtrArray *entries);
    void *data;
    bool jdk;
};

static size_t hash_size(const char *at, size_t left)
{
    g_autofree char *uuid = left >= UUID_BYTES && at[8] == '-' ? g_strndup(at, UUID_BYTES) : NULL;
    if (uuid && g_uuid_string_is_valid(uuid))
        return UUID_BYTES;
    size_t size = 0, runs = 0;
    for (; size < left && g_ascii_isalnum(at[size]); size++)
        runs += g_ascii_isdigit(at[size]) && (!size || !g_ascii_isdigit(at[size - 1]));
    return size >= MIN_HASH_BYTES && runs > 1 ? size : 0;
}

/* Appends the segment's form, MARK_END and the separators after it, and returns where the next one starts. A number
 * before the first word is kept as it is, since it is a version or a tenant. */
static const char *segment_read(const char *at, bool after_word, GString *form)
{
    const char *start = at, *end = at + strcspn(at, KEY_SEPARATORS);
    while (at < end) {
        size_t hash = at == start || !g_ascii_isalnum(at[-1]) ? hash_size(at, (size_t)(end - at)) : 0;
        size_t digits = strspn(at, "0123456789");
        bool number = digits && !g_ascii_isalpha(at[digits]) && (after_word || at > start || !*end);
        text_add(form, hash ? bytes_of("\3", 1) : number ? bytes_of("\1", 1) : bytes_of(at, MAX(digits, 1)));
        at += hash ? hash : MAX(digits, 1);
    }
    g_string_append_c(form, MARK_END);
    size_t gap = strspn(end, KEY_SEPARATORS " ");
    g_string_append_c(g_string_append_len(form, end, (gssize)gap), MARK_END);
    return end + gap;
}

static void shape_report(const struct grouping *g, const char *form, const GArray *places)
{
    static const char *const regexes[] = {
        [MARK_NUMBER] = "[0-9]+", [MARK_TEXT] = SEGMENT_REGEX, [MARK_HASH] = HASH_REGEX, [MARK_REST] = ".*"};
    struct key_shape *shape = key_shape_new(g->jdk);
    for (guint first = 0, spans = 0; *form;) {
        size_t fixed = strcspn(form, VALUE_MARKS "\4\5");
        key_shape_add(shape, TOKEN_FIXED, bytes_of(form, fixed), NULL);
        form += fixed;
        if (*form == MARK_END) {
            if (shape->spans->len > spans)
                key_shape_add_span(shape, first);
            first = shape->tokens->len;
            spans = shape->spans->len;
        } else if (*form) {
            key_shape_add(shape, *form == MARK_REST ? TOKEN_OPAQUE : (enum token_kind) * form,
                          bytes_of_string(regexes[(int)*form]), NULL);
        }
        form += *form != '\0';
    }
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    for (guint i = 0; i < places->len; i++)
        g_ptr_array_add(entries, g_array_index(places, struct key_place, i).entry);
    if (key_shape_seal(shape))
        g->found(g->data, shape, entries);
    else
        key_shape_free(shape);
}

static GArray *bucket_get(GHashTable *buckets, const char *form)
{
    GArray *bucket = g_hash_table_lookup(buckets, form);
    if (!bucket)
        g_hash_table_insert(buckets, g_strdup(form), bucket = g_array_new(FALSE, FALSE, sizeof(struct key_place)));
    return bucket;
}

static bool is_only_a_value(const char *form)
{
    return form[0] == MARK_END || (strchr(VALUE_MARKS, form[0]) && form[1] == MARK_END);
}

static bool is_last(const GArray *bucket)
{
    return !*g_array_index(bucket, struct key_place, 0).at;
}

/* Adds `keys` to each start of a form that could be a family's name, as slug_ is in slug_red-shoe. Returns the size of
 * the longest one that has `enough`. */
static size_t starts_count(GHashTable *starts, const char *form, guint keys, guint enough)
{
    size_t longest = 0;
    for (size_t i = 1; (uint8_t)form[i] > MARK_REST && form[i] != '@' && (uint8_t)form[0] > MARK_REST; i++) {
        char *lead = strchr("_.-", form[i]) ? g_strndup(form, i + 1) : NULL;
        guint count = lead ? GPOINTER_TO_UINT(g_hash_table_lookup(starts, lead)) + keys : 0;
        longest = count >= enough ? i + 1 : longest;
        if (lead)
            g_hash_table_insert(starts, lead, GUINT_TO_POINTER(count));
    }
    return longest;
}

/* Joins the buckets whose spelling is a value. An email address always is. */
static void rare_merge(GHashTable *buckets, guint keys, guint depth)
{
    g_autoptr(GPtrArray) rare = g_ptr_array_new();
    g_autoptr(GHashTable) starts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guint counts[2] = {0}, rare_keys = 0;
    GHashTableIter iter;
    void *form = NULL, *bucket = NULL;
    for (g_hash_table_iter_init(&iter, buckets); g_hash_table_iter_next(&iter, &form, &bucket);) {
        bool last = is_last(bucket), few = ((GArray *)bucket)->len <= (last ? RARE_KEYS : MAX(RARE_KEYS, keys / 50));
        if (strchr(form, '@') || (few && !is_only_a_value(form))) {
            g_ptr_array_add(rare, form);
            starts_count(starts, form, ((GArray *)bucket)->len, G_MAXUINT);
            rare_keys += ((GArray *)bucket)->len;
            counts[last]++;
        }
    }
    for (guint i = 0; i < rare->len; i++) {
        const char *old = rare->pdata[i];
        GArray *from = g_hash_table_lookup(buckets, old);
        bool last = is_last(from);
        size_t start = starts_count(starts, old, 0, LAST_SPELLINGS);
        bool secret =
            last && start && strcspn(old + start, "_.-\4") >= MIN_HASH_BYTES; /* as in sid_ and random letters */
        if (!strchr(old, '@') && !secret && counts[last] < (depth && last ? LAST_SPELLINGS : INNER_SPELLINGS))
            continue;
        size_t lead =
            secret ? start : starts_count(starts, old, 0, MAX(MIN_SAME_START, rare_keys * START_PERCENT / 100));
        g_autofree char *merged = g_strdup_printf("%.*s%c%s", (int)lead, old, MARK_TEXT, strchr(old, MARK_END));
        g_array_append_vals(bucket_get(buckets, merged), from->data, from->len);
        g_hash_table_remove(buckets, old);
    }
}

static void places_group(const struct grouping *g, const GArray *places, const char *start, guint depth)
{
    g_autoptr(GHashTable) buckets =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) ended = g_array_new(FALSE, FALSE, sizeof(struct key_place));
    g_autoptr(GString) form = g_string_new(NULL);
    bool after_word = start[strspn(start, KEY_SEPARATORS "0123456789 \4")];
    for (guint i = 0; i < places->len; i++) {
        struct key_place place = g_array_index(places, struct key_place, i);
        bool ends = !*place.at || depth == MAX_SEGMENTS;
        if (!ends)
            place.at = segment_read(place.at, after_word, g_string_truncate(form, 0));
        GArray *bucket = ends ? ended : bucket_get(buckets, form->str);
        g_array_append_val(bucket, place);
    }
    g_autofree char *whole = g_strconcat(start, depth == MAX_SEGMENTS ? "\5" : "", NULL);
    if (ended->len)
        shape_report(g, whole, ended);
    rare_merge(buckets, places->len, depth);
    GHashTableIter iter;
    void *segment = NULL;
    for (g_hash_table_iter_init(&iter, buckets); g_hash_table_iter_next(&iter, &segment, NULL);) {
        g_autofree char *longer = g_strconcat(start, segment, NULL);
        places_group(g, bucket_get(buckets, segment), longer, depth + 1);
    }
}

/* How much of a key's start is printable text. */
static size_t printable_size(const GString *name)
{
    const char *end = NULL;
    g_utf8_validate_len(name->str, MIN(name->len, MAX_NAME_BYTES), &end);
    size_t size = 0;
    while (name->str + size < end && !g_ascii_iscntrl(name->str[size]))
        size++;
    return size;
}

void keys_group(const GPtrArray *entries, void (*found)(void *data, struct key_shape *shape, const GPtrArray *entries),
                void *data)
{
    for (int jdk = 0; jdk <= 1; jdk++) {
        struct grouping g = {found, data, jdk};
        g_autoptr(GArray) texts = g_array_new(FALSE, FALSE, sizeof(struct key_place));
        g_autoptr(GHashTable) others =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
        for (guint i = 0; i < entries->len; i++) {
            struct entry *entry = entries->pdata[i];
            if (entry->jdk != jdk)
                continue;
            struct key_place place = {entry, entry->name->str};
            size_t size = printable_size(entry->name), first = strcspn(place.at, ":");
            /* A key with other bytes goes by its first segment alone. */
            g_autofree char *form =
                size < entry->name->len ? g_strdup_printf("%.*s\5", first < size ? (int)first + 1 : 0, place.at) : NULL;
            g_array_append_val(form ? bucket_get(others, form) : texts, place);
        }
        places_group(&g, texts, "", 0);
        GHashTableIter iter;
        void *form = NULL, *bucket = NULL;
        for (g_hash_table_iter_init(&iter, others); g_hash_table_iter_next(&iter, &form, &bucket);)
            shape_report(&g, form, bucket);
    }
}
