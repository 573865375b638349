/* The transfer thread: drives libcurl's multi interface from epoll, and takes each request to its end. */
#include "io/s3/attempt.h"
#include "io/s3/client.h"
#include "io/s3/http.h"
#include "io/s3/verdict.h"
#include "util/file.h"
#include "util/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { MOST_CONNECTIONS = 128, LONGEST_SLEEP_MS = 60000 };
#define NEVER INT64_MAX

struct floe_s3_loop {
    floe_s3_client *client;
    pthread_t thread;
    int epoll, wake;
    CURLM *multi;
    floe_s3_queue ready;   /* wait for keys or a connection */
    floe_s3_queue active;  /* are with libcurl */
    floe_s3_queue resting; /* wait to be tried again */
    unsigned active_count;
    int64_t curl_due_us, sweep_due_us;
};

/* ---- What libcurl asks for ---- */

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *unused) {
    (void)easy, (void)unused;
    const floe_s3_loop *loop = context;
    struct epoll_event event = {(what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0),
                                {.fd = fd}};
    /* A socket that cannot be watched falls silent, and its request is tried again. */
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(loop->epoll, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(loop->epoll, EPOLL_CTL_MOD, fd, &event))
        epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event);
    return 0;
}

static int on_timer(CURLM *multi, long timeout_ms, void *context) {
    (void)multi;
    ((floe_s3_loop *)context)->curl_due_us = timeout_ms < 0 ? NEVER : floe_monotonic_us() + timeout_ms * 1000;
    return 0;
}

static bool have_multi(floe_s3_loop *loop) {
    if (loop->multi) return true;
    if (!(loop->multi = floe_s3_http_multi())) return false;
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)MOST_CONNECTIONS);
    return true;
}

/* ---- The life of a request ---- */

static floe_s3_circumstances circumstances(const floe_s3_client *client) {
    return (floe_s3_circumstances){&client->config, &client->keyring.keys, client->reached,
                                   floe_monotonic_us()};
}

static void sweep_by(floe_s3_loop *loop, int64_t due_us) {
    if (due_us < loop->sweep_due_us) loop->sweep_due_us = due_us;
}

/* From here on the request is its caller's, who may free it at once. */
static void hand_back(floe_s3_loop *loop, floe_s3_request *request) {
    floe_lock_enter(&loop->client->lock);
    if (request->waiter) pthread_cond_signal(request->waiter);
    request->under_way = false;
    floe_lock_leave(&loop->client->lock);
}

static void launch(floe_s3_loop *loop, floe_s3_request *request) {
    floe_s3_client *client = loop->client;
    floe_error *err = &request->error;
    floe_status s = have_multi(loop) ? FLOE_OK : floe_no_memory(err);
    if (!s) s = floe_s3_attempt_open(request, &client->config, &client->keyring, client->region, err);
    if (!s && curl_multi_add_handle(loop->multi, request->attempt.easy)) s = floe_no_memory(err);
    if (s) {
        floe_s3_attempt_close(request);
        hand_back(loop, request);
        return;
    }
    floe_s3_circumstances around = circumstances(client);
    request->attempt.silence_limit_us = floe_s3_silence_limit_us(request, &around);
    sweep_by(loop, around.now_us + request->attempt.silence_limit_us);
    TAILQ_INSERT_TAIL(&loop->active, request, link);
    loop->active_count++;
}

static void launch_ready(floe_s3_loop *loop) {
    floe_s3_client *client = loop->client;
    if (TAILQ_EMPTY(&loop->ready)) return;
    bool usable;
    floe_error error;
    floe_status s = floe_s3_keyring_poll(&client->keyring, &client->config, loop->wake, &usable, &error);
    floe_s3_request *request;
    while ((request = TAILQ_FIRST(&loop->ready)) &&
           (s || (usable && loop->active_count < MOST_CONNECTIONS))) {
        TAILQ_REMOVE(&loop->ready, request, link);
        if (s) {
            request->error = error;
            hand_back(loop, request);
        } else {
            launch(loop, request);
        }
    }
}

/* Takes the request from libcurl, and notes what its attempt has shown. */
static void land(floe_s3_loop *loop, floe_s3_request *request) {
    floe_s3_client *client = loop->client;
    const floe_s3_attempt *attempt = &request->attempt;
    curl_multi_remove_handle(loop->multi, attempt->easy);
    floe_s3_attempt_close(request);
    TAILQ_REMOVE(&loop->active, request, link);
    loop->active_count--;
    if (request->reply.head_complete) client->reached = true;

    floe_lock_enter(&client->lock);
    if (request->reply.head_complete) client->stopping_us = 0;
    client->stats.requests += attempt->sends;
    client->stats.bytes_read += attempt->bytes_read;
    client->stats.bytes_written += attempt->bytes_written;
    if (attempt->head_us && request->reply.date_us)
        floe_s3_link_note_date(&client->link, request->reply.date_us, attempt->head_us);
    if (attempt->downloading)
        floe_s3_link_note_read(&client->link, attempt->head_us - attempt->sent_us, attempt->bytes_read,
                               attempt->active_us - attempt->head_us);
    floe_lock_leave(&client->lock);
}

static void conclude(floe_s3_loop *loop, floe_s3_request *request, CURLcode code) {
    floe_s3_client *client = loop->client;
    land(loop, request);
    floe_s3_circumstances around = circumstances(client);
    floe_s3_verdict verdict = floe_s3_judge(request, code, &around);
    if (verdict == FLOE_S3_ADD_MD5) {
        client->demands_md5 = true;
        if (floe_s3_request_add_md5(request, &request->error)) verdict = FLOE_S3_END;
    }
    if (verdict == FLOE_S3_END) {
        hand_back(loop, request);
        return;
    }
    if (verdict == FLOE_S3_RENEW_KEYS)
        floe_s3_keyring_expire(&client->keyring, request->attempt.keys_edition);
    if (verdict == FLOE_S3_CHANGE_REGION)
        memcpy(client->region, request->reply.region, sizeof client->region);
    TAILQ_INSERT_TAIL(&loop->resting, request, link);
    sweep_by(loop, request->retry_us);
}

static void drop(floe_s3_loop *loop, floe_s3_queue *queue, floe_s3_request *request) {
    if (queue == &loop->active) {
        land(loop, request);
        floe_s3_note_doubt(request);
    } else {
        TAILQ_REMOVE(queue, request, link);
    }
    floe_error_set(&request->error, FLOE_INTERRUPTED, "interrupted");
    hand_back(loop, request);
}

static void sweep_one(floe_s3_loop *loop, floe_s3_queue *queue, floe_s3_request *request, int64_t now_us) {
    int64_t due_us = NEVER;
    if (queue == &loop->resting) due_us = request->retry_us;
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

/* Finds the requests that are cancelled, have been silent for too long, or have rested enough. */
static void sweep(floe_s3_loop *loop, int64_t now_us) {
    floe_s3_queue *queues[] = {&loop->ready, &loop->active, &loop->resting};
    loop->sweep_due_us = NEVER;
    for (size_t i = 0; i < FLOE_COUNT(queues); i++)
        for (floe_s3_request *request = TAILQ_FIRST(queues[i]), *next; request; request = next) {
            next = TAILQ_NEXT(request, link);
            sweep_one(loop, queues[i], request, now_us);
        }
}

/* ---- The thread ---- */

static void transfer(floe_s3_loop *loop, const struct epoll_event *events, int count) {
    int unused;
    for (int i = 0; i < count; i++) {
        uint32_t seen = events[i].events;
        int mask = (seen & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                   (seen & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        if (events[i].data.fd == loop->wake)
            eventfd_read(loop->wake, &(eventfd_t){0});
        else
            curl_multi_socket_action(loop->multi, events[i].data.fd, mask, &unused);
    }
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
        conclude(loop, (floe_s3_request *)request, message->data.result);
    }
}

/* False once the client is closing. */
static bool take_inbox(floe_s3_loop *loop) {
    floe_s3_client *client = loop->client;
    floe_lock_enter(&client->lock);
    TAILQ_CONCAT(&loop->ready, &client->inbox, link);
    if (client->has_cancelled) loop->sweep_due_us = 0;
    client->has_cancelled = false;
    bool closing = client->closing;
    floe_lock_leave(&client->lock);
    return !closing;
}

static int sleep_ms(const floe_s3_loop *loop) {
    int64_t due_us = loop->curl_due_us < loop->sweep_due_us ? loop->curl_due_us : loop->sweep_due_us;
    int64_t left_us = due_us - floe_monotonic_us();
    return left_us <= 0 ? 0 : (int)floe_min((uint64_t)left_us / 1000 + 1, LONGEST_SLEEP_MS);
}

static void *run(void *argument) {
    floe_s3_loop *loop = argument;
    for (bool open = true; open;) {
        struct epoll_event events[MOST_CONNECTIONS + 1];
        int count = epoll_wait(loop->epoll, events, FLOE_COUNT(events), sleep_ms(loop));
        if (count < 0) continue; /* the process was stopped, and replies may have come meanwhile */
        /* Only a silence that had lasted until the sockets were polled is the server's. */
        int64_t polled_us = floe_monotonic_us();
        floe_s3_libraries_enter();
        transfer(loop, events, count);
        open = take_inbox(loop);
        if (polled_us >= loop->sweep_due_us) sweep(loop, polled_us);
        launch_ready(loop);
        if (!open) curl_multi_cleanup(loop->multi);
        floe_s3_libraries_leave();
    }
    floe_s3_keyring_stop(&loop->client->keyring);
    return NULL;
}

static void loop_free(floe_s3_loop *loop) {
    floe_close(loop->epoll);
    floe_close(loop->wake);
    free(loop);
}

floe_status floe_s3_loop_start(floe_s3_client *client, floe_s3_loop **out, floe_error *err) {
    floe_s3_loop *loop = malloc(sizeof *loop);
    if (!loop) return floe_no_memory(err);
    *loop = (floe_s3_loop){.client = client,
                           .epoll = epoll_create1(EPOLL_CLOEXEC),
                           .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                           .curl_due_us = NEVER,
                           .sweep_due_us = NEVER};
    TAILQ_INIT(&loop->ready);
    TAILQ_INIT(&loop->active);
    TAILQ_INIT(&loop->resting);
    struct epoll_event event = {EPOLLIN, {.fd = loop->wake}};
    bool failed =
        loop->epoll < 0 || loop->wake < 0 || epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->wake, &event);
    int failure = failed ? errno : floe_thread_start(&loop->thread, run, loop);
    if (failure) {
        loop_free(loop);
        return floe_fail_errno(err, failure, "cannot start the thread for S3 transfers");
    }
    *out = loop;
    return FLOE_OK;
}

void floe_s3_loop_wake(floe_s3_loop *loop) { eventfd_write(loop->wake, 1); }

void floe_s3_loop_join(floe_s3_loop *loop) {
    floe_s3_loop_wake(loop);
    pthread_join(loop->thread, NULL);
    loop_free(loop);
}
