/* Merges the feeds, and examines their files in batches on the pool. */
#include "ops/import/survey.h"

#include "io/schemes/url.h"
#include "ops/import/archive_file.h"
#include "ops/import/bucket.h"
#include "ops/import/disk.h"
#include "pack/path.h"
#include "util/heap.h"

#include <stdlib.h>

enum { MOST_BATCHES = 32, BATCH_FILES = 256 };

typedef struct {
    floe_feed *feed;
    floe_found *file; /* its next */
} source;

typedef struct {
    floe_found *files[BATCH_FILES];
    size_t count;
} batch;

struct floe_survey {
    floe_import *import;
    source *sources;
    size_t source_count;
    floe_heap heap;
    floe_pipeline *batches;
    floe_found_visitor visit;
    void *context;
    floe_buf last_path; /* relative */
    const floe_feed *last_feed;
    uint64_t files, bytes;
    floe_buf first_link_out; /* its name in the source */
    bool has_archive, has_standard_input;
};

static bool comes_before(const void *left, const void *right) {
    const source *a = left, *b = right;
    int order = floe_view_compare(a->file->relative, b->file->relative);
    return order ? order < 0 : a < b;
}

static floe_status open_feed(floe_survey *survey, const char *url, floe_feed **out, floe_error *err) {
    floe_import *import = survey->import;
    if (floe_url_is_bucket(url)) return floe_bucket_feed_open(import, url, out, err);
    if (!import->filter.options.unpacker || strcmp(url, "-"))
        return floe_disk_feed_open(import, url, out, err);
    if (survey->has_standard_input)
        return floe_fail(err, FLOE_INVALID, "standard input can be a source only once");
    survey->has_standard_input = true;
    return floe_standard_input_feed_open(import, out, err);
}

static floe_status open_sources(floe_survey *survey, const char *const *urls, size_t count, floe_error *err) {
    survey->sources = calloc(count + 1, sizeof *survey->sources);
    survey->heap = (floe_heap){.items = calloc(count + 1, sizeof(void *)), .before = comes_before};
    if (!survey->sources || !survey->heap.items) return floe_no_memory(err);
    /* All start their first listing before any is awaited. */
    for (; survey->source_count < count; survey->source_count++) {
        const char *url = urls[survey->source_count];
        floe_feed **feed = &survey->sources[survey->source_count].feed;
        FLOE_TRY(open_feed(survey, url, feed, err));
        if ((*feed)->store) survey->import->has_store = true;
    }
    for (source *s = survey->sources; s < survey->sources + count; s++) {
        FLOE_TRY(s->feed->next(s->feed, &s->file, err));
        if (s->file) survey->heap.items[survey->heap.count++] = s;
    }
    floe_heap_build(&survey->heap);
    return FLOE_OK;
}

static floe_status examine_batch(void *context, void *slot, floe_error *err) {
    const batch *b = slot;
    (void)context;
    return floe_disk_examine(b->files, b->count, err);
}

static floe_status start_batch(floe_survey *survey, floe_error *err) {
    batch *b = floe_pipeline_slot(survey->batches);
    while (survey->heap.count && b->count < BATCH_FILES) {
        source *least = survey->heap.items[0];
        b->files[b->count++] = least->file;
        FLOE_TRY(least->feed->next(least->feed, &least->file, err));
        floe_heap_advance(&survey->heap, !least->file);
    }
    return floe_pipeline_submit(survey->batches, 0, err);
}

static floe_status admit(floe_survey *survey, const floe_found *file, floe_error *err) {
    floe_status s = floe_path_check(file->path, err);
    if (s) return floe_wrap(err, s, "cannot add %s (rename or exclude it)", floe_found_quote(file));
    if (file->size > FLOE_FILE_MAX)
        return floe_fail(err, FLOE_INVALID, "cannot add %s: a file may have at most 4 TiB",
                         floe_found_quote(file));
    if (survey->last_feed && floe_view_equal(file->relative, floe_buf_view(&survey->last_path)))
        return floe_fail(err, FLOE_INVALID, "two sources give one path: %s and %s",
                         floe_feed_quote(survey->last_feed, file->relative), floe_found_quote(file));
    if (file->leads_out && !survey->first_link_out.len)
        floe_buf_printf(&survey->first_link_out, "%s%s", file->feed->root, (const char *)file->relative.data);
    file->feed->files++;
    file->feed->links_out += file->leads_out;
    survey->last_feed = file->feed;
    survey->files++;
    survey->bytes += file->size;
    return floe_buf_set(&survey->last_path, file->relative, err);
}

/* Frees the file, and leaves NULL, if the import passes over it. */
static floe_status sift(floe_survey *survey, floe_found **place, floe_error *err) {
    floe_found *file = *place;
    const floe_filter *filter = &survey->import->filter;
    const char *kind = floe_special_kind(file->mode);
    FLOE_TRY(floe_found_classify(file, err));
    if (file->archive) {
        survey->has_archive = true;
        file->feed->files += !file->excluded;
        survey->bytes += file->size;
        return FLOE_OK;
    }
    if (!filter->options.unpacker || floe_filter_passes(filter, file->relative)) {
        if (!kind) return admit(survey, file, err);
        floe_store_warn(survey->import->store, "skipped %s: it is a %s", floe_found_quote(file), kind);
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
    floe_survey *survey = context;
    batch *b = slot;
    size_t kept = 0;
    for (size_t i = 0; i < b->count; i++) {
        if (!s) s = sift(survey, &b->files[i], err);
        if (b->files[i]) b->files[kept++] = b->files[i];
    }
    b->count = kept;
    if (!s && !survey->heap.count && floe_pipeline_pending(survey->batches) == 1) {
        survey->import->progress.total_files = survey->has_archive ? 0 : survey->files;
        survey->import->progress.total_bytes = survey->bytes;
    }
    if (!s && kept) s = survey->visit(survey->context, b->files, kept, err);
    release_batch(survey, b);
    return s;
}

floe_status floe_survey_open(floe_import *import, const char *const *sources, size_t count, floe_survey **out,
                             floe_error *err) {
    floe_survey *survey = *out = calloc(1, sizeof *survey);
    if (!survey) return floe_no_memory(err);
    survey->import = import;
    for (size_t i = 0; i < count; i++) import->remote |= floe_url_is_bucket(sources[i]);
    import->threads = floe_store_threads(import->store, import->remote);
    FLOE_TRY(floe_store_pool(import->store, import->threads, &import->pool, err));
    /* Objects need no examining, and looking further ahead would hold the first reads back. */
    size_t batches = import->remote ? 2 : (size_t)floe_min(import->threads + 1, MOST_BATCHES);
    floe_pipeline_options options = {batches,       sizeof(batch), .context = survey,
                                     examine_batch, take_batch,    release_batch};
    FLOE_TRY(floe_pipeline_new(import->pool, &options, &survey->batches, err));
    return open_sources(survey, sources, count, err);
}

void floe_survey_close(floe_survey *survey) {
    if (!survey) return;
    floe_pipeline_free(survey->batches);
    for (size_t i = 0; i < survey->source_count; i++) {
        free(survey->sources[i].file);
        survey->sources[i].feed->close(survey->sources[i].feed);
    }
    floe_buckets_close(survey->import);
    floe_pool_free(survey->import->pool);
    floe_buf_release(&survey->last_path);
    floe_buf_release(&survey->first_link_out);
    free(survey->heap.items);
    free(survey->sources);
    free(survey);
}

floe_status floe_survey_run(floe_survey *survey, floe_found_visitor visit, void *context, floe_error *err) {
    survey->visit = visit;
    survey->context = context;
    while (survey->heap.count) FLOE_TRY(start_batch(survey, err));
    return floe_pipeline_drain(survey->batches, err);
}

floe_status floe_survey_check_links(const floe_survey *survey, floe_error *err) {
    uint64_t total = 0;
    if (survey->import->filter.options.flags & FLOE_ADD_KEEP_LINKS) return FLOE_OK;
    for (size_t i = 0; i < survey->source_count; i++) {
        const floe_feed *feed = survey->sources[i].feed;
        total += feed->links_out;
        if (feed->links_out && 4 * feed->links_out >= 3 * feed->files)
            return floe_fail(
                err, FLOE_INVALID,
                "in %s, %" PRIu64 " of %" PRIu64
                " files are symbolic links to places outside it, or left out by the filters. Give "
                "--links follow to store what they lead to, or --links keep to store only the links",
                floe_quote(feed->root), feed->links_out, feed->files);
    }
    FLOE_TRY(floe_buf_status(&survey->first_link_out, err));
    if (total)
        floe_store_warn(survey->import->store,
                        "%" PRIu64 " symbolic %s outside what is added, such as %s. Only the link is stored: "
                        "--links follow stores what it leads to, and --links keep silences this",
                        total, total == 1 ? "link leads" : "links lead",
                        floe_quote_view(floe_buf_view(&survey->first_link_out)));
    return FLOE_OK;
}
