#include "base/task.h"

#include "base/clock.h"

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

/* Of the whole process. Each thread joins the one that ended before it, so that exit can wait for the very last. */
static atomic_int running;
static GThread *_Atomic ended;

static void ended_replace(GThread *thread)
{
    GThread *earlier = atomic_exchange(&ended, thread);
    if (earlier)
        g_thread_join(earlier);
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
    task->calls->run(task, task->data);
    g_atomic_rc_box_release_full(task, task_clear);
    ended_replace(g_thread_ref(g_thread_self()));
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
    if (task->fd < 0)
        g_error("cannot start a thread: %s", g_strerror(errno));
    task->event = event_new(loop, task->fd, EV_READ | EV_PERSIST | EV_ET, on_wake, task);
    event_add(task->event, NULL);
    running++;
    g_thread_unref(g_thread_new(calls->name, task_main, g_atomic_rc_box_acquire(task)));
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
