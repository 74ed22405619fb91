#include "cli/init/presets.h"

#include "base/embed.h"
#include "cli/init/cacheops.h"

EMBED(wordpress_text, "examples/wordpress.yaml");
EMBED(multisite_text, "examples/wordpress-multisite.yaml");
EMBED(cacheops_text, "examples/django-cacheops.yaml");

static const char *const MULTISITE_TABLES[] = {"term_taxonomy", "postmeta", "options", "blogs", "sitemeta", NULL};
static const char *const WORDPRESS_TABLES[] = {"term_taxonomy", "postmeta", "options", NULL};
static const char *const DJANGO_TABLES[] = {"django_content_type", "auth_permission", NULL};

static const struct preset PRESETS[] = {
    {"wordpress-multisite", "a WordPress network", multisite_text, "wordpress", "wp_", MULTISITE_TABLES, false,
     "1:options:alloptions", NULL},
    {"wordpress", "WordPress", wordpress_text, "wordpress", "wp_", WORDPRESS_TABLES, true, "options:alloptions", NULL},
    {"django-cacheops", "Django with cacheops", cacheops_text, "django", NULL, DJANGO_TABLES, false,
     "schemes:", cacheops_rules_add},
};

const struct preset *preset_named(const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(PRESETS); i++) {
        if (g_str_equal(PRESETS[i].name, name))
            return &PRESETS[i];
        g_ptr_array_add(names, (char *)PRESETS[i].name);
    }
    g_autofree char *hint = text_suggest(name, names);
    fail(error, ERROR_SETTINGS, "there is no preset \"%s\"%s", name, hint);
    return NULL;
}

struct installation {
    const char *db;
    char *table_prefix;
};

/* Returns how many there are, and leaves the first in *found. */
static guint installations_find(const struct preset *preset, const struct catalog *catalog, struct installation *found)
{
    g_autoptr(GPtrArray) tables = catalog_list(catalog);
    guint count = 0;
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        bool all = g_str_has_suffix(table->name, preset->tables[0]);
        g_autofree char *prefix =
            g_strndup(table->name, all && preset->table_prefix ? strlen(table->name) - strlen(preset->tables[0]) : 0);
        for (const char *const *name = preset->tables; all && *name; name++) {
            g_autofree char *whole = g_strconcat(prefix, *name, NULL);
            all = catalog_find(catalog, table->db, whole);
        }
        if (all && !count++)
            *found = (struct installation){table->db, g_steal_pointer(&prefix)};
    }
    return count;
}

/* Each text that stands before the preset's known key in Redis. */
static GPtrArray *key_prefixes_find(const struct preset *preset, const GPtrArray *families)
{
    GPtrArray *prefixes = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < 2 * families->len; i++) {
        const struct family *family = families->pdata[i / 2];
        const GPtrArray *entries = i % 2 ? family->examples : family->pending;
        for (guint j = 0; j < entries->len; j++) {
            const char *name = ((struct entry *)entries->pdata[j])->name->str, *known = strstr(name, preset->known_key);
            bool inside_a_word = known && known > name && g_ascii_isalnum(known[-1]) &&
                                 (g_ascii_isdigit(known[-1]) || !g_ascii_isdigit(known[0]));
            g_autofree char *prefix = known && !inside_a_word ? g_strndup(name, (size_t)(known - name)) : NULL;
            if (prefix && !g_ptr_array_find_with_equal_func(prefixes, prefix, g_str_equal, NULL))
                g_ptr_array_add(prefixes, g_steal_pointer(&prefix));
        }
    }
    return prefixes;
}

/* Several sites can share one Redis. The plugin ends a single site's key prefix with its table prefix. */
static char *key_prefix_choose(const struct preset *preset, const struct audit *audit, const char *table_prefix,
                               GError **error)
{
    g_autoptr(GPtrArray) prefixes = key_prefixes_find(preset, audit->families);
    g_autofree char *trimmed = g_strdelimit(g_strstrip(g_strdelimit(g_strdup(table_prefix), "_", ' ')), " ", '_'),
                    *usual = preset->prefixes_keys ? g_strconcat(trimmed, ":", NULL) : g_strdup("");
    for (guint i = prefixes->len; i-- > 0;)
        if (!g_str_has_suffix(prefixes->pdata[i], usual))
            g_ptr_array_remove_index(prefixes, i);
    if (prefixes->len <= 1)
        return g_strdup(prefixes->len ? prefixes->pdata[0] : usual);
    fail(error, ERROR_FAILED,
         "this Redis has the keys of several sites, behind '%s' and '%s'; copy examples/%s.yaml, and set this site's "
         "prefix",
         (char *)prefixes->pdata[0], (char *)prefixes->pdata[1], preset->name);
    return NULL;
}

const struct preset *preset_recognise(const struct audit *audit)
{
    for (const struct preset *preset = PRESETS; preset < PRESETS + G_N_ELEMENTS(PRESETS); preset++) {
        struct installation found = {0};
        bool installed = installations_find(preset, audit->catalog, &found);
        g_autoptr(GPtrArray) key_prefixes = key_prefixes_find(preset, audit->families);
        g_free(found.table_prefix);
        /* Django's tables do not say how it caches. */
        if (installed && (key_prefixes->len || preset->table_prefix || (!audit->scanned && audit->complete)))
            return preset;
    }
    return NULL;
}

/* Names are put in as they are, so they must mean the same in a regex and in YAML. */
static bool name_is_plain(const char *name)
{
    return g_regex_match_simple("^[A-Za-z0-9_-]*$", name, G_REGEX_DOLLAR_ENDONLY, 0);
}

static gboolean on_name(const GMatchInfo *match, GString *out, void *pointer)
{
    const struct installation *found = pointer;
    g_autofree char *database = g_match_info_fetch(match, 1);
    g_string_append(out, database && database[0] ? found->db : found->table_prefix);
    return FALSE;
}

bool preset_write(const struct preset *preset, const struct audit *audit, const struct server_sections *servers,
                  GString *out, GError **error)
{
    struct installation found = {0};
    guint count = installations_find(preset, audit->catalog, &found);
    g_autofree char *table_prefix = found.table_prefix;
    if (count != 1)
        return fail(error, ERROR_FAILED,
                    count ? "the tables of %s are there more than once; choose a database with --database, or copy "
                            "examples/%s.yaml"
                          : "this user sees no tables of %s; check --database, or copy examples/%s.yaml",
                    preset->title, preset->name);
    if (!name_is_plain(found.db) || !name_is_plain(table_prefix))
        return fail(error, ERROR_FAILED,
                    "the preset cannot spell these tables' names; copy examples/%s.yaml, and put them in",
                    preset->name);
    g_autofree char *key_prefix = key_prefix_choose(preset, audit, table_prefix, error);
    if (!key_prefix)
        return false;
    g_autofree char *pattern = g_strdup_printf("\\b(%s)(?=\\\\?\\.(?!yaml))|\\b%s", preset->database,
                                               preset->table_prefix ? preset->table_prefix : "(?!)");
    g_autoptr(GRegex) names = g_regex_new(pattern, 0, 0, NULL);
    g_autofree char *rules =
        g_regex_replace_eval(names, strstr(preset->text, "\nrules:") + 1, -1, 0, 0, on_name, &found, NULL);
    g_string_append_len(out, preset->text, strstr(preset->text, "\nmysql:") + 1 - preset->text);
    server_sections_write(servers, bytes_of_string(key_prefix), false, g_string_append_c(out, '\n'));
    g_string_append(out, rules);
    if (preset->rules_add)
        preset->rules_add(audit, found.db, key_prefix, out);
    return true;
}
