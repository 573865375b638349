/* floe_store_pull: fetches the store's changes, and then swaps them into the folder. */
#include "ops/sync/fetch.h"
#include "ops/sync/queue.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* Up to so many files are made durable one by one, and more with all else on their file system. */
    MOST_SINGLE_SYNCS = 64,
    MOST_EMPTY_DEPTH = 64
};

typedef struct {
    floe_sync_run run;
    floe_descent way;
    bool syncs_singly;
    uint64_t refused; /* files that the file system does not take */
} pulling;

static floe_status unwritable(const pulling *p, int number, floe_error *err) {
    return floe_fail_errno(err, number, "cannot write to the folder %s", floe_quote(p->run.folder.name));
}

static int sync_one(const pulling *p, int folder, const char *name) {
    int fd = p->syncs_singly ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    int failure = fd < 0 ? 0 : floe_sync_file(fd);
    floe_close(fd);
    return failure == EINVAL ? 0 : failure;
}

static floe_status sync_all(const pulling *p, floe_error *err) {
    int failure = p->syncs_singly ? 0 : floe_sync_file_system(p->run.folder.own);
    return failure ? unwritable(p, failure, err) : FLOE_OK;
}

static void count_change(floe_sync_result *result, const floe_sync_item *item) {
    ++*(!item->stored.mode ? &result->removed : item->local.mode ? &result->replaced : &result->added);
    result->bytes += item->stored.size;
    result->to_pull--;
}

/* ---- Pending records ---- */

/* A file's place must be empty, or else it would seem to have been removed already. */
static int clear_place(int incoming, char place[FLOE_PLACE_SIZE]) {
    if (unlinkat(incoming, place, 0) && errno != ENOENT) return errno;
    *strchr(place, '/') = 0;
    return mkdirat(incoming, place, 0777) && errno != EEXIST ? errno : 0;
}

static floe_status describe(void *context, floe_sync_item *item, floe_error *err) {
    const pulling *p = context;
    int incoming = p->run.folder.incoming;
    char place[FLOE_PLACE_SIZE];
    floe_local_file fetched = {0};
    floe_incoming_place(&item->stored, place);
    int failure =
        item->stored.mode ? floe_local_file_examine(incoming, place, &fetched) : clear_place(incoming, place);
    if (!failure && S_ISREG(fetched.mode)) failure = sync_one(p, incoming, place);
    item->record = (floe_sync_record){
        floe_file_facts_of(&item->stored), item->record.flags, fetched.mode, fetched.modified_us,
        .displaced = {item->local.size, item->local.checksum, item->local.mode}};
    if (item->stored.mode && !fetched.mode) item->path = NULL; /* it is damaged */
    return failure ? unwritable(p, failure, err) : FLOE_OK;
}

/* ---- Changing the folder ---- */

/* Sets `*obstacle` unless the local file is still as it was compared, and `*name` to its name in `way.fd`.
 * Removing one hard link changes the stamp of the others. */
static int look_again(pulling *p, const floe_sync_item *item, const char **name, const char **obstacle) {
    const floe_local_file *seen = &item->local;
    floe_local_file now;
    int failure = floe_sync_examine(&p->way, item->path, name, &now);
    bool same = seen->has_checksum && now.mode == seen->mode && now.size == seen->size &&
                now.modified_us == seen->modified_us;
    if (same && now.stamp != seen->stamp) {
        failure = floe_local_file_read(p->way.fd, *name, &now, -1, floe_store_env(p->run.store));
        same = now.has_checksum && now.checksum == seen->checksum;
    }
    if (!same)
        *obstacle = "changed in the folder while it was being pulled";
    else if (S_ISREG(now.mode) && floe_is_open_for_writing(p->way.fd, *name))
        *obstacle = "a program has it open for writing";
    return failure;
}

/* What keeps one file from being changed need not hold up the others. */
static floe_status conclude(pulling *p, const floe_sync_item *item, int failure, const char *obstacle,
                            floe_error *err) {
    floe_error refusal;
    if (failure == EINTR) return floe_sync_unreadable(&p->run, failure, item->path, err);
    if (failure == ENOSPC || failure == EDQUOT || failure == EROFS || failure == EIO || failure == ENOMEM)
        return unwritable(p, failure, err);
    if (failure) {
        floe_error_set_errno(&refusal, failure, "left out: %s", floe_quote(item->path));
        floe_store_warn(p->run.store, "%s", refusal.message);
        p->refused++;
        return FLOE_OK;
    }
    if (obstacle) {
        p->run.result.to_pull--;
        return floe_sync_conflict(&p->run, item->path, obstacle, err);
    }
    count_change(&p->run.result, item);
    return FLOE_OK;
}

/* Removes the folders above `path` for as long as they are empty. */
static void prune(const pulling *p, const char *path) {
    char above[FLOE_MAX_PATH + 1];
    floe_descent way = floe_descent_from(p->run.folder.root);
    snprintf(above, sizeof above, "%s", path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        size_t reached;
        *slash = 0;
        if (floe_descent_enter(&way, floe_view_of(above), false, &reached) ||
            unlinkat(way.fd, above + reached, AT_REMOVEDIR))
            break;
    }
    floe_descent_release(&way);
}

static floe_status remove_file(void *context, floe_sync_item *item, floe_error *err) {
    pulling *p = context;
    char place[FLOE_PLACE_SIZE];
    const char *name, *obstacle = NULL;
    if (item->stored.mode) return FLOE_OK;
    floe_incoming_place(&item->stored, place);
    int failure = look_again(p, item, &name, &obstacle);
    if (!failure && !obstacle) {
        failure =
            renameat(p->way.fd, name, p->run.folder.incoming, place) ? errno : sync_one(p, p->way.fd, ".");
        floe_descent_release(&p->way);
        prune(p, item->path);
    }
    return conclude(p, item, failure, obstacle, err);
}

/* A store keeps no empty folders, so those give way to a file. */
static bool remove_empty_folders(int parent, const char *name, unsigned depth) {
    int fd =
        depth < MOST_EMPTY_DEPTH ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0) return false;
    floe_folder entries = floe_folder_open(fd, ".");
    for (const char *entry;
         (entry = floe_folder_next(&entries)) && remove_empty_folders(fd, entry, depth + 1);)
        continue;
    floe_folder_close(&entries);
    close(fd);
    return !unlinkat(parent, name, AT_REMOVEDIR);
}

static int add_file(pulling *p, const char *path, const char *place, const char **obstacle) {
    size_t reached;
    int failure = floe_descent_enter(&p->way, floe_view_of(path), true, &reached),
        incoming = p->run.folder.incoming;
    if (!failure) failure = floe_move_if_absent(incoming, place, p->way.fd, path + reached);
    if (failure == EEXIST && remove_empty_folders(p->way.fd, path + reached, 0))
        failure = floe_move_if_absent(incoming, place, p->way.fd, path + reached);
    if (failure == EEXIST) *obstacle = "something else in the folder has its name, so rename that";
    if (failure == ENOTDIR || failure == ELOOP)
        *obstacle = "a file or a link has the name of its folder, so rename that";
    return *obstacle ? 0 : failure;
}

static int replace_file(pulling *p, const floe_sync_item *item, const char *place, const char **obstacle) {
    const char *name;
    int failure = look_again(p, item, &name, obstacle), incoming = p->run.folder.incoming;
    if (failure || *obstacle) return failure;
    failure = floe_swap_names(incoming, place, p->way.fd, name);
    if (failure != EOPNOTSUPP) return failure;
    return renameat(incoming, place, p->way.fd, name) ? errno : 0;
}

static floe_status write_file(void *context, floe_sync_item *item, floe_error *err) {
    pulling *p = context;
    char place[FLOE_PLACE_SIZE];
    struct stat st;
    const char *obstacle = NULL;
    if (!item->stored.mode) return FLOE_OK;
    floe_incoming_place(&item->stored, place);
    if (fstatat(p->run.folder.incoming, place, &st, AT_SYMLINK_NOFOLLOW))
        return errno == ENOENT ? FLOE_OK : unwritable(p, errno, err);
    int failure = item->local.mode ? replace_file(p, item, place, &obstacle)
                                   : add_file(p, item->path, place, &obstacle);
    if (!failure && !obstacle) failure = sync_one(p, p->way.fd, ".");
    return conclude(p, item, failure, obstacle, err);
}

/* Removals come first, since a file may take the name of a folder, or the reverse. */
static floe_status change_folder(pulling *p, floe_error *err) {
    floe_sync_run *run = &p->run;
    p->way = floe_descent_from(run->folder.root);
    p->syncs_singly = floe_sorter_count(run->plan) <= MOST_SINGLE_SYNCS;
    FLOE_TRY(sync_all(p, err));
    FLOE_TRY(floe_plan_write_pending(run, describe, p, err));
    FLOE_TRY(floe_plan_visit(run, remove_file, p, err));
    FLOE_TRY(floe_plan_visit(run, write_file, p, err));
    FLOE_TRY(sync_all(p, err));
    return floe_sync_settle(run, false, err);
}

static floe_status pretend(void *context, floe_sync_item *item, floe_error *err) {
    (void)err;
    count_change(context, item);
    return FLOE_OK;
}

static floe_status pull(pulling *p, floe_error *err) {
    floe_sync_run *run = &p->run;
    floe_error damage = {0};
    FLOE_TRY(floe_sync_compare(run, err));
    if (run->folder.read_only) {
        FLOE_TRY(floe_plan_visit(run, pretend, &run->result, err));
    } else if (floe_sorter_count(run->plan)) {
        damage.status = floe_sync_fetch(run, &damage);
        if (damage.status && damage.status != FLOE_CORRUPT) return floe_error_copy(err, &damage);
        FLOE_TRY(change_folder(p, err));
    }
    if (!run->folder.read_only) floe_incoming_remove(&run->folder);

    uint64_t conflicts = run->result.conflicts;
    FLOE_TRY(floe_error_copy(err, &damage));
    if (p->refused)
        return floe_fail(err, FLOE_IO,
                         "the file system refused %" PRIu64 " of the changes, and the others were pulled",
                         p->refused);
    if (!conflicts) return FLOE_OK;
    return floe_fail(err, FLOE_CONFLICT,
                     "%" PRIu64 " %s. pull --prefer ours keeps the folder's copies for the next push, and "
                     "--prefer theirs takes the store's",
                     conflicts,
                     conflicts == 1 ? "file is in conflict, and stays as it is"
                                    : "files are in conflict, and stay as they are");
}

floe_status floe_store_pull(floe_store *store, const char *folder, const floe_sync_options *options,
                            floe_sync_result *out, floe_error *err) {
    pulling p = {.run = {FLOE_RUN_PULL, .store = store}};
    floe_status s = floe_sync_run_open(&p.run, folder, options, err);
    if (!s) s = pull(&p, err);
    floe_sized_return(out, &p.run.result);
    floe_descent_release(&p.way);
    floe_sync_run_close(&p.run);
    return s;
}
