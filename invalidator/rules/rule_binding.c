#include "invalidator/rules/rule_binding.h"

#include "invalidator/rules/include.h"

/* A column of a descendant whose old and new values follow from the changed row, or at least change with it. */
struct carried_column {
    const char *name;
    int from[2];
};

/* What a change of the first table does to another. For the first table itself, `key` is NULL. */
struct step {
    const struct table *table, *child;
    const struct foreign_key *key;
    enum row_event cause, effect;
    GArray *carried, *referenced;
};

struct builder {
    const struct ruleset *rules;
    const struct joins *joins;
    const struct table_pattern *selected;
    const struct catalog *catalog;
    struct layout *layout;
    GArray *bindings;
    GHashTable *visited;
};

void slots_free(const struct rule *rule, struct slot *slots)
{
    for (guint i = 0; i < rule->scope.slot_names->len; i++)
        g_free(slots[i].text);
    g_free(slots);
}

static void binding_clear(void *pointer)
{
    struct rule_binding *binding = pointer;
    slots_free(binding->rule, binding->slots);
    g_clear_pointer(&binding->changed, g_array_unref);
    g_clear_pointer(&binding->referenced, g_array_unref);
}

/* Returns whether the step may change that column. */
static bool step_find(const struct builder *b, const struct step *step, const char *name, int from[2])
{
    from[0] = from[1] = step->key || !b->layout ? FROM_UNKNOWN : layout_find(b->layout, name);
    for (guint i = 0; step->key && i < step->carried->len; i++) {
        const struct carried_column *carried_column = &g_array_index(step->carried, struct carried_column, i);
        if (text_equal_caseless(carried_column->name, name)) {
            memcpy(from, carried_column->from, sizeof carried_column->from);
            return true;
        }
    }
    const struct column_spec *spec = table_find(step->table, name, false);
    return !step->key || !spec || spec->generated;
}

/* A table that came and went unseen is taken to be like the others of its rule. */
static struct column_spec spec_find(const struct catalog *catalog, const struct rule *rule, const struct table *table,
                                    const char *name)
{
    const struct column_spec *spec = table ? table_find(table, name, true) : NULL;
    g_autoptr(GPtrArray) others = spec ? NULL : catalog_list(catalog);
    for (guint i = 0; !spec && i < others->len; i++) {
        const struct table *other = others->pdata[i];
        if (rule_matches(rule, other->db, other->name, catalog->fold_case))
            spec = table_find(other, name, true);
    }
    return spec ? *spec : (struct column_spec){0};
}

struct slot *slots_of_unseen_table(const struct rule *rule, const struct catalog *catalog)
{
    struct slot *slots = g_new(struct slot, rule->scope.slot_names->len);
    for (guint i = 0; i < rule->scope.slot_names->len; i++)
        slots[i] = (struct slot){
            {FROM_UNKNOWN, FROM_UNKNOWN}, NULL, spec_find(catalog, rule, NULL, rule->scope.slot_names->pdata[i])};
    return slots;
}

/* `table` is the rule's own. Its source is left unknown, unless it is a part of that table's name. */
static struct slot slot_describe(const struct catalog *catalog, const struct rule *rule, const struct table *table,
                                 const struct join *root, guint index)
{
    const char *name = slot_column(rule, index);
    if (rule->group_slots >> index & 1)
        return (struct slot){{FROM_TABLE_NAME, FROM_TABLE_NAME},
                             .text = rule_group(rule, table->db, table->name, name)};
    struct slot slot = {.from = {FROM_UNKNOWN, FROM_UNKNOWN}};
    const struct table *included = root ? join_of_slot(root, index)->table : NULL;
    const struct column_spec *spec = included ? table_find(included, name, true) : NULL;
    if (!(rule->included_slots >> index & 1))
        slot.spec = spec_find(catalog, rule, table, name);
    else if (spec)
        slot.spec = *spec;
    return slot;
}

struct slot *slots_of_joined_row(const struct join *root, const struct catalog *catalog)
{
    struct slot *slots = g_new(struct slot, root->rule->scope.slot_names->len);
    for (guint i = 0; i < root->rule->scope.slot_names->len; i++) {
        slots[i] = slot_describe(catalog, root->rule, root->table, root, i);
        if (slots[i].from[0] == FROM_UNKNOWN)
            slots[i].from[0] = slots[i].from[1] = (int)i;
    }
    return slots;
}

static bool spec_prints_like(const struct column_spec *spec, const struct column *logged)
{
    if (!spec->name)
        return true;
    struct column declared;
    column_parse(&declared, spec->name, spec->type, spec->charset);
    bool alike = column_prints_alike(logged, &declared);
    column_clear(&declared);
    return alike;
}

/* No key can have been made from a column that a table never had, as when a glob takes an unrelated table. */
static bool never_had(const struct builder *b, const struct step *step, const struct rule *rule, guint slot)
{
    const struct table *table = step->table;
    if (step->key || !b->layout || !table->columns->len || table_find(table, rule->scope.slot_names->pdata[slot], true))
        return false;
    for (guint i = 0; i < table->columns->len; i++)
        if (!g_array_index(table->columns, struct column_spec, i).name) /* it may be this one that is hidden from us */
            return false;
    for (guint i = 0; i < rule->conditions->len; i++)
        if (g_array_index(rule->conditions, struct condition, i).slot == (int)slot) /* an unknown value passes `when` */
            return false;
    return true;
}

static struct slot slot_make(const struct builder *b, const struct step *step, const struct rule_binding *binding,
                             guint index)
{
    const struct rule *rule = binding->rule;
    const struct join *join = binding->join;
    struct slot slot =
        slot_describe(b->catalog, rule, join ? join->root->table : step->table, join ? join->root : NULL, index);
    bool own = !join || join_of_slot(join->root, index) == join;
    /* A join has the present definitions, and the step may be for an earlier one. */
    const struct column_spec *spec =
        join && own && slot.from[0] != FROM_TABLE_NAME ? table_find(step->table, slot_column(rule, index), true) : NULL;
    if (spec)
        slot.spec = *spec;
    const char *name = join                                ? join_column_for(join, index)
                       : rule->included_slots >> index & 1 ? NULL
                                                           : slot_column(rule, index);
    if (!name || slot.from[0] == FROM_TABLE_NAME)
        return slot;
    step_find(b, step, name, slot.from);
    if (slot.from[0] == FROM_UNKNOWN && !(join && join->parent) && never_had(b, step, rule, index))
        slot.from[0] = slot.from[1] = FROM_NULL;
    for (int side = 0; side < 2; side++) {
        int from = slot.from[side];
        if (from >= 0 && (step->key || !own) &&
            !spec_prints_like(&slot.spec, &(b->layout->declared ? b->layout->declared : b->layout->columns)[from]))
            slot.from[side] = FROM_UNKNOWN;
        else if (from >= 0)
            b->layout->columns[from].printed = true;
    }
    return slot;
}

/* Adds a column to a list of which one must change. One that is not in the row makes any change count. */
static void column_watch(const struct builder *b, GArray **list, int column)
{
    if (column < 0) {
        g_clear_pointer(list, g_array_unref);
    } else if (*list) {
        g_array_append_val(*list, column);
        b->layout->columns[column].compared = true;
    }
}

/* The changes that count for a binding. With no `changed`, any update does. */
struct trigger {
    unsigned events;
    const struct node *changed;
    bool links; /* so does a change to a column that decides which keys the row is in */
};

static GPtrArray *changed_list(const struct join *join, struct trigger trigger)
{
    GPtrArray *names = trigger.changed || trigger.links ? g_ptr_array_new() : NULL;
    for (size_t i = 0; i < node_count(trigger.changed); i++)
        g_ptr_array_add(names, node_item(trigger.changed, i)->text);
    if (trigger.links)
        join_list_columns(join, names);
    return names;
}

static void binding_add(struct builder *b, const struct step *step, const struct rule *rule, const struct join *join,
                        struct trigger trigger)
{
    g_autoptr(GPtrArray) changed = changed_list(join, trigger);
    struct rule_binding binding = {.rule = rule,
                                   .join = join,
                                   .events = trigger.events,
                                   .cause = step->cause,
                                   .effect = step->effect,
                                   .child = step->child};
    binding.table = binding_is_included(&binding) ? NULL : step->table;
    if (step->key && g_array_index(step->carried, struct carried_column, 0).from[1] == FROM_NULL)
        binding.unlinked = step->key->columns->pdata[0];
    bool counts = !changed || step->effect == EVENT_DELETE;
    binding.changed = changed && !step->key ? g_array_new(FALSE, FALSE, sizeof(int)) : NULL;
    for (guint i = 0; changed && i < changed->len; i++) {
        int from[2];
        counts |= step_find(b, step, changed->pdata[i], from);
        column_watch(b, &binding.changed, from[0]);
    }
    if (step->key && !(counts && trigger.events & step->effect))
        return;
    binding.referenced = step->referenced ? g_array_ref(step->referenced) : NULL;
    binding.slots = g_new(struct slot, rule->scope.slot_names->len);
    for (guint i = 0; i < rule->scope.slot_names->len; i++)
        binding.slots[i] = slot_make(b, step, &binding, i);
    g_array_append_val(b->bindings, binding);
}

static struct trigger trigger_of(const struct rule *rule)
{
    return (struct trigger){rule->settings->events, rule->settings->changed, false};
}

/* A join is read from the present, and counts on each row that has left it since to have a change of its own. So
 * neither `changed` nor `events` can leave such changes out. */
static void join_bind(struct builder *b, const struct step *step, const struct join *join)
{
    const struct rule_settings *own = join->rule->settings;
    if (join->include) {
        const struct node *changed = join->include->settings->changed;
        binding_add(b, step, join->rule, join,
                    (struct trigger){EVENT_INSERT | EVENT_UPDATE | EVENT_DELETE, changed, changed});
        return;
    }
    binding_add(b, step, join->rule, join, (struct trigger){own->events, own->changed, own->changed});
    if (~own->events & (EVENT_UPDATE | EVENT_DELETE))
        binding_add(b, step, join->rule, join,
                    (struct trigger){~own->events & (EVENT_UPDATE | EVENT_DELETE), NULL, true});
}

static bool is_selected(const struct builder *b, const struct table *table)
{
    return !b->selected || table_pattern_matches(b->selected, table->db, table->name, b->catalog->fold_case);
}

static void bindings_add(struct builder *b, const struct step *step)
{
    const struct table *table = step->table;
    const GPtrArray *joins = joins_of(b->joins, table);
    g_autoptr(GPtrArray) rules = ruleset_match(b->rules, table->db, table->name, b->catalog->fold_case);
    for (guint i = 0; joins && i < joins->len; i++) {
        const struct join *join = joins->pdata[i];
        if (!join->parent)
            g_ptr_array_remove(rules, (void *)join->rule);
        if (is_selected(b, table) || is_selected(b, join->root->table))
            join_bind(b, step, join);
    }
    for (guint i = 0; i < rules->len && is_selected(b, table); i++)
        binding_add(b, step, rules->pdata[i], NULL, trigger_of(rules->pdata[i]));
}

static void step_follow(struct builder *b, const struct step *step, bool cascades);

/* Self-references and diamonds reach the same table with the same knowledge again and again. */
static bool step_is_new(struct builder *b, const struct step *step)
{
    GString *id = g_string_new(NULL);
    g_string_printf(id, "%p %d %d", (const void *)step->key, step->cause, step->effect);
    for (guint i = 0; i < step->carried->len; i++)
        g_string_append_printf(id, " %d,%d", g_array_index(step->carried, struct carried_column, i).from[0],
                               g_array_index(step->carried, struct carried_column, i).from[1]);
    for (guint i = 0; step->referenced && i < step->referenced->len; i++)
        g_string_append_printf(id, ";%d", g_array_index(step->referenced, int, i));
    return g_hash_table_add(b->visited, g_string_free(id, FALSE));
}

static void key_follow(struct builder *b, const struct step *parent, enum row_event event, const struct table *child,
                       const struct foreign_key *key)
{
    int reaction = event == EVENT_DELETE ? key->on_delete : key->on_update;
    g_autoptr(GArray) carried = g_array_new(FALSE, FALSE, sizeof(struct carried_column));
    g_autoptr(GArray) referenced = parent->key || event == EVENT_DELETE ? NULL : g_array_new(FALSE, FALSE, sizeof(int));
    bool touched = event == EVENT_DELETE;
    for (guint i = 0; i < key->columns->len; i++) {
        struct carried_column carried_column = {.name = key->columns->pdata[i]};
        touched |= step_find(b, parent, key->parent_columns->pdata[i], carried_column.from);
        column_watch(b, &referenced, carried_column.from[0]);
        carried_column.from[1] = reaction == REACTION_SET_NULL ? FROM_NULL : carried_column.from[1];
        g_array_append_val(carried, carried_column);
    }
    struct step step = {.table = child,
                        .child = parent->key ? parent->child : child,
                        .key = key,
                        .cause = parent->key ? parent->cause : event,
                        .effect = event == EVENT_DELETE && reaction == REACTION_CASCADE ? EVENT_DELETE : EVENT_UPDATE,
                        .carried = carried,
                        .referenced = parent->key ? parent->referenced : referenced};
    if (reaction != REACTION_NONE && touched && step_is_new(b, &step))
        step_follow(b, &step, true);
}

static void step_follow(struct builder *b, const struct step *step, bool cascades)
{
    const struct table *table = step->table;
    bindings_add(b, step);
    const GPtrArray *children = cascades ? catalog_children(b->catalog, table->db, table->name) : NULL;
    for (guint i = 0; children && i < children->len; i++) {
        const struct table *child = children->pdata[i];
        for (guint j = 0; j < child->foreign_keys->len; j++) {
            const struct foreign_key *key = child->foreign_keys->pdata[j];
            if (!foreign_key_refers_to(b->catalog, key, table))
                continue;
            if (step->effect != EVENT_UPDATE)
                key_follow(b, step, EVENT_DELETE, child, key);
            if (step->effect != EVENT_DELETE)
                key_follow(b, step, EVENT_UPDATE, child, key);
        }
    }
}

GArray *rule_bindings_list(const struct joins *joins, const struct table_pattern *selected, const struct table *table,
                           struct layout *layout, bool cascades)
{
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct builder b = {joins->rules,   joins,  selected,
                        joins->catalog, layout, g_array_new(FALSE, FALSE, sizeof(struct rule_binding)),
                        visited};
    g_array_set_clear_func(b.bindings, binding_clear);
    step_follow(&b, &(struct step){.table = table}, cascades);
    return b.bindings;
}
