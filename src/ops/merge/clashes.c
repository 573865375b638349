/* Each merged file has the path that one of the sides gave it, and no side clashes with itself. So of two
 * files that clash, one is at home, where the preferred side has it, and the other is not. That one gives
 * way: it goes home too, or is left out if that side lacks it.
 *
 * At home it may meet a third file, so this takes rounds. A chain of renames would take one for each link, so
 * the last round sends home every file that was moved. */
#include "ops/merge/clashes.h"

#include <floeberg/dv.h>
#include <stdlib.h>

enum { MOST_ROUNDS = 16, INTERRUPT_EVERY = 1 << 14 };

/* An earlier file whose path starts the current one. In byte order, "a.txt" comes between "a" and "a/b". */
typedef struct {
    size_t length;
    int64_t number;
    bool is_home, is_noted;
} prefix;

typedef struct {
    floe_merge_rules *rules;
    floe_bitmap *losers; /* by their numbers in the order of paths */
    floe_buf path;       /* the latest */
    prefix *prefixes;
    size_t depth, cap;
} search;

static bool is_home(const floe_merge_file *file) { return floe_view_equal(file->path, file->home); }

static floe_status note_conflict(search *s, floe_merge_conflict_kind kind, floe_view path,
                                 floe_view preferred, floe_view other, floe_error *err) {
    floe_conflict conflict = {kind, .paths = {path, other, other}};
    conflict.paths[s->rules->preferred] = preferred;
    return floe_conflicts_add(s->rules->conflicts, &conflict, err);
}

static floe_status note_clash(search *s, prefix *earlier, const floe_merge_file *file, int64_t number,
                              floe_error *err) {
    floe_view path = {file->path.data, earlier->length};
    bool of_bases = !s->rules->conflicts;
    if (!of_bases && earlier->is_home == is_home(file))
        return FLOE_OK; /* their clash with a third settles it */
    if (of_bases || !earlier->is_home) FLOE_TRY(floe_bitmap_add(s->losers, earlier->number, err));
    if (of_bases || earlier->is_home) FLOE_TRY(floe_bitmap_add(s->losers, number, err));
    bool is_folder = path.len < file->path.len;
    if (of_bases || (is_folder && earlier->is_noted)) return FLOE_OK;
    earlier->is_noted = is_folder;
    return note_conflict(s, is_folder ? FLOE_MERGE_FOLDER : FLOE_MERGE_PATH, path,
                         earlier->is_home ? path : file->path, earlier->is_home ? file->path : path, err);
}

static floe_status check_file(search *s, const floe_merge_file *file, int64_t number, floe_error *err) {
    floe_view path = file->path;
    while (s->depth && !floe_view_starts(path, floe_view_at(s->path.data, s->prefixes[s->depth - 1].length)))
        s->depth--;
    for (size_t i = 0; i < s->depth; i++)
        if (s->prefixes[i].length == path.len || path.data[s->prefixes[i].length] == '/')
            FLOE_TRY(note_clash(s, &s->prefixes[i], file, number, err));
    if (!floe_array_reserve(s->prefixes, s->cap, s->depth + 1)) return floe_no_memory(err);
    s->prefixes[s->depth++] = (prefix){path.len, number, .is_home = is_home(file)};
    return floe_buf_set(&s->path, path, err);
}

static floe_status find_losers(search *s, floe_merge_files *files, floe_error *err) {
    floe_bitmap_free(s->losers);
    s->depth = 0;
    FLOE_TRY(floe_bitmap_new(&s->losers, err));
    FLOE_TRY(floe_merge_files_rewind(files, err));
    for (int64_t number = 0; files->at; number++) {
        if (number % INTERRUPT_EVERY == 0)
            FLOE_TRY(floe_check_interrupt(floe_store_env(s->rules->store), err));
        FLOE_TRY(check_file(s, files->at, number, err));
        FLOE_TRY(floe_merge_files_step(files, err));
    }
    return FLOE_OK;
}

static floe_status place_file(search *s, floe_merge_file file, bool loses, bool is_last_round,
                              floe_merge_files *out, floe_error *err) {
    if (!s->rules->conflicts) {
        if (floe_view_equal(file.path, floe_buf_view(&s->path))) return FLOE_OK;
        FLOE_TRY(floe_buf_set(&s->path, file.path, err));
        if (loses) file.flags |= FLOE_FILE_IN_DOUBT;
    } else if (loses) {
        file.path = file.home;
    } else if (is_last_round && file.home.len && !is_home(&file)) {
        FLOE_TRY(note_conflict(s, FLOE_MERGE_MOVED, file.home, file.home, file.path, err));
        file.path = file.home;
    }
    return file.path.len ? floe_merge_files_put(out, &file, err) : FLOE_OK;
}

static floe_status place_all(search *s, floe_merge_files *files, bool is_last_round, floe_error *err) {
    floe_merge_files placed = {.memory = files->memory};
    floe_status status = floe_merge_files_rewind(files, err);
    floe_buf_clear(&s->path);
    for (int64_t number = 0; !status && files->at; number++) {
        status =
            place_file(s, *files->at, floe_bitmap_contains(s->losers, number), is_last_round, &placed, err);
        if (!status) status = floe_merge_files_step(files, err);
    }
    floe_merge_files_release(files);
    *files = placed;
    return status;
}

floe_status floe_merge_clashes(floe_merge_rules *rules, bool settles, floe_merge_files *files,
                               floe_error *err) {
    search s = {.rules = rules};
    floe_status status;
    for (unsigned round = 1; !(status = find_losers(&s, files, err)); round++) {
        if (!settles || !floe_bitmap_cardinality(s.losers)) break;
        if ((status = place_all(&s, files, round >= MOST_ROUNDS, err)) || !rules->conflicts) break;
    }
    floe_bitmap_free(s.losers);
    floe_buf_release(&s.path);
    free(s.prefixes);
    return status;
}
