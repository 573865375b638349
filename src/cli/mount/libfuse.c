/* Loads libfuse. */
#include "libfuse.h"

#include <dlfcn.h>
#include <string.h>

cli_fuse_calls cli_fuse;

static bool find(void *library, const char *name, void *member) {
    void *function = dlsym(library, name);
    memcpy(member, &function, sizeof function);
    return function;
}

floe_status cli_fuse_load(floe_error *err) {
    /* Release 3.17 took a new name, but kept all that is used here. */
    void *library = dlopen("libfuse3.so.4", RTLD_NOW);
    if (!library) library = dlopen("libfuse3.so.3", RTLD_NOW);
#define FIND(name) &&find(library, "fuse_" #name, (void *)&cli_fuse.name)
    if (library FIND(session_new) CLI_FUSE_CALLS(FIND)) return FLOE_OK;
    return floe_error_set(err, FLOE_UNSUPPORTED, "mount needs libfuse 3.10 or later; install fuse3 (%.300s)",
                          dlerror());
}
