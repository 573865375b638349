/* Applies a table of labels: to files as an import writes them, and then to the rest by annotating. */
#ifndef FLOE_OPS_LABELS_LABELLING_H
#define FLOE_OPS_LABELS_LABELLING_H

#include "ops/filter/filter.h"

#include <floeberg/labels.h>

/* Every call accepts NULL, which stands for no table. */
typedef struct floe_labelling floe_labelling;

/* Borrows its arguments. `filter` is an import's, or NULL. If no row's path starts with its prefix, all lie
 * below it. The import's `sources` tell which files the rows with absolute and Windows paths mean. Unless
 * `ignore_missing`, a row that can name no file is FLOE_NOT_FOUND at once. So is a value that does not fit
 * its column, as FLOE_INVALID. Free `*out` after a failure too. */
floe_status floe_labelling_new(const floe_labels *labels, floe_txn *txn, floe_filter *filter,
                               const char *const *sources, size_t count, bool ignore_missing,
                               floe_labelling **out, floe_error *err);
void floe_labelling_free(floe_labelling *labelling);

/* Asks for the table's typed columns. An import calls it before it writes a row. */
floe_status floe_labelling_begin(floe_labelling *labelling, floe_error *err);

/* Lends the changes for the file at `path` until the next call; they are empty for none. The caller sees to
 * it that the file gets them. */
floe_status floe_labelling_take(floe_labelling *labelling, floe_view path, floe_view *changes,
                                floe_error *err);

/* Whether floe_labelling_finish can be left to label a file that the import keeps as the store has it. That
 * reads the old labels in the order of their rows, and not of their paths. */
bool floe_labelling_can_defer(const floe_labelling *labelling);
/* Leaves it that file, unless the row is taken later. If it does not become `*deferred`, take the row. */
floe_status floe_labelling_defer(floe_labelling *labelling, floe_view path, bool *deferred, floe_error *err);

/* Annotates by the rows that were not taken, and that the filter passes. An import of a range of names
 * annotates nothing, and looks at its rows only if it has taken none. */
floe_status floe_labelling_finish(floe_labelling *labelling, floe_error *err);

#endif
