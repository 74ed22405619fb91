#include "retry/letter.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"

enum { FIRST_RETRY_MS = 50, MAX_RETRY_MS = 3000 };

/* For the dead-letter topic. */
struct reject {
    struct letter *letter;
    GBytes *text;
    char *reason;
};

struct letter {
    struct postroom *room;
    void (*finished)(void *data); /* NULL once it is closed */
    void *data;
    char *key;
    struct message message; /* what is still to do */
    GPtrArray *rejects;
    struct timer *timer;
    unsigned busy, failures;
    int64_t denied_ms; /* when it was first denied; 0 if never */
    bool failed;       /* in the step that is under way */
};

static void reject_free(void *pointer)
{
    struct reject *reject = pointer;
    g_bytes_unref(reject->text);
    g_free(reject->reason);
    g_free(reject);
}

static void reject_add(struct letter *letter, struct bytes text, const char *reason)
{
    struct reject reject = {letter, g_bytes_new(text.data, text.size), g_strdup(reason)};
    g_ptr_array_add(letter->rejects, g_memdup2(&reject, sizeof reject));
    letter->room->dead++;
    log_error("a retry message can never succeed (%s), and goes to the dead-letter topic; once that is fixed, run: "
              "unstale replay --dead-letters",
              reason);
}

static void ops_reject(struct letter *letter, const GString *ops, const char *reason)
{
    const char *name = letter->room->rules->settings->targets[letter->message.target].name;
    g_autoptr(GPtrArray) texts = messages_format(name, text_from(ops, 0));
    for (guint i = 0; i < texts->len; i++)
        reject_add(letter, bytes_of_string(texts->pdata[i]), reason);
}

static void letter_release(struct letter *letter)
{
    if (--letter->busy)
        return;
    if (letter->finished) {
        letter->room->retries += letter->failed;
        timer_set(letter->timer, letter->failed ? backoff_ms(letter->failures++, FIRST_RETRY_MS, MAX_RETRY_MS) : 0);
        return;
    }
    message_clear(&letter->message);
    g_ptr_array_unref(letter->rejects);
    timer_free(letter->timer);
    g_free(letter->key);
    g_free(letter);
}

/* An ACL can be put right, but what it denies must not hold back the commits behind it for ever. */
static bool is_worth_retrying(struct letter *letter, enum outcome outcome)
{
    if (outcome != OUTCOME_DENIED)
        return outcome == OUTCOME_RETRY;
    letter->denied_ms = letter->denied_ms ? letter->denied_ms : clock_ms();
    return clock_ms() - letter->denied_ms < letter->room->patience_ms;
}

static void on_job_done(void *pointer, const struct job_result *result)
{
    struct letter *letter = pointer;
    letter->message.ops->len = 0;
    for (int outcome = OUTCOME_RETRY; outcome <= OUTCOME_REJECTED; outcome++) {
        if (result->ops[outcome] && is_worth_retrying(letter, outcome))
            text_add(letter->message.ops, text_from(result->ops[outcome], 0));
        else if (result->ops[outcome])
            ops_reject(letter, result->ops[outcome], result->reasons[outcome]);
    }
    letter->failed = letter->message.ops->len;
    letter_release(letter);
}

static void scan_next(struct postroom *room);

static void on_scan_done(void *pointer, const struct sieve *sieve G_GNUC_UNUSED, enum outcome outcome,
                         const char *problem)
{
    struct postroom *room = pointer;
    room->scan = NULL;
    while (room->scanning->len) {
        struct letter *letter = g_ptr_array_steal_index_fast(room->scanning, 0);
        letter->failed = problem && is_worth_retrying(letter, outcome);
        if (problem && !letter->failed)
            ops_reject(letter, letter->message.sweeps, problem);
        if (!letter->failed)
            letter->message.sweeps->len = 0;
        letter_release(letter);
    }
    scan_next(room);
}

static void scan_next(struct postroom *room)
{
    if (room->scan || !room->waiting->len)
        return;
    int target = ((struct letter *)room->waiting->pdata[0])->message.target;
    g_autoptr(GString) sweeps = g_string_new(NULL);
    for (guint i = room->waiting->len; i-- > 0;) {
        const struct letter *letter = room->waiting->pdata[i];
        if (letter->message.target == target) {
            text_add(sweeps, text_from(letter->message.sweeps, 0));
            g_ptr_array_add(room->scanning, g_ptr_array_steal_index(room->waiting, i));
        }
    }
    room->scan = scan_start(&(struct scan_order){room->targets->pdata[target], text_from(sweeps, 0),
                                                 .counts = &room->scanned, .done = on_scan_done, .data = room});
}

static void on_delivery(void *pointer, bool delivered)
{
    struct reject *reject = pointer;
    struct letter *letter = reject->letter;
    letter->failed |= !delivered;
    if (delivered)
        g_ptr_array_remove(letter->rejects, reject);
    letter_release(letter);
}

static void step_next(void *pointer)
{
    struct letter *letter = pointer;
    struct postroom *room = letter->room;
    struct message *message = &letter->message;
    struct target *target = room->targets->pdata[message->target];
    if (!message->ops->len && !message->sweeps->len && !letter->rejects->len) {
        room->done++;
        letter->finished(letter->data);
        return;
    }
    letter->busy = 1;
    letter->failed = false;
    if (letter->rejects->len) {
        for (guint i = letter->rejects->len; i-- > 0;) {
            struct reject *reject = letter->rejects->pdata[i];
            letter->busy++;
            producer_send(room->producer, letter->key,
                          bytes_of(g_bytes_get_data(reject->text, NULL), g_bytes_get_size(reject->text)),
                          reject->reason, on_delivery, reject);
        }
        letter_release(letter);
    } else if (!topology_health(target->topology).up) {
        letter->failed = true;
        letter_release(letter);
    } else if (message->ops->len) {
        struct job *job = job_new(target, on_job_done, letter);
        job_add(job, text_from(message->ops, 0), NULL);
        job_close(job);
    } else {
        g_ptr_array_add(room->waiting, letter);
        scan_next(room);
    }
}

struct letter *letter_open(struct postroom *room, struct bytes key, struct bytes text, void (*finished)(void *data),
                           void *data)
{
    struct letter *letter = g_new(struct letter, 1);
    *letter = (struct letter){.room = room,
                              .finished = finished,
                              .data = data,
                              .key = g_strndup(key.size ? (const char *)key.data : "", key.size),
                              .rejects = g_ptr_array_new_with_free_func(reject_free),
                              .timer = timer_new(room->loop, step_next, letter)};
    struct message *message = &letter->message;
    g_autoptr(GError) error = NULL;
    bool parsed = message_parse(text, room->rules, message, &error);
    struct op op;
    for (struct cursor c = cursor_over(text_from(message->ops, 0)); parsed && op_next(&c, &op);)
        room->keys += op.kind == OP_DELETE ? op.count : 1;
    if (parsed && room->list) {
        room->list(room->list_data, text_from(message->ops, 0));
        room->list(room->list_data, text_from(message->sweeps, 0));
    }
    if (!parsed || room->list)
        message->ops->len = message->sweeps->len = 0;
    if (!parsed && room->list)
        log_warning("a dead letter would fail again: %s", error->message);
    else if (!parsed)
        reject_add(letter, text, error->message);
    timer_set(letter->timer, 0);
    return letter;
}

void letter_close(struct letter *letter)
{
    struct postroom *room = letter->room;
    letter->finished = NULL;
    timer_clear(letter->timer);
    /* A scan has its own copy of the sweeps, and goes on without it. */
    if (!g_ptr_array_remove(room->waiting, letter) && !g_ptr_array_remove(room->scanning, letter))
        letter->busy++;
    letter_release(letter);
}
