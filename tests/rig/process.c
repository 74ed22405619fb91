#include "tests/rig/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CRASH_REPORT "Sanitizer|runtime error:|GLib-CRITICAL"

static GList *processes;

static G_NORETURN void become(const char *const *argv, int out, int log, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(126);
    /* The test program ignores it, and exec would pass that on. */
    (void)signal(SIGPIPE, SIG_DFL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    execvp(argv[0], (char *const *)argv);
    perror(argv[0]);
    _exit(127);
}

struct process *process_start(const char *name, const char *const *argv)
{
    const char *folder = folder_new("process");
    struct process *process = rig_keep(g_new0(struct process, 1));
    process->name = name;
    process->out_path = text("%s/out", folder);
    process->log_path = text("%s/log", folder);

    int out = open(process->out_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int log = open(process->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    assert_true(out >= 0 && log >= 0);
    pid_t parent = getpid();
    process->pid = fork();
    assert_return_code(process->pid, errno);
    if (process->pid == 0)
        become(argv, out, log, parent);
    close(out);
    close(log);
    process->running = true;
    processes = g_list_append(processes, process);
    return process;
}

static void reap(struct process *process, int flags)
{
    int status = 0;
    if (!process->running || waitpid(process->pid, &status, flags) != process->pid)
        return;
    process->running = false;
    process->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool process_running(struct process *process)
{
    reap(process, WNOHANG);
    return process->running;
}

void process_signal(struct process *process, int signal)
{
    if (!process_running(process))
        rig_fail("%s has already ended, with status %d", process->name, process->status);
    process->signalled = true;
    kill(process->pid, signal);
}

static void check_not_crashed(const struct process *process)
{
    bool by_rig = process->signalled && (process->status == 128 + SIGKILL || process->status == 128 + SIGTERM);
    if (process->under_test && ((process->status > 128 && !by_rig) || matches(process_log(process), CRASH_REPORT)))
        rig_fail("%s crashed or drew a sanitizer report (status %d)", process->name, process->status);
}

struct result process_finish(struct process *process)
{
    eventually_within(2 * DEADLINE_SECONDS, !process_running(process), "%s did not end", process->name);
    check_not_crashed(process);
    return (struct result){process->status, file_read(process->out_path), process_log(process)};
}

int process_stop(struct process *process)
{
    /* In this order: a SIGCONT during the exit cancels the stop that LeakSanitizer waits for, and it waits for ever. */
    process_signal(process, SIGCONT);
    process_signal(process, SIGTERM);
    return process_finish(process).status;
}

void process_kill(struct process *process)
{
    process_signal(process, SIGKILL);
    reap(process, 0);
}

struct result process_run(const char *const *argv)
{
    return process_finish(process_start(text("%s", argv[0]), argv));
}

const char *process_log(const struct process *process)
{
    return file_read(process->log_path);
}

static bool has_logged(struct process *process, const char *pattern)
{
    bool running = process_running(process);
    g_autofree char *log = NULL;
    if (g_file_get_contents(process->log_path, &log, NULL, NULL) && matches(log, pattern))
        return true;
    if (!running)
        rig_fail("%s ended with status %d and never logged /%s/", process->name, process->status, pattern);
    return false;
}

void process_expect_log(struct process *process, const char *pattern)
{
    eventually(has_logged(process, pattern), "%s never logged /%s/", process->name, pattern);
}

long process_peak_kb(const struct process *process)
{
    const char *line = strstr(file_read(text("/proc/%d/status", process->pid)), "VmHWM:");
    if (!line)
        rig_fail("%s is not running", process->name);
    return strtol(line + strlen("VmHWM:"), NULL, 10);
}

void processes_check(void)
{
    for (GList *item = processes; item; item = item->next) {
        struct process *process = item->data;
        if (!process->under_test)
            continue;
        /* Only a clean stop lets LeakSanitizer speak. */
        if (process_running(process))
            process_stop(process);
        check_not_crashed(process);
    }
}

static void print_tail(const struct process *process, const char *path, int lines)
{
    const char *content = file_read(path);
    const char *start = content + strlen(content);
    while (start > content && (start[-1] != '\n' || lines-- > 0))
        start--;
    if (!*start)
        return;
    fprintf(stderr, "--- %s (%s)\n", process->name, process->running ? "running" : text("status %d", process->status));
    for (char **line = rig_keep(g_strsplit(start, "\n", -1)); *line; line++)
        if (**line)
            fprintf(stderr, "    %.400s\n", *line);
}

void processes_end_case(bool print_logs)
{
    for (GList *item = processes, *next = NULL; item; item = next) {
        struct process *process = item->data;
        bool running = process_running(process);
        next = item->next;
        /* A healthy server's log is noise, and so is the output of a command that worked. */
        bool troubled = !running && process->status != 0 && !process->signalled;
        if (print_logs && (troubled || (process->under_test && (running || process->signalled)))) {
            print_tail(process, process->out_path, 10);
            print_tail(process, process->log_path, process->under_test ? 60 : 15);
        }
        if (running && process->shared)
            continue;
        if (running)
            process_kill(process);
        processes = g_list_delete_link(processes, item);
    }
}
