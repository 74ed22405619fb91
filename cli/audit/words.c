#include "cli/audit/words.h"

enum { MIN_WORD_BYTES = 2, MAX_WORDS = 1000, MIN_ENTRIES = 3, MIN_TOKEN_BYTES = 16, MAX_KNOWN_BYTES = 256 << 10 };

static GHashTable *words_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static GHashTable *words_of(const struct content *content)
{
    GHashTable *words = words_new();
    const char *text = content->text->str;
    for (size_t start = 0, end = 0; start < content->text->len && g_hash_table_size(words) < MAX_WORDS;
         start = end + 1) {
        for (end = start; end < content->text->len && g_ascii_isalnum(text[end]);)
            end++;
        if (end - start >= MIN_WORD_BYTES)
            g_hash_table_add(words, g_ascii_strdown(text + start, (gssize)(end - start)));
    }
    return words;
}

static gboolean is_rare(void *word G_GNUC_UNUSED, void *count, void *entries)
{
    return GPOINTER_TO_UINT(entries) < MIN_ENTRIES || 10 * GPOINTER_TO_UINT(count) < 9 * GPOINTER_TO_UINT(entries);
}

GHashTable *words_in_common(const GPtrArray *entries)
{
    GHashTable *counts = words_new();
    for (guint i = 0; i < entries->len; i++) {
        g_autoptr(GHashTable) words = words_of(&((struct entry *)entries->pdata[i])->content);
        GHashTableIter iter;
        void *word = NULL;
        for (g_hash_table_iter_init(&iter, words); g_hash_table_iter_next(&iter, &word, NULL);)
            g_hash_table_insert(counts, g_strdup(word),
                                GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, word)) + 1));
    }
    g_hash_table_foreach_remove(counts, is_rare, GUINT_TO_POINTER(entries->len));
    return counts;
}

bool words_resemble(const struct content *content, GHashTable *common)
{
    g_autoptr(GHashTable) words = words_of(content);
    GHashTableIter iter;
    void *word = NULL;
    guint found = 0;
    for (g_hash_table_iter_init(&iter, common); g_hash_table_iter_next(&iter, &word, NULL);)
        found += g_hash_table_contains(words, word);
    return found && 4 * found >= 3 * g_hash_table_size(common);
}

void known_text_add(GString *known, const struct bytes *values, guint count)
{
    for (guint i = 0; i < count && known->len < MAX_KNOWN_BYTES; i++) {
        for (size_t j = 0; j < values[i].size; j++)
            text_add_char(known, g_ascii_tolower((char)values[i].data[j]));
        if (values[i].size == 16) /* it may be a UUID, which entries have in hex */
            text_add_hex(known, values[i]);
        text_add_char(known, '\n');
    }
}

struct leftover words_left_over(const struct content *content, const GString *known, GHashTable *common)
{
    g_autoptr(GHashTable) words = words_of(content);
    struct leftover leftover = {0};
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, words); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        const char *word = pointer;
        size_t size = strlen(word);
        /* A binary format's own bytes can be letters too, and stand on either side of a text. */
        size_t trim = content->binary && size > 4 ? MIN(size - 3, 4) : 0;
        if (size <= MIN_WORD_BYTES || (content->binary && !trim) || (common && g_hash_table_contains(common, word)) ||
            memmem(known->str, known->len, word + (trim > 0), size - trim))
            continue;
        leftover.words++;
        leftover.random |= size >= MIN_TOKEN_BYTES && strpbrk(word, "0123456789") && word[strspn(word, "0123456789")];
    }
    return leftover;
}
