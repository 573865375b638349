/* Counts the files that the library keeps open. */
#include "os/descriptors.h"

#include "util/bytes.h"
#include "util/file.h"

#include <stdatomic.h>
#include <sys/resource.h>

/* Half of what select() can name. With more packs than that, the disk costs more than opening them does. */
enum { MOST_KEPT = 512 };

static atomic_uint kept;

bool floe_descriptor_reserve(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit)) return false;
    if (kept++ < floe_min(limit.rlim_cur / 4, MOST_KEPT)) return true;
    kept--;
    return false;
}

void floe_descriptor_release(int fd) {
    floe_close(fd);
    kept--;
}
