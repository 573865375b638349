/* The inside of a stack: its list of open tables, and the files by which it changes. */
#ifndef FLOE_REFTABLE_STACK_H
#define FLOE_REFTABLE_STACK_H

#include "format/reftable/table.h"
#include "util/map.h"

#include <stdatomic.h>

#define FLOE_STACK_LIST "tables.list"

/* An open table, shared by every list that names it. */
typedef struct {
    atomic_size_t users;
    char *path;
    const char *name; /* the end of `path` */
    floe_source *source;
    uint8_t *bytes; /* all of a small table */
    floe_reftable *table;
} floe_stack_file;

/* One state of tables.list. It never changes, and is shared by the stack and its iterators. */
typedef struct {
    atomic_size_t users;
    size_t count;
    floe_map by_name; /* the files, by the hashes of their names */
    floe_reftable **tables;
    floe_stack_file *files[];
} floe_stack_list;

/* A file that is removed unless it is renamed: a lock, or a table in the making. */
typedef struct {
    char *path; /* NULL if there is none */
    int fd;
    unsigned generation;
} floe_stack_draft;

struct floe_reftable_stack {
    char *folder, *list_path;
    floe_reftable_stack_options options;
    floe_reftable_writer_options table_options;
    floe_stack_list *list;
    floe_stack_draft lock;
};

/* Opens the tables that the content of a tables.list names, sharing those that the stack has open. */
floe_status floe_stack_list_load(const floe_reftable_stack *stack, floe_view text, floe_stack_list **out,
                                 floe_error *err);
floe_stack_list *floe_stack_list_hold(floe_stack_list *list);
void floe_stack_list_drop(floe_stack_list *list);

/* Creates `name` + `suffix` in the stack's folder, or gives FLOE_EXISTS. */
floe_status floe_stack_draft_create(const floe_reftable_stack *stack, const char *name, const char *suffix,
                                    floe_stack_draft *draft, floe_error *err);
void floe_stack_draft_discard(floe_stack_draft *draft);
/* False in a forked child, which must leave its parent's files alone. */
bool floe_stack_draft_held(const floe_stack_draft *draft);

/* Writes a table by `fill` into a draft, and syncs it. */
floe_status floe_stack_write_table(const floe_reftable_stack *stack, floe_reftable_writer_options options,
                                   floe_status (*fill)(floe_reftable_writer *, const void *, floe_error *),
                                   const void *content, floe_stack_draft *draft, floe_error *err);
/* With the lock held: puts `table` in the place of `count` tables from `first` on, which ends the lock. */
floe_status floe_stack_commit(floe_reftable_stack *stack, floe_stack_draft *table, size_t first, size_t count,
                              floe_error *err);

/* Restores the geometric sequence of table sizes, as far as other processes' locks allow. */
floe_status floe_stack_compact_geometrically(floe_reftable_stack *stack, floe_error *err);

/* FLOE_INVALID unless git-check-ref-format(1) takes `name`, with one-level names such as HEAD allowed. */
floe_status floe_stack_check_name(floe_view name, floe_error *err);
/* FLOE_EXISTS if adding the sorted `refs` would make one ref's name a folder of another's. */
floe_status floe_stack_check_folders(floe_reftable_stack *stack, const floe_reftable_ref *refs, size_t count,
                                     floe_error *err);
/* For qsort and bsearch. */
int floe_stack_compare_refs(const void *left, const void *right);

#endif
