/* The parts of the local backend. */
#ifndef FLOE_IO_LOCAL_LOCAL_H
#define FLOE_IO_LOCAL_LOCAL_H

#include "io/backend.h"

typedef struct {
    bool durable;
    atomic_bool root_seen; /* once it has existed, a write does not make it again */
    char root[];
} floe_local;

/* Without `durable` the folder is a cache. Nothing is synced, so a power cut may lose or damage files. New
 * files and folders are private to the user, and a folder goes with its last file. Listings skip folders that
 * belong to someone else, and show unfinished objects, so that what a crash left can be removed. */
floe_status floe_local_open(const char *folder, bool durable, floe_backend **out, floe_error *err);

/* The path of an object or a prefix, which the caller frees. Outside a cache, it is FLOE_DENIED if a folder
 * on the way is a symbolic link: that leads out of the root, and listings would miss what lies behind it. */
floe_status floe_local_path(const floe_local *local, const char *name, char **out, floe_error *err);
floe_status floe_local_refuse_link(const char *path, floe_error *err);

/* An unfinished object is "<prefix><16 hex digits>", in the folder that it is meant for. */
#define FLOE_LOCAL_PARTIAL_PREFIX ".floeberg-partial-"
/* Whether a path's last part starts that way. */
bool floe_local_is_partial(const char *path);

floe_status floe_local_create(void *self, const char *name, unsigned flags, void **upload, floe_error *err);
floe_status floe_local_upload_write(void *upload, floe_view bytes, floe_error *err);
floe_status floe_local_upload_finish(void *upload, floe_error *err);
void floe_local_upload_free(void *upload);
floe_status floe_local_now(void *self, int64_t *now_us, floe_error *err);

floe_status floe_local_list(void *self, const floe_list_options *options, floe_object_visitor visit,
                            void *context, floe_error *err);
floe_status floe_local_list_remnants(void *self, floe_remnant_kind kind, floe_remnant_visitor visit,
                                     void *context, floe_error *err);

#endif
