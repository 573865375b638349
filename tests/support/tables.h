/* Iceberg tables whose data files and vectors are only names, behind a backend that logs and fails calls. */
#ifndef TESTS_SUPPORT_TABLES_H
#define TESTS_SUPPORT_TABLES_H

#include "iceberg/catalog/catalog.h"
#include "iceberg/change.h"
#include "support/faulty.h"

/* One writer's view of a table. Its clock stands still unless it is set, and its sleeps take no time. */
typedef struct {
    floe_env env;
    int64_t now_us;
    uint64_t random;
    faulty *f;
    floe_catalog *catalog;
    floe_pool *pool;
    floe_metadata *head; /* NULL until the table is created or loaded */
} test_table;

/* Does no I/O, and borrows `storage`. Writers of one table need different seeds. */
test_table *table_new(floe_backend *storage, uint64_t seed, bool single_writer);
void table_free(test_table *t);

floe_status table_create(test_table *t, floe_error *err);
floe_status table_refresh(test_table *t, floe_error *err);

/* Stages a change on the head, and makes its manifests durable. */
floe_status table_stage(test_table *t, const floe_change *change, floe_metadata **next, floe_error *err);
/* Also swaps, and moves the head. Removes the manifests if the commit has certainly not happened. */
floe_status table_commit(test_table *t, const floe_change *change, floe_error *err);
/* Commits one made-up file. */
floe_status table_append(test_table *t, const char *name, uint64_t rows, floe_error *err);

/* It has 100 bytes for each row, and bounds for its paths. */
floe_new_file made_up_file(const char *name, uint64_t rows);
/* It has 10 bytes for each deletion. */
floe_new_vector made_up_vector(const char *data_name, const char *puffin_name, uint64_t cardinality);

/* The live files of the head's main branch. */
floe_files *table_files(test_table *t);

#endif
