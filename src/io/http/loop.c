/* The transfer thread: drives libcurl's multi interface, and takes each request to its end. */
#include "io/http/loop.h"

#include "io/http/attempt.h"
#include "io/http/retry.h"
#include "os/thread.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_CONNECTIONS = 128, LONGEST_SLEEP_MS = 60000 };
#define NEVER INT64_MAX

typedef TAILQ_HEAD(request_queue, floe_http_request) request_queue;

struct floe_http_loop {
    floe_lock lock;   /* for these four, and each request's `waiter` and end */
    unsigned process; /* floe_fork_generation() + 1 where the thread runs */
    request_queue inbox;
    bool has_cancelled, closing;

    pthread_t thread;
    floe_poller poller;
    CURLM *multi;
    request_queue ready;   /* wait for credentials or a connection */
    request_queue active;  /* are with libcurl */
    request_queue pausing; /* wait to be tried again */
    unsigned active_count;
    int64_t curl_due_us, sweep_due_us;
};

/* ---- What libcurl asks for ---- */

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *unused) {
    (void)easy, (void)unused;
    if (what == CURL_POLL_REMOVE) what = CURL_POLL_NONE;
    /* A socket that cannot be watched falls silent, and its request is tried again. */
    floe_poller_watch(&((floe_http_loop *)context)->poller,
                      (floe_poller_event){fd, what & CURL_POLL_IN, what & CURL_POLL_OUT});
    return 0;
}

static int on_timer(CURLM *multi, long timeout_ms, void *context) {
    (void)multi;
    ((floe_http_loop *)context)->curl_due_us =
        timeout_ms < 0 ? NEVER : floe_monotonic_us() + timeout_ms * 1000;
    return 0;
}

static bool have_multi(floe_http_loop *loop) {
    if (loop->multi) return true;
    if (!(loop->multi = floe_http_multi())) return false;
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)MOST_CONNECTIONS);
    return true;
}

/* ---- The life of a request ---- */

static void sweep_by(floe_http_loop *loop, int64_t due_us) {
    if (due_us < loop->sweep_due_us) loop->sweep_due_us = due_us;
}

/* From here on the request is its caller's, who may free it at once. */
static void finish(floe_http_loop *loop, floe_http_request *request) {
    floe_lock_enter(&loop->lock);
    if (request->waiter) pthread_cond_signal(request->waiter);
    request->under_way = false;
    floe_lock_leave(&loop->lock);
}

static void launch(floe_http_loop *loop, floe_http_request *request) {
    floe_http_attempt *attempt = &request->attempt;
    floe_error *err = &request->error;
    floe_status s = have_multi(loop) ? floe_http_attempt_open(request, err) : floe_no_memory(err);
    if (!s && curl_multi_add_handle(loop->multi, attempt->handle.easy)) s = floe_no_memory(err);
    if (s) {
        floe_http_handle_close(&attempt->handle);
        finish(loop, request);
        return;
    }
    attempt->silence_limit_us = floe_http_silence_limit_us(request);
    sweep_by(loop, attempt->active_us + attempt->silence_limit_us);
    TAILQ_INSERT_TAIL(&loop->active, request, link);
    loop->active_count++;
}

/* A renewal that fails ends all the requests that have waited for it. */
static void launch_ready(floe_http_loop *loop) {
    const floe_http_client *polled = NULL;
    bool usable = false;
    floe_status s = FLOE_OK;
    floe_error error;
    for (floe_http_request *request = TAILQ_FIRST(&loop->ready), *next;
         request && loop->active_count < MOST_CONNECTIONS; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->client != polled)
            s = floe_http_keyring_poll(&request->client->keyring, &loop->poller, &usable, &error);
        polled = request->client;
        if (!s && !usable) continue;
        TAILQ_REMOVE(&loop->ready, request, link);
        if (s) {
            request->error = error;
            finish(loop, request);
        } else {
            launch(loop, request);
        }
    }
}

/* Takes the request from libcurl. */
static void end_attempt(floe_http_loop *loop, floe_http_request *request, const char *trouble) {
    curl_multi_remove_handle(loop->multi, request->attempt.handle.easy);
    floe_http_handle_close(&request->attempt.handle);
    TAILQ_REMOVE(&loop->active, request, link);
    loop->active_count--;
    floe_http_attempt_record(request, trouble);
}

static void conclude(floe_http_loop *loop, floe_http_request *request, CURLcode code) {
    /* A write error is the attempt's own way to leave the rest of a body unread. */
    bool failed = code && (code != CURLE_WRITE_ERROR || request->error.status);
    end_attempt(loop, request, code == CURLE_OPERATION_TIMEDOUT ? "timeout" : failed ? "failed" : NULL);
    floe_http_step step = floe_http_judge(request, code, floe_monotonic_us());
    if (step == FLOE_HTTP_END) {
        finish(loop, request);
        return;
    }
    if (step == FLOE_HTTP_RENEW)
        floe_http_keyring_expire(&request->client->keyring, request->attempt.keys_edition);
    TAILQ_INSERT_TAIL(&loop->pausing, request, link);
    sweep_by(loop, request->retry_us);
}

static void drop(floe_http_loop *loop, request_queue *queue, floe_http_request *request) {
    if (queue == &loop->active) {
        end_attempt(loop, request, "cancelled");
        floe_http_note_doubt(request);
    } else {
        TAILQ_REMOVE(queue, request, link);
    }
    floe_error_set(&request->error, FLOE_INTERRUPTED, "interrupted");
    finish(loop, request);
}

static void sweep_one(floe_http_loop *loop, request_queue *queue, floe_http_request *request,
                      int64_t now_us) {
    int64_t due_us = NEVER;
    if (queue == &loop->pausing) due_us = request->retry_us;
    if (queue == &loop->active) due_us = request->attempt.active_us + request->attempt.silence_limit_us;
    if (request->cancelled) {
        drop(loop, queue, request);
    } else if (due_us > now_us) {
        sweep_by(loop, due_us);
    } else if (queue == &loop->active) {
        conclude(loop, request, CURLE_OPERATION_TIMEDOUT);
    } else {
        /* Ahead of newer requests, since callers wait for theirs in order. */
        TAILQ_REMOVE(queue, request, link);
        TAILQ_INSERT_HEAD(&loop->ready, request, link);
    }
}

/* Finds the requests that are cancelled, have been silent for too long, or have paused enough. */
static void sweep(floe_http_loop *loop, int64_t now_us) {
    request_queue *queues[] = {&loop->ready, &loop->active, &loop->pausing};
    loop->sweep_due_us = NEVER;
    for (size_t i = 0; i < FLOE_COUNT(queues); i++)
        for (floe_http_request *request = TAILQ_FIRST(queues[i]), *next; request; request = next) {
            next = TAILQ_NEXT(request, link);
            sweep_one(loop, queues[i], request, now_us);
        }
}

/* ---- The thread ---- */

static void transfer(floe_http_loop *loop, const floe_poller_event *events, int count) {
    int unused;
    for (const floe_poller_event *e = events; e < events + count; e++)
        curl_multi_socket_action(loop->multi, e->fd,
                                 (e->readable ? CURL_CSELECT_IN : 0) | (e->writable ? CURL_CSELECT_OUT : 0),
                                 &unused);
    if (floe_monotonic_us() >= loop->curl_due_us) {
        loop->curl_due_us = NEVER;
        curl_multi_socket_action(loop->multi, CURL_SOCKET_TIMEOUT, 0, &unused);
        /* libcurl does not set the timer again if it rang a moment early. */
        long timeout_ms;
        if (!curl_multi_timeout(loop->multi, &timeout_ms)) on_timer(loop->multi, timeout_ms, loop);
    }
    for (const CURLMsg *message; loop->multi && (message = curl_multi_info_read(loop->multi, &unused));) {
        char *request;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &request);
        conclude(loop, (floe_http_request *)request, message->data.result);
    }
}

/* False once the loop is closing. */
static bool take_inbox(floe_http_loop *loop) {
    floe_lock_enter(&loop->lock);
    TAILQ_CONCAT(&loop->ready, &loop->inbox, link);
    if (loop->has_cancelled) loop->sweep_due_us = 0;
    loop->has_cancelled = false;
    bool closing = loop->closing;
    floe_lock_leave(&loop->lock);
    return !closing;
}

static int sleep_ms(const floe_http_loop *loop) {
    int64_t due_us = loop->curl_due_us < loop->sweep_due_us ? loop->curl_due_us : loop->sweep_due_us;
    int64_t left_us = due_us - floe_monotonic_us();
    return left_us <= 0 ? 0 : (int)floe_min((uint64_t)left_us / 1000 + 1, LONGEST_SLEEP_MS);
}

static void *run(void *argument) {
    floe_http_loop *loop = argument;
    for (bool open = true; open;) {
        floe_poller_event events[FLOE_POLLER_MOST_EVENTS];
        int count = floe_poller_wait(&loop->poller, sleep_ms(loop), events);
        if (count < 0) continue; /* the process was stopped, and replies may have come meanwhile */
        /* Only a silence that had lasted until the sockets were polled is the server's. */
        int64_t polled_us = floe_monotonic_us();
        floe_http_libraries_enter();
        transfer(loop, events, count);
        open = take_inbox(loop);
        if (polled_us >= loop->sweep_due_us) sweep(loop, polled_us);
        launch_ready(loop);
        if (!open) curl_multi_cleanup(loop->multi);
        floe_http_libraries_leave();
    }
    return NULL;
}

/* ---- Other threads ---- */

static bool runs_here(const floe_http_loop *loop) { return loop->process == floe_fork_generation() + 1; }

/* The child of a fork frees nothing of its parent's loop, since libcurl would say goodbye on connections that
 * the parent still uses. Returns an errno value. */
static int start_thread(floe_http_loop *loop) {
    loop->multi = NULL;
    loop->active_count = 0;
    loop->curl_due_us = loop->sweep_due_us = NEVER;
    TAILQ_INIT(&loop->inbox);
    TAILQ_INIT(&loop->ready);
    TAILQ_INIT(&loop->active);
    TAILQ_INIT(&loop->pausing);
    int failure = floe_poller_open(&loop->poller);
    if (!failure && (failure = floe_thread_start(&loop->thread, run, loop))) floe_poller_close(&loop->poller);
    if (!failure) loop->process = floe_fork_generation() + 1;
    return failure;
}

floe_http_loop *floe_http_loop_new(void) {
    floe_http_loop *loop = calloc(1, sizeof *loop);
    if (loop) floe_lock_init(&loop->lock);
    return loop;
}

void floe_http_loop_free(floe_http_loop *loop) {
    if (!loop) return;
    if (runs_here(loop)) {
        floe_lock_enter(&loop->lock);
        loop->closing = true;
        floe_lock_leave(&loop->lock);
        floe_poller_wake(&loop->poller);
        pthread_join(loop->thread, NULL);
        assert(!loop->active_count && TAILQ_EMPTY(&loop->ready) && TAILQ_EMPTY(&loop->pausing));
        floe_poller_close(&loop->poller);
    }
    floe_lock_release(&loop->lock);
    free(loop);
}

floe_status floe_http_loop_submit(floe_http_request *request, floe_error *err) {
    floe_http_loop *loop = request->client->loop;
    floe_lock_enter(&loop->lock);
    int failure = runs_here(loop) ? 0 : start_thread(loop);
    bool may_sleep = TAILQ_EMPTY(&loop->inbox);
    request->under_way = !failure;
    if (!failure) TAILQ_INSERT_TAIL(&loop->inbox, request, link);
    floe_lock_leave(&loop->lock);
    if (failure)
        return floe_fail_errno(err, failure, "cannot start the thread for %s transfers",
                               request->client->cloud->name);
    if (may_sleep) floe_poller_wake(&loop->poller);
    return FLOE_OK;
}

bool floe_http_loop_await(floe_http_request *request, int64_t most_us) {
    if (!request->under_way) return true;
    floe_lock *lock = &request->client->loop->lock;
    int64_t until_us = floe_monotonic_us() + most_us;
    pthread_cond_t ended;
    floe_cond_init(&ended);

    floe_lock_enter(lock);
    request->waiter = &ended;
    while (request->under_way && floe_cond_wait_until(&ended, &lock->mutex, until_us)) continue;
    request->waiter = NULL;
    floe_lock_leave(lock);
    pthread_cond_destroy(&ended);
    return !request->under_way;
}

void floe_http_loop_cancel(floe_http_request *request) {
    floe_http_loop *loop = request->client->loop;
    floe_lock_enter(&loop->lock);
    request->cancelled = loop->has_cancelled = true;
    floe_lock_leave(&loop->lock);
    floe_poller_wake(&loop->poller);
}
