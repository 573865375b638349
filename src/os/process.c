/* Starts a program with posix_spawn, and names this one's user. */
#include "os/process.h"

#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int spawn(char *const *words, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    /* Standard input may be the data that this program is storing. */
    if (!failure && !isatty(STDIN_FILENO))
        failure = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!failure) failure = posix_spawnp(child, words[0], &actions, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

int floe_process_start(char *const *words, pid_t *child, int *output) {
    int ends[2] = {-1, -1};
    int failure = pipe2(ends, O_CLOEXEC) || fcntl(ends[0], F_SETFL, O_NONBLOCK) ? errno : 0;
    if (!failure) failure = spawn(words, ends[1], child);
    floe_close(ends[1]);
    *output = ends[0];
    return failure;
}

bool floe_login_name(char *out, size_t size) {
    struct passwd entry, *found;
    char room[4096];
    const char *name = getenv("LOGNAME");
    if (!name || !*name) name = getenv("USER");
    if ((!name || !*name) && !getpwuid_r(geteuid(), &entry, room, sizeof room, &found) && found)
        name = found->pw_name;
    return name && *name && (size_t)snprintf(out, size, "%s", name) < size;
}
