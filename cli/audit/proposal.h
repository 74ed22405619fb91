/* The rule that a family's evidence calls for, as YAML, and that evidence in words. No I/O. */
#pragma once

#include "cli/audit/family.h"

struct proposal_style {
    struct bytes prefix; /* of the target, which the template leaves out */
    const char *target;  /* NULL for the default */
    const char *name;    /* NULL for none */
    bool narrow;         /* keep the fixed text after a wildcard, so that the glob takes fewer other keys */
};

/* One item of `rules`, whose lines start with two spaces. NULL if its keys lack the prefix. */
char *proposal_text(const struct family *family, const struct proposal_style *style);
/* A line for each table, such as "shop.brands: name in 198 of 200". */
GPtrArray *evidence_lines(const struct family *family);
/* The fixed text that all its keys start with. */
GString *family_start(const struct family *family);

/* A YAML scalar in single quotes. */
char *yaml_quote(const char *text);
/* As `table` takes it, with backticks where it needs them; with no `db`, as `includes` does. */
char *table_spelling(const char *db, const char *name);
void template_add_literal(GString *template, struct bytes text, bool glob);
