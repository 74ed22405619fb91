#include "cli/check/findings.h"

/* A set that lists a wildcard, a space or a value was meant as text in brackets. */
static bool has_literal_brackets(const char *glob)
{
    return g_regex_match_simple("(?<!\\\\)(\\\\\\\\)*\\[[^]]*([*? <]|,[^]]*,)", glob, G_REGEX_RAW, 0);
}

static bool has_star(const struct template *template)
{
    for (guint i = 0; i < template->parts->len; i++) {
        const struct part *part = &g_array_index(template->parts, struct part, i);
        if (part->literal && memchr(part->literal->str, '*', part->literal->len))
            return strchr(template->at->text, '*');
    }
    return false;
}

static void template_check(struct findings *findings, const struct template *template, bool glob, bool deletes)
{
    g_autoptr(GError) mistake = NULL;
    const char *text = template->at->text;
    if (glob && has_literal_brackets(text))
        node_fail(template->at, &mistake,
                  "in the glob '%s', brackets list the choices for one character; write \\[ and \\] "
                  "for the brackets themselves",
                  text);
    else if (deletes && has_star(template))
        node_fail(template->at, &mistake,
                  "`delete` takes '%s' as one key with a * in its name; for every key that fits, "
                  "use delete_matching. If the * is really in the key, write \\x2a",
                  text);
    if (mistake)
        finding(findings, VERDICT_MISTAKE, "%s", mistake->message);
}

void check_templates(struct findings *findings, const struct ruleset *rules)
{
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        for (guint i = 0; i < rule->sweep_globs->len; i++)
            template_check(findings, rule->sweep_globs->pdata[i], true, false);
        for (guint i = 0; i < rule->actions->len; i++) {
            const struct action *action = &g_array_index(rule->actions, struct action, i);
            for (guint j = 0; j < action->keys->len; j++)
                template_check(findings, action->keys->pdata[j], action->kind == ACTION_DELETE_MATCHING,
                               action->kind == ACTION_DELETE);
        }
    }
}
