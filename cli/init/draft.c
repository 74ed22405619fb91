#include "cli/init/draft.h"

#include "cli/audit/guess.h"
#include "cli/audit/proposal.h"
#include "invalidator/rules/schema_check.h"

/* A family of this many keys would have been proven, had it been of the same kind as one that was. */
enum { FOREIGN_KEYS = 20, TESTED_KEYS = 100, MAX_LISTED_FAMILIES = 50, MAX_GUESSED_TABLES = 20 };

struct draft {
    const struct audit *audit;
    const struct server_sections *servers;
    GString *prefix, *live, *guessed;
    GHashTable *written; /* the text and the name of each rule */
    GHashTable *settled; /* families that need no further mention */
    bool java;
    struct draft_counts counts;
};

static bool is_candidate(const struct family *family)
{
    return family->proven && !family->guess;
}

/* What the keys of several tables start with, up to a colon, if that leaves each its own name. */
static GString *prefix_find(const GPtrArray *families)
{
    GString *prefix = NULL;
    const struct audit_table *first = NULL;
    size_t room = SIZE_MAX;
    bool several = false;
    for (guint i = 0; i < families->len; i++) {
        const struct family *family = families->pdata[i];
        g_autoptr(GString) start = is_candidate(family) && !family->shape->jdk ? family_start(family) : NULL;
        if (!start)
            continue;
        size_t named = start->len;
        while (named && !g_ascii_isalpha(start->str[named - 1]))
            named--;
        room = MIN(room, named);
        several |= first && first != family_root(family)->table;
        first = first ? first : family_root(family)->table;
        prefix = prefix ? prefix : g_string_new(start->str);
        while (!g_str_has_prefix(start->str, prefix->str))
            g_string_truncate(prefix, prefix->len - 1);
    }
    prefix = prefix ? prefix : g_string_new(NULL);
    while (prefix->len &&
           (!several || prefix->len > room || prefix->str[prefix->len - 1] != ':' || strstr(prefix->str, "${")))
        g_string_truncate(prefix, prefix->len - 1);
    return prefix;
}

static bool claims_take(const GPtrArray *claims, const struct family *family)
{
    const GPtrArray *entries = family->examples->len ? family->examples : family->pending;
    for (guint i = 0; i < claims->len; i++)
        for (guint j = 0; j < MIN(entries->len, TESTED_KEYS); j++)
            if (claim_match(claims->pdata[i], entries->pdata[j]))
                return true;
    return false;
}

static bool starts_alike(const struct family *family, const struct family *other)
{
    g_autoptr(GString) start = family_start(family);
    g_autofree char *own = text_printable(text_from(start, 0)), *title = family_title(other);
    return g_str_has_prefix(title, own) && start->len && strchr(KEY_SEPARATORS " _.-", start->str[start->len - 1]);
}

/* Why the rule must not be live, or NULL. If it may, `taken` gets the unproven families that it takes along. */
static char *obstacle_find(const struct draft *d, const struct family *family, const char *rule, GPtrArray *taken)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    server_sections_write(d->servers, text_from(d->prefix, 0), true, text);
    g_string_append_printf(text, "rules:\n%s", rule);
    g_autoptr(Settings) settings = settings_parse("", text_from(text, 0), SETTINGS_ALL, &error);
    g_autoptr(Ruleset) rules = settings ? ruleset_new(settings, &error) : NULL;
    g_autoptr(GArray) mistakes = rules ? rules_check_schema(rules, d->audit->catalog, NULL) : NULL;
    if (!mistakes || mistakes->len) {
        const char *mistake = mistakes ? g_array_index(mistakes, struct rule_error, 0).text : error->message;
        return text_one_line(mistake + strspn(mistake, ":0123456789 "));
    }
    g_autoptr(GPtrArray) claims = claims_new(rules, d->audit->catalog, UINT64_MAX);
    g_ptr_array_set_size(taken, 0);
    for (guint i = 0; i < d->audit->families->len; i++) {
        struct family *other = d->audit->families->pdata[i];
        if (is_candidate(other) || !claims_take(claims, other))
            continue;
        g_autofree char *title = family_title(other);
        if (other->keys >= FOREIGN_KEYS || other->guess || family_looks_like_state(other) ||
            !starts_alike(family, other))
            return g_strdup_printf("it would also take the keys %s, which are not known to be a cache", title);
        g_ptr_array_add(taken, other);
    }
    return NULL;
}

static void commented_add(GString *out, const char *rule)
{
    g_auto(GStrv) lines = g_strsplit(rule, "\n", -1);
    for (char **line = lines; *line && **line; line++)
        g_string_append_printf(out, "  # %s\n", *line + 2);
}

/* The words that its keys start with, unless another rule has that name. */
static char *name_choose(const struct draft *d, const struct family *family, const struct proposal_style *style)
{
    g_autoptr(GString) start = family_start(family);
    g_autoptr(GRegex) words = g_regex_new("[0-9]*[A-Za-z]\\w*(?:[.:-][A-Za-z]\\w*)*", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    char *name = g_regex_match(words, start->str + style->prefix.size, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
    if (name && !g_hash_table_add(d->written, g_strdup(name)))
        g_clear_pointer(&name, g_free);
    return name;
}

static void family_add(struct draft *d, struct family *family)
{
    bool java = family->shape->jdk;
    struct proposal_style style = {java ? bytes_of("", 0) : text_from(d->prefix, 0), java ? JAVA_TARGET : NULL, NULL,
                                   false};
    g_autoptr(GPtrArray) taken = g_ptr_array_new(), evidence = evidence_lines(family);
    g_autofree char *rule = proposal_text(family, &style), *title = family_title(family);
    g_autofree char *obstacle =
        family->guess || !rule ? g_strdup(family->guess) : obstacle_find(d, family, rule, taken);
    if (!rule)
        return;
    if (obstacle && !family->guess) {
        style.narrow = true;
        g_free(rule);
        g_free(obstacle);
        obstacle = obstacle_find(d, family, rule = proposal_text(family, &style), taken);
    }
    g_hash_table_add(d->settled, family);
    if (!g_hash_table_add(d->written, g_strdup(rule)))
        return;
    g_autofree char *name = name_choose(d, family, &style);
    style.name = name;
    g_free(rule);
    rule = proposal_text(family, &style);
    GString *out = obstacle ? d->guessed : d->live;
    g_string_append_printf(out, "\n  # %s (%lu in the sample). Found in their values:\n", title, family->keys);
    for (guint i = 0; i < evidence->len; i++)
        g_string_append_printf(out, "  #   %s\n", (char *)evidence->pdata[i]);
    for (guint i = 0; !family->guess && i < family->notes->len; i++)
        g_string_append_printf(out, "  # Note: %s\n", (char *)family->notes->pdata[i]);
    for (guint i = 0; !obstacle && i < taken->len; i++) {
        g_autofree char *other = family_title(taken->pdata[i]);
        g_string_append_printf(out, "  # Note: it also matches %s. List that under `protect` if it is no cache.\n",
                               other);
    }
    if (obstacle) {
        g_string_append_printf(out, "  # Not live: %s\n", obstacle);
        commented_add(out, rule);
    } else {
        g_string_append(out, rule);
    }
    d->java |= java;
    d->counts.live += !obstacle;
    d->counts.guessed += obstacle != NULL;
}

static void table_guess_add(const struct audit_table *table, GString *out)
{
    g_autofree char *name = word_singular(table->table->name),
                    *spelling = table_spelling(table->table->db, table->table->name), *scalar = yaml_quote(spelling);
    const GPtrArray *indexes = table->table->access->indexes;
    for (guint i = 0, listed = 0; i < indexes->len; i++) {
        const struct table_index *index = indexes->pdata[i];
        g_autoptr(GString) template = g_string_new(NULL);
        template_add_literal(template, bytes_of_string(name), false);
        for (guint j = 0; j < index->columns->len; j++) {
            if (!g_str_equal(index->name, "PRIMARY"))
                g_string_append_printf(template, ":%s", (char *)index->columns->pdata[j]);
            g_string_append_printf(template, ":<%s>", (char *)index->columns->pdata[j]);
        }
        g_autofree char *key = yaml_quote(template->str);
        if (index->unique && !listed++)
            g_string_append_printf(out, "  # - table: %s\n  #   delete:\n", scalar);
        if (index->unique)
            g_string_append_printf(out, "  #     - %s\n", key);
    }
}

static void table_guesses_add(const struct audit *audit, GString *out)
{
    g_autoptr(GPtrArray) tables = catalog_list(audit->catalog);
    g_string_append(out,
                    "  # Nothing was proven. These are only guesses from primary and unique keys, to show the form.\n");
    for (guint i = 0; i < MIN(tables->len, MAX_GUESSED_TABLES); i++)
        if (((struct table *)tables->pdata[i])->access)
            table_guess_add(audit_schema_get(audit->schema, tables->pdata[i]), out);
}

static void left_add(struct draft *d, GString *out)
{
    uint64_t unlisted = 0;
    for (guint i = 0; i < d->audit->families->len; i++) {
        const struct family *family = d->audit->families->pdata[i];
        g_autofree char *title = family_title(family);
        if (g_hash_table_contains(d->settled, family))
            continue;
        if (!d->counts.left++)
            g_string_append(out,
                            "\n# Keys that got no rule of their own, since no row was recognised in their values:\n");
        if (d->counts.left <= MAX_LISTED_FAMILIES)
            g_string_append_printf(out, "#   %s (%lu)\n", title, family->keys);
        else
            unlisted += family->keys;
    }
    if (unlisted)
        g_string_append_printf(out, "#   and %u more families with %lu keys; `unstale audit --json` lists them\n",
                               d->counts.left - MAX_LISTED_FAMILIES, unlisted);
}

struct draft_counts draft_write(const struct audit *audit, const struct server_sections *servers, GString *out)
{
    g_autoptr(GString) prefix = prefix_find(audit->families), live = g_string_new(NULL), guessed = g_string_new(NULL);
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          settled = g_hash_table_new(NULL, NULL);
    struct draft d = {audit, servers, prefix, live, guessed, written, .settled = settled};
    for (guint i = 0; i < audit->families->len; i++)
        if (((struct family *)audit->families->pdata[i])->proven)
            family_add(&d, audit->families->pdata[i]);
    server_sections_write(servers, text_from(prefix, 0), d.java, out);
    g_string_append_printf(out, "rules:%s%s%s", live->str, guessed->str, live->len || guessed->len ? "" : "\n");
    if (!d.counts.live && !d.counts.guessed)
        table_guesses_add(audit, out);
    left_add(&d, out);
    return d.counts;
}
