#include "invalidator/rules/emit.h"

#include "base/clock.h"
#include "invalidator/ops/sweep.h"
#include "invalidator/rules/evidence.h"

enum { MAX_NARROW_PATTERNS = 10000, PATTERN_WINDOW_MS = 1000 };

static const enum op_kind OPS[ACTION_KINDS] = {OP_DELETE, OP_TAGGED, OP_DELETE, OP_HDEL,
                                               OP_INCR,   OP_SCRIPT, OP_PUBLISH};

/* One action on its way to one target. */
struct emission {
    struct emitter *e;
    const struct rule *rule;
    const struct action *action;
    guint target_number;
    const struct keyspace *keyspace;
    const struct image *image;
};

void emitter_init(struct emitter *e, const struct ruleset *rules, struct collector *collector,
                  struct selection selection)
{
    *e = (struct emitter){.rules = rules,
                          .collector = collector,
                          .selection = selection,
                          .name = g_string_new(NULL),
                          .encoded = g_string_new(NULL),
                          .op = g_string_new(NULL)};
}

void emitter_clear(struct emitter *e)
{
    text_free(e->name);
    text_free(e->encoded);
    text_free(e->op);
}

/* A protected key counts as NULL, and one that is too long as unknown. */
static HOT enum value_state key_render(const struct emission *m, const struct template *template, struct bytes *key)
{
    GString *name = m->e->name;
    name->len = 0;
    if (m->keyspace->prefix.size)
        text_add(name, m->keyspace->prefix);
    enum value_state state = template_render(template, m->image, name);
    if (state != VALUE_KNOWN)
        return state;
    *key = m->keyspace->jdk ? keyspace_encode(m->keyspace, text_from(name, 0), m->e->encoded) : text_from(name, 0);
    if (key->size > MAX_KEY_BYTES)
        return VALUE_UNKNOWN;
    const char *only = m->e->selection.key;
    if (only && !bytes_equal(bytes_of_string(only), text_from(name, 0)) &&
        !bytes_equal(bytes_of_string(only), text_from(name, m->keyspace->prefix.size)))
        return VALUE_NULL;
    return m->keyspace->protected->len && keyspace_protects(m->keyspace, text_from(name, 0)) ? VALUE_NULL : VALUE_KNOWN;
}

static enum value_state texts_add(const struct emission *m, const GPtrArray *templates, bool starred)
{
    GString *text = m->e->name;
    enum value_state state = VALUE_KNOWN;
    for (guint i = 0; i < templates->len && state == VALUE_KNOWN; i++) {
        text->len = 0;
        if (starred)
            state = template_render_starred(templates->pdata[i], m->image, text) ? VALUE_KNOWN : VALUE_NULL;
        else if ((state = template_render(templates->pdata[i], m->image, text)) == VALUE_KNOWN &&
                 text->len > MAX_KEY_BYTES)
            state = VALUE_UNKNOWN;
        if (state == VALUE_KNOWN)
            op_add(m->e->op, 0, text_from(text, 0));
    }
    return state;
}

/* Adds the action's arguments to the open op, less its first `skipped` keys. */
static RARE enum value_state action_args_add(const struct emission *m, guint skipped, bool starred)
{
    const struct action *action = m->action;
    GString *op = m->e->op;
    enum value_state state = VALUE_KNOWN;
    if (action->kind == ACTION_SCRIPT) {
        op_add(op, 0, bytes_of_string(action->sha1));
        m->e->name->len = 0;
        text_add_number(m->e->name, action->keys->len, 0);
        op_add(op, 0, text_from(m->e->name, 0));
    }
    if (action->kind == ACTION_PUBLISH)
        state = texts_add(m, action->keys, starred);
    for (guint i = skipped; action->kind != ACTION_PUBLISH && i < action->keys->len && state == VALUE_KNOWN; i++) {
        struct bytes key;
        if ((state = key_render(m, action->keys->pdata[i], &key)) == VALUE_KNOWN)
            op_add(op, 0, key);
    }
    if (action->kind == ACTION_DELETE_TAGGED && !action->args->len)
        op_add(op, 0, bytes_of("", 0));
    return state == VALUE_KNOWN ? texts_add(m, action->args, starred) : state;
}

static void op_begin(const struct emission *m, enum op_kind kind)
{
    m->e->op->len = 0;
    op_open(m->e->op, kind);
}

static RARE void op_finish(const struct emission *m)
{
    struct cursor ops = cursor_over(text_from(m->e->op, 0));
    struct op op;
    op_next(&ops, &op);
    collector_add_op(m->e->collector, m->rule, m->target_number, op);
    m->e->swept |= op.kind == OP_SWEEP;
    m->e->matched |= op.kind == OP_MATCHING;
    m->e->patterns += op_is_sweep(op.kind);
    m->e->keys += !op_is_sweep(op.kind);
}

static void sweep_begin(const struct emission *m, const struct sweep *sweep)
{
    m->e->op->len = 0;
    sweep_open(m->e->op, sweep);
}

/* Makes a shape that of the one selected key, if it takes that key. */
static bool shape_narrow(const struct emission *m, struct shape *shape)
{
    g_autoptr(KeyRegex) regex = key_regex_new(text_from(shape->regex, 0), false, NULL);
    g_autofree char *prefixed = g_strconcat((const char *)m->keyspace->prefix.data, m->e->selection.key, NULL);
    const char *name = key_regex_test(regex, bytes_of_string(prefixed)) == MATCH_YES ? prefixed : m->e->selection.key;
    shape->glob->len = shape->regex->len = 0;
    shape_add_literal(shape, bytes_of_string(name));
    return key_regex_test(regex, bytes_of_string(name)) != MATCH_NO;
}

/* Opens a sweep of the keys that a template could produce. False if it could produce none. */
static RARE bool shape_begin(const struct emission *m, enum op_kind kind, const struct template *template, bool glob,
                             enum op_kind inner)
{
    g_auto(Shape) shape = shape_new();
    shape_add_literal(&shape, m->keyspace->prefix);
    g_autofree char *evidence = NULL;
    int slot = m->e->binding && !glob && m->action->kind == ACTION_DELETE
                   ? evidence_find(m->e->binding, template, m->image, &evidence)
                   : -1;
    shape.grouped_slots = slot < 0 ? 0 : (uint64_t)1 << slot;
    if (!template_shape(template, m->image, glob, UNTYPED_VALUE, &shape))
        return false;
    if (slot >= 0)
        evidence_add(evidence, &shape);
    if (shape.regex->len > MAX_REGEX_BYTES && m->image->cells) { /* leave the row's long values out */
        struct emission wider = *m;
        wider.image = &(struct image){.slots = m->image->slots, .side = m->image->side};
        return shape_begin(&wider, kind, template, glob, inner);
    }
    if (inner == OP_DELETE)
        keyspace_spare_counters(m->keyspace, glob, &shape);
    if (m->e->selection.key && !shape_narrow(m, &shape))
        return false;
    g_autoptr(GString) title = g_string_new(NULL);
    template_add_glob(template, glob, title);
    sweep_begin(m,
                &(struct sweep){
                    kind, text_from(shape.glob, 0), text_from(shape.regex, 0), text_from(title, 0), {.kind = inner}});
    return true;
}

static bool field_shape_add(const struct emission *m)
{
    g_auto(Shape) shape = shape_new();
    if (!template_shape(m->action->args->pdata[0], m->image, false, FREE_TEXT, &shape))
        return false;
    op_add(m->e->op, 0, text_from(shape.glob, 0));
    op_add(m->e->op, 0, text_from(shape.regex, 0));
    return true;
}

static RARE bool is_unknown(const struct emission *m, const struct template *template)
{
    m->e->name->len = 0;
    return template_render(template, m->image, m->e->name) == VALUE_UNKNOWN || m->e->name->len > MAX_KEY_BYTES;
}

/* The action, for each existing key of a shape. */
static void scan_emit(const struct emission *m, const struct template *template, bool glob)
{
    enum op_kind inner = OPS[m->action->kind];
    if (inner == OP_HDEL && is_unknown(m, m->action->args->pdata[0]))
        inner = OP_HDEL_MATCHING;
    if (shape_begin(m, OP_SWEEP, template, glob, inner) &&
        (inner == OP_HDEL_MATCHING ? field_shape_add(m) : action_args_add(m, 1, true) == VALUE_KNOWN))
        op_finish(m);
}

/* The action, once, after the scans that were asked for with it. */
static RARE void deferred_emit(const struct emission *m, enum op_kind kind)
{
    enum op_kind inner = m->action->kind == ACTION_HDEL ? OP_HDEL_MATCHING : OPS[m->action->kind];
    struct bytes key = {0};
    sweep_begin(m, &(struct sweep){.kind = kind, .action.kind = inner});
    if (inner == OP_HDEL_MATCHING && key_render(m, m->action->keys->pdata[0], &key) == VALUE_KNOWN)
        op_add(m->e->op, 0, key);
    if (inner == OP_HDEL_MATCHING ? key.data && field_shape_add(m) : action_args_add(m, 0, true) == VALUE_KNOWN)
        op_finish(m);
}

static RARE void unknown_emit(const struct emission *m)
{
    const struct action *action = m->action;
    const GPtrArray *keys = action->keys, *globs = action->globs;
    bool keyed = action->kind != ACTION_PUBLISH && keys->len, others_known = true;
    for (guint i = 1; keyed && i < keys->len; i++)
        others_known &= !is_unknown(m, keys->pdata[i]);
    if (action->kind == ACTION_DELETE_TAGGED && action->args->len && is_unknown(m, action->args->pdata[0])) {
        m->e->skips++;          /* its members cannot be named, and dropping the set would orphan them */
    } else if (!others_known) { /* a scan can find one key of a script, but not which others go with it */
        for (guint i = 0; i < keys->len; i++)
            if (is_unknown(m, keys->pdata[i]) && !g_ptr_array_find(action->replaced, keys->pdata[i], NULL) &&
                shape_begin(m, OP_SWEEP, keys->pdata[i], false, OP_DELETE))
                op_finish(m);
        for (guint i = 0; i < globs->len; i++)
            if (shape_begin(m, OP_SWEEP, globs->pdata[i], true, OP_DELETE))
                op_finish(m);
    } else if (OPS[action->kind] != OP_DELETE && !(keyed && is_unknown(m, keys->pdata[0]))) {
        deferred_emit(m, OP_SWEEP);
    } else {
        for (guint i = 0; i < globs->len; i++)
            scan_emit(m, globs->pdata[i], true);
        if (!g_ptr_array_find(action->replaced, keys->pdata[0], NULL))
            scan_emit(m, keys->pdata[0], action->kind == ACTION_DELETE_MATCHING);
    }
}

static bool patterns_are_spent(struct emitter *e)
{
    int64_t now = clock_ms();
    if (now - e->patterns_since_ms > PATTERN_WINDOW_MS) {
        e->patterns_since_ms = now;
        e->patterns = 0;
    }
    return e->patterns >= MAX_NARROW_PATTERNS;
}

static enum value_state exact_emit(const struct emission *m)
{
    const struct action *action = m->action;
    enum value_state state;
    struct bytes key;
    if (action->kind == ACTION_DELETE) {
        if ((state = key_render(m, action->keys->pdata[0], &key)) == VALUE_KNOWN) {
            collector_add_key(m->e->collector, m->rule, m->target_number, key);
            m->e->keys++;
        }
        return state;
    }
    if (action->kind == ACTION_DELETE_MATCHING) {
        if (is_unknown(m, action->keys->pdata[0]) ||
            (patterns_are_spent(m->e) && action->slots && !m->rule->settings->sweep_off))
            return VALUE_UNKNOWN;
        state = shape_begin(m, OP_MATCHING, action->keys->pdata[0], true, OP_DELETE) ? VALUE_KNOWN : VALUE_NULL;
    } else {
        op_begin(m, OPS[action->kind]);
        state = action_args_add(m, 0, false);
    }
    if (state == VALUE_KNOWN)
        op_finish(m);
    return state;
}

void action_emit(struct emitter *e, const struct rule *rule, const struct action *action, const struct image *image)
{
    for (guint target_number = 0; target_number < rule->targets->len; target_number++) {
        int target = g_array_index(rule->targets, int, target_number);
        if ((e->selection.target >= 0 && target != e->selection.target) ||
            (e->selection.key && action->kind == ACTION_PUBLISH))
            continue;
        struct emission m = {e, rule, action, target_number, &e->rules->keyspaces[target], image};
        enum value_state state = e->deferred && action->kind == ACTION_PUBLISH ? VALUE_UNKNOWN : exact_emit(&m);
        if (state == VALUE_UNKNOWN && e->defers) {
            e->deferred = true;
        } else if (state == VALUE_NULL || (state == VALUE_UNKNOWN && rule->settings->sweep_off)) {
            e->skips++;
        } else if (state == VALUE_UNKNOWN || (action->kind == ACTION_PUBLISH && (e->swept || e->matched))) {
            bool spent = patterns_are_spent(e);
            struct image blank = *image;
            blank.cells = NULL;
            m.image = spent ? &blank : image;
            if (state == VALUE_UNKNOWN)
                unknown_emit(&m);
            else
                deferred_emit(&m, e->swept || spent ? OP_SWEEP : OP_MATCHING);
        }
    }
}
