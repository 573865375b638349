/* Sets libcurl up, only once a request needs it. */
#include "io/http/libcurl.h"

#include "util/buf.h"

#include <openssl/crypto.h>

#include <assert.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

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
    pthread_atfork(before_fork, floe_http_libraries_leave, open_gate);
}

void floe_http_libraries_watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
}

void floe_http_libraries_enter(void) { pthread_rwlock_rdlock(&gate); }

void floe_http_libraries_leave(void) { pthread_rwlock_unlock(&gate); }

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

CURLM *floe_http_multi(void) {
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

static bool choose_authorities(CURL *easy, const floe_http_options *options) {
    const char *bundle = options->ca_bundle ? options->ca_bundle : system_bundle,
               *folder = options->ca_folder;
    if (bundle && curl_easy_setopt(easy, CURLOPT_CAINFO, bundle)) return false;
    /* Only without a folder does curl parse the bundle once, rather than for each connection. */
    return !(bundle || folder) || curl_easy_setopt(easy, CURLOPT_CAPATH, folder) != CURLE_OUT_OF_MEMORY;
}

void floe_http_headers_add(floe_http_headers *headers, const char *name, const char *value) {
    assert(headers->count < FLOE_COUNT(headers->items));
    headers->items[headers->count++] = (floe_http_header){name, value};
}

static bool list_headers(const floe_http_headers *headers, struct curl_slist **lines) {
    floe_buf line = {0};
    bool listed = true;
    for (const floe_http_header *h = headers->items; listed && h < headers->items + headers->count; h++) {
        floe_buf_clear(&line);
        floe_buf_printf(&line, "%s:%s%s", h->name, *h->value ? " " : "", h->value);
        struct curl_slist *longer = line.failed ? NULL : curl_slist_append(*lines, floe_buf_string(&line));
        if ((listed = longer)) *lines = longer;
    }
    floe_buf_release(&line);
    return listed;
}

bool floe_http_handle_open(floe_http_handle *handle, const floe_http_options *options, const char *method,
                           const char *url, const floe_http_headers *headers) {
    CURL *easy = handle->easy = curl_easy_init();
    if (!easy || !list_headers(headers, &handle->headers)) return false;
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, handle->detail);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, handle->headers);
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
    return !curl_easy_setopt(easy, CURLOPT_URL, url) &&
           !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method) &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, "floeberg/" FLOE_VERSION) &&
           (strncmp(url, "https:", 6) || choose_authorities(easy, options));
}

void floe_http_handle_close(floe_http_handle *handle) {
    curl_easy_cleanup(handle->easy);
    curl_slist_free_all(handle->headers);
    handle->easy = NULL;
    handle->headers = NULL;
}
