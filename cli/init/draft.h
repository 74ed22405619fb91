/* A first settings file, from what an audit has proven. No I/O. */
#pragma once

#include "cli/audit/audit.h"
#include "cli/init/servers.h"

struct draft_counts {
    unsigned live, guessed, left; /* families */
};

struct draft_counts draft_write(const struct audit *audit, const struct server_sections *servers, GString *out);
