/* git's rules for the names of refs, which a stack keeps so that git can use it. */
#include "format/reftable/stack.h"

#include <stdlib.h>

static bool ends_with(floe_view text, const char *end) {
    floe_view wanted = floe_view_of(end);
    return text.len >= wanted.len && floe_view_equal(floe_view_from(text, text.len - wanted.len), wanted);
}

static bool valid_part(floe_view part) {
    if (!part.len || part.data[0] == '.' || ends_with(part, ".lock")) return false;
    for (size_t i = 0; i < part.len; i++) {
        uint8_t byte = part.data[i], previous = i ? part.data[i - 1] : 0;
        if (byte <= ' ' || byte == 0x7f || strchr("~^:?*[\\", byte)) return false;
        if ((previous == '.' && byte == '.') || (previous == '@' && byte == '{')) return false;
    }
    return true;
}

floe_status floe_stack_check_name(floe_view name, floe_error *err) {
    name = floe_view_at(name.data, name.len);
    bool valid = !ends_with(name, ".") && !floe_view_equal(name, floe_view_of("@"));
    floe_view rest = name;
    for (floe_view part; valid && floe_view_split(&rest, '/', &part);) valid = valid_part(part);
    return valid && valid_part(rest)
               ? FLOE_OK
               : floe_fail(err, FLOE_INVALID, "%s is not a valid ref name", floe_quote_view(name));
}

int floe_stack_compare_refs(const void *left, const void *right) {
    const floe_reftable_ref *a = left, *b = right;
    return floe_view_compare(floe_view_at(a->name.data, a->name.len),
                             floe_view_at(b->name.data, b->name.len));
}

/* The stack as it would be after an addition. */
typedef struct {
    floe_reftable_iter *stored; /* shows tombstones, so that a search stops at the end of a folder */
    const floe_reftable_ref *added;
    size_t count;
    floe_buf folder;
} outlook;

static const floe_reftable_ref *find_added(const outlook *o, floe_view name) {
    return bsearch(&(floe_reftable_ref){.name = name}, o->added, o->count, sizeof *o->added,
                   floe_stack_compare_refs);
}

static bool lives(const floe_reftable_ref *ref) { return ref && ref->type != FLOE_REFTABLE_DELETION; }

static floe_status clash(floe_view name, floe_view other, floe_error *err) {
    return floe_fail(err, FLOE_EXISTS, "cannot create the ref %s while %s exists", floe_quote_view(name),
                     floe_quote_view(other));
}

/* The folders within the first `known` bytes have been checked for the name before. */
static floe_status check_above(outlook *o, floe_view name, size_t known, floe_error *err) {
    for (floe_view folder = {name.data, known}; folder.len < name.len; folder.len++) {
        if (name.data[folder.len] != '/') continue;
        const floe_reftable_ref *ref = find_added(o, folder);
        if (!ref) FLOE_TRY(floe_reftable_iter_find(o->stored, folder, &ref, err));
        if (lives(ref)) return clash(name, folder, err);
    }
    return FLOE_OK;
}

static floe_status check_below(outlook *o, floe_view name, floe_error *err) {
    FLOE_TRY(floe_buf_set(&o->folder, name, err));
    floe_buf_byte(&o->folder, '/');
    FLOE_TRY(floe_buf_status(&o->folder, err));
    FLOE_TRY(floe_reftable_iter_seek(o->stored, floe_buf_view(&o->folder), err));
    for (;;) {
        const floe_reftable_ref *ref;
        FLOE_TRY(floe_reftable_iter_next_ref(o->stored, &ref, err));
        if (!ref || !floe_view_starts(ref->name, floe_buf_view(&o->folder))) return FLOE_OK;
        const floe_reftable_ref *added = find_added(o, ref->name);
        if (lives(added ? added : ref)) return clash(name, ref->name, err);
    }
}

floe_status floe_stack_check_folders(floe_reftable_stack *stack, const floe_reftable_ref *refs, size_t count,
                                     floe_error *err) {
    outlook o = {.added = refs, .count = count};
    floe_reftable_iter_options options = {.size = sizeof options, .show_deletions = true};
    floe_status s = floe_reftable_stack_iter_new(stack, &options, &o.stored, err);
    floe_view checked = floe_view_of("");
    for (size_t i = 0; i < count && !s; i++) {
        if (!lives(refs + i)) continue;
        s = check_above(&o, refs[i].name, floe_key_shared(checked, refs[i].name), err);
        if (!s) s = check_below(&o, refs[i].name, err);
        checked = refs[i].name;
    }
    floe_reftable_iter_free(o.stored);
    floe_buf_release(&o.folder);
    return s;
}
