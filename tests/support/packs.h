/* Packs of made-up files, in memory. */
#ifndef TESTS_SUPPORT_PACKS_H
#define TESTS_SUPPORT_PACKS_H

#include "pack/format1/pack1.h"
#include "util/buf.h"

typedef struct {
    floe_pack1_row *rows; /* once written, with their offsets */
    floe_buf *texts;      /* for each row: its content, path and attributes */
    size_t count, rows_cap, texts_cap;
} made_files;

/* Adds a file with random content, mode, time and lineage. The row lasts until the next is added. */
floe_pack1_row *made_files_add(made_files *files, uint64_t *random, floe_view path, size_t size,
                               floe_view attributes);
floe_view made_files_content(const made_files *files, size_t index);
void made_files_release(made_files *files);

/* Writes the files as pack `id`, in pieces of `piece` bytes or, with 0, whole. The summary has no bounds. */
floe_status made_files_write(made_files *files, floe_backend *backend, uint64_t id,
                             const floe_pack_options *options, size_t piece, floe_pack1_summary *summary,
                             floe_error *err);
/* The bytes of such a pack. */
floe_buf made_files_pack(made_files *files, const floe_pack_options *options);

#endif
