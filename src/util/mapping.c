/* Keeps a list of the mappings for the SIGBUS handler. Its nodes are reused, never freed. */
#include "util/mapping.h"

#include "util/error.h"
#include "util/file.h"
#include "util/lock.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A process may have 65,530 mappings by default, and most of them are not ours to use. */
enum { MOST_MAPPINGS = 16384, PASSED_ON = 0x666c6f65 };

static _Atomic(floe_mapping *) all;
static floe_mapping *unused;
static size_t node_count;
static floe_lock lock;
static struct sigaction previous;
static atomic_uint watched_generation;

bool floe_mapping_blank(floe_mapping *m) {
    m->broken = true;
    return mmap((void *)m->start, m->length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
           MAP_FAILED;
}

static bool absorb(const uint8_t *address) {
    for (floe_mapping *m = all; m; m = m->next) {
        const uint8_t *start = m->start;
        size_t length = m->length;
        if (!start || (uintptr_t)address - (uintptr_t)start >= length || start != m->start) continue;
        return floe_mapping_blank(m);
    }
    return false;
}

/* The handler that we pass a signal on to may have ours before it, and pass it back: by a call, which the
 * mark shows, or by raising it again. */
static bool comes_back(siginfo_t *info) {
    static atomic_bool passed_on;
    bool back = info->si_errno == PASSED_ON || (info->si_code <= 0 && passed_on);
    passed_on = true;
    info->si_errno = PASSED_ON;
    return back;
}

static void on_bus_error(int number, siginfo_t *info, void *context) {
    int saved = errno;
    bool ours = info->si_code > 0 && absorb(info->si_addr);
    errno = saved;
    if (ours) return;
    if (comes_back(info) || previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(number, info, context);
    } else {
        previous.sa_handler(number);
    }
}

static void set_up_lock(void) { floe_lock_init(&lock); }

/* Programs and test runners put their own handlers in place at any time. */
static void watch(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_lock);
    struct sigaction now, action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    floe_lock_enter(&lock);
    if (!sigaction(SIGBUS, NULL, &now) && now.sa_sigaction != on_bus_error)
        sigaction(SIGBUS, &action, &previous);
    watched_generation = floe_fork_generation();
    floe_lock_leave(&lock);
}

void floe_mappings_rewatch(void) {
    if (all && watched_generation != floe_fork_generation()) watch();
}

static floe_mapping *take_node(void) {
    watch();
    floe_lock_enter(&lock);
    floe_mapping *m = unused;
    if (m) {
        unused = m->next_free;
    } else if (node_count < MOST_MAPPINGS && (m = calloc(1, sizeof *m))) {
        node_count++;
        m->next = all;
        all = m;
    }
    floe_lock_leave(&lock);
    return m;
}

floe_mapping *floe_mapping_open(int fd) {
    struct stat st;
    bool fits = fd >= 0 && !fstat(fd, &st) && S_ISREG(st.st_mode) && st.st_size > 0 &&
                (uint64_t)st.st_size < SIZE_MAX / 64; /* spares a 32-bit address space */
    void *data = fits ? mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    floe_close(fd);
    if (data == MAP_FAILED) return NULL;
    floe_mapping *m = take_node();
    if (!m) {
        munmap(data, (size_t)st.st_size);
        return NULL;
    }
    m->bytes = (floe_view){data, (size_t)st.st_size};
    m->broken = false;
    m->length = m->bytes.len;
    m->start = data;
    return m;
}

void floe_mapping_close(floe_mapping *m) {
    if (!m) return;
    m->start = NULL;
    munmap((void *)m->bytes.data, m->bytes.len);
    floe_lock_enter(&lock);
    m->next_free = unused;
    unused = m;
    floe_lock_leave(&lock);
}

floe_status floe_scratch_check(const floe_mapping *mapping, floe_error *err) {
    if (!mapping || floe_mapping_intact(mapping)) return FLOE_OK;
    return floe_fail(err, FLOE_IO, "cannot read a temporary file");
}
