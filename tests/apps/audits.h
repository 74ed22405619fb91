/* What the audit must find in a real application's cache, and what it must not. Each needs a warm cache. */
#pragma once

#include "tests/apps/app.h"
#include "tests/rig/findings.h"

/* With unstale running, audits while the statement is run again and again and pages are requested. */
void app_expect_clean_audit(struct app *app, const char *statement);
/* Runs the statements without logging them. Of the entries under these globs that a refill would change, the audit must
 * report 95%, and no other. The cache is fresh again afterwards. */
void app_expect_planted_found(struct app *app, const char *statements, const char *const *globs);
