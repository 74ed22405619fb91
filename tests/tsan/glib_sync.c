/* GLib locks and counts references in its own uninstrumented code. The linker sends our calls through here, so that
 * ThreadSanitizer sees the order that they give. */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define WRAP(result, name, parameters)                                                                                 \
    result __real_##name parameters;                                                                                   \
    result __wrap_##name parameters;                                                                                   \
    result __wrap_##name parameters

WRAP(void, g_mutex_lock, (GMutex * mutex))
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_mutex_unlock, (GMutex * mutex))
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(void, g_cond_wait, (GCond * cond, GMutex *mutex))
{
    __tsan_release(mutex);
    __real_g_cond_wait(cond, mutex);
    __tsan_acquire(mutex);
}

WRAP(gboolean, g_cond_wait_until, (GCond * cond, GMutex *mutex, gint64 deadline))
{
    __tsan_release(mutex);
    gboolean signalled = __real_g_cond_wait_until(cond, mutex, deadline);
    __tsan_acquire(mutex);
    return signalled;
}

static _Thread_local GDestroyNotify pending_clear;

static void clear_after_acquire(void *box)
{
    __tsan_acquire(box);
    pending_clear(box);
}

WRAP(void, g_atomic_rc_box_release_full, (void *box, GDestroyNotify clear))
{
    __tsan_release(box);
    pending_clear = clear;
    __real_g_atomic_rc_box_release_full(box, clear_after_acquire);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
