/* A damaged Parquet file counts as an archive, so that it fails as one. Otherwise a mirror would remove the
 * files of a shard that was cut short. */
#include "ops/import/parquet_kinds.h"

#include "format/parquet/reader.h"
#include "ops/import/row_files.h"
#include "util/pipeline.h"

static floe_status probe(void *context, void *slot, floe_error *err) {
    floe_found *file = *(floe_found **)slot;
    floe_archive_file a = {0};
    (void)context;
    floe_status s = floe_archive_file_open(&a, file, err);
    if (a.blob) floe_blob_set_buffer_size(a.blob, 0);
    if (!s) s = floe_row_files_probe(&a, &file->archive, err);
    if (s == FLOE_CORRUPT) {
        s = floe_archive_file_sniff(&a, err);
        if (!s && !(file->archive = a.starts_as_parquet))
            s = floe_fail(err, FLOE_UNSUPPORTED, "it is not Parquet");
    }
    floe_archive_file_close(&a);
    return s;
}

static floe_status take(void *context, void *slot, floe_status s, floe_error *err) {
    const floe_import *import = context;
    floe_found *file = *(floe_found **)slot;
    if (!s || s == FLOE_INTERRUPTED) return s;
    if (s != FLOE_UNSUPPORTED) {
        file->archive = true;
        return file->excluded ? FLOE_OK : floe_wrap(err, s, "cannot unpack %s", floe_found_quote(file));
    }
    if (floe_filter_passes(&import->filter, file->relative))
        floe_store_warn(import->store, "%s is stored as it is: %s", floe_quote_view(file->path),
                        err->message);
    return FLOE_OK;
}

floe_status floe_parquet_kinds_settle(floe_import *import, floe_found **files, size_t count,
                                      floe_error *err) {
    floe_pipeline_options options = {import->threads + 1, sizeof(floe_found *), .context = import, probe,
                                     take};
    floe_pipeline *probes = NULL;
    floe_status s = FLOE_OK;
    for (size_t i = 0; !s && i < count; i++) {
        if (!files[i]->is_parquet || files[i]->archive) continue;
        if (!probes && (s = floe_pipeline_new(import->pool, &options, &probes, err))) break;
        *(floe_found **)floe_pipeline_slot(probes) = files[i];
        s = floe_pipeline_submit(probes, 0, err);
    }
    if (!s && probes) s = floe_pipeline_drain(probes, err);
    floe_pipeline_free(probes);
    return s;
}
