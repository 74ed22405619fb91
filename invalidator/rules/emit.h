#pragma once

/* One action and one image of a row, to ops: exact where the values are known, and a sweep where they are not. */

#include "invalidator/rules/collector.h"
#include "invalidator/rules/render.h"
#include "invalidator/rules/selection.h"

struct rule_binding;

/* One thread's. */
struct emitter {
    const struct ruleset *rules;
    struct collector *collector;
    struct selection selection;
    const struct rule_binding *binding; /* that the image is of; or NULL */
    GString *name, *encoded, *op;
    uint64_t keys, skips; /* for the caller to read and reset */
    bool swept, matched;  /* likewise: a publish for this row must follow a sweep, or a delete_matching */
    /* While it `defers`, an action with unknown values is left to a lookup, and so is a publish that follows one. */
    bool defers, deferred;
    /* Past so many patterns in a while, the rest are widened to their whole template. */
    unsigned patterns;
    int64_t patterns_since_ms;
};

void emitter_init(struct emitter *emitter, const struct ruleset *rules, struct collector *collector,
                  struct selection selection);
void emitter_clear(struct emitter *emitter);
void action_emit(struct emitter *emitter, const struct rule *rule, const struct action *action,
                 const struct image *image);
