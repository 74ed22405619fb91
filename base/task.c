#include "base/task.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct task {
    const struct task_calls *calls;
    void *data;
    struct cancel *cancel;
    int fd;
    struct event *event; /* the loop's */
};

/*
 * Of the whole process. Each thread joins the one that ended before it, so that exit can wait for the very last.
 * They are not GThreads, which abort if they are joined before g_thread_new has returned.
 */
static atomic_int running;
static pthread_t *_Atomic ended;

static void ended_replace(pthread_t *taken)
{
    g_autofree pthread_t *earlier = atomic_exchange(&ended, taken);
    if (earlier)
        pthread_join(*earlier, NULL);
}

static void task_clear(void *pointer)
{
    struct task *task = pointer;
    task->calls->free(task->data);
    cancel_free(task->cancel);
    close(task->fd);
}

static void *task_main(void *pointer)
{
    struct task *task = pointer;
    pthread_t self = pthread_self();
    pthread_setname_np(self, task->calls->name);
    task->calls->run(task, task->data);
    g_atomic_rc_box_release_full(task, task_clear);
    ended_replace(g_memdup2(&self, sizeof self));
    running--;
    return NULL;
}

/* Edge-triggered, so the counter need not be read back: one system call less for each change. */
static void on_wake(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *pointer)
{
    struct task *task = pointer;
    task->calls->woken(task->data);
}

struct task *task_start(struct event_base *loop, const struct task_calls *calls, void *data)
{
    struct task *task = g_atomic_rc_box_new0(struct task);
    *task = (struct task){
        .calls = calls, .data = data, .cancel = cancel_new(), .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    running++;
    pthread_t thread;
    int problem = task->fd < 0 ? errno : pthread_create(&thread, NULL, task_main, g_atomic_rc_box_acquire(task));
    if (problem)
        g_error("cannot start a thread: %s", g_strerror(problem));
    task->event = event_new(loop, task->fd, EV_READ | EV_PERSIST | EV_ET, on_wake, task);
    event_add(task->event, NULL);
    return task;
}

void task_stop(struct task *task)
{
    if (!task)
        return;
    event_free(task->event);
    cancel_request(task->cancel);
    g_atomic_rc_box_release_full(task, task_clear);
}

void task_wake(struct task *task)
{
    eventfd_write(task->fd, 1);
}

struct cancel *task_cancel(struct task *task)
{
    return task->cancel;
}

bool tasks_drain(int64_t timeout_ms)
{
    for (int64_t deadline = clock_ms() + timeout_ms; running && clock_ms() < deadline;)
        g_usleep(1000);
    bool all_ended = !running;
    ended_replace(NULL);
    return all_ended;
}
