/* Listings: Parquet files whose rows are files, with references to their bytes. docs/listings.md gives the
 * layout.
 *
 * A reader takes the footer, and then the columns that it needs of some row groups. A pack of format 1 reads
 * as a listing of one row group, whose rows refer to the pack's own id, each with its number as the item.
 * Paths and attributes are checked for their length only. pack/listing_cache.h loads many at once. */
#ifndef FLOE_PACK_LISTING_H
#define FLOE_PACK_LISTING_H

#include "iceberg/files.h"
#include "iceberg/new_file.h"
#include "os/mapping.h"
#include "pack/row.h"
#include "pack/schema.h"

#include <stdatomic.h>

enum {
    FLOE_LISTING_MAX_ROWS = 1 << 20,
    FLOE_LISTING_MAX_TEXT = 64 << 20 /* all paths and attributes together */
};

/* "data/<16 hex digits>.parquet". */
enum { FLOE_LISTING_NAME_SIZE = 30 };
const char *floe_listing_name(uint64_t id, char out[FLOE_LISTING_NAME_SIZE]);
/* The reverse. False for any other name. */
bool floe_listing_id(const char *name, uint64_t *id);

/* A set of floe_listing_column. */
typedef unsigned floe_columns;
enum {
    FLOE_WITH_PATH = 1 << FLOE_COLUMN_PATH,
    FLOE_WITH_SIZE = 1 << FLOE_COLUMN_SIZE,
    FLOE_WITH_MODIFIED = 1 << FLOE_COLUMN_MODIFIED,
    FLOE_WITH_CHECKSUM = 1 << FLOE_COLUMN_CHECKSUM,
    FLOE_WITH_MODE = 1 << FLOE_COLUMN_MODE,
    FLOE_WITH_ATTRIBUTES = 1 << FLOE_COLUMN_ATTRIBUTES, /* merged with the typed columns */
    /* These two lie before the footer, for all row groups, and mostly come in the same request. */
    FLOE_WITH_REFERENCE = 1 << FLOE_COLUMN_PACK | 1 << FLOE_COLUMN_ITEM,
    FLOE_WITH_ROW_ID = 1 << FLOE_COLUMN_ROW_ID,
    FLOE_WITH_LINEAGE = FLOE_WITH_ROW_ID | 1 << FLOE_COLUMN_UPDATED,
    FLOE_WITH_ENTRY = (1 << FLOE_COLUMN_ROW_ID) - 1, /* what floe_entry_of_row needs, and the path */
    FLOE_WITH_ALL = FLOE_WITH_ENTRY | FLOE_WITH_LINEAGE,
    /* Also checks the file's first four bytes, which only other engines read. With that, the footer and all
     * columns of all row groups are every byte of a listing. */
    FLOE_WITH_MAGIC = 1 << FLOE_LISTING_COLUMNS
};

/* Which of the attributes a reader needs, so that other typed columns are not fetched. It may get more. A
 * pointer to one is NULL for all. */
typedef struct {
    const char *const *names; /* borrowed */
    size_t count;
    uint64_t hash; /* never 0 */
    bool apart, with_rest;
    const floe_typed_columns *packed;
} floe_keys;
floe_keys floe_keys_of(const char *const *names, size_t count);
/* The same keys, where typed columns other than lists stay out of the JSON: see floe_listing_group_cells. */
floe_keys floe_keys_apart(floe_keys keys);
/* The keys of `columns`, which it borrows, and all others `with_rest`. Lists of floats and doubles that lie
 * in one of those columns come packed: see typed_value.h. */
floe_keys floe_keys_packed(const floe_typed_columns *columns, bool with_rest);
/* All but heavy columns, such as embeddings, whose keys get the value null in every row. */
extern const floe_keys floe_light_keys;

/* Where a listing stands in the store's history, so that `repair` can order the rows of one path. */
typedef struct {
    const char *branch; /* NULL when written means "main" */
    uint64_t after;     /* the version that its writer began from */
    int64_t written_us; /* by the writer's clock */
    uint64_t part;      /* how many listings the same writer had begun before */
} floe_listing_origin;

/* ---- The footer ---- */

typedef struct {
    uint64_t offset, checksum;     /* floe_hash of its stored bytes */
    uint32_t length, plain_length; /* 0 for a column of lineage that the listing lacks */
    uint32_t nulls, bounds_at, lower_length, upper_length; /* its bounds lie in the footer's */
} floe_listing_chunk;

typedef struct {
    uint32_t first, end; /* its rows */
    floe_listing_chunk chunks[FLOE_LISTING_COLUMNS];
    floe_listing_chunk *typed; /* by typed column */
} floe_listing_group_place;

/* Checked and decoded. It does not change, so threads may share it. */
typedef struct {
    uint64_t id;
    floe_new_file file; /* what a manifest says of it. A pack of format 1 has no metrics */
    bool format_1;
    floe_listing_origin origin; /* all zero, with the branch "", for format 1 */
    uint64_t suffix_start;      /* where the sealed bytes start: the footer, or the suffix of format 1 */
    floe_listing_group_place *groups; /* without chunks for format 1 */
    size_t group_count;
    floe_typed_columns *typed; /* its own, which need not be the table's */

    /* The rest is for this folder alone. */
    atomic_uint holders;
    uint8_t *tail; /* bytes that came with it, which spare row groups a request */
    uint64_t tail_start;
    size_t tail_length;
    floe_buf text; /* its name, its branch and its metrics */
    floe_buf bounds;
    floe_listing_chunk *typed_chunks;
    uint64_t text_bytes; /* only with typed columns: of its paths, and its attributes as JSON */
} floe_listing_footer;

/* Takes one request, or two for an unusually long footer, and leaves what came in a hot tier, if `backend`
 * has one. `rows` and `bytes` are what a manifest says, or 0: they size the first request, and a listing
 * that differs is FLOE_CORRUPT. What seems damaged is read once more, from cold storage. A missing object is
 * FLOE_NOT_FOUND, and another program's Parquet FLOE_UNSUPPORTED. */
floe_status floe_listing_footer_load(floe_backend *backend, uint64_t id, uint64_t rows, uint64_t bytes,
                                     floe_listing_footer **out, floe_error *err);
/* The same from a source, which is read just once. */
floe_status floe_listing_footer_read(floe_source *source, uint64_t id, floe_listing_footer **out,
                                     floe_error *err);
/* Adds a holder, who also frees it. */
floe_listing_footer *floe_listing_footer_retain(const floe_listing_footer *footer);
void floe_listing_footer_free(floe_listing_footer *footer);

/* How much of its file the rows take: for a pack of format 1, the suffix. */
static inline uint64_t floe_listing_bytes(const floe_listing_footer *footer) {
    return footer->file.file_size - (footer->format_1 ? footer->suffix_start : 0);
}

/* Its columns are those of floe_listing_column, and then the typed ones. */
static inline size_t floe_listing_column_count(const floe_listing_footer *footer) {
    return FLOE_LISTING_COLUMNS + floe_typed_count(footer->typed);
}
static inline const floe_parquet_field *floe_listing_field(const floe_listing_footer *footer, size_t column) {
    return column < FLOE_LISTING_COLUMNS ? &floe_listing_fields[column]
                                         : &footer->typed->fields[column - FLOE_LISTING_COLUMNS];
}
static inline floe_listing_chunk *floe_listing_chunk_at(const floe_listing_footer *footer, size_t group,
                                                        size_t column) {
    floe_listing_group_place *g = &footer->groups[group];
    return column < FLOE_LISTING_COLUMNS ? &g->chunks[column] : &g->typed[column - FLOE_LISTING_COLUMNS];
}
/* As floe_data_file_bounds, for one row group. The views last as long as the footer. */
bool floe_listing_bounds(const floe_listing_footer *footer, size_t group, int32_t field_id, floe_bounds *out);

/* The row group that has `row`, which the listing must have. */
size_t floe_listing_group_of(const floe_listing_footer *footer, uint32_t row);

/* ---- Row groups ---- */

/* Some columns of a row group, checked and decoded. It does not change, so threads may share it. */
typedef struct {
    uint64_t listing;
    uint32_t first, end;  /* its rows, counted from the start of the listing */
    floe_columns columns; /* at least those that were asked for */
    bool format_1;
    /* With FLOE_WITH_REFERENCE, for quick loops. Index them by the row minus `first`. */
    const uint64_t *packs;
    const uint32_t *items;
    bool lacks_heavy; /* floe_light_keys has left out a column */

    /* The rest is for this folder alone. */
    const void *values[FLOE_LISTING_COLUMNS + 1];
    uint64_t keys_hash; /* 0 if it has all attributes */
    uint8_t *memory;
    size_t bytes;
    floe_mapping *spilled; /* holds the values in place of `memory`, if not NULL */
} floe_listing_group;

/* Loads the row groups at `indexes`, which ascend, with neighbouring chunks in one request and all requests
 * side by side. What seems damaged is read once more, from cold storage. Only the chunks of `columns` are
 * checked, so damage to another does not matter. On failure all of `out` is NULL. */
floe_status floe_listing_groups_load(floe_backend *backend, const floe_listing_footer *footer,
                                     const size_t *indexes, size_t count, floe_columns columns,
                                     floe_listing_group **out, floe_error *err);
/* The same, with only some of the attributes. */
floe_status floe_listing_groups_load_keys(floe_backend *backend, const floe_listing_footer *footer,
                                          const size_t *indexes, size_t count, floe_columns columns,
                                          const floe_keys *keys, floe_listing_group **out, floe_error *err);
/* The first from a source, which is read just once. Bytes that came with the footer are used if they are
 * intact. */
floe_status floe_listing_groups_read(floe_source *source, const floe_listing_footer *footer,
                                     const size_t *indexes, size_t count, floe_columns columns,
                                     floe_listing_group **out, floe_error *err);
void floe_listing_group_free(floe_listing_group *group);

/* `row` counts from the start of the listing. Columns that were not loaded read as zero or empty, and lineage
 * as inherited. The views last as long as the group. */
void floe_listing_group_row(const floe_listing_group *group, uint32_t row, floe_row *out);

/* One row's value in a typed column. */
typedef struct {
    int64_t number; /* as in a floe_parquet_value. For text, how far that lies from the first cell */
    uint32_t length;
    bool null;
} floe_listing_cell;

/* For a group that was loaded with floe_keys_apart: the cells of one of its listing's typed columns, by the
 * row minus `first`. NULL for a list, and for a column that was not asked for. */
const floe_listing_cell *floe_listing_group_cells(const floe_listing_group *group, size_t typed_column);
static inline floe_view floe_listing_cell_text(const floe_listing_cell *cells,
                                               const floe_listing_cell *cell) {
    return (floe_view){(const uint8_t *)cells + (cell->length ? cell->number : 0), cell->length};
}

#endif
