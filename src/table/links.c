/* Follows symbolic links. A link's target is its content, and so costs a read. Many paths are therefore
 * walked side by side: each goes on to its next link, and the targets of those are read as one batch. */
#include "table/links.h"

#include "content/content.h"
#include "pack/path.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_LINKS = 40 /* on one path, as in Linux */, WALKS_AT_ONCE = 4096 };

typedef struct {
    floe_entry *entry;
    floe_buf passed; /* has no link, `.` or `..`, except that it ends in the link where the walk waits */
    floe_buf ahead;  /* what is left of the path, from `at` on */
    size_t at;
    floe_buf target; /* of that link */
    unsigned links;
} walk;

typedef enum { AT_FILE, AT_LINK, NOWHERE } stop;

floe_status floe_link_find_above(floe_finder *finder, floe_view path, floe_entry *out, bool *found,
                                 floe_error *err) {
    *found = false;
    for (size_t end = 1; !*found && end < path.len; end++)
        if (path.data[end] == '/')
            FLOE_TRY(floe_finder_find(finder, (floe_view){path.data, end}, out, found, err));
    *found = *found && S_ISLNK(out->mode);
    return FLOE_OK;
}

static void drop_last_part(floe_buf *path) {
    const uint8_t *slash = memrchr(path->data, '/', path->len);
    path->len = slash ? (size_t)(slash - path->data) : 0;
}

/* `*met` is the file or the link at which the walk stops. */
static floe_status walk_on(floe_finder *finder, walk *w, floe_entry *met, stop *out, floe_error *err) {
    *out = NOWHERE;
    FLOE_TRY(floe_buf_status(&w->ahead, err));
    for (floe_view ahead = floe_buf_view(&w->ahead); w->at < ahead.len;) {
        floe_view part = floe_view_from(ahead, w->at);
        const uint8_t *slash = memchr(part.data, '/', part.len);
        if (slash) part.len = (size_t)(slash - part.data);
        w->at += part.len ? part.len : 1;
        if (!part.len || floe_view_equal(part, floe_view_of("."))) continue;
        if (floe_view_equal(part, floe_view_of(".."))) {
            if (!w->passed.len) return FLOE_OK;
            drop_last_part(&w->passed);
            continue;
        }
        if (w->passed.len) floe_buf_byte(&w->passed, '/');
        floe_buf_view_append(&w->passed, part);
        FLOE_TRY(floe_buf_status(&w->passed, err));
        if (w->passed.len > FLOE_MAX_PATH) return FLOE_OK;
        bool found;
        FLOE_TRY(floe_finder_find(finder, floe_buf_view(&w->passed), met, &found, err));
        if (!found) continue;
        met->path = floe_buf_string(&w->passed);
        if (!S_ISLNK(met->mode))
            *out = slash ? NOWHERE : AT_FILE;
        else if (met->size && met->size < PATH_MAX && ++w->links <= MOST_LINKS)
            *out = AT_LINK;
        break;
    }
    return FLOE_OK;
}

/* Puts the target that was read in the place of its link. */
static void turn(walk *w) {
    floe_buf ahead = {0};
    /* A target from the root of the machine leaves the store, as one `..` too many does. */
    bool leaves = w->target.data[0] == '/';
    drop_last_part(&w->passed);
    if (!leaves) {
        floe_buf_view_append(&ahead, floe_buf_view(&w->target));
        floe_buf_view_append(&ahead, floe_view_from(floe_buf_view(&w->ahead), w->at));
    }
    floe_buf_release(&w->ahead);
    w->ahead = ahead;
    w->at = 0;
}

static floe_status refuse(const walk *w, floe_error *err) {
    const char *path = w->entry->path;
    if (w->links > MOST_LINKS)
        return floe_fail(err, FLOE_NOT_FOUND,
                         "%s leads through more than %d symbolic links, or round in a circle",
                         floe_quote(path), MOST_LINKS);
    return floe_fail(err, FLOE_NOT_FOUND, "%s leads to no stored file, by a symbolic link to %s",
                     floe_quote(path), floe_quote_view(floe_buf_view(&w->target)));
}

static floe_status finish_walks(floe_finder *finder, walk *walks, size_t count, bool may_dangle,
                                floe_error *err) {
    floe_entry *links = calloc(count, sizeof *links);
    void **targets = calloc(count, sizeof(void *));
    floe_status s = links && targets ? FLOE_OK : floe_no_memory(err);
    while (!s && count) {
        size_t waiting = 0;
        for (size_t i = 0; !s && i < count; i++) {
            walk w;
            stop where;
            floe_entry *met = &links[waiting];
            if ((s = walk_on(finder, &walks[i], met, &where, err))) break;
            if (where == NOWHERE && !may_dangle) s = refuse(&walks[i], err);
            if (where == AT_FILE) {
                met->path = walks[i].entry->path;
                *walks[i].entry = *met;
            }
            if (where != AT_LINK) continue;
            /* Those that go on gather at the front. */
            w = walks[i];
            floe_buf_clear(&w.target);
            if (!(targets[waiting] = floe_buf_extend(&w.target, (size_t)met->size))) s = floe_no_memory(err);
            walks[i] = walks[waiting];
            walks[waiting++] = w;
        }
        count = waiting;
        if (!s) s = floe_content_fill(floe_store_content(finder->store), links, count, targets, 0, err);
        for (size_t i = 0; !s && i < count; i++) turn(&walks[i]);
    }
    free(links);
    free((void *)targets);
    return s;
}

floe_status floe_links_follow(floe_finder *finder, floe_entry *entries, size_t count, bool may_dangle,
                              floe_error *err) {
    size_t left = 0;
    for (size_t i = 0; i < count; i++) left += S_ISLNK(entries[i].mode);
    floe_status s = FLOE_OK;
    for (size_t most; !s && (most = (size_t)floe_min(left, WALKS_AT_ONCE)); left -= most) {
        walk *walks = calloc(most, sizeof *walks);
        if (!walks) return floe_no_memory(err);
        for (size_t i = 0; i < most; entries++) {
            if (!S_ISLNK(entries->mode)) continue;
            walks[i].entry = entries;
            floe_buf_text(&walks[i++].ahead, entries->path);
        }
        s = finish_walks(finder, walks, most, may_dangle, err);
        for (size_t i = 0; i < most; i++) {
            floe_buf_release(&walks[i].passed);
            floe_buf_release(&walks[i].ahead);
            floe_buf_release(&walks[i].target);
        }
        free(walks);
    }
    return s;
}

floe_status floe_store_readlink(floe_store *store, const floe_entry *link, char **target, floe_error *err) {
    *target = NULL;
    if (!S_ISLNK(link->mode))
        return floe_fail(err, FLOE_INVALID, "%s is not a symbolic link", floe_quote(link->path));
    /* Of a target that is too long, none is read, and the check says so. */
    size_t length = link->size < PATH_MAX ? (size_t)link->size : 0;
    void *text = calloc(1, length + 1);
    floe_status s = text ? FLOE_OK : floe_no_memory(err);
    if (!s && length) s = floe_content_fill(floe_store_content(store), link, 1, &text, 0, err);
    if (!s) s = floe_link_check(link->path, floe_view_at(text, length), err);
    if (s)
        free(text);
    else
        *target = text;
    return s;
}
