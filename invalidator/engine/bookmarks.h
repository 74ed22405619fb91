/*
 * Lets a sweep go on after a restart. The checkpoint has how far each pass had come. When the sweep's range is read
 * again, the request that it repeats claims that bookmark.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct sweeps;
struct paced_sweep;

/* Call it only when all sweeps in the log up to the checkpoint have been requested. NULL if there is none to save. */
json_t *bookmarks_save(const struct sweeps *sweeps);
void bookmarks_restore(struct sweeps *sweeps, const json_t *saved);
/* A bookmark serves only the first request for its sweep, and only if that is a repeated one. */
void bookmark_claim(struct sweeps *sweeps, struct paced_sweep *sweep, bool repeated);
/* Repeated requests need a whole pass from now on: the target has undone work, or a request was lost. */
void bookmarks_disown(struct sweeps *sweeps);
/* Whether a sweep is under way, or has been cut short. */
bool bookmarks_exist(const struct sweeps *sweeps);
