/* pull and push: two folders against a model, with crashes; and edits and commits at the worst moments. */
#include "support/allocations.h"
#include "support/trees.h"
#include "util/file.h"

#include <floeberg/maintenance.h>
#include <floeberg/sync.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* ---- The system calls that change a folder ---- */

/* From call `crash_at` on none has any effect, as if the process had been killed. */
static _Atomic size_t calls, crash_at;
/* Each runs once, as a pull swaps the file "f" into place or out of the folder. */
static void (*before_swap)(void), (*after_swap)(void);
static bool cannot_swap;

static bool has_crashed(void) {
    errno = EIO;
    return ++calls >= crash_at && crash_at;
}

static void run_hook(void (**hook)(void), const char *from, const char *to) {
    void (*run)(void) = *hook;
    if (!run || (strcmp(from, "f") != 0 && strcmp(to, "f") != 0)) return;
    *hook = NULL;
    run();
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
int __real_renameat2(int, const char *, int, const char *, unsigned), __real_unlinkat(int, const char *, int);
int __wrap_renameat2(int, const char *, int, const char *, unsigned), __wrap_unlinkat(int, const char *, int);
int __wrap_renameat(int, const char *, int, const char *), __wrap_fsync(int);

int __wrap_renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    if (flags && cannot_swap) return errno = EINVAL, -1;
    if (has_crashed()) return -1;
    run_hook(&before_swap, from, to);
    int result = __real_renameat2(from_folder, from, to_folder, to, flags);
    if (!result) run_hook(&after_swap, from, to);
    return result;
}

int __wrap_renameat(int from_folder, const char *from, int to_folder, const char *to) {
    return __wrap_renameat2(from_folder, from, to_folder, to, 0);
}

int __wrap_unlinkat(int folder, const char *name, int flags) {
    return has_crashed() ? -1 : __real_unlinkat(folder, name, flags);
}

int __wrap_fsync(int fd) { return fd < 0 || has_crashed() ? -1 : 0; }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* ---- Files that are a number each ---- */

/* All have one size and one time. 0 is no file, and neighbours differ only in their modes. */
enum { VALUES = 12, TEXT_BYTES = 4 };
static uint32_t mode_of(int value) { return S_IFREG | (value % 2 ? 0644 : 0755); }
static int content_of(int value) { return (value + 1) / 2; }
#define text_of(value)                                                                                       \
    floe_view_at(((char[TEXT_BYTES]){'v', (char)('0' + content_of(value)), '.', '\n'}), TEXT_BYTES)
static int value_from(const void *text, uint32_t mode) {
    return 2 * (((const char *)text)[1] - '0') - !(mode & 0100);
}

static tree_rig *rig;
static floe_sync_result pulled;
static floe_commit_result pushed;

static int local_value(const char *folder, const char *path) {
    char name[4096], text[TEXT_BYTES];
    struct stat st;
    snprintf(name, sizeof name, "%s/%s", folder, path);
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return 0;
    require(read(fd, text, sizeof text) == TEXT_BYTES && !fstat(fd, &st) && !close(fd));
    return value_from(text, st.st_mode);
}

/* In place, so that only the ctime can show it. */
static void set_local(const char *folder, const char *path, int value) {
    char name[4096];
    struct stat st;
    snprintf(name, sizeof name, "%s/%s", folder, path);
    int fd = value ? open(name, O_WRONLY | O_CLOEXEC) : -1;
    if (!value) unlink(name);
    if (value && fd < 0) tree_put(folder, path, text_of(value), mode_of(value), TREE_TIME);
    if (fd < 0) return;
    require(!fstat(fd, &st) && !floe_write_all(fd, text_of(value)) && !fchmod(fd, mode_of(value) & 0777));
    require(!futimens(fd, (struct timespec[]){st.st_atim, st.st_mtim}) && !close(fd));
}

static int stored_value(const char *path) {
    floe_entry entry;
    char text[TEXT_BYTES];
    if (floe_store_stat(rig->store, path, &entry, NULL) == FLOE_NOT_FOUND) return 0;
    assert_ok(floe_store_read_entry(rig->store, &entry, text, &test_error));
    return value_from(text, entry.mode);
}

/* As a colleague, who has a store of their own. */
static void set_stored(const char *path, int value) {
    floe_store *store;
    floe_txn *txn;
    floe_store_options options = {.size = sizeof options, .backend = rig->place.backend, .cache_dir = "off"};
    floe_put_options put = {sizeof put, &(int64_t){TREE_TIME}, .mode = mode_of(value)};
    assert_ok(floe_store_open(NULL, &options, &store, &test_error));
    assert_ok(floe_txn_begin(store, NULL, &txn, &test_error));
    assert_ok(value ? floe_txn_put(txn, path, text_of(value), &put, &test_error)
                    : floe_txn_delete(txn, &path, 1, FLOE_DELETE_IGNORE_MISSING, &test_error));
    assert_ok(floe_txn_commit(txn, NULL, &test_error));
    floe_txn_free(txn);
    floe_store_close(store);
}

static floe_status pull(const char *folder, uint64_t flags) {
    pulled = (floe_sync_result)FLOE_SYNC_RESULT_INIT;
    return floe_store_pull(rig->store, folder,
                           &(floe_sync_options){sizeof(floe_sync_options), .flags = flags}, &pulled,
                           &test_error);
}

static floe_status push(const char *folder, uint64_t flags) {
    pushed = (floe_commit_result)FLOE_COMMIT_RESULT_INIT;
    return floe_store_push(rig->store, folder,
                           &(floe_sync_options){sizeof(floe_sync_options), .flags = flags}, &pushed,
                           &test_error);
}

static void expire_all(void) {
    floe_gc_options options = {sizeof options, .older_than_s = &(uint64_t){0}};
    assert_ok(floe_store_gc(rig->store, &options, NULL, &test_error));
}

/* ---- The model ---- */

static const char *const paths[] = {"a", "a.b", "d/a", "d/e/a", "d/e/b", "z"};
enum { PATHS = FLOE_COUNT(paths) };

typedef struct {
    char *name;
    int local[PATHS], agreed[PATHS];
    bool interrupted, revived[PATHS];
} model_folder;

static int head[PATHS];

/* '-' for no difference, and else the first letter of a floe_sync_side. */
static char side_of(model_folder *f, size_t i, int *agreed) {
    int local = f->local[i];
    *agreed = f->agreed[i];
    if (local == head[i]) *agreed = local;
    if (local != head[i] && f->revived[i]) return 'B';
    /* With one content, what is left is the mode. */
    if (local && content_of(local) == content_of(head[i]) && *agreed)
        *agreed = 2 * content_of(local) - *agreed % 2;
    return "-FSB"[(local != *agreed) + 2 * (head[i] != *agreed)];
}

/* The folder, once a run has found the new contents that are those of files which both sides have lost. */
static model_folder with_revivals(model_folder *f) {
    model_folder after = *f;
    for (size_t gone = 0; gone < PATHS; gone++) {
        if (!f->agreed[gone] || head[gone] || content_of(f->local[gone]) == content_of(f->agreed[gone]))
            continue;
        for (size_t i = 0; i < PATHS; i++) {
            int content = content_of(f->local[i]);
            if (side_of(f, i, &(int){0}) != 'F' || content == content_of(head[i]) ||
                content != content_of(f->agreed[gone]))
                continue;
            after.revived[i] = true;
            if (!after.agreed[i]) after.agreed[i] = f->agreed[gone];
        }
    }
    return after;
}

/* The model leaves out that two modes of a file with no sure record count as one. */
static bool is_modelled(const model_folder *f) {
    for (size_t i = 0; i < PATHS; i++)
        if ((!f->agreed[i] || f->revived[i]) && f->local[i] != head[i] &&
            content_of(f->local[i]) == content_of(head[i]))
            return false;
    return true;
}

static floe_status note_side(void *sides, const floe_sync_change *change, floe_error *err) {
    (void)err;
    for (size_t i = 0; i < PATHS; i++)
        if (!strcmp(paths[i], change->path)) ((char *)sides)[i] = "FSB"[change->side];
    return FLOE_OK;
}

static void check_folder(model_folder *f) {
    char got[] = "------", wanted[] = "------";
    floe_sync_options options = {sizeof options, .visit = note_side, .context = got};
    model_folder seen = with_revivals(f);
    assert_ok(floe_store_status(rig->store, f->name, &options, NULL, &test_error));
    for (size_t i = 0; i < PATHS; i++) {
        wanted[i] = side_of(&seen, i, &(int){0});
        assert_int_equal(local_value(f->name, paths[i]), f->local[i]);
        assert_int_equal(stored_value(paths[i]), head[i]);
    }
    assert_string_equal(got, wanted);
}

/* An interrupted run may or may not have noted what the sides agree on, so one that would is left alone. */
static bool interrupt(model_folder *f, uint64_t *seed, uint64_t prefer) {
    for (size_t i = 0; i < PATHS; i++) {
        int agreed;
        if ((side_of(f, i, &agreed) == 'B' && prefer) || agreed != f->agreed[i] || f->revived[i])
            return false;
    }
    uint64_t kind = test_below(seed, 6);
    calls = 0;
    if (kind < 3) crash_at = 1 + test_below(seed, 28);
    if (kind == 3)
        faulty_reset(rig->faulty, 1 + test_below(seed, 24),
                     test_below(seed, 2) ? FAIL_FOR_GOOD : FAIL_LOST_REPLY);
    return kind < 4;
}

static size_t half_done, revivals;

static void run_step(model_folder *f, bool pulls, uint64_t *seed) {
    static const uint64_t choices[] = {0, 0, 0, 0, FLOE_SYNC_PREFER_OURS, FLOE_SYNC_PREFER_THEIRS};
    uint64_t prefer = choices[test_below(seed, FLOE_COUNT(choices))];
    bool refused = false;
    model_folder seen = prefer == FLOE_SYNC_PREFER_OURS ? *f : with_revivals(f);
    for (size_t i = 0; i < PATHS; i++) refused |= side_of(&seen, i, &(int){0}) == 'B' && !prefer;
    if (pulls || !refused) *f = seen;
    assert_ok(floe_store_refresh(rig->store, &test_error));
    uint64_t version = floe_store_version(rig->store);
    f->interrupted = interrupt(f, seed, prefer);
    floe_status s = pulls ? pull(f->name, prefer) : push(f->name, prefer | FLOE_SYNC_FORCE);
    crash_at = 0;
    faulty_reset(rig->faulty, 0, FAIL_ONCE);
    if (!f->interrupted) assert_int_equal(s, refused ? FLOE_CONFLICT : FLOE_OK);
    assert_ok(floe_store_refresh(rig->store, &test_error));
    bool committed = floe_store_version(rig->store) != version;
    require(!committed || (!pulls && !refused));

    for (size_t i = 0; i < PATHS && (pulls || !refused); i++) {
        char side = side_of(f, i, &f->agreed[i]);
        revivals += f->revived[i];
        f->revived[i] &= side == 'B' && !(prefer == FLOE_SYNC_PREFER_OURS || (prefer && pulls));
        if (side == 'B' && prefer == FLOE_SYNC_PREFER_THEIRS) side = 'S';
        if (side == 'B' && prefer == FLOE_SYNC_PREFER_OURS) side = 'F', f->agreed[i] = head[i];
        bool fetched =
            pulls && side == 'S' && (!s || !f->interrupted || local_value(f->name, paths[i]) == head[i]);
        bool sent = !pulls && side == 'F' && (!s || committed);
        if (fetched) f->local[i] = f->agreed[i] = head[i];
        if (sent) head[i] = f->agreed[i] = f->local[i];
        half_done += (fetched || sent) && s && s != FLOE_CONFLICT;
    }
}

static void two_folders_lose_no_edit(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 4; round++) {
        print_message("seed %" PRIu64 "\n", round);
        uint64_t seed = round;
        cannot_swap = round == 3;
        rig = tree_rig_new(PLACE_MEMORY, &(floe_tuning){.sort_bytes = 1024, .no_threads = round > 0});
        model_folder folders[] = {{.name = test_folder_new()}, {.name = test_folder_new()}};
        memset(head, 0, sizeof head);
        for (size_t step = 0; step < 300; step++) {
            model_folder *f = &folders[test_below(&seed, 2)];
            size_t i = test_below(&seed, PATHS), other = test_below(&seed, PATHS),
                   action = test_below(&seed, 16);
            int value = test_below(&seed, 4) ? 1 + (int)test_below(&seed, VALUES) : 0;
            /* Going back to an earlier state is what a wrong record turns into a loss. */
            if (!test_below(&seed, 3)) value = folders[test_below(&seed, 2)].agreed[i];
            if (action < 4) {
                set_local(f->name, paths[i], f->local[i] = value);
            } else if (action == 4 && i != other) {
                set_local(f->name, paths[other], f->local[other] = f->local[i]);
                set_local(f->name, paths[i], f->local[i] = 0);
                if (step % 2) set_stored(paths[i], head[i] = 0);
            } else if (action < 8) {
                set_stored(paths[i], head[i] = value);
            } else if (action == 8 && !folders[0].interrupted && !folders[1].interrupted) {
                expire_all();
            } else if (is_modelled(f)) {
                run_step(f, test_below(&seed, 2), &seed);
                check_folder(f);
            }
        }
        for (size_t i = 0; i < FLOE_COUNT(folders); i++) tree_remove(folders[i].name);
        tree_rig_free(rig);
    }
    cannot_swap = false;
    print_message("%zu files were changed by runs that then failed\n", half_done);
    require(half_done >= 5 && revivals >= 3);
}

/* ---- Single moments ---- */

static int begin_with_one_file(void **state) {
    (void)state;
    rig = tree_rig_new(PLACE_MEMORY, &(floe_tuning){.no_threads = true});
    set_stored("f", 1);
    assert_ok(pull(rig->tree, 0));
    return 0;
}

static int end(void **state) {
    (void)state;
    crash_at = 0;
    tree_rig_free(rig);
    return 0;
}

static void edit(void) { set_local(rig->tree, "f", 7); }
static void edit_again(void) { set_local(rig->tree, "f", 9); }
static void crash(void) { crash_at = 1; }

static void an_edit_just_before_the_swap_is_put_back(void **state) {
    (void)state;
    for (int stored = 0; stored <= 3; stored += 3) {
        for (int crashes = 0; crashes < 2; crashes++) {
            set_stored("f", stored);
            before_swap = edit;
            after_swap = crashes ? crash : NULL;
            floe_status s = pull(rig->tree, 0);
            crash_at = 0;
            require(crashes
                        ? s == FLOE_IO
                        : s == FLOE_CONFLICT && pulled.conflicts == 1 && !pulled.replaced && !pulled.removed);
            assert_fails(push(rig->tree, 0), FLOE_CONFLICT, "1 file is in conflict");
            require(local_value(rig->tree, "f") == 7 && stored_value("f") == stored);
            set_stored("f", 1);
            assert_ok(pull(rig->tree, FLOE_SYNC_PREFER_THEIRS));
            set_local(rig->tree, "f", 1);
        }
    }
}

static void an_edit_just_after_the_swap_is_a_change(void **state) {
    (void)state;
    set_stored("f", 3);
    after_swap = edit;
    assert_ok(pull(rig->tree, 0));
    assert_ok(push(rig->tree, 0));
    assert_int_equal(stored_value("f"), 7);
}

static void edits_on_both_sides_of_the_swap_both_stay(void **state) {
    (void)state;
    set_stored("f", 3);
    before_swap = edit;
    after_swap = edit_again;
    assert_fails(pull(rig->tree, 0), FLOE_CONFLICT, "");
    char *name = strstr(floe_buf_string(&rig->warnings), "floeberg-rescued-");
    require(name && strchr(name, '\n'));
    *strchr(name, '\n') = 0;
    require(local_value(rig->tree, "f") == 9 && local_value(rig->tree, name) == 7);
}

static void a_file_that_appears_at_the_last_moment_stays(void **state) {
    (void)state;
    set_stored("f", 0);
    assert_ok(pull(rig->tree, 0));
    set_stored("f", 3);
    before_swap = edit;
    assert_fails(pull(rig->tree, 0), FLOE_CONFLICT, "");
    assert_int_equal(local_value(rig->tree, "f"), 7);
}

typedef struct {
    const char *path;
    int value;
} rival;

static void let_rival_in(void *context, const faulty_call *call) {
    const rival *r = context;
    if (call->kind != CALL_CREATE || !strstr(call->name, "metadata.json")) return;
    rig->faulty->before = NULL;
    set_stored(r->path, r->value);
}

static void a_commit_that_comes_during_a_push_is_not_undone(void **state) {
    (void)state;
    /* What both had, then the folder's edit, and the rival's. */
    static const int cases[][3] = {{1, 3, 5}, {1, 3, 0}, {1, 0, 5}, {0, 3, 5}, {1, 3, 2},
                                   {1, 2, 5}, {1, 3, 3}, {1, 0, 0}, {0, 3, 3}};
    for (size_t i = 0; i < FLOE_COUNT(cases); i++) {
        set_stored("f", cases[i][0]);
        set_local(rig->tree, "f", cases[i][0]);
        assert_ok(pull(rig->tree, 0));
        set_local(rig->tree, "f", cases[i][1]);
        rig->faulty->before = let_rival_in;
        rig->faulty->context = &(rival){"f", cases[i][2]};
        assert_int_equal(push(rig->tree, 0), cases[i][1] == cases[i][2] ? FLOE_OK : FLOE_CONFLICT);
        require(!rig->faulty->before && !pushed.version && stored_value("f") == cases[i][2]);
    }
    set_local(rig->tree, "f", 9);
    rig->faulty->before = let_rival_in;
    rig->faulty->context = &(rival){"other", 1};
    assert_ok(push(rig->tree, 0));
    require(stored_value("f") == 9 && stored_value("other") == 1);
}

static void crash_at_commit(void *context, const faulty_call *call) {
    (void)context;
    if (call->kind == CALL_CREATE && strstr(call->name, "metadata.json")) crash();
}

static void a_push_that_was_not_noted_is_not_made_again(void **state) {
    (void)state;
    for (int expires = 0; expires < 2; expires++) {
        set_local(rig->tree, "f", 3);
        rig->faulty->before = crash_at_commit;
        assert_ok(push(rig->tree, 0));
        rig->faulty->before = NULL;
        crash_at = 0;
        set_stored("f", 1);
        if (expires) expire_all();
        assert_int_equal(push(rig->tree, 0), expires ? FLOE_CONFLICT : FLOE_OK);
        assert_int_equal(stored_value("f"), 1);
        assert_ok(pull(rig->tree, expires ? FLOE_SYNC_PREFER_THEIRS : 0));
        assert_int_equal(local_value(rig->tree, "f"), 1);
    }
}

static void a_new_file_in_doubt_can_be_discarded(void **state) {
    (void)state;
    set_local(rig->tree, "new", 3);
    rig->faulty->before = crash_at_commit;
    assert_ok(push(rig->tree, 0));
    rig->faulty->before = NULL;
    crash_at = 0;
    set_stored("new", 0);
    expire_all();
    assert_int_equal(pull(rig->tree, 0), FLOE_CONFLICT);
    assert_ok(pull(rig->tree, FLOE_SYNC_PREFER_THEIRS));
    assert_int_equal(local_value(rig->tree, "new"), 0);
}

static void an_interrupted_pull_fetches_nothing_twice(void **state) {
    (void)state;
    set_stored("f", 3);
    set_stored("g", 5);
    after_swap = crash;
    assert_fails(pull(rig->tree, 0), FLOE_IO, "");
    crash_at = 0;
    faulty_reset(rig->faulty, 0, FAIL_ONCE);
    assert_ok(pull(rig->tree, 0));
    require(pulled.added == 1 && !faulty_count(rig->faulty, CALL_READ, "packs/") &&
            local_value(rig->tree, "g") == 5);
    require(access(tree_rig_at(rig, ".floeberg/incoming"), F_OK));
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (int pulls = 0; pulls < 2; pulls++) {
        const char *const names[][2] = {{"f", "d/f"}, {"d/f", "f"}};
        if (pulls) set_stored(names[pulls][0], 0), set_stored(names[pulls][1], 1), set_stored("new", 3);
        if (!pulls)
            set_local(rig->tree, "f", 0), set_local(rig->tree, "d/f", 1), set_local(rig->tree, "new", 5);
        for (uint64_t nth = 1, finished = false; !finished; nth++) {
            test_fail_allocation(nth);
            floe_status s = pulls ? pull(rig->tree, 0) : push(rig->tree, 0);
            finished = test_fail_allocation(0);
            require(!s || (s == FLOE_NO_MEMORY && !finished));
        }
        require(!local_value(rig->tree, names[pulls][0]) && local_value(rig->tree, names[pulls][1]) == 1);
        require(!stored_value(names[pulls][0]) && stored_value(names[pulls][1]) == 1);
        assert_int_equal(local_value(rig->tree, "new"), stored_value("new"));
    }
}

#define with_one_file(test) cmocka_unit_test_setup_teardown(test, begin_with_one_file, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_folders_lose_no_edit),
        with_one_file(an_edit_just_before_the_swap_is_put_back),
        with_one_file(an_edit_just_after_the_swap_is_a_change),
        with_one_file(edits_on_both_sides_of_the_swap_both_stay),
        with_one_file(a_file_that_appears_at_the_last_moment_stays),
        with_one_file(a_commit_that_comes_during_a_push_is_not_undone),
        with_one_file(a_push_that_was_not_noted_is_not_made_again),
        with_one_file(a_new_file_in_doubt_can_be_discarded),
        with_one_file(an_interrupted_pull_fetches_nothing_twice),
        with_one_file(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
