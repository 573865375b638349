/* Opens folders below a root without following a symbolic link, at any depth and with one descriptor. */
#ifndef FLOE_OS_DESCENT_H
#define FLOE_OS_DESCENT_H

#include <floeberg/base.h>

typedef struct {
    int root;   /* borrowed */
    int fd;     /* the folder at `path`, for *at calls */
    char *path; /* its first `length` bytes: none for the root, and else up to a slash */
    size_t length;
    bool follows_links; /* lifts the rule. No folder is made then */
} floe_descent;

static inline floe_descent floe_descent_from(int root) { return (floe_descent){.root = root, .fd = root}; }
void floe_descent_release(floe_descent *descent);

/* Moves to the folder that holds `path`: all of it up to its last slash. No part of that is empty, `.` or
 * `..`. With `create`, missing folders are made.
 *
 * Returns an errno value, which is ELOOP for a link, or 0. `*reached` is then the length of the start of
 * `path` that could not be entered, or else where the last name in `path` starts. */
int floe_descent_enter(floe_descent *descent, floe_view path, bool create, size_t *reached);

#endif
