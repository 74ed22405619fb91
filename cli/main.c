#include "base/log.h"
#include "base/task.h"
#include "cdc/source/connection.h"
#include "cli/command.h"

#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, MAX_THREAD_WAIT_MS = 200 };

static const struct command *const COMMANDS[] = {&RUN_COMMAND,    &RETRY_COMMAND,   &REPLAY_COMMAND, &SWEEP_COMMAND,
                                                 &CHECK_COMMAND,  &EXPLAIN_COMMAND, &INIT_COMMAND,   &AUDIT_COMMAND,
                                                 &STATUS_COMMAND, &WAIT_COMMAND};

static void usage_print(FILE *out)
{
    fputs(
        "unstale removes Redis keys when their MySQL rows change.\n\nUsage: unstale COMMAND [-c FILE] [OPTION...]\n\n",
        out);
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        fprintf(out, "  %-8s %s\n           %s\n", COMMANDS[i]->name, COMMANDS[i]->summary, COMMANDS[i]->example);
    fputs("\n`unstale COMMAND --help` lists a command's options; `unstale --version` prints the release.\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage or settings.\n",
          out);
}

static int command_run(const struct command *command, int argc, char **argv)
{
    struct event_config *config = event_config_new();
    /* The coarse clock ticks every 4 ms, in which a full pipeline would run dry. */
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct invocation call = {
        .command = command, .argc = argc, .argv = argv, .loop = event_base_new_with_config(config)};
    event_config_free(config);
    connections_prepare();
    g_autoptr(GError) error = NULL;
    bool done = command->run(&call, &error);
    if (fflush(stdout) != 0 && done)
        done = fail(&error, ERROR_FAILED, "cannot write the output: %s", g_strerror(errno));
    g_auto(GStrv) lines = error ? g_strsplit(error->message, "\n", -1) : NULL;
    for (char **line = lines; line && *line; line++)
        log_error("%s", *line);
    int status = done ? EXIT_SUCCESS : error_is(error, ERROR_SETTINGS) ? EXIT_USAGE : EXIT_FAILURE;
    if (!tasks_drain(MAX_THREAD_WAIT_MS)) /* one is stuck in a connect, and must not see the libraries shut down */
        _exit(status);
    event_base_loop(call.loop, EVLOOP_NONBLOCK); /* libevent frees a connection's last parts on the loop */
    event_base_free(call.loop);
    g_free(call.path);
    return status;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* for options; numbers and dates must print the same everywhere */
    signal(SIGPIPE, SIG_IGN);
    /* Batches come and go by the thousand, and must not each be a trip to the kernel. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    mallopt(M_ARENA_MAX, 2); /* or each short-lived thread leaves its own slack behind */
    const char *word = argc > 1 ? argv[1] : "";
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++) {
        if (g_str_equal(word, COMMANDS[i]->name))
            return command_run(COMMANDS[i], argc - 1, argv + 1);
        g_ptr_array_add(names, (char *)COMMANDS[i]->name);
    }
    if (g_str_equal(word, "--version") || g_str_equal(word, "-V")) {
        puts("unstale " UNSTALE_VERSION);
        return EXIT_SUCCESS;
    }
    bool help = g_str_equal(word, "--help") || g_str_equal(word, "-h") || g_str_equal(word, "help");
    if (help || !word[0]) {
        usage_print(help ? stdout : stderr);
        return help ? EXIT_SUCCESS : EXIT_USAGE;
    }
    g_autofree char *hint = text_suggest(word, names);
    log_error(word[0] == '-' ? "the command must come before %s%s" : "unknown command \"%s\"%s", word, hint);
    return EXIT_USAGE;
}
