/* libfuse, loaded on demand, so that the command starts where it is not installed. */
#ifndef CLI_MOUNT_LIBFUSE_H
#define CLI_MOUNT_LIBFUSE_H

#define FUSE_USE_VERSION 31

#include <floeberg/base.h>
#include <fuse_lowlevel.h>

#define CLI_FUSE_CALLS(each)                                                                                 \
    each(add_direntry) each(add_direntry_plus) each(opt_free_args) each(reply_attr) each(reply_buf)          \
        each(reply_entry) each(reply_err) each(reply_open) each(reply_readlink) each(reply_statfs)           \
            each(req_userdata) each(session_destroy) each(session_mount) each(session_process_buf)           \
                each(session_receive_buf) each(session_unmount) each(set_log_func)

/* Each member is the function of that name with "fuse_" before it. */
typedef struct {
#define CLI_FUSE_MEMBER(name) __typeof__(fuse_##name) *(name);
    CLI_FUSE_CALLS(CLI_FUSE_MEMBER)
    /* Later headers make this name a macro. */
    struct fuse_session *(*session_new)(struct fuse_args *args, const struct fuse_lowlevel_ops *ops,
                                        size_t ops_size, void *context);
} cli_fuse_calls;

extern cli_fuse_calls cli_fuse;

floe_status cli_fuse_load(floe_error *err);

#endif
