#pragma once

/* A report in Prometheus's text format. */

#include <glib.h>
#include <jansson.h>

struct metric {
    const char *name; /* NULL ends the table */
    const char *type;
    /* Where it is in the report. A section that is a list gives one sample for each item, labelled by `label_field`. */
    const char *section, *field;
    const char *label, *label_field;
    const char *help;
};

extern const struct metric METRICS[];

/* A metric whose value the report lacks is left out. */
GString *metrics_format(const json_t *report);
