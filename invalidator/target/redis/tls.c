#include "invalidator/target/redis/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

bool tls_context_new(const struct tls_settings *settings, SSL_CTX **context, GError **error)
{
    *context = NULL;
    if (settings->mode == TLS_OFF)
        return true;
    SSL_CTX *made = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_min_proto_version(made, TLS1_2_VERSION);
    SSL_CTX_set_verify(made, settings->mode == TLS_UNVERIFIED ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    const char *bad = NULL;
    if (!(settings->ca ? SSL_CTX_load_verify_locations(made, settings->ca, NULL)
                       : SSL_CTX_set_default_verify_paths(made)))
        bad = settings->ca ? settings->ca : "the system's CA store";
    else if (settings->cert && !SSL_CTX_use_certificate_chain_file(made, settings->cert))
        bad = settings->cert;
    else if (settings->key && !SSL_CTX_use_PrivateKey_file(made, settings->key, SSL_FILETYPE_PEM))
        bad = settings->key;
    if (!bad) {
        *context = made;
        return true;
    }
    const char *reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    SSL_CTX_free(made);
    return fail(error, ERROR_SETTINGS, "cannot use %s: %s; it must be in PEM form", bad,
                reason ? reason : "unreadable");
}

SSL *tls_session_new(SSL_CTX *context, const char *host)
{
    SSL *session = SSL_new(context);
    if (!g_hostname_is_ip_address(host))
        SSL_set_tlsext_host_name(session, host);
    return session;
}

static bool certificate_names(X509 *certificate, const char *host)
{
    return host[0] && (g_hostname_is_ip_address(host) ? X509_check_ip_asc(certificate, host, 0)
                                                      : X509_check_host(certificate, host, 0, 0, NULL)) == 1;
}

bool tls_peer_is(SSL *session, const char *host, const char *configured_host)
{
    X509 *certificate = SSL_get0_peer_certificate(session);
    return certificate && (certificate_names(certificate, host) || certificate_names(certificate, configured_host));
}

char *tls_problem(SSL *session, unsigned long code)
{
    long verdict = SSL_get_verify_result(session);
    if (verdict != X509_V_OK && SSL_get_verify_mode(session) != SSL_VERIFY_NONE)
        return g_strdup_printf("its TLS certificate is not trusted (%s); set tls_ca",
                               X509_verify_cert_error_string(verdict));
    const char *reason = ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_reason_error_string(code) : NULL;
    return reason ? g_strdup_printf("TLS failed: %s", reason) : NULL;
}
