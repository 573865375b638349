/* gc on a disk without a free block, with a writer or a crash at each of its calls in turn. */
#include "io/backend.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/stores.h"

#include <errno.h>
#include <floeberg/maintenance.h>
#include <stdio.h>

enum { BLOCK = 4096, COMMITS = 3 };

static const uint64_t zero = 0;
static const floe_gc_options all_history = {sizeof all_history, .older_than_s = &zero};
static const floe_tuning tuning = {.no_threads = true};

/* Like a file system, it needs room for a new object before it frees the one that this replaces. */
typedef struct {
    floe_backend *memory;
    uint64_t free_blocks;
    size_t refusals;
} disk;

typedef struct {
    disk *disk;
    char name[128];
    unsigned flags;
    floe_buf bytes;
} disk_upload;

static uint64_t blocks_of(const disk *d, const char *name) {
    floe_object object;
    return floe_backend_stat(d->memory, name, &object, NULL) ? 0 : (object.size + BLOCK - 1) / BLOCK;
}

static floe_status read_start(void *self, floe_read *read, floe_error *err) {
    return floe_backend_read_start(((disk *)self)->memory, read, err);
}

static floe_status read_wait(void *self, floe_read *read, floe_error *err) {
    return floe_backend_read_wait(((disk *)self)->memory, read, err);
}

static void read_cancel(void *self, floe_read *read) {
    floe_backend_read_cancel(((disk *)self)->memory, read);
}

static floe_status create(void *self, const char *name, unsigned flags, void **upload, floe_error *err) {
    disk_upload *u = *upload = calloc(1, sizeof *u);
    if (!u) return floe_no_memory(err);
    *u = (disk_upload){.disk = self, .flags = flags};
    snprintf(u->name, sizeof u->name, "%s", name);
    return FLOE_OK;
}

static floe_status upload_write(void *upload, floe_view bytes, floe_error *err) {
    floe_buf_view_append(&((disk_upload *)upload)->bytes, bytes);
    return floe_buf_status(&((disk_upload *)upload)->bytes, err);
}

static floe_status upload_finish(void *upload, floe_error *err) {
    const disk_upload *u = upload;
    disk *d = u->disk;
    uint64_t needed = (u->bytes.len + BLOCK - 1) / BLOCK, replaced = blocks_of(d, u->name);
    d->refusals += needed > d->free_blocks;
    if (needed > d->free_blocks) return floe_fail_errno(err, ENOSPC, "cannot write %s", u->name);
    FLOE_TRY(floe_backend_put(d->memory, u->name, u->flags, floe_buf_view(&u->bytes), err));
    d->free_blocks += replaced - needed;
    return FLOE_OK;
}

static void upload_free(void *upload) {
    floe_buf_release(&((disk_upload *)upload)->bytes);
    free(upload);
}

static floe_status stat_object(void *self, const char *name, floe_object *out, floe_error *err) {
    return floe_backend_stat(((disk *)self)->memory, name, out, err);
}

static floe_status list(void *self, const floe_list_options *options, floe_object_visitor visit,
                        void *context, floe_error *err) {
    return floe_backend_list(((disk *)self)->memory, options, visit, context, err);
}

static floe_status remove_objects(void *self, const char *const *names, size_t count, floe_error *err) {
    disk *d = self;
    for (size_t i = 0; i < count; i++) d->free_blocks += blocks_of(d, names[i]);
    return floe_backend_remove(d->memory, names, count, err);
}

static floe_status now(void *self, int64_t *now_us, floe_error *err) {
    return floe_backend_now(((disk *)self)->memory, now_us, err);
}

static void close_disk(void *self) { (void)self; }

/* The writer has space of its own. Its transaction began on a version whose metadata file gc empties. */
typedef struct {
    disk disk;
    floe_backend *full;
    faulty *f;
    floe_store *collector, *writer;
    floe_txn *txn;
    size_t calls_left;
} rig;

static void rig_init(rig *r) {
    static const floe_backend_ops ops = {
        sizeof ops,  read_start,  read_wait, read_cancel,    create, upload_write,       upload_finish,
        upload_free, stat_object, list,      remove_objects, now,    .close = close_disk};
    *r = (rig){0};
    assert_ok(floe_backend_open_memory(&r->disk.memory, &test_error));
    assert_ok(
        floe_backend_open(&ops, &r->disk, floe_backend_location(r->disk.memory), &r->full, &test_error));
    r->writer = open_store(r->disk.memory, (store_setup){.tuning = &tuning});
    r->txn = begin_txn(r->writer);
    put_text(r->txn, "late", "late");
    floe_store *filler = open_store(r->disk.memory, (store_setup){.tuning = &tuning});
    for (int i = 0; i < COMMITS; i++) commit_paths(filler, (const char *[]){"a", NULL});
    floe_store_close(filler);
    r->f = faulty_new(r->full);
    r->collector = open_store(r->f->backend, (store_setup){.tuning = &tuning});
    faulty_reset(r->f, 0, FAIL_ONCE);
}

static void commit_late(rig *r) {
    if (r->txn) commit_txn(r->txn);
    r->txn = NULL;
}

static void rig_check_and_release(rig *r) {
    commit_late(r);
    require(r->disk.refusals && r->disk.free_blocks);
    require(count_objects(r->disk.memory, "data/", ".parquet") == 2);
    require(count_objects(r->disk.memory, "packs/", ".parquet") == 2);
    floe_store *reader = open_store(r->disk.memory, (store_setup){.tuning = &tuning});
    assert_ok(floe_store_verify(reader, NULL, NULL, &test_error));
    assert_text(reader, "a", "a");
    assert_text(reader, "late", "late");
    floe_store_close(reader);
    floe_store_close(r->writer);
    floe_store_close(r->collector);
    faulty_free(r->f);
    floe_backend_close(r->full);
    floe_backend_close(r->disk.memory);
}

static void let_the_writer_in(void *context, const faulty_call *call) {
    rig *r = context;
    (void)call;
    if (!r->calls_left--) commit_late(r);
}

static void test_a_writer_commits_at_any_call(void **state) {
    (void)state;
    bool reached = true;
    for (size_t nth = 0; reached; nth++) {
        rig r;
        rig_init(&r);
        r.calls_left = nth;
        r.f->before = let_the_writer_in;
        r.f->context = &r;
        assert_ok(floe_store_gc(r.collector, &all_history, NULL, &test_error));
        reached = !r.txn;
        rig_check_and_release(&r);
    }
}

static void test_it_can_be_killed_at_any_call_and_run_again(void **state) {
    (void)state;
    bool reached = true;
    for (size_t nth = 1; reached; nth++) {
        rig r;
        rig_init(&r);
        faulty_reset(r.f, nth, FAIL_FOR_GOOD);
        floe_store_gc(r.collector, &all_history, NULL, NULL);
        reached = r.f->fired;
        faulty_reset(r.f, 0, FAIL_ONCE);
        assert_ok(floe_store_gc(r.collector, &all_history, NULL, &test_error));
        rig_check_and_release(&r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_writer_commits_at_any_call),
                                       cmocka_unit_test(test_it_can_be_killed_at_any_call_and_run_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
