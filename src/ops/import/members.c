/* Turns an unpacker's members into paths of the store, and gathers their content. */
#include "ops/import/members.h"

#include "format/parquet/reader.h"
#include "pack/path.h"
#include "util/hash.h"

#include <strings.h>
#include <sys/stat.h>

enum {
    BATCH_BYTES = 2 << 20,
    BATCH_STEPS = 16384,
    STEP_BYTES = 1 << 20, /* a multiple of what one stored checksum covers */
    PIECE_BYTES = 2 * STEP_BYTES,
    FIRST_GUESS = 16 << 10
};

static const floe_filter *filter_of(const floe_members *m) { return &m->file->source->import->filter; }

/* ---- Names ---- */

/* The length of an archive's path without the ending, such as .zip or .tar.gz. */
static size_t stem_length(const floe_members *m) {
    const char *path = m->file->text, *dot = strrchr(floe_base_name(path), '.');
    if (!dot || !(filter_of(m)->unpacker.claims_name(path) || floe_parquet_is_name(path)))
        return m->file->path.len;
    size_t tar = strlen(".tar");
    bool is_double = (size_t)(dot - floe_base_name(path)) > tar && !strncasecmp(dot - tar, ".tar", tar);
    return (size_t)(dot - path) - (is_double ? tar : 0);
}

static floe_status choose_folder(floe_members *m, floe_error *err) {
    const char *path = m->file->text;
    size_t above = (size_t)(floe_base_name(path) - path);
    bool own = filter_of(m)->options.flags & FLOE_ADD_UNPACK_INTO_FOLDERS && !floe_is_standard_input(m->file);
    return floe_buf_set(&m->folder, floe_view_at(path, own ? stem_length(m) : above ? above - 1 : 0), err);
}

/* Appends the folder for the members, then `name` without its empty and "." parts, then a NUL. */
static floe_status place(floe_members *m, const char *name, floe_view *path, bool *leaves, floe_error *err) {
    floe_buf *bytes = &m->batch->bytes;
    size_t start = bytes->len;
    floe_buf_view_append(bytes, floe_buf_view(&m->folder));
    *leaves = false;
    for (size_t length; *name; name += length + (name[length] == '/')) {
        length = (size_t)(strchrnul(name, '/') - name);
        if (!length || (length == 1 && *name == '.')) continue;
        *leaves |= length == 2 && name[0] == '.' && name[1] == '.';
        if (bytes->len > start) floe_buf_byte(bytes, '/');
        floe_buf_append(bytes, name, length);
    }
    floe_buf_byte(bytes, 0);
    FLOE_TRY(floe_buf_status(bytes, err));
    *path = floe_view_at(bytes->data + start, bytes->len - start - 1);
    return FLOE_OK;
}

static bool is_root(const char *name) { return !name[strspn(name, "./")] && !strstr(name, ".."); }

static bool is_taken(const floe_members *m, floe_view path) {
    const floe_filter *filter = filter_of(m);
    floe_view relative = floe_view_from(path, filter->prefix.len);
    return m->covered ? !floe_filter_excludes(filter, relative) : floe_filter_passes(filter, relative);
}

static bool is_in_macos_folder(const char *name) {
    return floe_path_is_finders(floe_view_at(name, (size_t)(floe_base_name(name) - name)));
}

/* Outside that folder a name is not enough, since a user's own file could have it. */
static bool is_made_by_macos(const char *name, floe_view content) {
    floe_view apple_double = floe_view_at("\0\5\x16\7", 4), ds_store = floe_view_at("\0\0\0\1Bud1", 8);
    return (floe_view_starts(content, apple_double) || floe_view_starts(content, ds_store)) &&
           floe_path_is_finders(floe_view_of(name));
}

static floe_status refuse_leaving(floe_error *err) {
    return floe_fail(err, FLOE_INVALID, "a name with '..' could leave the folder that it is unpacked in");
}

static floe_status place_target(floe_members *m, floe_unpacked *item, floe_error *err) {
    floe_name_decode(&m->decoder, floe_view_of(m->member.same_as), m->member.flags, &m->target);
    FLOE_TRY(floe_buf_status(&m->target, err));
    const char *name = floe_buf_string(&m->target);
    floe_view path;
    bool leaves;
    item->kind = FLOE_UNPACKED_HARD_LINK;
    FLOE_TRY(place(m, name, &path, &leaves, err));
    item->content_length = path.len;
    if (leaves) return floe_wrap(err, refuse_leaving(err), "it is a hard link to %s", floe_quote(name));
    if (!is_root(name) && is_taken(m, path)) return FLOE_OK;
    return floe_fail(err, FLOE_INVALID, "it is a hard link to %s, which is left out: take both or neither",
                     floe_quote(name));
}

/* ---- Content ---- */

static floe_status check_size(const floe_members *m, floe_error *err) {
    uint64_t size = m->member.size;
    if (size == FLOE_UNKNOWN_LENGTH || (m->in_member ? m->content <= size : m->content == size))
        return FLOE_OK;
    return floe_fail(err, FLOE_CORRUPT,
                     "the archive is damaged: the member does not have its stated %" PRIu64 " bytes", size);
}

/* Reading to the end, and not just to the stated size, has a checksum there checked. */
static floe_status read_content(floe_members *m, floe_unpacked *item, size_t length, floe_error *err) {
    floe_buf *bytes = &m->batch->bytes;
    size_t got;
    if (!floe_buf_reserve(bytes, length)) return floe_no_memory(err);
    FLOE_TRY(m->unpacker->read(m->reader, bytes->data + bytes->len, length, &got, err));
    bytes->len += got;
    item->content_length += got;
    m->content += got;
    item->goes_on = m->in_member = got == length;
    return check_size(m, err);
}

static floe_status read_start(floe_members *m, floe_unpacked *item, floe_error *err) {
    uint64_t size = m->member.size;
    if (size != FLOE_UNKNOWN_LENGTH)
        return read_content(m, item, size > FLOE_BIG_MEMBER_ABOVE ? PIECE_BYTES : (size_t)size + 1, err);
    while (m->in_member && m->content <= FLOE_BIG_MEMBER_ABOVE)
        FLOE_TRY(read_content(m, item, (size_t)floe_min(floe_max(m->content, FIRST_GUESS), STEP_BYTES), err));
    return FLOE_OK;
}

/* A link's target is a name too. One that is not valid keeps its bytes, as on a disk. */
static floe_status decode_link(floe_members *m, floe_unpacked *item, floe_error *err) {
    floe_buf *bytes = &m->batch->bytes;
    floe_name_decode(&m->decoder, floe_view_from(floe_buf_view(bytes), item->content_at),
                     m->member.flags & FLOE_MEMBER_UTF8, &m->target);
    FLOE_TRY(floe_buf_status(&m->target, err));
    bytes->len = item->content_at;
    floe_buf_view_append(bytes, floe_buf_view(&m->target));
    m->content = item->content_length = m->target.len;
    return floe_buf_status(bytes, err);
}

static floe_status read_file(floe_members *m, floe_unpacked *item, floe_error *err) {
    if (item->size > FLOE_FILE_MAX && item->size != FLOE_UNKNOWN_LENGTH)
        return floe_fail(err, FLOE_INVALID, "a file may have at most 4 TiB");
    if (!floe_time_is_storable(item->modified_us))
        return floe_fail(err, FLOE_INVALID, "its time is outside the years 1 to 9999");
    FLOE_TRY(read_start(m, item, err));
    if (S_ISLNK(item->mode) && !item->goes_on) FLOE_TRY(decode_link(m, item, err));
    const uint8_t *bytes = m->batch->bytes.data;
    floe_view content = floe_view_at(bytes + item->content_at, item->content_length);
    if (S_ISLNK(item->mode)) FLOE_TRY(floe_link_check((const char *)bytes + item->path_at, content, err));
    item->kind =
        m->content > FLOE_BIG_MEMBER_ABOVE || item->goes_on ? FLOE_UNPACKED_BIG_FILE : FLOE_UNPACKED_FILE;
    if (!item->goes_on) item->size = m->content;
    if (item->kind == FLOE_UNPACKED_FILE) item->checksum = floe_hash(content);
    return FLOE_OK;
}

/* ---- Batches ---- */

static floe_status leave_out_for_macos(floe_members *m, floe_unpacked *item, bool *taken) {
    m->batch->macos_members += item->kind != FLOE_UNPACKED_FOLDER;
    *taken = item->goes_on = false;
    return FLOE_OK;
}

static floe_status add_labels(floe_members *m, floe_unpacked *item, floe_error *err) {
    floe_view labels = floe_row_files_labels(m->rows);
    item->row = floe_row_files_row(m->rows);
    item->labels_at = m->batch->bytes.len;
    item->labels_length = labels.len;
    floe_buf_view_append(&m->batch->bytes, labels);
    return floe_buf_status(&m->batch->bytes, err);
}

/* Fills in the batch's next item, unless the member is left out. */
static floe_status take_member(floe_members *m, floe_unpacked *item, bool *taken, floe_error *err) {
    const floe_member *member = &m->member;
    const char *name = floe_buf_string(&m->name);
    bool folder = !member->same_as && S_ISDIR(member->mode), leaves;
    floe_view path;
    *item = (floe_unpacked){.kind = folder ? FLOE_UNPACKED_FOLDER : FLOE_UNPACKED_SPECIAL,
                            .mode = member->mode,
                            .size = member->size,
                            .modified_us = member->modified_us,
                            .path_at = m->batch->bytes.len};
    if (is_root(name)) return folder ? FLOE_OK : floe_fail(err, FLOE_INVALID, "a file needs a name");
    FLOE_TRY(place(m, name, &path, &leaves, err));
    item->path_length = path.len;
    item->content_at = m->batch->bytes.len;
    if (!(*taken = is_taken(m, path))) return FLOE_OK;
    if (m->file->excluded) {
        item->kind = FLOE_UNPACKED_EXCLUDED;
        *taken = !folder;
        return folder || m->name_is_valid ? FLOE_OK : floe_name_refuse(&m->decoder, err);
    }
    if (is_in_macos_folder(name)) return leave_out_for_macos(m, item, taken);
    if (leaves) return refuse_leaving(err);
    if (!member->same_as && !S_ISREG(member->mode) && !S_ISLNK(member->mode)) return FLOE_OK;
    if (!m->name_is_valid) return floe_name_refuse(&m->decoder, err);
    FLOE_TRY(floe_path_check(path, err));
    if (member->same_as) return place_target(m, item, err);
    FLOE_TRY(read_file(m, item, err));
    floe_view content = floe_view_from(floe_buf_view(&m->batch->bytes), item->content_at);
    if (is_made_by_macos(name, content)) return leave_out_for_macos(m, item, taken);
    return m->rows ? add_labels(m, item, err) : FLOE_OK;
}

static floe_status decode_name(floe_members *m, floe_error *err) {
    m->name_is_valid = floe_name_decode(&m->decoder, floe_view_of(m->member.name), m->member.flags, &m->name);
    /* Only now can a last backslash be told from half a character. */
    if (m->member.flags & FLOE_MEMBER_BACKSLASHES && m->name.len && m->name.data[m->name.len - 1] == '/')
        m->member.mode = S_IFDIR;
    return floe_buf_status(&m->name, err);
}

static floe_status step(floe_members *m, floe_error *err) {
    floe_unpacked_batch *b = m->batch;
    floe_unpacked *item = &b->items[b->count];
    if (m->in_member) {
        *item = (floe_unpacked){FLOE_UNPACKED_PIECE, .content_at = b->bytes.len};
        b->count++;
        return read_content(m, item, PIECE_BYTES, err);
    }
    m->member = (floe_member){0};
    floe_status s = m->unpacker->next(m->reader, &m->member, err);
    if (m->member.name) FLOE_TRY(decode_name(m, err));
    if (s || (b->last = !m->member.name)) return s;
    m->in_member = true;
    m->content = 0;
    bool taken = false;
    FLOE_TRY(take_member(m, item, &taken, err));
    m->in_member = item->goes_on;
    if (taken)
        b->count++;
    else
        b->bytes.len = item->path_at;
    return FLOE_OK;
}

/* Rows without a name go into a folder of the file's own name, unless all members do. */
static floe_status open_rows(floe_members *m, floe_error *err) {
    const char *name = floe_base_name(m->file->text);
    size_t stem = stem_length(m) - (size_t)(name - m->file->text);
    bool has_folder =
        filter_of(m)->options.flags & FLOE_ADD_UNPACK_INTO_FOLDERS || floe_is_standard_input(m->file);
    floe_status s =
        floe_row_files_open(&m->archive, floe_view_at(name, has_folder ? 0 : stem), &m->rows, err);
    m->unpacker = &floe_row_files_unpacker;
    m->reader = m->rows;
    return s;
}

static floe_status open_reader(floe_members *m, floe_error *err) {
    if (floe_is_standard_input(m->file)) FLOE_TRY(floe_archive_file_sniff(&m->archive, err));
    if (m->file->is_parquet || m->archive.starts_as_parquet) return open_rows(m, err);
    m->unpacker = &filter_of(m)->unpacker;
    return m->unpacker->open(&m->archive.input, &m->reader, err);
}

static floe_status fill(floe_members *m, floe_error *err) {
    floe_unpacked_batch *b = m->batch;
    if (!m->reader) {
        m->covered = floe_filter_passes(filter_of(m), m->file->relative) && S_ISREG(m->file->mode) &&
                     !floe_is_standard_input(m->file);
        FLOE_TRY(floe_archive_file_open(&m->archive, m->file, err));
        FLOE_TRY(choose_folder(m, err));
        FLOE_TRY(floe_name_decoder_init(&m->decoder, filter_of(m)->options.name_encoding, err));
        FLOE_TRY(open_reader(m, err));
    }
    for (size_t steps = 0; steps < BATCH_STEPS && !b->last; steps++) {
        if (b->count == FLOE_COUNT(b->items) || b->bytes.len >= BATCH_BYTES) break;
        FLOE_TRY(step(m, err));
    }
    return FLOE_OK;
}

static floe_status run(floe_task *task, floe_error *err) {
    floe_members *m = (floe_members *)task;
    floe_status s = fill(m, err);
    if (s || m->batch->last) FLOE_TRY(floe_archive_file_check(&m->archive, err));
    if (!s || s == FLOE_INTERRUPTED) return s;
    if (!m->rows && m->archive.starts_as_parquet && !S_ISREG(m->file->mode))
        s = floe_fail(err, FLOE_UNSUPPORTED,
                      "Parquet is read from its end, so it cannot come through a pipe");
    if (!m->member.name && !m->name.len)
        return floe_wrap(err, s, "cannot unpack %s", floe_found_quote(m->file));
    return floe_wrap(err, s, "cannot unpack %s, %s its member %s", floe_found_quote(m->file),
                     m->member.name ? "at" : "after", floe_quote_view(floe_buf_view(&m->name)));
}

void floe_members_start_batch(floe_members *m) {
    m->batch->count = m->batch->macos_members = m->batch->bytes.len = 0;
    m->batch->last = false;
    m->task.run = run;
    floe_pool_submit(m->file->source->import->pool, &m->task);
}

void floe_members_release(floe_members *m) {
    floe_task_stop(&m->task);
    floe_pool_cancel(m->file->source->import->pool, &m->task);
    if (m->reader) m->unpacker->close(m->reader);
    floe_archive_file_close(&m->archive);
    floe_name_decoder_release(&m->decoder);
    floe_buf_release(&m->folder);
    floe_buf_release(&m->name);
    floe_buf_release(&m->target);
}
