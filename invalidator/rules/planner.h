#pragma once

/* Changes to ops, by the rules. No I/O, so that every command and test shares it. One thread's. */

#include "cdc/binlog/rows.h"
#include "invalidator/rules/emit.h"
#include "invalidator/rules/rule_binding.h"

struct planner {
    struct emitter emitter;
    struct table_pattern *tables;
    struct table_filter filter; /* the ruled ones among those, and all that are included */
    struct joins *joins;        /* of the latest catalog */
    bool counting;              /* into the rules' counters */
};

/* All that it is given must outlast it. */
void planner_init(struct planner *planner, const struct ruleset *rules, struct selection selection,
                  struct collector *collector);
void planner_clear(struct planner *planner);

/* What the rules want of a table's rows, or NULL if nothing. */
struct plan *plan_new(struct planner *planner, const struct catalog *catalog, const struct table *table,
                      struct layout *layout);
void plan_free(void *plan);
const struct joins *planner_joins(struct planner *planner, const struct catalog *catalog);
/* Saves it making them again. */
void planner_set_joins(struct planner *planner, const struct joins *joins);
/* Its struct rule_binding. */
const GArray *plan_bindings(const struct plan *plan);
/* These return whether the emitter has deferred anything. */
bool planner_add_row(struct planner *planner, struct plan *plan, const struct rows *row);
bool planner_add_binding(struct planner *planner, const struct rule_binding *binding, const struct rows *row);
/* All of a rule's actions, if the image passes its `when`. */
void planner_add_image(struct planner *planner, const struct rule *rule, const struct image *image);
/* A value that is not known passes. */
bool conditions_pass(const GArray *conditions, const struct image *image, GString *scratch);

/* After some rows: adds what they came to to the rules' counters. */
void planner_count(struct planner *planner, struct plan *plan);

/* For rows that are not known. */
void planner_add_table(struct planner *planner, const struct catalog *catalog, const struct table *table,
                       bool cascades);
/* With `db`, for a database of which the catalog has no table. */
void planner_add_everything(struct planner *planner, const struct catalog *catalog, const char *db);
/* The latter, as a batch of its own without positions. */
struct batch *batch_of_everything(const struct ruleset *rules, const struct catalog *catalog,
                                  struct selection selection);
/* The same for unknown rows of these struct table, and what they cascade into. */
struct batch *batch_of_tables(const struct ruleset *rules, const struct catalog *catalog, const GPtrArray *tables);
