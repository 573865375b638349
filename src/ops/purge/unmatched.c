/* Refuses a purge whose paths or conditions match nothing, and says what comes near.
 *
 * A file that no version has may still have left its name in an index, or in a listing that was never
 * committed. So the whole storage is searched before a path counts as unmatched. Bytes without a name do not
 * make it match, or in most stores a mistyped path would. */
#include "ops/purge/steps.h"

#include "ops/purge/absence.h"
#include "ops/purge/unfinished.h"

static bool is_all_matched(const floe_selection *selection) {
    const char *example;
    return (selection->found.count || selection->has_leftovers) &&
           !floe_selection_unmatched(selection, &example);
}

static void note_leftover(void *selection, const char *path, const char *message) {
    (void)message;
    if (path) floe_selection_note_leftover(selection, floe_view_of(path));
}

static floe_status search_for_leftovers(floe_search *search, bool *nameless, floe_error *err) {
    /* The threads of this search read a selection, so they get one that stays as it is. */
    floe_selection searched;
    floe_absence absence = {search->store, &searched, .found = note_leftover, .context = search->selection};
    floe_status s = floe_selection_init(&searched, &search->selection->options, err);
    searched.typed = search->selection->typed;
    searched.kept = search->selection->kept;
    if (!s) s = floe_absence_search(&absence, err);
    *nameless = absence.nameless_bytes;
    floe_absence_release(&absence);
    floe_selection_release(&searched);
    return s;
}

typedef struct {
    floe_view typed;
    floe_nearest nearest;
    const floe_env *env;
} path_search;

static floe_status offer_paths(void *context, const floe_loaded_rows *rows, floe_error *err) {
    path_search *search = context;
    for (uint32_t i = rows->first; i < rows->end; i++) {
        floe_row row;
        floe_listing_group_row(rows->group, i, &row);
        floe_nearest_offer_path(&search->nearest, search->typed, row.path);
    }
    return floe_check_interrupt(search->env, err);
}

static floe_status describe_paths(floe_search *search, size_t count, const char *example, floe_buf *out,
                                  floe_error *err) {
    path_search paths = {floe_view_of(example), .env = floe_store_env(search->store)};
    size_t given = search->selection->given.count;
    floe_rows_walk walk = {FLOE_WITH_PATH, .visit = offer_paths, .context = &paths};
    FLOE_TRY(floe_search_visit(search, NULL, walk, NULL, err));
    if (count < given)
        floe_buf_printf(
            out, "nothing matched %zu of the %zu paths, which --ignore-missing lets pass: ", count, given);
    else
        floe_buf_text(out, "nothing matched: ");
    floe_buf_printf(out, "%s%s is in no version", count > 1 ? "for one, " : "", floe_quote(example));
    floe_nearest_describe(&paths.nearest, out);
    return FLOE_OK;
}

#define SPARED                                                                                               \
    "%zu path%s met the filter only with other labels than now, such as %s: --changed erase takes those too"

static void describe_conditions(const floe_selection *selection, const floe_filtering *filtering,
                                floe_buf *out) {
    const floe_purge_options *o = &selection->options;
    size_t kept = filtering->kept.count;
    if (kept) {
        floe_buf_printf(out, "nothing matched: " SPARED, kept, kept == 1 ? "" : "s", filtering->spared);
        return;
    }
    if (o->expression) {
        floe_buf_printf(out, "nothing matched: %s ever met the filter%s",
                        o->path_count ? "none of these files" : "no file",
                        o->where_count ? " and had these attributes" : "");
        return;
    }
    floe_buf_printf(out, "nothing matched: %s had ",
                    o->path_count ? "none of these files ever" : "no file ever");
    for (size_t i = 0; i < o->where_count; i++) {
        if (floe_nearest_is_exact(&selection->nearest[i])) continue;
        floe_buf_printf(out, "'%.200s=%.200s'", o->where[i].key, o->where[i].value);
        floe_nearest_describe(&selection->nearest[i], out);
        return;
    }
    floe_buf_text(out, "all of these attributes at once");
}

static const char *advice(bool nameless, bool purged_before) {
    if (nameless)
        return ". The packs hold bytes whose names are gone, or were never committed. If they may be what "
               "you "
               "mean, give --ignore-missing, which erases all such bytes";
    return purged_before ? ". If an earlier purge has erased it, give --ignore-missing to run that one again"
                         : "";
}

static floe_status refuse(floe_search *search, const floe_filtering *filtering, const char *way_on,
                          floe_match *out, floe_error *err) {
    const char *example;
    floe_buf text = {0};
    floe_status s = FLOE_OK;
    size_t count = floe_selection_unmatched(search->selection, &example);
    if (count)
        s = describe_paths(search, count, example, &text, err);
    else
        describe_conditions(search->selection, filtering, &text);
    if (!s) s = floe_buf_status(&text, err);
    if (!s) *out = FLOE_MATCH_REFUSED;
    if (!s) s = floe_fail(err, FLOE_NOT_FOUND, "%s. Nothing was erased%s", floe_buf_string(&text), way_on);
    floe_buf_release(&text);
    return s;
}

floe_status floe_unmatched_check(floe_search *search, const floe_filtering *filtering, bool purged_before,
                                 floe_match *out, floe_error *err) {
    bool resumed, nameless;
    *out = FLOE_MATCH_ENOUGH;
    floe_selection *selection = search->selection;
    if (selection->options.flags & FLOE_PURGE_IGNORE_MISSING || is_all_matched(selection)) return FLOE_OK;
    FLOE_TRY(floe_unfinished_find(floe_store_cold(search->store), selection, &resumed, err));
    if (resumed) {
        *out = FLOE_MATCH_RESUMED;
        return FLOE_OK;
    }
    FLOE_TRY(search_for_leftovers(search, &nameless, err));
    if (is_all_matched(selection)) return FLOE_OK;
    if (!filtering->unknown_name.status)
        return refuse(search, filtering, advice(nameless, purged_before), out, err);
    return floe_fail(err, FLOE_INVALID, "%s. Nothing was erased%s", filtering->unknown_name.message,
                     advice(nameless, purged_before));
}

void floe_unmatched_warn(const floe_search *search, const floe_filtering *filtering, bool resumed) {
    const floe_selection *selection = search->selection;
    const char *example;
    size_t count = resumed ? 0 : floe_selection_unmatched(selection, &example), kept = filtering->kept.count;
    if (filtering->unknown_name.status && !resumed)
        floe_store_warn(search->store, "%s", filtering->unknown_name.message);
    if (kept && !selection->options.changed)
        floe_store_warn(search->store, "not erased: " SPARED, kept, kept == 1 ? "" : "s", filtering->spared);
    if (count == 1) floe_store_warn(search->store, "%s was in no version", floe_quote(example));
    if (count > 1)
        floe_store_warn(search->store, "%zu of the paths were in no version, such as %s", count,
                        floe_quote(example));
    if ((count = floe_selection_count(selection, FLOE_NAME_SHARED, &example)))
        floe_store_warn(
            search->store,
            "%zu other name%s of moved files, such as %s, also had other contents, which stay with "
            "the name%s",
            count, count == 1 ? "" : "s", floe_quote(example), count == 1 ? "" : "s");
    if (*selection->link)
        floe_store_warn(search->store,
                        "of a symbolic link, such as %s, only the link is erased: the file that it leads to "
                        "stays, unless that is purged too",
                        selection->link);
    if (*selection->alike)
        floe_store_warn(search->store,
                        "files such as %s stay, whose attributes differ from those given only in case, in "
                        "spaces, in the spelling of a number or in being a list",
                        selection->alike);
}
