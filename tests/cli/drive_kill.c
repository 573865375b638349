/* drive_kill N PROGRAM ARGUMENT...: runs a program, and kills it just before its Nth system call that changes
 * a file or a folder, on whichever thread. With 0 it runs to its end. Then this prints the number of such
 * calls, and the program's exit status or minus its signal. The program's own output is dropped. */
#include "support/check.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_AT(name) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF)

static struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                     STOP_AT(write),
                                     STOP_AT(writev),
                                     STOP_AT(pwrite64),
                                     STOP_AT(pwritev),
                                     STOP_AT(ftruncate),
                                     STOP_AT(fsync),
                                     STOP_AT(fdatasync),
                                     STOP_AT(linkat),
                                     STOP_AT(renameat2),
                                     STOP_AT(unlinkat),
                                     STOP_AT(mkdirat),
#ifdef SYS_renameat
                                     STOP_AT(renameat),
#endif
#ifdef SYS_link
                                     STOP_AT(link),
                                     STOP_AT(rename),
                                     STOP_AT(unlink),
                                     STOP_AT(mkdir),
                                     STOP_AT(rmdir),
#endif
                                     BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};

static int listener;
static pid_t child;

/* On a thread of its own, since the filter holds for the thread that sets it, and for its children. */
static void *start(void *command) {
    struct sock_fprog filter = {FLOE_COUNT(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return NULL;
    listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    if (listener < 0 || (child = fork())) return NULL;
    if (dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO) >= 0) execv(*(char **)command, command);
    _exit(127);
}

int main(int argc, char **argv) {
    pthread_t starter;
    require(argc > 2 && !pthread_create(&starter, NULL, start, argv + 2) && !pthread_join(starter, NULL));
    require(child > 0);
    long fatal = strtol(argv[1], NULL, 10), count = 0;
    struct pollfd events[] = {{listener, POLLIN, 0}, {(int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0}};
    require(events[1].fd >= 0);
    while (poll(events, FLOE_COUNT(events), -1) > 0 && events[0].revents & POLLIN) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) {
            require(errno == ENOENT); /* its thread has ended meanwhile */
        } else if (++count == fatal) {
            require(!kill(child, SIGKILL));
            break;
        } else {
            struct seccomp_notif_resp go_on = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
            require(!ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on) || errno == ENOENT);
        }
    }
    int status;
    require(waitpid(child, &status, 0) == child);
    printf("%ld %d\n", count, WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
    return 0;
}
