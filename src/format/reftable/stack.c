/* Opens and closes a stack, and lends its tables. */
#include "format/reftable/stack.h"

#include "format/reftable/iter.h"
#include "util/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { DEFAULT_LOCK_TIMEOUT_MS = 1000 };

static floe_status find_folder(floe_reftable_stack *stack, const char *folder, floe_error *err) {
    struct stat st;
    /* An absolute path, so that the process may change its directory. */
    if (!(stack->folder = realpath(folder, NULL)) || stat(stack->folder, &st))
        return floe_fail_errno(err, errno, "cannot open the stack %s", floe_quote(folder));
    if (!S_ISDIR(st.st_mode)) return floe_fail(err, FLOE_INVALID, "%s is not a folder", floe_quote(folder));
    stack->list_path = floe_format("%s/" FLOE_STACK_LIST, stack->folder);
    return stack->list_path ? FLOE_OK : floe_no_memory(err);
}

floe_status floe_reftable_stack_open(const char *folder, const floe_reftable_stack_options *options,
                                     floe_reftable_stack **out, floe_error *err) {
    *out = NULL;
    floe_reftable_stack *stack = calloc(1, sizeof *stack);
    if (!stack) return floe_no_memory(err);
    floe_sized_copy(&stack->options, options);
    floe_sized_copy(&stack->table_options, stack->options.tables);
    if (!stack->options.lock_timeout_ms) stack->options.lock_timeout_ms = DEFAULT_LOCK_TIMEOUT_MS;
    floe_status s;
    if ((s = find_folder(stack, folder, err)) || (s = floe_reftable_stack_reload(stack, err)))
        floe_reftable_stack_close(stack);
    else
        *out = stack;
    return s;
}

void floe_reftable_stack_close(floe_reftable_stack *stack) {
    if (!stack) return;
    floe_reftable_stack_unlock(stack);
    floe_stack_list_drop(stack->list);
    free(stack->folder);
    free(stack->list_path);
    free(stack);
}

floe_reftable *const *floe_reftable_stack_tables(const floe_reftable_stack *stack, size_t *count) {
    *count = stack->list->count;
    return stack->list->tables;
}

uint64_t floe_reftable_stack_next_update_index(const floe_reftable_stack *stack) {
    const floe_stack_list *list = stack->list;
    return list->count ? list->tables[list->count - 1]->info.max_update_index + 1 : 1;
}

static void drop_list(void *list) { floe_stack_list_drop(list); }

floe_status floe_reftable_stack_iter_new(floe_reftable_stack *stack,
                                         const floe_reftable_iter_options *options, floe_reftable_iter **out,
                                         floe_error *err) {
    FLOE_TRY(floe_reftable_iter_new_merged(stack->list->tables, stack->list->count, options, out, err));
    floe_reftable_merge_hold(*out, drop_list, floe_stack_list_hold(stack->list));
    return FLOE_OK;
}
