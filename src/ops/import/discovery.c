/* Merges the sources, and examines their files in batches on the pool. */
#include "ops/import/discovery.h"

#include "io/schemes/url.h"
#include "ops/import/archive_file.h"
#include "ops/import/bucket.h"
#include "ops/import/disk.h"
#include "ops/import/parquet_kinds.h"
#include "pack/path.h"
#include "util/heap.h"

#include <stdlib.h>

enum { MOST_BATCHES = 32 };

typedef struct {
    floe_import_source *source;
    floe_found *file; /* its next */
} cursor;

typedef struct {
    floe_found *files[FLOE_BATCH_FILES];
    size_t count;
} batch;

struct floe_discovery {
    floe_import *import;
    cursor *cursors;
    size_t cursor_count;
    floe_heap heap;
    floe_pipeline *batches;
    floe_found_visitor visit;
    void *context;
    floe_buf last_path; /* relative */
    const floe_import_source *last_source;
    uint64_t files, bytes;
    floe_buf first_link_out; /* as its source names it */
    bool has_archive, has_standard_input;
};

static bool comes_before(const void *left, const void *right) {
    const cursor *a = left, *b = right;
    int order = floe_view_compare(a->file->relative, b->file->relative);
    return order ? order < 0 : a < b;
}

static floe_status open_source(floe_discovery *discovery, const char *url, floe_import_source **out,
                               floe_error *err) {
    floe_import *import = discovery->import;
    if (floe_url_is_bucket(url)) return floe_bucket_source_open(import, url, out, err);
    if (!import->filter.options.unpacker || strcmp(url, "-"))
        return floe_disk_source_open(import, url, out, err);
    if (discovery->has_standard_input)
        return floe_fail(err, FLOE_INVALID, "standard input can be a source only once");
    discovery->has_standard_input = true;
    return floe_standard_input_source_open(import, out, err);
}

static floe_status open_sources(floe_discovery *discovery, const char *const *urls, size_t count,
                                floe_error *err) {
    discovery->cursors = calloc(count + 1, sizeof *discovery->cursors);
    discovery->heap = (floe_heap){.items = calloc(count + 1, sizeof(void *)), .before = comes_before};
    if (!discovery->cursors || !discovery->heap.items) return floe_no_memory(err);
    /* All start their first listing before any is awaited. */
    for (discovery->cursor_count = 0; discovery->cursor_count < count; discovery->cursor_count++) {
        const char *url = urls[discovery->cursor_count];
        floe_import_source **source = &discovery->cursors[discovery->cursor_count].source;
        FLOE_TRY(open_source(discovery, url, source, err));
        if ((*source)->store) discovery->import->has_store = true;
    }
    for (size_t i = 0; i < count; i++) {
        cursor *s = &discovery->cursors[i];
        FLOE_TRY(s->source->next(s->source, &s->file, err));
        if (s->file) discovery->heap.items[discovery->heap.count++] = s;
    }
    floe_heap_build(&discovery->heap);
    return FLOE_OK;
}

static floe_status examine_batch(void *context, void *slot, floe_error *err) {
    const batch *b = slot;
    (void)context;
    return floe_disk_examine(b->files, b->count, err);
}

static floe_status start_batch(floe_discovery *discovery, floe_error *err) {
    batch *b = floe_pipeline_slot(discovery->batches);
    while (discovery->heap.count && b->count < FLOE_BATCH_FILES) {
        cursor *least = discovery->heap.items[0];
        b->files[b->count++] = least->file;
        FLOE_TRY(least->source->next(least->source, &least->file, err));
        floe_heap_advance(&discovery->heap, !least->file);
    }
    return floe_pipeline_submit(discovery->batches, 0, err);
}

static floe_status admit(floe_discovery *discovery, const floe_found *file, floe_error *err) {
    floe_status s = floe_path_check(file->path, err);
    if (s) return floe_wrap(err, s, "cannot add %s (rename or exclude it)", floe_found_quote(file));
    if (file->size > FLOE_FILE_MAX)
        return floe_fail(err, FLOE_INVALID, "cannot add %s: a file may have at most 4 TiB",
                         floe_found_quote(file));
    if (discovery->last_source && floe_view_equal(file->relative, floe_buf_view(&discovery->last_path)))
        return floe_fail(err, FLOE_INVALID, "two sources give one path: %s and %s",
                         floe_quote_in(discovery->last_source, file->relative), floe_found_quote(file));
    if (file->leads_out && !discovery->first_link_out.len)
        floe_buf_printf(&discovery->first_link_out, "%s%s", file->source->root,
                        (const char *)file->relative.data);
    file->source->files++;
    file->source->links_out += file->leads_out;
    discovery->last_source = file->source;
    discovery->files++;
    discovery->bytes += file->size;
    return floe_buf_set(&discovery->last_path, file->relative, err);
}

/* Frees the file, and leaves NULL, if the import passes over it. */
static floe_status sift(floe_discovery *discovery, floe_found **place, floe_error *err) {
    floe_found *file = *place;
    const floe_filter *filter = &discovery->import->filter;
    const char *kind = floe_special_kind(file->mode);
    if (file->archive) {
        discovery->has_archive = true;
        file->source->files += !file->excluded;
        discovery->bytes += file->size;
        return FLOE_OK;
    }
    if (!filter->options.unpacker || floe_filter_passes(filter, file->relative)) {
        if (!kind) return admit(discovery, file, err);
        floe_store_warn(discovery->import->store, "skipped %s: it is a %s", floe_found_quote(file), kind);
    }
    free(file);
    *place = NULL;
    return FLOE_OK;
}

static void release_batch(void *context, void *slot) {
    batch *b = slot;
    (void)context;
    while (b->count) free(b->files[--b->count]);
}

static floe_status take_batch(void *context, void *slot, floe_status s, floe_error *err) {
    floe_discovery *discovery = context;
    batch *b = slot;
    size_t kept = 0;
    for (size_t i = 0; !s && i < b->count; i++) s = floe_found_classify(b->files[i], err);
    if (!s) s = floe_parquet_kinds_settle(discovery->import, b->files, b->count, err);
    for (size_t i = 0; i < b->count; i++) {
        if (!s) s = sift(discovery, &b->files[i], err);
        if (b->files[i]) b->files[kept++] = b->files[i];
    }
    b->count = kept;
    if (!s && !discovery->heap.count && floe_pipeline_pending(discovery->batches) == 1) {
        discovery->import->progress.total_files = discovery->has_archive ? 0 : discovery->files;
        discovery->import->progress.total_bytes = discovery->bytes;
    }
    if (!s && kept) s = discovery->visit(discovery->context, b->files, kept, err);
    release_batch(discovery, b);
    return s;
}

floe_status floe_discovery_open(floe_import *import, const char *const *sources, size_t count,
                                floe_discovery **out, floe_error *err) {
    floe_discovery *discovery = *out = calloc(1, sizeof *discovery);
    if (!discovery) return floe_no_memory(err);
    discovery->import = import;
    for (size_t i = 0; i < count; i++) import->remote |= floe_url_is_bucket(sources[i]);
    import->threads = floe_store_threads(import->store, import->remote);
    FLOE_TRY(floe_store_pool(import->store, import->threads, &import->pool, err));
    /* Objects need no examining, and looking further ahead would hold the first reads back. */
    size_t batches = import->remote ? 2 : (size_t)floe_min(import->threads + 1, MOST_BATCHES);
    floe_pipeline_options options = {batches,       sizeof(batch), .context = discovery,
                                     examine_batch, take_batch,    release_batch};
    FLOE_TRY(floe_pipeline_new(import->pool, &options, &discovery->batches, err));
    return open_sources(discovery, sources, count, err);
}

void floe_discovery_close(floe_discovery *discovery) {
    if (!discovery) return;
    floe_pipeline_free(discovery->batches);
    for (size_t i = 0; i < discovery->cursor_count; i++) {
        free(discovery->cursors[i].file);
        discovery->cursors[i].source->close(discovery->cursors[i].source);
    }
    floe_buckets_close(discovery->import);
    floe_pool_free(discovery->import->pool);
    floe_buf_release(&discovery->last_path);
    floe_buf_release(&discovery->first_link_out);
    free(discovery->heap.items);
    free(discovery->cursors);
    free(discovery);
}

floe_status floe_discovery_run(floe_discovery *discovery, floe_found_visitor visit, void *context,
                               floe_error *err) {
    discovery->visit = visit;
    discovery->context = context;
    while (discovery->heap.count) FLOE_TRY(start_batch(discovery, err));
    return floe_pipeline_drain(discovery->batches, err);
}

floe_status floe_discovery_check_links(const floe_discovery *discovery, floe_error *err) {
    uint64_t total = 0;
    if (discovery->import->filter.options.flags & FLOE_ADD_KEEP_LINKS) return FLOE_OK;
    for (size_t i = 0; i < discovery->cursor_count; i++) {
        const floe_import_source *source = discovery->cursors[i].source;
        total += source->links_out;
        if (source->links_out && 4 * source->links_out >= 3 * source->files)
            return floe_fail(
                err, FLOE_INVALID,
                "in %s, %" PRIu64 " of %" PRIu64
                " files are symbolic links to places outside it, or left out by the filters. Give "
                "--links follow to store what they lead to, or --links keep to store only the links",
                floe_quote(source->root), source->links_out, source->files);
    }
    FLOE_TRY(floe_buf_status(&discovery->first_link_out, err));
    if (total)
        floe_store_warn(discovery->import->store,
                        "%" PRIu64 " symbolic %s outside what is added, such as %s. Only the link is stored: "
                        "--links follow stores what it leads to, and --links keep silences this",
                        total, total == 1 ? "link leads" : "links lead",
                        floe_quote_view(floe_buf_view(&discovery->first_link_out)));
    return FLOE_OK;
}
