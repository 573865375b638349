/* A side's file is the base's file with the same row id and checksum, wherever that was: this follows moves.
 * Failing that it is the base's file at its own path, with new bytes, unless the side has moved that one
 * away. Otherwise it is new. Two new files at one path are one file.
 *
 * Most files have one path and one id in all three versions, and are merged at once. The others are sorted by
 * id to find their paths in the base, and then by those paths. */
#include "ops/merge/match.h"

enum { ID_BYTES = 16, SORT_SHARE = 2, INTERRUPT_EVERY = 1 << 14 };

/* The files of one path of the base: up to one that is mapped, and one that is not, for each role. */
typedef struct {
    floe_merge_file files[2][FLOE_ROLES];
    floe_buf rooms[2][FLOE_ROLES];
} gathering;

typedef struct {
    floe_merge_rules *rules;
    floe_merge_files by_id, by_origin, *out;
    floe_buf path;
    gathering gathered;
    uint64_t steps;
} matching;

static floe_status step(matching *m, floe_merge_files *files, floe_error *err) {
    if (++m->steps % INTERRUPT_EVERY == 0)
        FLOE_TRY(floe_check_interrupt(floe_store_env(m->rules->store), err));
    return floe_merge_files_step(files, err);
}

static bool same_identity(const floe_merge_file *a, const floe_merge_file *b) {
    return a && b ? a->row_id == b->row_id && a->entry.checksum == b->entry.checksum : a == b;
}

/* ---- By path ---- */

static floe_status set_aside(matching *m, floe_merge_file file, floe_role role, floe_error *err) {
    uint8_t key[ID_BYTES];
    file.role = role;
    file.home = file.path;
    if (file.row_id < 0) return floe_merge_files_put(&m->by_origin, &file, err);
    floe_store_be(key, (uint64_t)file.row_id, 8);
    floe_store_be(key + 8, file.entry.checksum, 8);
    return floe_merge_files_add(&m->by_id, (floe_view){key, ID_BYTES}, &file, err);
}

static floe_status walk_paths(matching *m, floe_merge_files *const versions[FLOE_ROLES], bool *only_theirs,
                              floe_error *err) {
    for (size_t role = 0; role < FLOE_ROLES; role++) FLOE_TRY(floe_merge_files_rewind(versions[role], err));
    for (;;) {
        const floe_merge_file *least = NULL, *files[FLOE_ROLES];
        for (size_t role = 0; role < FLOE_ROLES; role++) {
            files[role] = versions[role]->at;
            if (files[role] && (!least || floe_view_compare(files[role]->path, least->path) < 0))
                least = files[role];
        }
        if (!least) return FLOE_OK;
        for (size_t role = 0; role < FLOE_ROLES; role++)
            if (files[role] && !floe_view_equal(files[role]->path, least->path)) files[role] = NULL;
        bool ours_stayed = same_identity(files[FLOE_BASE], files[FLOE_OURS]);
        if (*only_theirs && !(*only_theirs = ours_stayed)) return FLOE_OK;
        bool all_stayed = ours_stayed && same_identity(files[FLOE_BASE], files[FLOE_THEIRS]);
        if (all_stayed) FLOE_TRY(floe_merge_one_file(m->rules, files, m->out, err));
        for (size_t role = 0; role < FLOE_ROLES; role++) {
            if (files[role] && !all_stayed) FLOE_TRY(set_aside(m, *files[role], (floe_role)role, err));
            if (files[role]) FLOE_TRY(step(m, versions[role], err));
        }
    }
}

/* ---- By id ---- */

/* The base's file comes first. It is given to one file of a side, even if an engine has repeated its id. */
static floe_status walk_ids(matching *m, floe_error *err) {
    uint8_t id[ID_BYTES] = {0};
    bool is_free[FLOE_ROLES] = {0};
    FLOE_TRY(floe_merge_files_rewind(&m->by_id, err));
    while (m->by_id.at) {
        floe_merge_file file = *m->by_id.at;
        if (file.role == FLOE_BASE || memcmp(id, m->by_id.key.data, ID_BYTES) != 0)
            is_free[FLOE_OURS] = is_free[FLOE_THEIRS] = file.role == FLOE_BASE;
        memcpy(id, m->by_id.key.data, ID_BYTES);
        if (file.role == FLOE_BASE) FLOE_TRY(floe_buf_set(&m->path, file.path, err));
        bool is_mapped = is_free[file.role];
        is_free[file.role] = false;
        if (is_mapped) file.flags |= FLOE_FILE_MAPPED;
        FLOE_TRY(
            floe_merge_files_add(&m->by_origin, is_mapped ? floe_buf_view(&m->path) : file.path, &file, err));
        FLOE_TRY(step(m, &m->by_id, err));
    }
    return FLOE_OK;
}

/* ---- By the path in the base ---- */

static floe_status merge_origin(matching *m, floe_error *err) {
    floe_merge_files *sorted = &m->by_origin;
    const floe_merge_file *old[FLOE_ROLES] = {0}, *added[FLOE_ROLES] = {0};
    FLOE_TRY(floe_buf_set(&m->path, sorted->key, err));
    while (sorted->at && floe_view_equal(sorted->key, floe_buf_view(&m->path))) {
        floe_role role = sorted->at->role;
        bool is_old = role == FLOE_BASE || sorted->at->flags & FLOE_FILE_MAPPED;
        floe_merge_file *copy = &m->gathered.files[is_old][role];
        FLOE_TRY(floe_merge_file_copy(sorted->at, &m->gathered.rooms[is_old][role], copy, err));
        (is_old ? old : added)[role] = copy;
        FLOE_TRY(step(m, sorted, err));
    }
    for (size_t role = FLOE_OURS; old[FLOE_BASE] && role < FLOE_ROLES; role++) {
        if (old[role]) continue;
        old[role] = added[role];
        added[role] = NULL;
    }
    FLOE_TRY(floe_merge_one_file(m->rules, old, m->out, err));
    return floe_merge_one_file(m->rules, added, m->out, err);
}

floe_status floe_merge_match(floe_merge_rules *rules, floe_merge_files *const versions[FLOE_ROLES],
                             bool *only_theirs, floe_merge_files *out, floe_error *err) {
    size_t memory = floe_store_tuning(rules->store)->sort_bytes / SORT_SHARE;
    matching m = {rules, .by_id.memory = memory, .by_origin.memory = memory, .out = out};
    bool wanted = *only_theirs;
    floe_status s = walk_paths(&m, versions, only_theirs, err);
    if (!s && wanted == *only_theirs) s = walk_ids(&m, err);
    floe_merge_files_release(&m.by_id);
    if (!s) s = floe_merge_files_rewind(&m.by_origin, err);
    while (!s && m.by_origin.at) s = merge_origin(&m, err);
    floe_merge_files_release(&m.by_origin);
    floe_buf_release(&m.path);
    for (size_t role = 0; role < FLOE_ROLES; role++) {
        floe_buf_release(&m.gathered.rooms[0][role]);
        floe_buf_release(&m.gathered.rooms[1][role]);
    }
    return s;
}
