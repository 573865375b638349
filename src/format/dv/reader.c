/* Reads a batch of deletion vectors, from a bounded group of Puffin files at a time. */
#include <floeberg/dv.h>
#include <floeberg/puffin.h>

#include "format/dv/encoding.h"
#include "io/planner.h"
#include "os/descriptors.h"
#include "util/cursor.h"
#include "util/options.h"
#include "util/source.h"
#include "util/text.h"

#include <stdlib.h>
#include <strings.h>

enum { DEFAULT_OPEN_FILES = 128, LEAST_MERGE_GAP = 64 * FLOE_KIB };

typedef const floe_dv_entry *entry_ref;

typedef struct {
    floe_dv_read_options options;
    const floe_dv_entry *entries;
    floe_bitmap **out;
    size_t count;
    entry_ref *sorted;   /* by file, then offset */
    floe_wanted *wanted; /* in the same order */
    /* The entries of the open files are those from `first` to before `end`. */
    size_t first, end, decoded;
    bool decoding_failed;
} batch;

static floe_status open_local(void *context, const char *path, uint64_t length, floe_source **out,
                              floe_error *err) {
    (void)context, (void)length;
    /* Iceberg's paths are not percent-encoded. */
    static const char *const prefixes[] = {"file://localhost/", "file:///"};
    for (size_t i = 0; i < FLOE_COUNT(prefixes); i++)
        if (!strncasecmp(path, prefixes[i], strlen(prefixes[i])))
            return floe_source_open_file(path + strlen(prefixes[i]) - 1, out, err);
    const char *slash = strchr(path, '/');
    if (slash && slash != path && !strncmp(slash - 1, "://", 3))
        return floe_fail(err, FLOE_UNSUPPORTED, "it is no local file, and the options have no `open`");
    return floe_source_open_file(strncasecmp(path, "file:/", 6) ? path : path + 5, out, err);
}

static floe_status blame(entry_ref entry, floe_status s, floe_error *err) {
    return floe_wrap(err, s, "cannot read the deletion vector at byte %" PRId64 " of %s", entry->offset,
                     floe_quote(entry->puffin_file));
}

/* NULL if nothing is wrong. */
static const char *flaw_of(entry_ref entry) {
    if (!entry->puffin_file || !*entry->puffin_file) return "names no Puffin file";
    if (!entry->data_file || !*entry->data_file) return "names no data file";
    if (entry->offset < 0) return "has a negative offset";
    if (entry->length < FLOE_DV_MIN_LENGTH) return "has a length that is too short for a vector";
    if ((uint64_t)entry->length > FLOE_DV_MAX_LENGTH) return "has a length over the limit of 256 MiB";
    if (entry->cardinality < 0) return "has a negative cardinality";
    return entry->puffin_length < 0 ? "has a negative file length" : NULL;
}

static floe_status refuse(const batch *b, entry_ref entry, const char *flaw, floe_error *err) {
    floe_error_set(err, FLOE_INVALID, "entry %td %s", entry - b->entries, flaw);
    return blame(entry, FLOE_INVALID, err);
}

static int by_file_and_offset(const void *left, const void *right) {
    entry_ref a = *(const entry_ref *)left, b = *(const entry_ref *)right;
    int order = a->puffin_file == b->puffin_file ? 0 : strcmp(a->puffin_file, b->puffin_file);
    return order ? order : floe_order((uint64_t)a->offset, (uint64_t)b->offset);
}

/* The sorted entries of one Puffin file. */
typedef struct {
    const entry_ref *entries;
    size_t count;
    int64_t length; /* 0 if none of them gives it */
} file_entries;

static floe_status gather_file(const batch *b, size_t first, file_entries *out, floe_error *err) {
    *out = (file_entries){.entries = b->sorted + first};
    do {
        entry_ref entry = out->entries[out->count++];
        if (out->length && entry->puffin_length && entry->puffin_length != out->length)
            return refuse(b, entry, "gives another file length than the other entries", err);
        if (entry->puffin_length) out->length = entry->puffin_length;
    } while (first + out->count < b->count &&
             !strcmp(out->entries[out->count]->puffin_file, out->entries[0]->puffin_file));
    for (size_t i = 0; i < out->count; i++)
        if (out->entries[i]->offset > (out->length ? out->length : INT64_MAX) - out->entries[i]->length)
            return refuse(b, out->entries[i], "passes the end of the file", err);
    return FLOE_OK;
}

static floe_status check_and_sort(batch *b, floe_error *err) {
    for (size_t i = 0; i < b->count; i++) {
        const char *flaw = flaw_of(b->sorted[i] = &b->entries[i]);
        if (flaw) return refuse(b, &b->entries[i], flaw, err);
    }
    qsort(b->sorted, b->count, sizeof(entry_ref), by_file_and_offset);
    file_entries file;
    for (size_t first = 0; first < b->count; first += file.count) FLOE_TRY(gather_file(b, first, &file, err));
    return FLOE_OK;
}

typedef const floe_puffin_blob *blob_ref;

static int by_place(const void *left, const void *right) {
    blob_ref a = *(const blob_ref *)left, b = *(const blob_ref *)right;
    return a->offset != b->offset ? floe_order(a->offset, b->offset) : floe_order(a->length, b->length);
}

static const char *property_of(blob_ref blob, const char *key) {
    const char *value = floe_puffin_find_property(blob->properties, blob->property_count, key);
    return value ? value : "";
}

static floe_status differs(entry_ref entry, const char *what, const char *value, floe_error *err) {
    return floe_damaged(err, entry->puffin_file, (uint64_t)entry->offset,
                        "the footer gives another %s, %s, for the deletion vector", what, floe_quote(value));
}

static floe_status check_entry(entry_ref entry, const blob_ref *sorted, size_t count, floe_error *err) {
    blob_ref place =
        &(floe_puffin_blob){.offset = (uint64_t)entry->offset, .length = (uint64_t)entry->length};
    const blob_ref *found = bsearch(&place, sorted, count, sizeof(blob_ref), by_place);
    if (!found)
        return floe_damaged(err, entry->puffin_file, place->offset,
                            "the footer lists no blob of %" PRIu64 " bytes", place->length);
    blob_ref blob = *found;
    const char *data_file = property_of(blob, FLOE_DV_DATA_FILE_KEY);
    const char *digits = property_of(blob, FLOE_DV_CARDINALITY_KEY);
    uint64_t cardinality;
    if (strcmp(blob->type, FLOE_DV_BLOB_TYPE)) return differs(entry, "type", blob->type, err);
    if (blob->codec) return differs(entry, "codec", blob->codec, err);
    if (strcmp(data_file, entry->data_file)) return differs(entry, "data file", data_file, err);
    if (!floe_parse_decimal(floe_view_of(digits), &cardinality) ||
        cardinality != (uint64_t)entry->cardinality)
        return differs(entry, "cardinality", digits, err);
    return FLOE_OK;
}

/* Reads the footer of `source`. FLOE_CORRUPT unless it lists each vector as its entry does. */
static floe_status check_footer(floe_source *source, const entry_ref *entries, size_t count,
                                floe_error *err) {
    floe_puffin *puffin;
    FLOE_TRY(floe_puffin_open(source, NULL, &puffin, err));
    size_t blob_count = floe_puffin_blob_count(puffin);
    blob_ref *sorted = calloc(blob_count + 1, sizeof(blob_ref));
    floe_status s = sorted ? FLOE_OK : floe_no_memory(err);
    for (size_t i = 0; !s && i < blob_count; i++) sorted[i] = floe_puffin_blob_at(puffin, i);
    if (!s) qsort(sorted, blob_count, sizeof(blob_ref), by_place);
    for (size_t i = 0; !s && i < count; i++) s = check_entry(entries[i], sorted, blob_count, err);
    free(sorted);
    floe_puffin_close(puffin);
    return s;
}

/* Adds the next file to the group, and lends its source. */
static floe_status open_file(batch *b, floe_source **out, floe_error *err) {
    file_entries file;
    FLOE_TRY(gather_file(b, b->end, &file, err));
    entry_ref head = file.entries[0];
    floe_status s = b->options.open(b->options.context, head->puffin_file, (uint64_t)file.length, out, err);
    if (s) return blame(head, s, err);
    for (size_t i = 0; i < file.count; i++)
        b->wanted[b->end++] =
            (floe_wanted){*out, {(uint64_t)file.entries[i]->offset, (size_t)file.entries[i]->length, NULL}};

    for (size_t i = b->end - file.count; i < b->end; i++)
        if ((s = floe_source_check(*out, b->wanted[i].range.offset, b->wanted[i].range.length, err)))
            return blame(b->sorted[i], s, err);
    if ((s = floe_source_check(*out, 0, (uint64_t)file.length, err))) return blame(head, s, err);
    if (!(b->options.flags & FLOE_DV_CHECK_FOOTER)) return FLOE_OK;
    return check_footer(*out, file.entries, file.count, err);
}

static floe_status decode(void *context, size_t index, floe_view bytes, floe_error *err) {
    batch *b = context;
    entry_ref entry = b->sorted[b->first + index];
    floe_bitmap **bitmap = &b->out[entry - b->entries];
    uint64_t offset = (uint64_t)entry->offset;
    floe_status s = floe_bitmap_parse(bytes, FLOE_BITMAP_DV_BLOB, entry->puffin_file, offset, bitmap, err);
    if (!s && floe_bitmap_cardinality(*bitmap) != entry->cardinality)
        s = floe_damaged(err, entry->puffin_file, offset,
                         "the cardinality is %" PRId64 " and not %" PRId64 " in the deletion vector",
                         floe_bitmap_cardinality(*bitmap), entry->cardinality);
    b->decoding_failed = s != FLOE_OK;
    b->decoded++;
    return s;
}

static floe_status read_group(batch *b, floe_error *err) {
    uint64_t gap = LEAST_MERGE_GAP;
    for (size_t files = 0; files < b->options.max_open_files && b->end < b->count; files++) {
        floe_source *source;
        FLOE_TRY(open_file(b, &source, err));
        if (source->ops.merge_gap) gap = floe_max(gap, source->ops.merge_gap(source->self));
        if (!source->ops.start) break; /* its reads overlap no others, so holding more files gains nothing */
    }
    floe_plan_options plan;
    floe_sized_copy(&plan, b->options.plan);
    if (!plan.merge_gap) plan.merge_gap = gap;
    floe_status s = floe_planner_read(b->wanted + b->first, b->end - b->first, &plan, decode, b, err);
    /* The planner keeps the sorted order, so it stopped before the first vector that was not decoded. */
    return s && !b->decoding_failed ? blame(b->sorted[b->decoded], s, err) : s;
}

static void close_group(batch *b) {
    for (; b->first < b->end; b->first++)
        if (b->first + 1 == b->end || b->wanted[b->first].source != b->wanted[b->first + 1].source)
            floe_source_close(b->wanted[b->first].source);
}

floe_status floe_dv_read(const floe_dv_entry *entries, size_t count, const floe_dv_read_options *options,
                         floe_bitmap **out, floe_error *err) {
    batch b = {.entries = entries, .out = out, .count = count};
    for (size_t i = 0; i < count; i++) out[i] = NULL;
    FLOE_TRY(floe_options_take(&b.options, options, FLOE_DV_CHECK_FOOTER, err));
    if (!count) return FLOE_OK;
    if (!b.options.open) b.options.open = open_local;
    if (!b.options.max_open_files)
        b.options.max_open_files = floe_max(floe_descriptor_share(DEFAULT_OPEN_FILES), 1);

    b.sorted = calloc(count, sizeof(entry_ref));
    b.wanted = calloc(count, sizeof *b.wanted);
    floe_status s = b.sorted && b.wanted ? check_and_sort(&b, err) : floe_no_memory(err);
    while (!s && b.end < count) {
        s = read_group(&b, err);
        close_group(&b);
    }
    for (size_t i = 0; s && i < count; i++) {
        floe_bitmap_free(out[i]);
        out[i] = NULL;
    }
    free(b.sorted);
    free(b.wanted);
    return s;
}
