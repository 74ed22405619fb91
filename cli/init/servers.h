/* The sections of a first settings file that say where the servers are. No I/O. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct init_options {
    char *host, *port, *socket, *user, *tls, *tls_ca, *redis, *database, *preset;
};

struct server_sections {
    GString *mysql, *redis; /* their lines, without the heading */
};

/* Passwords become references to the environment; a URL's is put there. Clear it afterwards, even after an error. */
bool server_sections_init(struct server_sections *sections, const struct init_options *options, GError **error);
void server_sections_clear(struct server_sections *sections);
typedef struct server_sections ServerSections;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ServerSections, server_sections_clear)

#define JAVA_TARGET "java"
/* With `java`, the same Redis is also JAVA_TARGET, for keys that are serialised Java strings. */
void server_sections_write(const struct server_sections *sections, struct bytes prefix, bool java, GString *out);
