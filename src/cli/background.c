/* Goes to the background. */
#include "background.h"

#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int to_parent = -1;

static floe_status failure(floe_error *err) {
    return floe_error_set(err, FLOE_IO, "cannot go to the background: %s", strerror(errno));
}

static _Noreturn void stand_by(pid_t child, int from_child) {
    char ready;
    ssize_t got;
    while ((got = read(from_child, &ready, 1)) < 0 && errno == EINTR) kill(child, SIGTERM);
    if (got == 1 && !cli_stop_signal()) _exit(0);
    if (got == 1) kill(child, SIGTERM);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    if (WIFSIGNALED(status)) cli_stop(WTERMSIG(status));
    cli_obey_stop();
    _exit(WEXITSTATUS(status) ? WEXITSTATUS(status) : 1);
}

floe_status cli_background_begin(floe_error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) return failure(err);
    pid_t child = fork();
    if (child < 0) return failure(err);
    close(ends[child ? 1 : 0]);
    if (child) stand_by(child, ends[0]);
    to_parent = ends[1];
    return FLOE_OK;
}

floe_status cli_background_detach(floe_error *err) {
    struct stat facts;
    bool is_logged = !fstat(STDERR_FILENO, &facts) && S_ISREG(facts.st_mode);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0) return failure(err);
    setsid();
    for (int fd = STDIN_FILENO; fd <= (is_logged ? STDOUT_FILENO : STDERR_FILENO); fd++) dup2(nothing, fd);
    close(nothing);
    floe_status s = write(to_parent, "", 1) == 1 ? FLOE_OK : failure(err);
    close(to_parent);
    return s;
}
