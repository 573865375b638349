/* A FUSE session and its threads. They are not libfuse's, whose number can be set only in some releases: it
 * takes many to hide the round trips to S3. */
#include "server.h"

#include "../process.h"
#include "../report.h"
#include "file_system.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { THREADS = 64, WAKE_SIGNAL = SIGURG, WAKE_AGAIN_US = 1000 };

typedef struct {
    struct fuse_session *session;
    int ended; /* an eventfd, which a thread sets as it leaves */
    atomic_bool stopping;
    atomic_int running, failure;
    pthread_t threads[THREADS];
    size_t started;
} server;

__attribute__((format(printf, 2, 0))) static void report_for_libfuse(enum fuse_log_level level,
                                                                     const char *format, va_list args) {
    (void)level;
    char line[512];
    vsnprintf(line, sizeof line, format, args);
    cli_report("%.*s", (int)strcspn(line, "\n"), line);
}

static void *work(void *opaque) {
    server *s = opaque;
    struct fuse_buf request = {0};
    while (!s->stopping) {
        int result = cli_fuse.session_receive_buf(s->session, &request);
        if (result == -EINTR) continue;
        if (result < 0) s->failure = -result;
        if (result <= 0) break;
        cli_fuse.session_process_buf(s->session, &request);
    }
    free(request.mem);
    eventfd_write(s->ended, 1);
    s->running--;
    return NULL;
}

static void do_nothing(int signal) { (void)signal; }

static floe_status start_threads(server *s, floe_error *err) {
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    int failure = 0;
    while (s->started < THREADS && !(failure = pthread_create(&s->threads[s->started], NULL, work, s))) {
        s->started++;
        s->running++;
    }
    return s->started ? FLOE_OK
                      : floe_error_set(err, FLOE_IO, "cannot start a thread: %s", strerror(failure));
}

/* A thread that is just about to wait for the kernel misses the signal, so it is sent until all have left. */
static void stop_threads(server *s) {
    for (s->stopping = true; s->running; usleep(WAKE_AGAIN_US))
        for (size_t i = 0; i < s->started; i++) pthread_kill(s->threads[i], WAKE_SIGNAL);
    for (size_t i = 0; i < s->started; i++) pthread_join(s->threads[i], NULL);
}

static floe_status run_threads(server *s, const cli_serve_options *options, floe_error *err) {
    sigset_t stops, usual;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stops, &usual);
    floe_status status = start_threads(s, err);
    if (!status) status = options->ready(options->context, err);
    struct pollfd ended = {.fd = s->ended, .events = POLLIN};
    while (!status && !cli_stop_signal() && !ended.revents) ppoll(&ended, 1, NULL, &usual);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    stop_threads(s);
    if (status || !s->failure) return status;
    return floe_error_set(err, FLOE_IO, "cannot read the kernel's requests: %s", strerror(s->failure));
}

/* In the list of options, a backslash keeps a comma in a value. */
static char *mount_options(const char *location, bool allow_other) {
    static const char others[] = "allow_other,default_permissions,",
                      fixed[] = "-oro,nosuid,nodev,noatime,subtype=floeberg,";
    char *text = malloc(sizeof fixed + sizeof others + sizeof "fsname=" + 2 * strlen(location));
    if (!text) return NULL;
    char *end = stpcpy(stpcpy(stpcpy(text, fixed), allow_other ? others : ""), "fsname=");
    for (; *location; *end++ = *location++)
        if (*location == ',' || *location == '\\') *end++ = '\\';
    *end = 0;
    return text;
}

static floe_status mount_and_run(cli_file_system *system, const cli_serve_options *options, floe_error *err) {
    char name[] = "floeberg",
         *words[] = {name, mount_options(floe_store_location(system->store), options->allow_other), NULL};
    if (!words[1]) return cli_no_memory(err);
    struct fuse_args args = FUSE_ARGS_INIT(2, words);
    server s = {.session = cli_fuse.session_new(&args, &cli_operations, sizeof cli_operations, system),
                .ended = eventfd(0, EFD_CLOEXEC)};
    floe_status status;
    if (s.session && s.ended >= 0 && !cli_fuse.session_mount(s.session, options->folder)) {
        status = run_threads(&s, options, err);
        cli_fuse.session_unmount(s.session);
    } else {
        status = floe_error_set(err, FLOE_IO,
                                "cannot mount on '%.500s': that needs access to /dev/fuse and, "
                                "for anyone but root, the program fusermount3",
                                options->folder);
    }
    if (s.session) cli_fuse.session_destroy(s.session);
    if (s.ended >= 0) close(s.ended);
    cli_fuse.opt_free_args(&args);
    free(words[1]);
    return status;
}

floe_status cli_serve(floe_store *store, const cli_serve_options *options, floe_error *err) {
    CLI_TRY(cli_fuse_load(err));
    cli_fuse.set_log_func(report_for_libfuse);
    cli_file_system system;
    floe_status s = cli_file_system_init(&system, store, options->shown, err);
    cli_progress_end();
    if (!s) s = mount_and_run(&system, options, err);
    cli_file_system_release(&system);
    return s;
}
