/* The process itself: its descriptors, limits and signals. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

static atomic_int stop_signal;

/* A closed standard descriptor would go to the next file that is opened, and output would land in the store.
 * Its stand-in is open the wrong way round, so that using it still fails. */
static void occupy_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            _exit(1);
}

static void raise_descriptor_limit(void) {
    enum { PLENTY = 65536 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= PLENTY) return;
    limit.rlim_cur = limit.rlim_max < PLENTY ? limit.rlim_max : PLENTY;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* Without SA_RESTART, so that a blocked read or write returns. A signal that nohup ignores stays ignored. */
static void stop_on(int signal, int flags) {
    struct sigaction action = {.sa_handler = cli_stop, .sa_flags = flags}, before;
    if (!sigaction(signal, NULL, &before) && before.sa_handler != SIG_IGN) sigaction(signal, &action, NULL);
}

void cli_process_prepare(void) {
    occupy_standard_descriptors();
    raise_descriptor_limit();
    /* Both become errors of the write in question, so that partial objects are cleaned up. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    stop_on(SIGINT, (int)SA_RESETHAND); /* a second Ctrl-C does not wait */
    stop_on(SIGTERM, 0);
    stop_on(SIGHUP, 0);
}

void cli_stop(int signal) {
    int none = 0;
    atomic_compare_exchange_strong(&stop_signal, &none, signal);
}

int cli_stop_signal(void) { return atomic_load_explicit(&stop_signal, memory_order_relaxed); }

bool cli_is_stopping(void *unused) {
    (void)unused;
    return cli_stop_signal();
}

floe_status cli_check_stop(floe_error *err) {
    return cli_stop_signal() ? floe_error_set(err, FLOE_INTERRUPTED, "interrupted") : FLOE_OK;
}

void cli_obey_stop(void) {
    int number = cli_stop_signal();
    if (!number) return;
    signal(number, SIG_DFL);
    raise(number);
}

bool cli_may_retry(int descriptor, short poll_events) {
    if (errno == EAGAIN)
        poll(&(struct pollfd){.fd = descriptor, .events = poll_events}, 1, -1);
    else if (errno != EINTR)
        return false;
    return !cli_stop_signal();
}
