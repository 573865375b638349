/* Credentials from a credential_process. */
#include "io/s3/credentials.h"

#include "os/process.h"
#include "util/env.h"
#include "util/file.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

/* The time is long because the program may wait for someone to sign in. */
enum { MOST_WORDS = 128, OUTPUT_LIMIT = 64 * FLOE_KIB, TIME_LIMIT_S = 300, POLL_MS = 20 };

/* Splits in place, with a shell's quotes and backslashes but none of its expansions, as the AWS CLI does. */
static bool split_words(char *text, char *words[MOST_WORDS + 1]) {
    size_t count = 0;
    char quote = 0, *to = text;
    bool in_word = false;
    for (const char *at = text; *at; at++) {
        if (!quote && (*at == ' ' || *at == '\t')) {
            if (in_word) *to++ = 0;
            in_word = false;
            continue;
        }
        if (!in_word && count == MOST_WORDS) return false;
        if (!in_word) words[count++] = to;
        in_word = true;
        if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1]))))
            *to++ = *++at;
        else
            *to++ = *at;
    }
    *to = 0;
    words[count] = NULL;
    return count && !quote;
}

/* Waits for the exit, not for the pipe's end: a browser that the program started may hold the pipe.
 * Returns an errno value. */
static int collect(pid_t child, int pipe, const atomic_bool *stop, floe_buf *output, int *status) {
    int64_t deadline_us = floe_monotonic_us() + TIME_LIMIT_S * INT64_C(1000000);
    for (;;) {
        /* In a program that ignores SIGCHLD this fails at the exit, and the output has to speak alone. */
        bool ended = waitpid(child, status, WNOHANG) != 0;
        int failure = floe_s3_read_available(pipe, OUTPUT_LIMIT, output);
        bool open = failure == EAGAIN;
        if (open) failure = 0;
        if (ended) return failure;
        if (!failure && (atomic_load(stop) || floe_monotonic_us() > deadline_us)) failure = ETIMEDOUT;
        if (failure) {
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
            return failure;
        }
        poll(&(struct pollfd){.fd = pipe, .events = POLLIN}, open, open ? POLL_MS : 1);
    }
}

static floe_status run(char *const *words, const atomic_bool *stop, floe_buf *output, floe_error *err) {
    int pipe, status = 0;
    pid_t child = 0;
    int failure = floe_process_start(words, &child, &pipe);
    if (!failure) failure = collect(child, pipe, stop, output, &status);
    floe_close(pipe);
    /* The arguments may be secret. */
    if (failure) return floe_fail_errno(err, failure, "cannot run %s", floe_quote(words[0]));
    if (WIFSIGNALED(status))
        return floe_fail(err, FLOE_DENIED, "%s died of signal %d", floe_quote(words[0]), WTERMSIG(status));
    if (status)
        return floe_fail(err, FLOE_DENIED, "%s exited with status %d", floe_quote(words[0]),
                         WEXITSTATUS(status));
    return FLOE_OK;
}

floe_status floe_s3_keys_from_process(const floe_s3_search *search, const char *command, floe_error *err) {
    floe_buf text = {0}, output = {0};
    char *words[MOST_WORDS + 1];
    floe_status s = floe_buf_set(&text, floe_view_at(command, strlen(command) + 1), err);
    if (!s && !split_words((char *)text.data, words))
        s = floe_fail(err, FLOE_DENIED, "the command has an open quote, or over %d words", MOST_WORDS);
    if (!s) s = run(words, search->stop, &output, err);
    if (!s) s = floe_s3_keys_parse_json(search->keys, floe_buf_view(&output), true, err);
    floe_buf_release(&text);
    floe_buf_release(&output);
    return s;
}
