/* Walks the shards that two indexes do not share, and looks their paths up in both, a batch at a time. */
#include "ops/history/changed_rows.h"

#include "table/finder.h"

/* With more names, one walk over all changes costs less than a walk for each name. */
enum { MOST_RANGES = 4096 };

typedef struct {
    floe_store *store;
    floe_finder *finders[FLOE_SIDES];
    floe_changed_rows_visitor visit;
    void *context;
    floe_scope *sieve;   /* that the paths of the range must pass, or NULL */
    floe_buf first, end; /* what is left of the range */
    floe_buf batch;      /* paths, each with its NUL */
    size_t batched;
} walk;

static floe_status compare_file(walk *w, floe_view path, floe_error *err) {
    floe_entry entries[FLOE_SIDES] = {{0}};
    const floe_entry *files[FLOE_SIDES];
    for (size_t side = 0; side < FLOE_SIDES; side++) {
        bool found;
        FLOE_TRY(floe_finder_find(w->finders[side], path, &entries[side], &found, err));
        files[side] = found ? &entries[side] : NULL;
    }
    const floe_entry *a = files[FLOE_BEFORE], *b = files[FLOE_AFTER];
    bool same = a && b ? a->listing == b->listing && a->row == b->row : !a && !b;
    return same ? FLOE_OK : w->visit(w->context, path, files, err);
}

static floe_status compare_batch(walk *w, floe_error *err) {
    const char *paths[FLOE_PREFETCH_PATHS], *path = floe_buf_string(&w->batch);
    size_t count = w->batched;
    for (size_t i = 0; i < count; i++, path += strlen(path) + 1) paths[i] = path;
    for (size_t side = 0; floe_store_is_remote(w->store) && side < FLOE_SIDES; side++)
        FLOE_TRY(floe_finder_look_ahead(w->finders[side], paths, count, 0, err));
    for (size_t i = 0; i < count; i++) FLOE_TRY(compare_file(w, floe_view_of(paths[i]), err));
    floe_buf_clear(&w->batch);
    w->batched = 0;
    return FLOE_OK;
}

/* No path holds a NUL, so this is the least that can follow `path`. */
static floe_status set_to_successor(floe_buf *out, floe_view path, floe_error *err) {
    floe_buf_set(out, path, NULL);
    floe_buf_byte(out, 1);
    return floe_buf_status(out, err);
}

static floe_status queue_path(void *context, floe_view path, floe_error *err) {
    walk *w = context;
    bool wanted = true;
    FLOE_TRY(set_to_successor(&w->first, path, err));
    if (w->sieve) FLOE_TRY(floe_scope_covers(w->sieve, path, &wanted, err));
    if (!wanted) return FLOE_OK;
    floe_buf_view_append(&w->batch, path);
    floe_buf_byte(&w->batch, 0);
    FLOE_TRY(floe_buf_status(&w->batch, err));
    return ++w->batched == FLOE_PREFETCH_PATHS ? compare_batch(w, err) : FLOE_OK;
}

/* After damage, it goes on where it was, with a rebuilt index. */
static floe_status walk_range(walk *w, floe_error *err) {
    floe_index_delta delta = {
        {w->finders[FLOE_BEFORE]->index, w->finders[FLOE_AFTER]->index}, queue_path, .context = w};
    floe_buf from = {0};
    floe_error failure;
    floe_status s;
    while (!(s = floe_buf_set(&from, floe_buf_view(&w->first), err)) &&
           floe_index_delta_walk(&delta, floe_buf_view(&from), floe_buf_view(&w->end), &failure)) {
        s = delta.reading < 0 ? floe_error_copy(err, &failure)
                              : floe_state_heal(w->store, w->finders[delta.reading]->state,
                                                &delta.indexes[delta.reading], &failure, err);
        if (s) break;
    }
    floe_buf_release(&from);
    return s;
}

/* No path holds the byte 255, and '0' follows '/'. */
static floe_status walk_name(walk *w, floe_view name, floe_error *err) {
    FLOE_TRY(floe_buf_set(&w->first, name, err));
    if (floe_name_is_folder(name)) {
        FLOE_TRY(floe_buf_set(&w->end, name.len ? name : floe_view_of("\xfe"), err));
        w->end.data[w->end.len - 1]++;
    } else {
        FLOE_TRY(set_to_successor(&w->end, name, err));
    }
    return walk_range(w, err);
}

static floe_status walk_scope(walk *w, floe_scope *scope, floe_error *err) {
    if (scope) FLOE_TRY(floe_scope_rewind(scope, err));
    if (!scope || floe_sorter_count(scope->names) > MOST_RANGES) {
        w->sieve = scope;
        return walk_name(w, floe_view_of(""), err);
    }
    for (bool ended;;) {
        FLOE_TRY(floe_scope_step(scope, &ended, err));
        if (ended) return FLOE_OK;
        FLOE_TRY(walk_name(w, floe_buf_view(&scope->name), err));
    }
}

floe_status floe_changed_rows_visit(floe_store *store, floe_state *const states[FLOE_SIDES],
                                    floe_scope *scope, floe_changed_rows_visitor visit, void *context,
                                    floe_error *err) {
    walk w = {store, .visit = visit, context};
    floe_status s = FLOE_OK;
    for (size_t side = 0; !s && side < FLOE_SIDES; side++)
        s = floe_finder_take(store, states[side], &w.finders[side], err);
    if (!s) s = walk_scope(&w, scope, err);
    if (!s) s = compare_batch(&w, err);
    for (size_t side = 0; side < FLOE_SIDES; side++) floe_finder_give(w.finders[side]);
    floe_buf_release(&w.first);
    floe_buf_release(&w.end);
    floe_buf_release(&w.batch);
    return s;
}
