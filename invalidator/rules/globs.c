#include "invalidator/rules/globs.h"

#include "invalidator/rules/render.h"

/* The first of these that any template has decides. A glob of none is swept beside them all. */
enum tie { TIE_WIDENS, TIE_NARROWS, TIE_STARTS_ALIKE, TIE_NONE, TIES };

static bool takes_globs(const struct rule *rule, const struct action *action)
{
    const struct node *const *nodes = rule->settings->action_nodes;
    return action->kind == ACTION_DELETE || action->kind == ACTION_DELETE_MATCHING ||
           !(node_count(nodes[ACTION_DELETE]) || node_count(nodes[ACTION_DELETE_MATCHING]));
}

/* Whether the shape of `outer` takes the text of `inner`, with a * for each of its values. */
static bool shape_takes(const struct template *outer, bool outer_is_glob, const struct template *inner,
                        bool inner_is_glob)
{
    g_auto(Shape) shape = shape_new();
    g_autoptr(GString) text = g_string_new(NULL);
    template_shape_untyped(outer, outer_is_glob, FREE_TEXT, &shape);
    template_add_glob(inner, inner_is_glob, text);
    g_autoptr(KeyRegex) regex = key_regex_new(text_from(shape.regex, 0), false, NULL);
    return key_regex_test(regex, text_from(text, 0)) == MATCH_YES;
}

static GPtrArray *literals_of(const struct template *template, bool glob)
{
    g_autoptr(GString) text = g_string_new(NULL);
    template_add_glob(template, glob, text);
    return glob_literals(text_from(text, 0));
}

static bool is_tied(const struct template *key, bool key_is_glob, const struct template *glob, enum tie tie)
{
    if (tie == TIE_WIDENS)
        return shape_takes(glob, true, key, key_is_glob);
    if (tie == TIE_NARROWS)
        return shape_takes(key, key_is_glob, glob, true);
    g_autoptr(GPtrArray) own = literals_of(key, key_is_glob), other = literals_of(glob, true);
    struct bytes a = text_from(own->pdata[0], 0), b = text_from(other->pdata[0], 0);
    return tie == TIE_STARTS_ALIKE && (bytes_start_with(a, b) || bytes_start_with(b, a));
}

static void add_once(GPtrArray *list, const struct template *template)
{
    if (!g_ptr_array_find(list, template, NULL))
        g_ptr_array_add(list, (void *)template);
}

/* Returns whether the action took it. A template with no fixed text has no shape to keep, and takes every glob. */
static bool glob_offer(struct action *action, const struct template *glob, enum tie tie)
{
    bool matching = action->kind == ACTION_DELETE_MATCHING, taken = false;
    for (guint i = 0; i < action->keys->len; i++) {
        const struct template *key = action->keys->pdata[i];
        bool bare = !template_has_literal(key, matching);
        bool tied = !bare && is_tied(key, matching, glob, tie);
        if (bare || tied)
            add_once(action->replaced, key);
        if (bare || tied || tie == TIE_NONE)
            add_once(action->globs, glob);
        taken |= tied || (bare && tie == TIE_NARROWS);
    }
    return taken;
}

void globs_assign(struct rule *rule)
{
    for (guint i = 0; i < rule->sweep_globs->len; i++) {
        bool taken = false;
        for (enum tie tie = 0; tie < TIES && !taken; tie++) {
            for (guint j = 0; j < rule->actions->len; j++) {
                struct action *action = &g_array_index(rule->actions, struct action, j);
                taken |= takes_globs(rule, action) && glob_offer(action, rule->sweep_globs->pdata[i], tie);
            }
        }
    }
}
