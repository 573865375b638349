/* Reads a stack's tables.list, and keeps its tables open for as long as they are used. */
#include "format/reftable/stack.h"

#include "util/cursor.h"
#include "util/hash.h"
#include "util/text.h"

#include <limits.h>
#include <stdlib.h>

enum {
    MOST_TABLES = 10000,
    LONGEST_LIST = MOST_TABLES * (NAME_MAX + 1),
    SMALL_TABLE = 64 * 1024, /* kept in memory, which spares a descriptor and a read for each seek */
};

static void drop_file(floe_stack_file *file) {
    if (!file || --file->users) return;
    floe_reftable_close(file->table);
    floe_source_close(file->source);
    free(file->bytes);
    free(file->path);
    free(file);
}

static floe_status open_table(floe_stack_file *file, floe_error *err) {
    FLOE_TRY(floe_source_open_file(file->path, &file->source, err));
    size_t length = (size_t)floe_min(file->source->length, SMALL_TABLE);
    if (length && length < SMALL_TABLE) {
        if (!(file->bytes = malloc(length))) return floe_no_memory(err);
        FLOE_TRY(floe_source_read(file->source, 0, length, file->bytes, err));
        floe_source_close(file->source);
        FLOE_TRY(floe_source_open_memory((floe_view){file->bytes, length}, file->path, &file->source, err));
    }
    return floe_reftable_open(file->source, &file->table, err);
}

/* The caller drops `*out`, on failure too. */
static floe_status open_file(const floe_reftable_stack *stack, floe_view name, floe_stack_file **out,
                             floe_error *err) {
    floe_stack_file *file = *out = calloc(1, sizeof *file);
    if (!file) return floe_no_memory(err);
    file->users = 1;
    file->path = floe_format("%s/%.*s", stack->folder, (int)name.len, (const char *)name.data);
    if (!file->path) return floe_no_memory(err);
    file->name = strrchr(file->path, '/') + 1;
    return open_table(file, err);
}

static floe_stack_file *find_file(const floe_stack_list *list, floe_view name) {
    floe_stack_file *file = list ? floe_map_get(&list->by_name, floe_hash(name)) : NULL;
    return file && floe_view_equal(floe_view_of(file->name), name) ? file : NULL;
}

/* A name is never given to two tables, so one that the stack has open is the same. */
static floe_status append_file(const floe_reftable_stack *stack, floe_stack_list *list, floe_view name,
                               floe_error *err) {
    size_t i = list->count++;
    if ((list->files[i] = find_file(stack->list, name)))
        list->files[i]->users++;
    else
        FLOE_TRY(open_file(stack, name, list->files + i, err));
    list->tables[i] = list->files[i]->table;
    return floe_map_put(&list->by_name, floe_hash(name), list->files[i]) ? FLOE_OK : floe_no_memory(err);
}

floe_stack_list *floe_stack_list_hold(floe_stack_list *list) {
    list->users++;
    return list;
}

void floe_stack_list_drop(floe_stack_list *list) {
    if (!list || --list->users) return;
    for (size_t i = 0; i < list->count; i++) drop_file(list->files[i]);
    floe_map_release(&list->by_name);
    free(list);
}

static floe_status take_name(floe_cursor *c, const floe_stack_list *list, floe_view *name, floe_error *err) {
    floe_view rest = floe_view_from(c->in, c->pos);
    if (!floe_view_split(&rest, '\n', name)) return floe_cursor_fail(c, err, "a table's name is cut short");
    if (name->len > NAME_MAX || memchr(name->data, '/', name->len) || memchr(name->data, 0, name->len))
        return floe_cursor_fail(c, err, "%s is not a table's name", floe_quote_view(*name));
    if (find_file(list, *name)) return floe_cursor_fail(c, err, "%s is listed twice", floe_quote_view(*name));
    c->pos += name->len + 1;
    return FLOE_OK;
}

static floe_status fill_list(const floe_reftable_stack *stack, floe_view text, floe_stack_list *list,
                             floe_error *err) {
    floe_reftable_hash hash = stack->table_options.hash;
    for (floe_cursor c = floe_cursor_at(text, stack->list_path, 0); floe_cursor_left(&c);) {
        floe_view name;
        FLOE_TRY(take_name(&c, list, &name, err));
        if (!name.len) continue;
        size_t i = list->count;
        FLOE_TRY(append_file(stack, list, name, err));
        if (hash && list->tables[i]->info.hash != hash)
            return floe_fail(err, stack->table_options.hash ? FLOE_INVALID : FLOE_CORRUPT,
                             "%s uses another hash than its stack", floe_quote(list->files[i]->path));
        hash = list->tables[i]->info.hash;
    }
    return FLOE_OK;
}

static floe_status too_many_tables(const floe_reftable_stack *stack, floe_error *err) {
    return floe_fail(err, FLOE_UNSUPPORTED, "the stack %s has over 10,000 tables", floe_quote(stack->folder));
}

floe_status floe_stack_list_load(const floe_reftable_stack *stack, floe_view text, floe_stack_list **out,
                                 floe_error *err) {
    *out = NULL;
    size_t lines = 0;
    for (size_t i = 0; i < text.len; i++) lines += text.data[i] == '\n';
    if (lines > MOST_TABLES) return too_many_tables(stack, err);
    floe_stack_list *list = calloc(1, sizeof *list + lines * 2 * sizeof(void *));
    if (!list) return floe_no_memory(err);
    list->users = 1;
    list->tables = (floe_reftable **)(list->files + lines);
    floe_status s = fill_list(stack, text, list, err);
    if (s)
        floe_stack_list_drop(list);
    else
        *out = list;
    return s;
}

static floe_status read_list(const floe_reftable_stack *stack, floe_buf *text, floe_error *err) {
    floe_buf_clear(text);
    floe_source *source;
    floe_view all;
    floe_status s = floe_source_open_file(stack->list_path, &source, err);
    if (!s)
        s = source->length > LONGEST_LIST ? too_many_tables(stack, err)
                                          : floe_source_view(source, 0, source->length, text, &all, err);
    floe_source_close(source);
    return s == FLOE_NOT_FOUND ? FLOE_OK : s;
}

/* A compaction may remove a table between the reading of the list and its opening. The list has changed
 * then; if it has not, the table is lost. */
floe_status floe_reftable_stack_reload(floe_reftable_stack *stack, floe_error *err) {
    floe_buf text = {0}, again = {0};
    floe_stack_list *list = NULL;
    floe_status s = read_list(stack, &text, err);
    while (!s && (s = floe_stack_list_load(stack, floe_buf_view(&text), &list, err)) == FLOE_NOT_FOUND) {
        floe_error reading;
        if (read_list(stack, &again, &reading))
            s = floe_error_copy(err, &reading);
        else if (floe_view_equal(floe_buf_view(&text), floe_buf_view(&again)))
            s = floe_wrap(err, FLOE_CORRUPT, "a table in " FLOE_STACK_LIST " is missing");
        else
            s = floe_buf_set(&text, floe_buf_view(&again), err);
    }
    if (list) {
        floe_stack_list_drop(stack->list);
        stack->list = list;
    }
    floe_buf_release(&text);
    floe_buf_release(&again);
    return s;
}
