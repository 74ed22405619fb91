#pragma once

#include <glib.h>
#include <stdbool.h>

/* Codes are named for what the caller must do about them. */
enum error_code {
    ERROR_FAILED,   /* give up on this request */
    ERROR_SETTINGS, /* the user must fix the settings file or the command line */
    ERROR_REFUSED,  /* the user must fix a server */
    ERROR_DOWN,     /* try again later */
    ERROR_DAMAGED,  /* try again; if the same bytes come back, it is a gap */
    ERROR_GAP,      /* the log no longer holds the range: sweep */
};

/* Sets *error and returns false. */
bool fail(GError **error, enum error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* False for NULL, and for an error of GLib's own. */
bool error_is(const GError *error, enum error_code code);
