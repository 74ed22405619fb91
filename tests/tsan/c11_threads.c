/* ThreadSanitizer intercepts only POSIX threads, and crashes in a thread that it did not see start. librdkafka uses
 * C11's, so the program supplies those on top of the POSIX ones, whose layout they share in glibc. */
#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <threads.h>

struct start {
    thrd_start_t run;
    void *argument;
};

static int outcome(int error)
{
    if (error == ETIMEDOUT)
        return thrd_timedout;
    return error ? thrd_error : thrd_success;
}

static void *started(void *data)
{
    g_autofree struct start *start = data;
    return GINT_TO_POINTER(start->run(start->argument));
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    return outcome(
        pthread_create(thread, NULL, started, g_memdup2(&(struct start){run, argument}, sizeof(struct start))));
}

int thrd_join(thrd_t thread, int *result)
{
    void *returned = NULL;
    int error = pthread_join(thread, &returned);
    if (result)
        *result = GPOINTER_TO_INT(returned);
    return outcome(error);
}

int mtx_lock(mtx_t *mutex)
{
    return outcome(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

int mtx_unlock(mtx_t *mutex)
{
    return outcome(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

void mtx_destroy(mtx_t *mutex)
{
    pthread_mutex_destroy((pthread_mutex_t *)mutex);
}

int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return outcome(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

int cnd_timedwait(cnd_t *restrict condition, mtx_t *restrict mutex, const struct timespec *restrict deadline)
{
    return outcome(pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, deadline));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
