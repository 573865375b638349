/* What every backend must do. */
#include "io/backend.h"
#include "io/write_queue.h"
#include "support/check.h"
#include "support/faulty.h"
#include "support/places.h"

#include <sys/wait.h>
#include <unistd.h>

static place here;

static int set_up(void **state) {
    (void)state;
    here = place_new(current_place);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    place_free(&here);
    return 0;
}

static floe_status put(const char *name, unsigned flags, const char *text) {
    return floe_backend_put(here.backend, name, flags, floe_view_of(text), &test_error);
}

static void expect_content(const char *name, const char *text) {
    floe_buf content = {0};
    assert_ok(floe_backend_get(here.backend, name, 0, 100, &content, &test_error));
    assert_string_equal(floe_buf_string(&content), text);
    floe_buf_release(&content);
}

static void expect_names(const char *prefix, const char *wanted) {
    char *names = place_names(here.backend, prefix);
    assert_string_equal(names, wanted);
    free(names);
}

static void reads_ranges_tails_and_wholes(void **state) {
    (void)state;
    assert_ok(put("a/b", 0, "0123456789"));
    assert_ok(put("empty", 0, ""));
    static const struct {
        const char *name;
        floe_read_kind kind;
        uint64_t offset, length, got_offset;
        const char *got;
    } rows[] = {
        {"a/b", FLOE_READ_RANGE, 0, 10, 0, "0123456789"}, {"a/b", FLOE_READ_RANGE, 9, 1, 9, "9"},
        {"a/b", FLOE_READ_TAIL, 0, 3, 7, "789"},          {"a/b", FLOE_READ_TAIL, 0, 11, 0, "0123456789"},
        {"empty", FLOE_READ_TAIL, 0, 5, 0, ""},
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        char data[16];
        floe_read read = {rows[i].name, rows[i].kind, .offset = rows[i].offset, .length = rows[i].length,
                          .data = data};
        assert_ok(floe_backend_read(here.backend, &read, &test_error));
        assert_view_equal(floe_view_at(data, read.length), floe_view_of(rows[i].got));
        assert_int_equal(read.offset, rows[i].got_offset);
        if (read.kind == FLOE_READ_TAIL) assert_int_equal(read.object_size, read.offset + read.length);
    }
    expect_content("a/b", "0123456789");
    expect_content("empty", "");
}

static void refuses_bad_reads(void **state) {
    (void)state;
    assert_ok(put("a", 0, "0123456789"));
    static const struct {
        const char *name;
        floe_read_kind kind;
        uint64_t offset, length;
        floe_status status;
        const char *text;
    } rows[] = {
        {"a", FLOE_READ_RANGE, 5, 6, FLOE_CORRUPT, "cut short"},
        {"a", FLOE_READ_RANGE, 20, 1, FLOE_CORRUPT, "cut short"},
        {"a", FLOE_READ_WHOLE, 0, 9, FLOE_CORRUPT, "limit"},
        {"a", FLOE_READ_RANGE, 0, 0, FLOE_INVALID, "0 bytes"},
        {"a", FLOE_READ_RANGE, UINT64_MAX, 2, FLOE_INVALID, "cannot read"},
        {"gone", FLOE_READ_RANGE, 0, 1, FLOE_NOT_FOUND, "gone"},
        {"gone", FLOE_READ_WHOLE, 0, 1, FLOE_NOT_FOUND, "gone"},
        {"../a", FLOE_READ_RANGE, 0, 1, FLOE_INVALID, "'..'"},
        {"/a", FLOE_READ_RANGE, 0, 1, FLOE_INVALID, "empty"},
        {"x/./a", FLOE_READ_RANGE, 0, 1, FLOE_INVALID, "'.'"},
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        char data[16];
        floe_read read = {rows[i].name, rows[i].kind, .offset = rows[i].offset, .length = rows[i].length,
                          .data = data};
        assert_fails(floe_backend_read(here.backend, &read, &test_error), rows[i].status, rows[i].text);
    }
}

static void creates_only_if_absent(void **state) {
    (void)state;
    assert_ok(put("m/v1", FLOE_IF_ABSENT, "first"));
    assert_fails(put("m/v1", FLOE_IF_ABSENT, "second"), FLOE_EXISTS, "m/v1");
    assert_ok(floe_backend_check_if_absent(here.backend, "m/v1", floe_view_of("first"), &test_error));
    expect_content("m/v1", "first");
    assert_ok(put("m/v1", 0, "third"));
    expect_content("m/v1", "third");
}

static void shows_nothing_of_an_unfinished_upload(void **state) {
    (void)state;
    floe_upload *upload;
    assert_ok(floe_backend_create(here.backend, "d/x", 0, &upload, &test_error));
    assert_ok(floe_upload_write(upload, floe_view_of("half"), &test_error));
    expect_names("", "");
    floe_upload_free(upload);
    expect_names("", "");
}

static void leaves_an_upload_to_the_parent_of_a_fork(void **state) {
    (void)state;
    floe_upload *upload;
    assert_ok(floe_backend_create(here.backend, "x", 0, &upload, &test_error));
    assert_ok(floe_upload_write(upload, floe_view_of("kept"), &test_error));
    pid_t child = fork();
    if (!child) {
        floe_status s = floe_upload_finish(upload, NULL);
        floe_upload_free(upload);
        _exit(s != FLOE_INVALID);
    }
    int exit_status;
    require(waitpid(child, &exit_status, 0) == child && exit_status == 0);
    assert_ok(floe_upload_finish(upload, &test_error));
    floe_upload_free(upload);
    expect_content("x", "kept");
}

static floe_status note_name(void *context, const floe_object *object, floe_error *err) {
    floe_buf_printf(context, "%s=%" PRIu64 " ", object->name, object->size);
    return floe_buf_status(context, err);
}

static void lists_in_byte_order(void **state) {
    (void)state;
    expect_names("", "");
    const char *names[] = {"b", "a0", "a/y/z", "a.b", "a/x", "a+b c%2B#?", "\xc3\xa9"};
    for (size_t i = 0; i < FLOE_COUNT(names); i++) assert_ok(put(names[i], 0, "12"));
    expect_names("", "a+b c%2B#? a.b a/x a/y/z a0 b \xc3\xa9 ");
    expect_names("a/", "a/x a/y/z ");
    expect_names("a/y", "a/y/z ");
    expect_names("c", "");

    floe_buf page = {0};
    floe_list_options options = {.size = sizeof options, .after = "a/x", .limit = 2};
    assert_ok(floe_backend_list(here.backend, &options, note_name, &page, &test_error));
    assert_string_equal(floe_buf_string(&page), "a/y/z=2 a0=2 ");
    floe_buf_release(&page);

    assert_ok(floe_backend_remove(here.backend, (const char *[]){"a/x", "never", names[5]}, 3, &test_error));
    expect_names("a", "a.b a/y/z a0 ");
}

static void tells_size_and_time_by_its_own_clock(void **state) {
    (void)state;
    int64_t before, after, second = 1000000; /* S3 tells whole seconds */
    floe_object object;
    assert_fails(floe_backend_stat(here.backend, "x", &object, &test_error), FLOE_NOT_FOUND, "x");
    assert_ok(floe_backend_now(here.backend, &before, &test_error));
    assert_ok(put("x", 0, "123"));
    assert_ok(floe_backend_now(here.backend, &after, &test_error));
    assert_ok(floe_backend_stat(here.backend, "x", &object, &test_error));
    assert_int_equal(object.size, 3);
    assert_in_range(object.modified_us, before - 2 * second, after + 2 * second);
    expect_names("", "x ");
}

static void a_write_queue_finishes_or_takes_back_everything(void **state) {
    (void)state;
    faulty *f = faulty_new(here.backend);
    floe_pool *pool;
    floe_write_queue *write_queue;
    assert_ok(floe_pool_new(3, NULL, &pool, &test_error));
    assert_ok(floe_write_queue_new(f->backend, pool, &write_queue, &test_error));
    assert_ok(floe_write_queue_put(write_queue, "a", floe_view_of("12"), &test_error));
    assert_ok(floe_write_queue_put(write_queue, "b", floe_view_of("345"), &test_error));
    assert_ok(floe_write_queue_wait(write_queue, &test_error));
    assert_int_equal(floe_write_queue_bytes(write_queue), 5);
    expect_names("", "a b ");

    faulty_reset(f, 3, FAIL_LOST_REPLY);
    assert_ok(floe_write_queue_put(write_queue, "c", floe_view_of("6"), &test_error));
    assert_fails(floe_write_queue_wait(write_queue, &test_error), FLOE_IO, "'c'");
    floe_write_queue_discard(write_queue);
    expect_names("", "");
    floe_write_queue_free(write_queue);
    floe_pool_free(pool);
    faulty_free(f);
}

#define PLACED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        PLACED(reads_ranges_tails_and_wholes),
        PLACED(refuses_bad_reads),
        PLACED(creates_only_if_absent),
        PLACED(shows_nothing_of_an_unfinished_upload),
        PLACED(leaves_an_upload_to_the_parent_of_a_fork),
        PLACED(lists_in_byte_order),
        PLACED(tells_size_and_time_by_its_own_clock),
        PLACED(a_write_queue_finishes_or_takes_back_everything),
    };
    return run_in_each_place(tests);
}
