#pragma once

#include "config/settings.h"

#include <openssl/ssl.h>

/* *context is NULL if TLS is off. */
bool tls_context_new(const struct tls_settings *settings, SSL_CTX **context, GError **error);
SSL *tls_session_new(SSL_CTX *context, const char *host);
/* After the handshake. A Cluster names its nodes by IP, so the host in the settings' URL is accepted as well. */
bool tls_peer_is(SSL *session, const char *host, const char *configured_host);
/* Why a handshake failed, or NULL if TLS had no part in it. */
char *tls_problem(SSL *session, unsigned long code);
