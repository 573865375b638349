/* Writes a table: checks and encodes refs and logs, and adds the object blocks and the footer. */
#include "format/reftable/writer.h"

#include "format/reftable/section_writer.h"
#include "util/crc32.h"

#include <stdlib.h>

enum {
    SMALLEST_BLOCK = 64,
    DEFAULT_RESTART_INTERVAL = 16,
    BLOCKS_WORTH_AN_INDEX = 4, /* an aligned table may leave out a smaller ref index */
    SHORTEST_ABBREVIATION = 2,
    LONGEST_ABBREVIATION = 31,
};

/* An object id, and a block with a ref that holds it. */
typedef struct {
    uint8_t id[FLOE_REFTABLE_SHA256];
    uint64_t position;
} object_use;

struct floe_reftable_writer {
    floe_section_writer out;
    bool closed; /* finished or failed */
    floe_reftable_info footer;
    uint64_t refs_end;
    object_use *uses;
    size_t use_count, use_cap;
    floe_buf key, value; /* of a log */
    floe_buf positions;  /* of an object */
};

static void append_header(floe_buf *to, const floe_reftable_writer_options *options) {
    floe_buf_text(to, "REFT");
    floe_buf_byte(to, (uint8_t)options->version);
    floe_buf_be(to, options->unaligned ? 0 : options->block_size, 3);
    floe_buf_be(to, options->min_update_index, 8);
    floe_buf_be(to, options->max_update_index, 8);
    if (options->version == 2) floe_buf_text(to, options->hash == FLOE_REFTABLE_SHA1 ? "sha1" : "s256");
}

static floe_status settle_options(floe_reftable_writer_options *o, floe_error *err) {
    if (!o->block_size) o->block_size = REFTABLE_DEFAULT_BLOCK;
    if (!o->restart_interval) o->restart_interval = DEFAULT_RESTART_INTERVAL;
    if (!o->hash) o->hash = FLOE_REFTABLE_SHA1;
    if (!o->version) o->version = o->hash == FLOE_REFTABLE_SHA1 ? 1 : 2;
    if (o->block_size < SMALLEST_BLOCK || o->block_size > REFTABLE_MAX_BLOCK)
        return floe_fail(err, FLOE_INVALID, "a block size is 64 to 16,777,215, not %" PRIu32, o->block_size);
    if (o->hash != FLOE_REFTABLE_SHA1 && o->hash != FLOE_REFTABLE_SHA256)
        return floe_fail(err, FLOE_INVALID, "the hash must be SHA-1 or SHA-256");
    if (o->version > 2 || (o->version == 1 && o->hash != FLOE_REFTABLE_SHA1))
        return floe_fail(err, FLOE_INVALID, "the version must be 2, or 1 with SHA-1");
    if (o->min_update_index > o->max_update_index)
        return floe_fail(err, FLOE_INVALID, "the lowest update index is above the highest");
    return FLOE_OK;
}

floe_status floe_reftable_writer_new(floe_sink sink, const floe_reftable_writer_options *options,
                                     floe_reftable_writer **out, floe_error *err) {
    *out = NULL;
    floe_reftable_writer_options settled;
    floe_sized_copy(&settled, options);
    FLOE_TRY(settle_options(&settled, err));
    floe_reftable_writer *w = calloc(1, sizeof *w);
    if (!w) return floe_no_memory(err);
    w->out = (floe_section_writer){.sink = sink, .options = settled, .type = REF_BLOCK};
    append_header(&w->out.block, &settled);
    if (w->out.block.failed) {
        floe_reftable_writer_free(w);
        return floe_no_memory(err);
    }
    *out = w;
    return FLOE_OK;
}

void floe_reftable_writer_free(floe_reftable_writer *writer) {
    if (!writer) return;
    floe_section_writer_release(&writer->out);
    floe_buf_release(&writer->key);
    floe_buf_release(&writer->value);
    floe_buf_release(&writer->positions);
    free(writer->uses);
    free(writer);
}

uint64_t floe_reftable_writer_length(const floe_reftable_writer *writer) { return writer->out.written; }

uint64_t floe_reftable_writer_refs_end(const floe_reftable_writer *writer) { return writer->refs_end; }

/* ---- Object blocks ---- */

static floe_status note_use(floe_reftable_writer *w, floe_view id, floe_error *err) {
    if (!floe_array_reserve(w->uses, w->use_cap, w->use_count + 1)) return floe_no_memory(err);
    object_use *use = w->uses + w->use_count++;
    *use = (object_use){.position = floe_section_position(&w->out)};
    memcpy(use->id, id.data, id.len);
    return FLOE_OK;
}

static floe_view longest_abbreviation(const object_use *use) {
    return (floe_view){use->id, LONGEST_ABBREVIATION};
}

static int compare_uses(const void *left, const void *right) {
    const object_use *a = left, *b = right;
    size_t shared = floe_key_shared(longest_abbreviation(a), longest_abbreviation(b));
    return shared < LONGEST_ABBREVIATION ? a->id[shared] - b->id[shared]
                                         : floe_order(a->position, b->position);
}

/* The shortest length that tells the sorted ids apart, as far as the footer can express it. */
static unsigned abbreviation_length(const floe_reftable_writer *w) {
    size_t length = SHORTEST_ABBREVIATION;
    for (size_t i = 1; i < w->use_count; i++) {
        size_t shared =
            floe_key_shared(longest_abbreviation(w->uses + i - 1), longest_abbreviation(w->uses + i));
        if (shared < LONGEST_ABBREVIATION && shared >= length) length = shared + 1;
    }
    return (unsigned)length;
}

/* Writes the record of the object that `uses[*at]` names, and moves past its uses. */
static floe_status write_object(floe_reftable_writer *w, size_t *at, floe_error *err) {
    floe_view key = {w->uses[*at].id, w->footer.object_id_length};
    uint64_t count = 0, previous = 0;
    floe_buf_clear(&w->positions);
    for (; *at < w->use_count && floe_key_equal(key, (floe_view){w->uses[*at].id, key.len}); ++*at) {
        uint64_t position = w->uses[*at].position;
        if (count && position == previous) continue;
        floe_append_varint(&w->positions, position - previous);
        previous = position;
        count++;
    }
    FLOE_TRY(floe_buf_status(&w->positions, err));
    /* A count of 0 has readers search all refs. */
    if (!floe_section_can_hold(&w->out, OBJECT_BLOCK, key.len, REFTABLE_MAX_VARINT + w->positions.len))
        count = w->positions.len = 0;
    uint8_t large[REFTABLE_MAX_VARINT];
    floe_record_content content = {.kind = count < 8 ? (unsigned)count : 0,
                                   .tail = floe_buf_view(&w->positions)};
    if (!content.kind) content.head = (floe_view){large, (size_t)(floe_put_varint(large, count) - large)};
    return floe_section_add(&w->out, key, floe_key_shared(floe_buf_view(&w->out.last_key), key), &content,
                            err);
}

static floe_status write_objects(floe_reftable_writer *w, floe_error *err) {
    qsort(w->uses, w->use_count, sizeof *w->uses, compare_uses);
    w->footer.object_id_length = abbreviation_length(w);
    w->footer.object_position = floe_section_position(&w->out);
    floe_section_begin(&w->out, OBJECT_BLOCK);
    for (size_t at = 0; at < w->use_count;) FLOE_TRY(write_object(w, &at, err));
    FLOE_TRY(floe_section_flush(&w->out, err));
    return floe_section_write_index(&w->out, &w->footer.object_index_position, err);
}

/* ---- Refs and logs ---- */

static floe_status end_refs(floe_reftable_writer *w, floe_error *err) {
    FLOE_TRY(floe_section_flush(&w->out, err));
    w->refs_end = w->out.written;
    if (w->out.options.unaligned || w->out.blocks >= BLOCKS_WORTH_AN_INDEX)
        FLOE_TRY(floe_section_write_index(&w->out, &w->footer.ref_index_position, err));
    if (w->footer.ref_index_position && w->use_count) FLOE_TRY(write_objects(w, err));
    floe_section_begin(&w->out, LOG_BLOCK);
    return FLOE_OK;
}

static floe_status check_open(const floe_reftable_writer *w, floe_error *err) {
    return w->closed ? floe_fail(err, FLOE_INVALID, "the table's writer has finished or failed") : FLOE_OK;
}

static floe_status close_on_failure(floe_reftable_writer *w, floe_status s) {
    if (s) w->closed = true;
    return s;
}

__attribute__((cold, noinline)) static void set_refusal(floe_view name, const char *why, floe_error *err) {
    floe_error_set(err, FLOE_INVALID, "cannot write %s: %s",
                   floe_quote_view(floe_view_at(name.data, name.len)), why);
}
#define refuse(name, why, err) (set_refusal(name, why, err), FLOE_INVALID)

static floe_status check_name(const floe_reftable_writer *w, floe_view name, floe_error *err) {
    FLOE_TRY(check_open(w, err));
    if (name.len && name.len <= FLOE_REFTABLE_MAX_NAME) return FLOE_OK;
    return refuse(name, "a name has 1 to 65,535 bytes", err);
}

static floe_status check_ref(const floe_reftable_writer *w, const floe_reftable_ref *ref, floe_error *err) {
    const floe_reftable_writer_options *o = &w->out.options;
    FLOE_TRY(check_name(w, ref->name, err));
    if (w->out.type != REF_BLOCK) return refuse(ref->name, "refs come before logs", err);
    if (ref->update_index < o->min_update_index || ref->update_index > o->max_update_index)
        return refuse(ref->name, "its update index is outside the table's range", err);
    if ((unsigned)ref->type > FLOE_REFTABLE_SYMBOLIC) return refuse(ref->name, "its type is unknown", err);
    if ((ref->type == FLOE_REFTABLE_OBJECT && ref->value.len != o->hash) ||
        (ref->type == FLOE_REFTABLE_PEELED && (ref->value.len != o->hash || ref->peeled.len != o->hash)))
        return refuse(ref->name, "an object id has the wrong length", err);
    return FLOE_OK;
}

floe_status floe_reftable_writer_add_ref(floe_reftable_writer *writer, const floe_reftable_ref *ref,
                                         floe_error *err) {
    floe_section_writer *out = &writer->out;
    FLOE_TRY(check_ref(writer, ref, err));
    floe_view last = {out->last_key.data, out->last_key.len};
    size_t shared = floe_key_shared(last, ref->name);
    if (!floe_key_before_at(last, ref->name, shared))
        return refuse(ref->name, "it is repeated or out of order", err);

    uint8_t head[REFTABLE_MAX_VARINT + FLOE_REFTABLE_SHA256];
    uint8_t *end = floe_put_varint(head, ref->update_index - out->options.min_update_index);
    floe_record_content content = {.kind = ref->type};
    if (ref->type != FLOE_REFTABLE_DELETION)
        content.tail = ref->type == FLOE_REFTABLE_PEELED ? ref->peeled : ref->value;
    if (ref->type == FLOE_REFTABLE_SYMBOLIC) end = floe_put_varint(end, ref->value.len);
    if (ref->type == FLOE_REFTABLE_PEELED) end = mempcpy(end, ref->value.data, ref->value.len);
    content.head = (floe_view){head, (size_t)(end - head)};
    if (!floe_section_can_hold(out, REF_BLOCK, ref->name.len, content.head.len + content.tail.len))
        return refuse(ref->name, "it does not fit in a block", err);

    floe_status s = floe_section_add(out, ref->name, shared, &content, err);
    if (!out->options.no_object_index) {
        if (!s && (ref->type == FLOE_REFTABLE_OBJECT || ref->type == FLOE_REFTABLE_PEELED))
            s = note_use(writer, ref->value, err);
        if (!s && ref->type == FLOE_REFTABLE_PEELED) s = note_use(writer, ref->peeled, err);
    }
    return close_on_failure(writer, s);
}

static void append_string(floe_buf *to, floe_view text) {
    floe_append_varint(to, text.len);
    floe_buf_view_append(to, text);
}

static floe_status encode_log(floe_reftable_writer *w, const floe_reftable_log *log, floe_error *err) {
    floe_buf_clear(&w->key);
    floe_buf_view_append(&w->key, log->name);
    floe_key_append_update(&w->key, log->update_index);
    floe_buf_clear(&w->value);
    if (!log->deleted) {
        floe_buf_view_append(&w->value, log->old_id);
        floe_buf_view_append(&w->value, log->new_id);
        append_string(&w->value, log->committer);
        append_string(&w->value, log->email);
        floe_append_varint(&w->value, log->time_s);
        floe_buf_be(&w->value, (uint16_t)log->zone, 2);
        append_string(&w->value, log->message);
    }
    return w->key.failed || w->value.failed ? floe_no_memory(err) : FLOE_OK;
}

floe_status floe_reftable_writer_add_log(floe_reftable_writer *writer, const floe_reftable_log *log,
                                         floe_error *err) {
    floe_section_writer *out = &writer->out;
    FLOE_TRY(check_name(writer, log->name, err));
    if (!log->deleted && (log->old_id.len != out->options.hash || log->new_id.len != out->options.hash))
        return refuse(log->name, "an object id in its log has the wrong length", err);
    FLOE_TRY(close_on_failure(writer, encode_log(writer, log, err)));
    floe_view key = floe_buf_view(&writer->key);
    if (!floe_section_can_hold(out, LOG_BLOCK, key.len, writer->value.len))
        return refuse(log->name, "its log does not fit in a block", err);
    if (out->type == REF_BLOCK) {
        FLOE_TRY(close_on_failure(writer, end_refs(writer, err)));
        writer->footer.log_position = out->written;
    }
    floe_view last = floe_buf_view(&out->last_key);
    size_t shared = floe_key_shared(last, key);
    if (!floe_key_before_at(last, key, shared))
        return refuse(log->name, "its log is repeated or out of order", err);
    floe_record_content content = {.kind = !log->deleted, .tail = floe_buf_view(&writer->value)};
    return close_on_failure(writer, floe_section_add(out, key, shared, &content, err));
}

static floe_status write_footer(floe_reftable_writer *w, floe_error *err) {
    floe_buf *to = &w->out.block; /* which still holds the header if the table is empty */
    size_t start = to->len;
    append_header(to, &w->out.options);
    floe_buf_be(to, w->footer.ref_index_position, 8);
    floe_buf_be(to, w->footer.object_position << 5 | w->footer.object_id_length, 8);
    floe_buf_be(to, w->footer.object_index_position, 8);
    floe_buf_be(to, w->footer.log_position, 8);
    floe_buf_be(to, w->footer.log_index_position, 8);
    floe_buf_be(to, floe_crc32(floe_view_from(floe_buf_view(to), start)), 4);
    FLOE_TRY(floe_buf_status(to, err));
    return floe_section_emit(&w->out, floe_buf_view(to), err);
}

floe_status floe_reftable_writer_finish(floe_reftable_writer *writer, floe_error *err) {
    FLOE_TRY(check_open(writer, err));
    writer->closed = true;
    if (writer->out.type == REF_BLOCK) FLOE_TRY(end_refs(writer, err));
    FLOE_TRY(floe_section_flush(&writer->out, err));
    FLOE_TRY(floe_section_write_index(&writer->out, &writer->footer.log_index_position, err));
    return write_footer(writer, err);
}
