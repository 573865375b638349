/* Decides which rows a purge erases, and records which of the given paths have matched. */
#include "ops/purge/selection.h"

#include "pack/path.h"
#include "table/attributes.h"
#include "util/hash.h"
#include "util/options.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    AS_FILE = 1,  /* it was given without a trailing slash */
    MET_FILE = 2, /* of a found name: it is selected, and has a row */
    MET_FOLDER = 4,
    MET_ROW = MET_FILE | MET_FOLDER,
    MET_LEFTOVER = 8,
    COPY = 16,
    LOSES = 32, /* it has a row that goes */
    SPARED = 64 /* it has a row that stays */
};

/* Leaves `*key` at the name's slot, or at a free one. */
static floe_name *find(const floe_map *names, floe_view text, uint64_t *key) {
    floe_name *name;
    for (*key = floe_hash(text); (name = floe_map_get(names, *key)); ++*key)
        if (floe_view_equal(floe_view_at(name->text, name->length), text)) break;
    return name;
}

static floe_status add(floe_map *names, floe_view text, floe_name **out, floe_error *err) {
    uint64_t key;
    if ((*out = find(names, text, &key))) return FLOE_OK;
    floe_name *name = floe_map_put_new(names, key, sizeof *name + text.len + 1);
    if (!name) return floe_no_memory(err);
    name->length = text.len;
    memcpy(name->text, text.data, text.len);
    *out = name;
    return FLOE_OK;
}

static bool is_recursive(const floe_selection *s) { return s->options.flags & FLOE_PURGE_RECURSIVE; }

static floe_status refuse_folder(const char *path, floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "%s is a folder: purging it has to be recursive", floe_quote(path));
}

static floe_status give(floe_selection *s, const char *text, floe_error *err) {
    floe_view path = floe_view_of(text);
    floe_name *name;
    bool is_folder = path.len > 1 && path.data[path.len - 1] == '/';
    path.len -= is_folder;
    FLOE_TRY(floe_path_check(path, err));
    if (is_folder && !is_recursive(s)) return refuse_folder(text, err);
    FLOE_TRY(add(&s->given, path, &name, err));
    if (!is_folder) name->marks |= AS_FILE;
    return FLOE_OK;
}

floe_status floe_selection_init(floe_selection *s, const floe_purge_options *options, floe_error *err) {
    *s = (floe_selection){0};
    FLOE_TRY(floe_options_take(&s->options, options,
                               FLOE_MAINTENANCE_DRY_RUN | FLOE_PURGE_RECURSIVE | FLOE_PURGE_IGNORE_MISSING,
                               err));
    const floe_purge_options *o = &s->options;
    /* A list that came out empty must not stand for the whole store, nor pass for a proof. */
    if (o->paths ? !o->path_count : o->path_count || !floe_selection_has_conditions(s))
        return floe_fail(err, FLOE_INVALID, "no path was given");
    for (size_t i = 0; i < o->where_count; i++)
        if (!o->where || !o->where[i].key || !o->where[i].value)
            return floe_fail(err, FLOE_INVALID, "a condition lacks its key or its value");
    for (size_t i = 0; i < o->path_count; i++) FLOE_TRY(give(s, o->paths[i], err));
    if (o->copies > FLOE_COPIES_KEEP)
        return floe_fail(err, FLOE_INVALID, "%" PRIu64 " does not say what to do with copies", o->copies);
    if (o->changed > FLOE_CHANGED_KEEP)
        return floe_fail(err, FLOE_INVALID, "%" PRIu64 " does not say what to do with changed files",
                         o->changed);
    if (o->expression && floe_expression_columns(o->expression) & FLOE_WITH_REFERENCE)
        return floe_fail(err, FLOE_INVALID,
                         "purge changes content_pack and content_item, so its filter cannot name them");
    s->nearest = calloc(o->where_count + 1, sizeof *s->nearest);
    return s->nearest ? FLOE_OK : floe_no_memory(err);
}

void floe_selection_release(floe_selection *s) {
    floe_map_release_all(&s->given);
    floe_map_release_all(&s->found);
    floe_map_release_all(&s->followed);
    floe_map_release(&s->contents);
    floe_map_release(&s->acquitted);
    free(s->nearest);
}

uint64_t floe_selection_hash(const floe_selection *s) {
    const floe_purge_options *o = &s->options;
    uint64_t sum = o->expression ? floe_expression_hash(o->expression) : 0;
    FLOE_EACH_VALUE (const floe_name, name, &s->given)
        sum += floe_hash(floe_view_at(name->text, name->length));
    for (size_t i = 0; i < o->where_count; i++) {
        uint64_t pair[] = {floe_hash(floe_view_of(o->where[i].key)),
                           floe_hash(floe_view_of(o->where[i].value))};
        sum += floe_hash(floe_view_at(pair, sizeof pair));
    }
    return sum;
}

typedef enum { ASKING, NOTING_ROW, NOTING_LEFTOVER } purpose;

/* Unless it is only asking, it marks the given paths that `path` is or lies in. */
static bool is_covered(const floe_selection *s, floe_view path, purpose why) {
    uint64_t key;
    if (!s->given.count) return true;
    floe_name *name = find(&s->given, path, &key);
    bool covered = name && name->marks & AS_FILE;
    if (covered && why) name->marks |= why == NOTING_ROW ? MET_FILE : MET_LEFTOVER;
    for (size_t end = 0; end < path.len; end++) {
        if (path.data[end] != '/' || !(name = find(&s->given, floe_view_at(path.data, end), &key))) continue;
        covered |= is_recursive(s);
        if (why) name->marks |= why == NOTING_ROW ? MET_FOLDER : MET_LEFTOVER;
    }
    return covered;
}

/* 0 unless the path was found. */
static unsigned marks_of(const floe_selection *s, floe_view path) {
    uint64_t key;
    const floe_name *name = find(&s->found, path, &key);
    return name ? name->marks : 0;
}

static bool is_erased(unsigned marks) { return marks & MET_FILE || (marks & (LOSES | SPARED)) == LOSES; }

bool floe_selection_erases_name(const floe_selection *s, floe_view path) {
    return (!floe_selection_has_conditions(s) && is_covered(s, path, ASKING)) || is_erased(marks_of(s, path));
}

bool floe_selection_has_part_of(const floe_selection *s, floe_view path) {
    return (marks_of(s, path) & (LOSES | SPARED | MET_FILE)) == (LOSES | SPARED);
}

static bool meets_conditions(const floe_selection *s, const floe_row *row) {
    const floe_purge_options *o = &s->options;
    return floe_attributes_match(row->attributes, s->typed, o->where, o->where_count) &&
           (!o->expression || floe_expression_holds(o->expression, s->typed, row));
}

bool floe_selection_matches(const floe_selection *s, const floe_row *row) {
    return is_covered(s, row->path, ASKING) && meets_conditions(s, row);
}

static bool is_kept(const floe_selection *s, floe_view path) {
    return s->kept && floe_map_get(s->kept, floe_hash(path));
}

static bool has_bytes(const floe_row *row) { return row->size && !S_ISLNK(row->mode); }

bool floe_selection_has_content(const floe_selection *s, uint64_t size, uint64_t checksum) {
    return floe_map_get(&s->contents, floe_content_key(size, checksum));
}

bool floe_selection_suspects(const floe_selection *s, const floe_row *row) {
    return has_bytes(row) && floe_selection_has_content(s, row->size, row->checksum);
}

bool floe_selection_is_trace(const floe_selection *s, const floe_row *row) {
    if (floe_selection_matches(s, row) && !is_kept(s, row->path)) return true;
    if (is_erased(marks_of(s, row->path))) return true;
    return s->options.copies != FLOE_COPIES_KEEP && floe_selection_suspects(s, row) &&
           !floe_map_get(&s->acquitted, floe_content_key(row->size, row->checksum) + floe_hash(row->path));
}

floe_status floe_selection_name(floe_selection *s, floe_view path, floe_name **out, floe_error *err) {
    return add(&s->found, path, out, err);
}

/* ---- A pass over the rows of all versions ---- */

void floe_selection_start_over(floe_selection *s) {
    *s->alike = 0;
    FLOE_EACH_VALUE (floe_name, name, &s->found) name->marks &= ~(unsigned)SPARED;
}

static void note_near_labels(floe_selection *s, const floe_row *row) {
    bool alike = true;
    for (size_t i = 0; i < s->options.where_count; i++)
        alike &= floe_nearest_offer_labels(&s->nearest[i], s->options.where[i], row->attributes);
    if (alike && !*s->alike) floe_quote_into(s->alike, row->path);
}

/* New bytes get a new row id anyway. Asking for both keeps an id that is wrong from erasing another file. */
uint64_t floe_file_key(const floe_row *row) {
    uint64_t parts[] = {(uint64_t)row->row_id, row->size, row->checksum};
    return floe_hash(floe_view_at(parts, sizeof parts));
}

static floe_status follow(floe_selection *s, const floe_row *row, const floe_name *name,
                          floe_followed_file **file, floe_error *err) {
    if (!*file) {
        if (!(*file = floe_map_put_new(&s->followed, floe_file_key(row), sizeof **file)))
            return floe_no_memory(err);
        (*file)->name = name;
        s->generation++;
    }
    if (row->updated_sequence_number > (*file)->sequence_number)
        (*file)->sequence_number = row->updated_sequence_number;
    return FLOE_OK;
}

static void add_mark(floe_selection *s, floe_name *name, unsigned mark) {
    s->generation += !(name->marks & mark);
    name->marks |= mark;
}

static void note_match(floe_selection *s, const floe_row *row, floe_name *name, floe_followed_file *file) {
    if (!floe_selection_has_conditions(s) || !file) {
        add_mark(s, name, MET_FILE);
    } else if (!file->matched || row->updated_sequence_number > file->matched_sequence_number) {
        file->matched = name;
        file->matched_sequence_number = row->updated_sequence_number;
        file->moved_on = false;
        s->generation++;
    }
}

static floe_status note_content(floe_selection *s, const floe_row *row, floe_name *name, floe_error *err) {
    uint64_t key = floe_content_key(row->size, row->checksum);
    if (!has_bytes(row) || floe_map_get(&s->contents, key)) return FLOE_OK;
    s->generation++;
    return floe_map_put(&s->contents, key, name) ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_selection_note(floe_selection *s, const floe_row *row, bool has_item, bool *erased,
                                floe_followed_file **file, floe_error *err) {
    uint64_t key;
    bool covered = is_covered(s, row->path, NOTING_ROW);
    bool matches = covered && meets_conditions(s, row) && !is_kept(s, row->path);
    floe_name *name = s->found.count ? find(&s->found, row->path, &key) : NULL;
    floe_followed_file *known = *file = floe_map_get(&s->followed, floe_file_key(row));
    if (known && known->matched && known->matched != name)
        known->moved_on |= row->updated_sequence_number > known->matched_sequence_number;
    *erased |= matches || (name && name->marks & MET_FILE);
    if (!*erased) {
        if (name) name->marks |= SPARED;
        if (covered && row->attributes.len && !s->options.expression) note_near_labels(s, row);
        return FLOE_OK;
    }
    if (!name) FLOE_TRY(floe_selection_name(s, row->path, &name, err));
    add_mark(s, name, LOSES);
    if (row->row_id >= 0) FLOE_TRY(follow(s, row, name, file, err));
    if (matches) note_match(s, row, name, *file);
    if (S_ISLNK(row->mode) && !*s->link) floe_quote_into(s->link, row->path);
    return has_item ? note_content(s, row, name, err) : FLOE_OK;
}

void floe_selection_select_matches(floe_selection *s) {
    FLOE_EACH_VALUE (const floe_followed_file, file, &s->followed) {
        if (!file->matched || file->moved_on) continue;
        s->generation += (file->matched->marks & (MET_FILE | SPARED)) == SPARED;
        file->matched->marks |= MET_FILE;
    }
}

floe_status floe_selection_note_loss(floe_selection *s, floe_view path, floe_error *err) {
    floe_name *name;
    FLOE_TRY(floe_selection_name(s, path, &name, err));
    name->marks |= LOSES;
    s->generation++;
    return FLOE_OK;
}

void floe_selection_note_leftover(floe_selection *s, floe_view path) {
    s->has_leftovers |= is_covered(s, path, NOTING_LEFTOVER);
}

/* ---- Copies ---- */

const floe_name *floe_selection_original(const floe_selection *s, const floe_entry *suspect) {
    return floe_map_get(&s->contents, floe_content_key(suspect->size, suspect->checksum));
}

floe_status floe_selection_acquit(floe_selection *s, const floe_entry *suspect, floe_error *err) {
    uint64_t key =
        floe_content_key(suspect->size, suspect->checksum) + floe_hash(floe_view_of(suspect->path));
    return floe_map_put(&s->acquitted, key, s) ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_selection_add_copy(floe_selection *s, floe_view path, const floe_name *original,
                                    floe_error *err) {
    floe_name *name;
    FLOE_TRY(floe_selection_name(s, path, &name, err));
    if (!(name->marks & COPY)) {
        name->marks |= COPY;
        name->original = original;
        s->copy_count++;
    }
    return FLOE_OK;
}

/* ---- The outcome ---- */

/* Counts the given paths that have just `met` of the marks in `among`. */
static size_t count_given(const floe_selection *s, unsigned among, unsigned met, const char **least) {
    size_t count = 0;
    FLOE_EACH_VALUE (const floe_name, name, &s->given) {
        if ((name->marks & among) != met) continue;
        if (!count++ || strcmp(name->text, *least) < 0) *least = name->text;
    }
    return count;
}

floe_status floe_selection_check_folders(const floe_selection *s, floe_error *err) {
    const char *folder;
    if (is_recursive(s) || !count_given(s, MET_ROW, MET_FOLDER, &folder)) return FLOE_OK;
    return refuse_folder(folder, err);
}

size_t floe_selection_missing(const floe_selection *s) {
    const char *example;
    return count_given(s, MET_ROW, 0, &example);
}

size_t floe_selection_unmatched(const floe_selection *s, const char **example) {
    return count_given(s, MET_ROW | MET_LEFTOVER, 0, example);
}

static bool is_of_kind(const floe_name *name, floe_name_kind kind) {
    if (kind == FLOE_NAME_ERASED) return is_erased(name->marks);
    return kind == FLOE_NAME_COPY ? name->marks & COPY : name->marks == (LOSES | SPARED);
}

size_t floe_selection_count(const floe_selection *s, floe_name_kind kind, const char **least) {
    size_t count = 0;
    FLOE_EACH_VALUE (const floe_name, name, &s->found) {
        if (!is_of_kind(name, kind)) continue;
        if (least && (!count || strcmp(name->text, *least) < 0)) *least = name->text;
        count++;
    }
    return count;
}

static int by_text(const void *a, const void *b) {
    return strcmp((*(const floe_name *const *)a)->text, (*(const floe_name *const *)b)->text);
}

floe_status floe_selection_list(const floe_selection *s, floe_name_kind kind, const floe_name ***out,
                                size_t *count, floe_error *err) {
    const floe_name **names = *out = calloc(s->found.count + 1, sizeof(floe_name *));
    if (!names) return floe_no_memory(err);
    *count = 0;
    FLOE_EACH_VALUE (const floe_name, name, &s->found)
        if (is_of_kind(name, kind)) names[(*count)++] = name;
    qsort((void *)names, *count, sizeof(floe_name *), by_text);
    return FLOE_OK;
}

floe_status floe_selection_tell(const floe_selection *s, floe_name_kind kind, floe_error *err) {
    const floe_purge_options *o = &s->options;
    const floe_name **names;
    size_t count;
    if (kind == FLOE_NAME_COPY ? !o->copy_found : !o->erased) return FLOE_OK;
    FLOE_TRY(floe_selection_list(s, kind, &names, &count, err));
    for (size_t i = 0; i < count; i++)
        if (kind == FLOE_NAME_COPY)
            o->copy_found(o->context, names[i]->text, names[i]->original->text);
        else
            o->erased(o->context, names[i]->text);
    free((void *)names);
    return FLOE_OK;
}
