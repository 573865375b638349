/* Counts the files that the library keeps open. */
#include "os/descriptors.h"

#include "os/file.h"

#include <stdatomic.h>
#include <sys/resource.h>

/* Half of what select() can name. With more packs than that, the disk costs more than opening them does. */
enum { MOST_KEPT = 512 };

static atomic_uint kept;

unsigned floe_descriptor_share(unsigned most) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur / 4 > most ? most
                                                                         : (unsigned)(limit.rlim_cur / 4);
}

bool floe_descriptor_reserve(void) {
    if (kept++ < floe_descriptor_share(MOST_KEPT)) return true;
    kept--;
    return false;
}

void floe_descriptor_release(int fd) {
    floe_close(fd);
    kept--;
}
