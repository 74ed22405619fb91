#pragma once

/* The text of a first settings file. No I/O. */

#include "base/error.h"
#include "cli/init/guess.h"

struct init_options {
    char *host, *port, *socket, *user, *tls, *tls_ca, *redis, *database;
};

/* The mysql and redis sections. Passwords become references to the environment; a URL's is put there. */
GString *draft_servers(const struct init_options *options, GError **error);
/* Appends the rules, and returns how many come from keys that were found. */
unsigned draft_rules(GString *text, const struct guesses *guesses);
