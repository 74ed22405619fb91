#pragma once

/* Lets one thread end another's sleeps and blocking socket reads at once. */

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct cancel;

struct cancel *cancel_new(void);
void cancel_free(struct cancel *cancel);
void cancel_request(struct cancel *cancel);

/* The rest accept NULL, for work that nobody cancels. */
bool cancel_requested(struct cancel *cancel);
/* Returns false if it was cut short. */
bool cancel_sleep(struct cancel *cancel, int64_t ms);
/* A request shuts down each watched socket. Forget a socket before closing it. */
void cancel_watch(struct cancel *cancel, int fd);
void cancel_forget(struct cancel *cancel, int fd);
