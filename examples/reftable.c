/* Keeps refs and their logs in a reftable stack.  Usage: reftable FOLDER, which must exist. */
#include <floeberg/reftable.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static floe_error error;

static void check(floe_status status) {
    if (status == FLOE_OK) return;
    fprintf(stderr, "%s\n", error.message);
    exit(1);
}

static floe_view text(const char *string) { return (floe_view){(const uint8_t *)string, strlen(string)}; }

/* Points a branch at the object whose bytes are all `byte`, and logs where it pointed before. */
static void move_branch(floe_reftable_stack *stack, const char *name, int byte, const char *message) {
    uint8_t old_id[FLOE_REFTABLE_SHA1] = {0}, new_id[FLOE_REFTABLE_SHA1];
    memset(new_id, byte, sizeof new_id);

    /* Under the lock, nobody can change the branch between this read and the addition. */
    check(floe_reftable_stack_lock(stack, &error));
    floe_reftable_iter *it;
    const floe_reftable_ref *old;
    check(floe_reftable_stack_iter_new(stack, NULL, &it, &error));
    check(floe_reftable_iter_find(it, text(name), &old, &error));
    if (old && old->type == FLOE_REFTABLE_OBJECT) memcpy(old_id, old->value.data, sizeof old_id);
    floe_reftable_iter_free(it);

    floe_reftable_ref ref = {
        .name = text(name), .type = FLOE_REFTABLE_OBJECT, .value = {new_id, sizeof new_id}};
    floe_reftable_log log = {.name = ref.name,
                             .old_id = {old_id, sizeof old_id},
                             .new_id = ref.value,
                             .committer = text("A U Thor"),
                             .email = text("author@example.com"),
                             .time_s = (uint64_t)time(NULL),
                             .message = text(message)};
    check(floe_reftable_stack_add(stack, &ref, 1, &log, 1, &error));
}

/* One iterator serves any number of seeks and finds. */
static void show_refs(floe_reftable_stack *stack) {
    floe_reftable_iter *it;
    const floe_reftable_ref *ref;
    check(floe_reftable_stack_iter_new(stack, NULL, &it, &error));
    floe_view folder = text("refs/heads/");
    check(floe_reftable_iter_seek(it, folder, &error));
    for (;;) {
        check(floe_reftable_iter_next_ref(it, &ref, &error));
        if (!ref || strncmp((const char *)ref->name.data, (const char *)folder.data, folder.len)) break;
        printf("%s ", ref->name.data);
        for (size_t i = 0; i < 4 && i < ref->value.len; i++) printf("%02x", ref->value.data[i]);
        putchar('\n');
    }
    check(floe_reftable_iter_find(it, text("HEAD"), &ref, &error));
    if (ref) printf("HEAD is %.*s\n", (int)ref->value.len, ref->value.data);
    floe_reftable_iter_free(it);
}

static void show_log(floe_reftable_stack *stack, const char *name) {
    floe_reftable_iter_options options = FLOE_REFTABLE_ITER_OPTIONS_INIT;
    options.kind = FLOE_REFTABLE_LOGS;
    floe_reftable_iter *it;
    check(floe_reftable_stack_iter_new(stack, &options, &it, &error));
    check(floe_reftable_iter_seek(it, text(name), &error));
    for (;;) {
        const floe_reftable_log *log;
        check(floe_reftable_iter_next_log(it, &log, &error));
        if (!log || strcmp((const char *)log->name.data, name)) break;
        printf("update %" PRIu64 ": %.*s", log->update_index, (int)log->message.len, log->message.data);
    }
    floe_reftable_iter_free(it);
}

int main(int count, char **words) {
    if (count != 2) {
        fputs("usage: reftable FOLDER\n", stderr);
        return 2;
    }
    floe_reftable_stack *stack;
    check(floe_reftable_stack_open(words[1], NULL, &stack, &error));
    move_branch(stack, "refs/heads/main", 0x11, "start main");
    move_branch(stack, "refs/heads/main", 0x22, "move main");
    move_branch(stack, "refs/heads/topic", 0x11, "start topic");
    floe_reftable_ref head = {
        .name = text("HEAD"), .type = FLOE_REFTABLE_SYMBOLIC, .value = text("refs/heads/main")};
    check(floe_reftable_stack_add(stack, &head, 1, NULL, 0, &error));
    check(floe_reftable_stack_compact(stack, NULL, &error));

    show_refs(stack);
    show_log(stack, "refs/heads/main");
    floe_reftable_stack_close(stack);
    return 0;
}
