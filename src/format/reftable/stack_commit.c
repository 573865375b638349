/* Changes a stack's folder by git's protocol: lock files, synced tables, and a rename of the list. */
#include "format/reftable/stack.h"

#include "os/lock.h"
#include "util/env.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FIRST_WAIT_US = 500, LONGEST_WAIT_US = 20000 };

floe_status floe_stack_draft_create(const floe_reftable_stack *stack, const char *name, const char *suffix,
                                    floe_stack_draft *draft, floe_error *err) {
    char *path = floe_format("%s/%s%s", stack->folder, name, suffix);
    if (!path) return floe_no_memory(err);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) {
        floe_status s = floe_fail_errno(err, errno, "cannot create %s", floe_quote(path));
        free(path);
        return s;
    }
    *draft = (floe_stack_draft){path, fd, floe_fork_generation()};
    if (!stack->options.file_mode || !fchmod(fd, stack->options.file_mode)) return FLOE_OK;
    floe_status s = floe_fail_errno(err, errno, "cannot set the mode of %s", floe_quote(path));
    floe_stack_draft_discard(draft);
    return s;
}

bool floe_stack_draft_held(const floe_stack_draft *draft) {
    return draft->path && draft->generation == floe_fork_generation();
}

static void forget_draft(floe_stack_draft *draft) {
    if (draft->path) floe_close(draft->fd);
    free(draft->path);
    draft->path = NULL;
}

void floe_stack_draft_discard(floe_stack_draft *draft) {
    if (floe_stack_draft_held(draft)) unlink(draft->path);
    forget_draft(draft);
}

static floe_status write_draft(void *self, floe_view bytes, floe_error *err) {
    const floe_stack_draft *draft = self;
    int failure = floe_write_all(draft->fd, bytes);
    return failure ? floe_fail_errno(err, failure, "cannot write %s", floe_quote(draft->path)) : FLOE_OK;
}

static floe_status sync_draft(const floe_stack_draft *draft, floe_error *err) {
    int failure = floe_sync_file(draft->fd);
    return failure ? floe_fail_errno(err, failure, "cannot sync %s", floe_quote(draft->path)) : FLOE_OK;
}

/* Renames a draft to its name without the suffix. It stays a draft, under that name. */
static floe_status rename_draft(floe_stack_draft *draft, floe_error *err) {
    char *path = strndup(draft->path, (size_t)(strrchr(draft->path, '.') - draft->path));
    if (!path) return floe_no_memory(err);
    int failure = rename(draft->path, path) ? errno : 0;
    if (!failure) draft->path[strlen(path)] = 0;
    free(path);
    return failure ? floe_fail_errno(err, failure, "cannot rename %s", floe_quote(draft->path)) : FLOE_OK;
}

floe_status floe_reftable_stack_lock(floe_reftable_stack *stack, floe_error *err) {
    if (floe_stack_draft_held(&stack->lock))
        return floe_fail(err, FLOE_INVALID, "the stack is locked already");
    forget_draft(&stack->lock);
    int64_t start_us = floe_monotonic_us();
    floe_status s;
    for (unsigned attempt = 0;
         (s = floe_stack_draft_create(stack, FLOE_STACK_LIST, ".lock", &stack->lock, err)) == FLOE_EXISTS;
         attempt++) {
        if ((floe_monotonic_us() - start_us) / 1000 >= stack->options.lock_timeout_ms)
            return floe_wrap(err, FLOE_CONFLICT, "another writer holds the stack, or died and left its lock");
        FLOE_TRY(floe_sleep_us(NULL, floe_backoff_us(NULL, attempt, FIRST_WAIT_US, LONGEST_WAIT_US), err));
    }
    if (!s && (s = floe_reftable_stack_reload(stack, err))) floe_reftable_stack_unlock(stack);
    return s;
}

void floe_reftable_stack_unlock(floe_reftable_stack *stack) { floe_stack_draft_discard(&stack->lock); }

floe_status floe_stack_write_table(const floe_reftable_stack *stack, floe_reftable_writer_options options,
                                   floe_status (*fill)(floe_reftable_writer *, const void *, floe_error *),
                                   const void *content, floe_stack_draft *draft, floe_error *err) {
    if (stack->list->count) options.hash = stack->list->tables[0]->info.hash;
    /* `git refs verify` wants names of this form, and `git gc` removes unlisted ones that end in .ref. */
    char name[64];
    snprintf(name, sizeof name, "0x%012" PRIx64 "-0x%012" PRIx64 "-%08" PRIx32 ".ref",
             options.min_update_index, options.max_update_index, (uint32_t)floe_random(NULL));
    floe_reftable_writer *writer = NULL;
    floe_status s;
    if ((s = floe_stack_draft_create(stack, name, ".tmp", draft, err)) ||
        (s = floe_reftable_writer_new((floe_sink){write_draft, draft}, &options, &writer, err)) ||
        (s = fill(writer, content, err)) || (s = floe_reftable_writer_finish(writer, err)) ||
        (s = sync_draft(draft, err)))
        floe_stack_draft_discard(draft);
    floe_reftable_writer_free(writer);
    return s;
}

static floe_status sync_folder(const floe_reftable_stack *stack, floe_error *err) {
    int failure = floe_sync_folder(stack->folder);
    return failure ? floe_fail_errno(err, failure, "cannot sync %s", floe_quote(stack->folder)) : FLOE_OK;
}

static void append_names(floe_buf *text, const floe_stack_list *list, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) floe_buf_printf(text, "%s\n", list->files[i]->name);
}

/* All that can fail for want of memory comes before the list's rename, which is the commit. */
floe_status floe_stack_commit(floe_reftable_stack *stack, floe_stack_draft *table, size_t first, size_t count,
                              floe_error *err) {
    floe_buf text = {0};
    floe_stack_list *list = NULL;
    floe_status s;
    if ((s = rename_draft(table, err)) || (s = sync_folder(stack, err))) goto done;
    append_names(&text, stack->list, 0, first);
    floe_buf_printf(&text, "%s\n", strrchr(table->path, '/') + 1);
    append_names(&text, stack->list, first + count, stack->list->count);
    if ((s = floe_buf_status(&text, err))) goto done;
    if ((s = floe_stack_list_load(stack, floe_buf_view(&text), &list, err))) goto done;
    if ((s = write_draft(&stack->lock, floe_buf_view(&text), err))) goto done;
    if ((s = sync_draft(&stack->lock, err)) || (s = rename_draft(&stack->lock, err))) goto done;

    forget_draft(&stack->lock);
    forget_draft(table);
    floe_stack_list *old = stack->list;
    stack->list = list;
    list = old;
    /* Until the new list is durable, a crash may bring back the one that names the replaced tables. */
    if (sync_folder(stack, err))
        s = floe_wrap(err, FLOE_UNKNOWN_OUTCOME, "the stack has changed, but that may not outlast a crash");
    for (size_t i = first; !s && i < first + count; i++) unlink(old->files[i]->path);
done:
    floe_stack_draft_discard(table);
    floe_reftable_stack_unlock(stack);
    floe_stack_list_drop(list);
    floe_buf_release(&text);
    return s;
}
