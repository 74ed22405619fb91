/* Child processes. They die with the test program, and at the end of the case that started them. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "tests/rig/rig.h"

struct process {
    const char *name;
    pid_t pid;
    bool running;
    int status;           /* once it has ended: the exit status, or 128 + the signal */
    const char *out_path; /* stdout */
    const char *log_path; /* stderr */
    bool under_test;      /* a crash or a sanitizer report fails the case */
    bool shared;          /* outlives the case */
    bool signalled;       /* by the rig */
};

struct result {
    int status;
    const char *out;
    const char *err;
};

/* The child inherits the environment, so g_setenv() before and g_unsetenv() after. */
struct process *process_start(const char *name, const char *const *argv);
bool process_running(struct process *process);
/* SIGSTOP, SIGCONT, SIGHUP and so on. */
void process_signal(struct process *process, int signal);
/* Waits for it to end by itself. */
struct result process_finish(struct process *process);
/* SIGTERM, then waits. Returns the status. */
int process_stop(struct process *process);
/* kill -9, then waits. */
void process_kill(struct process *process);
/* Runs a command to its end. */
struct result process_run(const char *const *argv);

/* Its stderr so far. */
const char *process_log(const struct process *process);
/* Waits until its stderr matches a regular expression, as matches() reads it. */
void process_expect_log(struct process *process, const char *pattern);
/* The most memory that it has had resident. */
long process_peak_kb(const struct process *process);

/* For the scenario runner. Stops the processes under test, and fails if one of them crashed. */
void processes_check(void);
/* For the scenario runner. Kills all but the shared ones, after printing the logs if asked to. */
void processes_end_case(bool print_logs);
