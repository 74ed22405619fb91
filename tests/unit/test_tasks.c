#include "tests/unit/unit.h"

#include "base/task.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

enum { STEP_US = 50000 };

/* As on a loaded machine, where a new thread can end before the one that made it runs again. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*start_routine)(void *), void *arg)
{
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = dlsym(RTLD_NEXT, "pthread_create");
    int code = create(thread, attr, start_routine, arg);
    g_usleep(2UL * STEP_US);
    return code;
}

static void linger(void *unused G_GNUC_UNUSED)
{
    g_usleep(3UL * STEP_US);
}

static void end_at_once_and_exit_slowly(struct task *task, void *data G_GNUC_UNUSED)
{
    static GPrivate key = G_PRIVATE_INIT(linger);
    g_private_set(&key, task);
}

static void end_later(struct task *task G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    g_usleep(3UL * STEP_US);
}

static void free_count(void *freed)
{
    ++*(atomic_int *)freed;
}

TEST(test_a_task_may_be_joined_before_its_start_has_returned)
{
    static const struct task_calls slow = {"slow", end_later, NULL, free_count},
                                   quick = {"quick", end_at_once_and_exit_slowly, NULL, free_count};
    struct event_base *loop = event_base_new();
    atomic_int freed = 0;
    struct task *joiner = task_start(loop, &slow, &freed), *joined = task_start(loop, &quick, &freed);
    task_stop(joiner);
    task_stop(joined);
    assert_true(tasks_drain(30000));
    assert_int_equal(freed, 2);
    event_base_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_task_may_be_joined_before_its_start_has_returned)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
