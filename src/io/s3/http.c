/* Sets libcurl up, only once a request needs it. */
#include "io/s3/http.h"

#include "util/world.h"

#include <openssl/crypto.h>

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CALL_REPLY_LIMIT = FLOE_MIB, STOP_POLL_MS = 50 };

/* ---- Fork ---- */

static pthread_rwlock_t gate;

static void open_gate(void) {
    pthread_rwlockattr_t kind;
    pthread_rwlockattr_init(&kind);
    /* Busy threads must not keep a fork waiting. */
    pthread_rwlockattr_setkind_np(&kind, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&gate, &kind);
    pthread_rwlockattr_destroy(&kind);
}

static void before_fork(void) { pthread_rwlock_wrlock(&gate); }

/* Registered after the handlers of floe_lock, so a fork takes the gate first. */
static void watch_forks(void) {
    open_gate();
    pthread_atfork(before_fork, floe_s3_libraries_leave, open_gate);
}

void floe_s3_libraries_watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
}

void floe_s3_libraries_enter(void) { pthread_rwlock_rdlock(&gate); }

void floe_s3_libraries_leave(void) { pthread_rwlock_unlock(&gate); }

/* ---- Handles ---- */

static const char *system_bundle;

static void start_libraries(void) {
    /* A program may exit while requests are under way, and then must not free what they use. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    /* The path that was built into libcurl may be that of another distribution. */
    static const char *const places[] = {
        "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    for (size_t i = 0; !system_bundle && i < FLOE_COUNT(places); i++)
        if (!access(places[i], R_OK)) system_bundle = places[i];
}

CURLM *floe_s3_http_multi(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libraries);
    return curl_multi_init();
}

static curl_socket_t open_socket(void *unused, curlsocktype purpose, struct curl_sockaddr *address) {
    (void)unused, (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* A forked child holds a copy of the socket, which would keep the connection open after a mere close. */
static int close_socket(void *unused, curl_socket_t fd) {
    (void)unused;
    shutdown(fd, SHUT_RDWR);
    return close(fd);
}

static bool choose_authorities(CURL *easy, const floe_s3_settings *settings) {
    const char *bundle = floe_s3_setting(settings, "AWS_CA_BUNDLE", "ca_bundle");
    const char *folder = bundle ? NULL : floe_s3_variable(settings, "SSL_CERT_DIR");
    if (!bundle) bundle = floe_s3_either(floe_s3_variable(settings, "SSL_CERT_FILE"), system_bundle);
    if (bundle && curl_easy_setopt(easy, CURLOPT_CAINFO, bundle)) return false;
    /* Only without a folder does curl parse the bundle once, rather than for each connection. */
    return !(bundle || folder) || curl_easy_setopt(easy, CURLOPT_CAPATH, folder) != CURLE_OUT_OF_MEMORY;
}

CURL *floe_s3_http_handle(const floe_s3_settings *settings, const char *url, struct curl_slist *headers,
                          char detail[CURL_ERROR_SIZE]) {
    CURL *easy = curl_easy_init();
    if (!easy) return NULL;
    *detail = 0;
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    /* Servers limit each connection's bandwidth, so requests must not share one. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Giving up on a request must not wait for a name server. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    if (!curl_easy_setopt(easy, CURLOPT_URL, url) &&
        !curl_easy_setopt(easy, CURLOPT_USERAGENT, "floeberg/" FLOE_VERSION) &&
        (strncmp(url, "https:", 6) || choose_authorities(easy, settings)))
        return easy;
    curl_easy_cleanup(easy);
    return NULL;
}

/* ---- Blocking requests ---- */

static size_t on_header(char *line, size_t one, size_t length, void *reply) {
    (void)one;
    floe_s3_reply_header(reply, floe_view_at(line, length));
    return length;
}

static size_t on_body(char *bytes, size_t one, size_t length, void *context) {
    (void)one;
    floe_buf *body = &((floe_s3_reply *)context)->body;
    floe_buf_append(body, bytes, length);
    return body->failed || body->len > CALL_REPLY_LIMIT ? 0 : length;
}

static bool describe_call(CURL *easy, const floe_s3_call *call, floe_s3_reply *reply) {
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, reply);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, call->timeout_ms);
    if (call->body) curl_easy_setopt(easy, CURLOPT_POSTFIELDS, call->body);
    return !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method) &&
           !(call->direct && curl_easy_setopt(easy, CURLOPT_PROXY, ""));
}

static CURLcode run_to_the_end(CURLM *multi, const atomic_bool *stop) {
    for (int running, left; !atomic_load(stop);) {
        if (curl_multi_perform(multi, &running)) return CURLE_OUT_OF_MEMORY;
        CURLMsg *message = curl_multi_info_read(multi, &left);
        if (message) return message->data.result;
        floe_s3_libraries_leave();
        curl_multi_poll(multi, NULL, 0, STOP_POLL_MS, NULL);
        floe_s3_libraries_enter();
    }
    return CURLE_ABORTED_BY_CALLBACK;
}

static CURLcode call_once(const floe_s3_settings *settings, const floe_s3_call *call, floe_s3_reply *reply,
                          char detail[CURL_ERROR_SIZE]) {
    CURLcode code = CURLE_OUT_OF_MEMORY;
    floe_s3_reply_release(reply);
    floe_s3_libraries_enter();
    CURLM *multi = floe_s3_http_multi();
    CURL *easy = multi ? floe_s3_http_handle(settings, call->url, call->headers, detail) : NULL;
    if (easy && describe_call(easy, call, reply) && !curl_multi_add_handle(multi, easy)) {
        code = run_to_the_end(multi, call->stop);
        curl_multi_remove_handle(multi, easy);
    }
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
    floe_s3_libraries_leave();
    return code;
}

bool floe_s3_http_may_pass(const floe_s3_reply *reply) {
    /* STS gives these with status 400. */
    static const char *const codes[] = {"<Code>Throttling", "<Code>IDPCommunicationError"};
    floe_view body = floe_buf_view(&reply->body);
    for (size_t i = 0; reply->status == 400 && i < FLOE_COUNT(codes); i++)
        if (memmem(body.data, body.len, codes[i], strlen(codes[i]))) return true;
    return reply->status >= 500 || reply->status == 429;
}

floe_status floe_s3_http_call(const floe_s3_settings *settings, const floe_s3_call *call,
                              floe_s3_reply *reply, floe_error *err) {
    char detail[CURL_ERROR_SIZE] = "";
    for (unsigned attempt = 1;; attempt++) {
        CURLcode code = call_once(settings, call, reply, detail);
        if (reply->body.len > CALL_REPLY_LIMIT)
            return floe_fail(err, FLOE_IO, "the reply has over %d bytes", CALL_REPLY_LIMIT);
        bool last = attempt >= call->attempts || atomic_load(call->stop);
        if (!code && (last || !floe_s3_http_may_pass(reply))) return FLOE_OK;
        if (last) return floe_fail(err, FLOE_IO, "%s", *detail ? detail : curl_easy_strerror(code));
        floe_sleep_us(NULL, floe_backoff_us(NULL, attempt, 50000, 500000), NULL);
    }
}
