/* A TCP proxy on loopback that makes a near HTTP server seem far, and counts what passes.
 *
 *     delay_proxy SERVER_PORT DELAY_MS MB_PER_SECOND COUNTERS_FILE
 *
 * It prints its port, and runs until its standard input ends. Each time a client speaks after the server, it
 * is held for DELAY_MS: one round trip. MB_PER_SECOND, unless 0, caps each connection. COUNTERS_FILE holds
 * two 64-bit numbers, the requests and the bytes. Bytes move by splice, so the proxy leaves the processor to
 * the programs being measured. */
#include "measure.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CLIENT, SERVER, PIECE_BYTES = 256 << 10, NS_PER_SECOND = 1000000000 };

static uint64_t server_port, delay_ms, mb_per_second;
static struct { _Atomic uint64_t requests, bytes; } * counters;

typedef struct {
    int sockets[2], pipe[2];
    int last_speaker;
    uint64_t free_at_ns; /* when the bytes so far would have passed a capped link */
} connection;

static uint64_t now_ns(void) { return clock_ns(CLOCK_MONOTONIC); }

static void sleep_until(uint64_t ns) {
    struct timespec until = {(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
}

static struct sockaddr_in loopback(uint64_t port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* A body that follows "100 Continue" costs a round trip, but is no new request. */
static bool starts_request(const char *head) {
    static const char *const methods[] = {"GET /", "PUT /", "HEAD /", "POST /", "DELETE /"};
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++)
        if (!strncmp(head, methods[i], strlen(methods[i]))) return true;
    return false;
}

static bool hold_client(const connection *c) {
    char head[9] = "";
    if (recv(c->sockets[CLIENT], head, sizeof head - 1, MSG_PEEK) <= 0) return false;
    counters->requests += starts_request(head);
    sleep_until(now_ns() + delay_ms * 1000000);
    return true;
}

static bool pass_piece(connection *c, int from) {
    if (from != c->last_speaker) {
        if (from == CLIENT && !hold_client(c)) return false;
        c->last_speaker = from;
        c->free_at_ns = now_ns();
    }
    ssize_t left = splice(c->sockets[from], NULL, c->pipe[1], NULL, PIECE_BYTES, 0);
    if (left <= 0) return false;
    counters->bytes += (uint64_t)left;
    if (mb_per_second) sleep_until(c->free_at_ns += (uint64_t)left * 1000 / mb_per_second);
    for (ssize_t sent = 0; left; left -= sent)
        if ((sent = splice(c->pipe[0], NULL, c->sockets[!from], NULL, (size_t)left, 0)) <= 0) return false;
    return true;
}

static void *serve(void *argument) {
    connection *c = argument;
    struct sockaddr_in server = loopback(server_port);
    struct pollfd watched[2];
    c->sockets[SERVER] = socket(AF_INET, SOCK_STREAM, 0);
    expect(!connect(c->sockets[SERVER], (struct sockaddr *)&server, sizeof server) && !pipe(c->pipe),
           "cannot connect to the server");
    fcntl(c->pipe[0], F_SETPIPE_SZ, PIECE_BYTES);
    for (int side = CLIENT; side <= SERVER; side++) {
        setsockopt(c->sockets[side], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        watched[side] = (struct pollfd){.fd = c->sockets[side], .events = POLLIN};
    }
    while (poll(watched, 2, -1) > 0 && pass_piece(c, watched[SERVER].revents ? SERVER : CLIENT)) continue;
    for (int side = CLIENT; side <= SERVER; side++) {
        close(c->sockets[side]);
        close(c->pipe[side]);
    }
    free(c);
    return NULL;
}

static void accept_client(int listener) {
    connection *c = malloc(sizeof *c);
    expect(c, "out of memory");
    *c = (connection){.sockets = {accept(listener, NULL, NULL)}, .last_speaker = SERVER};
    expect(c->sockets[CLIENT] >= 0, "cannot accept a client");
    pthread_t thread;
    expect(!pthread_create(&thread, NULL, serve, c), "cannot start a thread");
    pthread_detach(thread);
}

int main(int count, char **words) {
    expect(count == 5, "usage: delay_proxy SERVER_PORT DELAY_MS MB_PER_SECOND COUNTERS_FILE");
    server_port = number_argument(words[1]);
    delay_ms = number_argument(words[2]);
    mb_per_second = number_argument(words[3]);
    int file = open(words[4], O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    expect(file >= 0 && !ftruncate(file, sizeof *counters), "cannot write the counters");
    counters = mmap(NULL, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    expect(counters != MAP_FAILED, "cannot map the counters");
    signal(SIGPIPE, SIG_IGN);

    struct sockaddr_in address = loopback(0);
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    expect(!bind(listener, (struct sockaddr *)&address, length) && !listen(listener, SOMAXCONN) &&
               !getsockname(listener, (struct sockaddr *)&address, &length),
           "cannot listen");
    printf("%u\n", ntohs(address.sin_port));
    fflush(stdout);

    struct pollfd watched[] = {{.fd = listener, .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}};
    while (poll(watched, 2, -1) > 0 && !watched[1].revents) accept_client(listener);
    return 0;
}
