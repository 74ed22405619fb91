#pragma once

/* Text with <column|filter> in it, compiled once. */

#include "config/node.h"
#include "invalidator/rules/filter.h"

enum { MAX_SLOTS = 64, MAX_TEMPLATE_PARTS = 1000 };

struct part {
    GString *literal;           /* or else a placeholder for: */
    const struct template *let; /* another template, or else */
    int slot;                   /* a column or a group of table_regex */
    GPtrArray *filters;         /* struct filter; NULL if none */
};

struct template
{
    const struct node *at;
    GArray *parts;  /* struct part */
    uint64_t slots; /* a bit for each that it uses */
    size_t weight;  /* parts in all, with lets expanded */
};

/* The names that one rule's templates share. It owns them all. */
struct scope {
    const struct node *lets;
    GPtrArray *slot_names, *slot_places; /* each name, and the node in which it first stood */
    GHashTable *compiled_lets;           /* by node; NULL while one is being compiled */
    GPtrArray *templates;
};

void scope_init(struct scope *scope, const struct node *lets);
void scope_clear(struct scope *scope);
/* The slot of a name, which is new if need be; -1 past the limit. */
int scope_slot(struct scope *scope, const char *name, const struct node *at, GError **error);
/* In a glob, an escaped character stands for itself. */
const struct template *template_compile(struct scope *scope, const struct node *at, bool glob, GError **error);
/* The template of a let, by its index. */
const struct template *template_compile_let(struct scope *scope, size_t index, GError **error);
/* Appends it as a glob, with a * for each placeholder. */
void template_add_glob(const struct template *template, bool glob, GString *out);
bool template_has_literal(const struct template *template, bool glob);
