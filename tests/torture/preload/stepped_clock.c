/*
 * Preloaded into unstale, to step its wall clock and not the machine's. The offset is the size of the file named by
 * $CLOCK_STEP_FILE, less a day, in seconds: a size changes atomically.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's own names are reserved */

static time_t offset_seconds(void)
{
    const char *path = getenv("CLOCK_STEP_FILE");
    struct stat status;
    return path && stat(path, &status) == 0 ? status.st_size - (time_t)24 * 3600 : 0;
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
        now->tv_sec += offset_seconds();
    return result;
}

int timespec_get(struct timespec *now, int base)
{
    return clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone)
{
    (void)zone;
    struct timespec precise;
    int result = clock_gettime(CLOCK_REALTIME, &precise);
    TIMESPEC_TO_TIMEVAL(now, &precise);
    return result;
}

time_t time(time_t *copy)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy)
        *copy = now.tv_sec;
    return now.tv_sec;
}

/* librdkafka waits for wall-clock deadlines, and the kernel measures them by the clock that was not stepped. */
int cnd_timedwait(cnd_t *restrict condition, mtx_t *restrict mutex, const struct timespec *restrict deadline)
{
    int (*real)(cnd_t *, mtx_t *, const struct timespec *) = dlsym(RTLD_NEXT, "cnd_timedwait");
    struct timespec unstepped = {deadline->tv_sec - offset_seconds(), deadline->tv_nsec};
    /* A step may fall between the caller's reading of the clock and ours. */
    time_t latest = time(NULL) - offset_seconds() + 2;
    if (unstepped.tv_sec <= latest)
        return real(condition, mutex, &unstepped);
    unstepped.tv_sec = latest;
    return real(condition, mutex, &unstepped) == thrd_error ? thrd_error : thrd_success;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
