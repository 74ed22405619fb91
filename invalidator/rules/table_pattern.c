#include "invalidator/rules/table_pattern.h"

/* Between backticks, a doubled one stands for itself, as in SQL. */
static char *part_unquote(const char *text, const GMatchInfo *match, int group)
{
    int start = 0, end = 0;
    g_match_info_fetch_pos(match, group, &start, &end);
    GString *part = g_string_new_len(text + start, end - start);
    if (text[end] == '`')
        g_string_replace(part, "``", "`", 0);
    return g_string_free(part, FALSE);
}

bool database_is_system(const char *db)
{
    return g_strv_contains((const char *const[]){"mysql", "sys", "information_schema", "performance_schema", NULL}, db);
}

struct table_pattern *table_pattern_new(const char *text)
{
    g_autoptr(GRegex) form = g_regex_new("^(?|`((?:[^`]|``)+)`|([^.,]+))\\.(?|`((?:[^`]|``)+)`|([^.,]+))$", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_utf8_validate(text, -1, NULL) || !g_regex_match(form, text, 0, &match))
        return NULL;
    struct table_pattern *pattern = g_new(struct table_pattern, 1);
    *pattern = (struct table_pattern){
        .db = part_unquote(text, match, 1), .name = part_unquote(text, match, 2), .literal = !strpbrk(text, "*?")};
    return pattern;
}

void table_pattern_free(void *pointer)
{
    struct table_pattern *pattern = pointer;
    g_free(pattern->db);
    g_free(pattern->name);
    g_free(pattern);
}

static bool part_matches(const char *glob, const char *text, bool fold_case)
{
    if (!fold_case) /* most fail on their first letters, before anything is compiled */
        return strncmp(glob, text, strcspn(glob, "*?")) == 0 && g_pattern_match_simple(glob, text);
    g_autofree char *lower_glob = g_utf8_strdown(glob, -1), *lower_text = g_utf8_strdown(text, -1);
    return part_matches(lower_glob, lower_text, false);
}

bool table_pattern_matches(const struct table_pattern *pattern, const char *db, const char *name, bool fold_case)
{
    return part_matches(pattern->name, name, fold_case) && part_matches(pattern->db, db, fold_case);
}

bool table_pattern_may_match(const struct table_pattern *pattern, const char *db, bool fold_case)
{
    return part_matches(pattern->db, db, fold_case);
}
