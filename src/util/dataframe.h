/* A table with typed columns that another program made, such as a Parquet file or an Arrow stream. It is read
 * row by row, and each cell as a series of events. */
#ifndef FLOE_UTIL_DATAFRAME_H
#define FLOE_UTIL_DATAFRAME_H

#include "util/bytes.h"
#include "util/error.h"

enum {
    FLOE_DATAFRAME_MAX_DEPTH = 64,    /* of its types */
    FLOE_DATAFRAME_MAX_FIELDS = 16384 /* columns, and all that they nest */
};

/* The comments tell what a value holds. */
typedef enum {
    FLOE_DATA_NULL, /* it has no values */
    FLOE_DATA_BOOLEAN,
    FLOE_DATA_INTEGER,
    FLOE_DATA_UNSIGNED, /* of 64 bits. Narrower ones are integers */
    FLOE_DATA_HALF,     /* these three: their bits */
    FLOE_DATA_FLOAT,
    FLOE_DATA_DOUBLE,
    FLOE_DATA_DECIMAL, /* up to 32 `bytes` of a big-endian two's complement, or else `number` */
    FLOE_DATA_STRING,  /* not checked for UTF-8 */
    FLOE_DATA_BYTES,
    FLOE_DATA_FIXED_BYTES, /* also bytes with a meaning that is not known here */
    FLOE_DATA_UUID,
    FLOE_DATA_DATE,      /* days since 1970 */
    FLOE_DATA_TIME,      /* since midnight */
    FLOE_DATA_TIMESTAMP, /* since 1970. One without a zone counts as UTC */
    FLOE_DATA_DURATION,
    FLOE_DATA_INTERVAL,
    FLOE_DATA_LIST,   /* has one child */
    FLOE_DATA_MAP,    /* has one child: a struct of a key and a value */
    FLOE_DATA_STRUCT, /* has a child for each member */
    FLOE_DATA_UNSUPPORTED
} floe_data_kind;

typedef struct floe_data_type {
    floe_view name;
    floe_data_kind kind;
    int scale;  /* digits after the point: of a decimal, or of the seconds of a time */
    int32_t id; /* Parquet's field id, or 0 */
    struct floe_data_type *children;
    size_t count;
    bool is_skipped; /* set this for a column, before the first row, to leave it unread */
} floe_data_type;

typedef struct {
    int64_t number;
    floe_view bytes;
    int64_t months, days; /* of an interval, before its `number` */
} floe_datum;

/* The events of a list, a map or a struct that is not null lie between its beginning and its end. */
typedef enum { FLOE_EVENT_NULL, FLOE_EVENT_VALUE, FLOE_EVENT_BEGIN, FLOE_EVENT_END } floe_data_event;

/* `value` is NULL but for FLOE_EVENT_VALUE. Its bytes are lent for the call, and those of a string or of
 * bytes that lie in no list or map until the next row. */
typedef struct {
    floe_status (*take)(void *self, floe_data_event event, const floe_data_type *type,
                        const floe_datum *value, floe_error *err);
    void *self;
} floe_data_visitor;

/* The start of each reader's own struct. After a failure it can only be closed. */
typedef struct floe_dataframe {
    floe_data_type *columns;
    size_t column_count;
    uint64_t rows; /* or UINT64_MAX if that is not known */
    /* What its writer noted under `key`, or nothing. */
    floe_view (*metadata)(const struct floe_dataframe *self, const char *key);
    floe_status (*next_row)(struct floe_dataframe *self, bool *found, floe_error *err);
    /* Every column that is not skipped must be read once in each row. */
    floe_status (*read)(struct floe_dataframe *self, size_t column, floe_data_visitor visitor,
                        floe_error *err);
    void (*close)(struct floe_dataframe *self);
} floe_dataframe;

static inline void floe_dataframe_close(floe_dataframe *dataframe) {
    if (dataframe) dataframe->close(dataframe);
}

/* The member of a struct that has this name and kind, or NULL. */
static inline const floe_data_type *floe_data_member(const floe_data_type *type, const char *name,
                                                     floe_data_kind kind) {
    for (size_t i = 0; type->kind == FLOE_DATA_STRUCT && i < type->count; i++)
        if (type->children[i].kind == kind && floe_view_equal(type->children[i].name, floe_view_of(name)))
            return &type->children[i];
    return NULL;
}

#endif
