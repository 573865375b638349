/* The parts of the S3 backend that do no I/O. Nothing here sends a request. */
#include "io/http/download.h"
#include "io/http/link.h"
#include "io/http/retry.h"
#include "io/s3/backend.h"
#include "io/s3/credentials.h"
#include "io/s3/part.h"
#include "io/s3/request.h"
#include "support/check.h"
#include "util/iso_time.h"

enum { SECOND_US = 1000000 };

static int forget_settings(void **state) {
    (void)state;
    return clearenv();
}

/* The "GET Bucket" example in Amazon's guide to Signature Version 4. */
static void signs_as_amazon_does(void **state) {
    (void)state;
    static floe_s3_keys keys = {.id = "AKIAIOSFODNN7EXAMPLE",
                                .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    char hash[FLOE_S3_SHA256_SIZE];
    floe_s3_message message = {"GET",
                               "examplebucket.s3.amazonaws.com",
                               "/",
                               "max-keys=2&prefix=J",
                               "us-east-1",
                               "s3",
                               .payload_hash = hash};
    floe_http_headers headers = {0};
    require(floe_time_parse(floe_view_of("2013-05-24T00:00:00Z"), &message.now_us));
    assert_ok(floe_s3_sha256(floe_view_of(""), hash, &test_error));
    assert_ok(floe_s3_sign(&keys, &message, &headers, &test_error));
    require(strstr(headers.items[headers.count - 1].value,
                   "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

static void forms_hosts_and_paths(void **state) {
    (void)state;
    static const struct {
        const char *url, *endpoint, *region;
        floe_s3_addressing addressing;
        const char *host, *path;
    } rows[] = {
        {"s3://b", NULL, NULL, 0, "b.s3.us-east-1.amazonaws.com", "/k"},
        {"s3://b/p+q r%//", NULL, "eu-west-1", 0, "b.s3.eu-west-1.amazonaws.com", "/p%2Bq%20r%25/k"},
        {"s3://b.c/p", NULL, NULL, 0, "s3.us-east-1.amazonaws.com", "/b.c/p/k"},
        {"s3://b", NULL, "cn-north-1", FLOE_S3_ADDRESSING_PATH, "s3.cn-north-1.amazonaws.com.cn", "/b/k"},
        {"s3://b", NULL, "us-isob-east-1", 0, "b.s3.us-isob-east-1.sc2s.sgov.gov", "/k"},
        {"s3://b--x-s3", "https://own.invalid", NULL, 0, "own.invalid", "/b--x-s3/k"},
        {"s3://b", "https://s3.eu-west-1.amazonaws.com", NULL, 0, "b.s3.eu-west-1.amazonaws.com", "/k"},
        {"s3://b", "https://own.invalid:443/", NULL, 0, "own.invalid", "/b/k"},
        {"s3://b", "http://own.invalid:9000", NULL, FLOE_S3_ADDRESSING_VIRTUAL, "b.own.invalid:9000", "/k"},
        {"s3://b", "http://[::1]:9000/base", NULL, 0, "[::1]:9000", "/base/b/k"},
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        floe_s3_options options = {
            .endpoint = rows[i].endpoint, .region = rows[i].region, .addressing = rows[i].addressing};
        floe_s3_config config = {0};
        floe_buf path = {0};
        char host[FLOE_HTTP_HOST_SIZE];
        assert_ok(floe_s3_config_load(&config, rows[i].url, &options, &test_error));
        floe_s3_config_host(&config, config.region, host, sizeof host);
        floe_s3_config_path(&config, "k", &path);
        assert_string_equal(host, rows[i].host);
        assert_string_equal(floe_buf_string(&path), rows[i].path);
        floe_buf_release(&path);
        floe_s3_config_release(&config);
    }
}

static void refuses_bad_urls_and_options(void **state) {
    (void)state;
    static const struct {
        const char *url, *endpoint, *region, *key, *text;
    } rows[] = {
        {NULL, .text = "s3://"},
        {"s3://", .text = "bucket's name"},
        {"s3://id:HIDDEN@b/p", .text = "bucket's name"},
        {"s3://b/\xff", .text = "UTF-8"},
        {"s3://b", .endpoint = "own.invalid", .text = "http://"},
        {"s3://b", .endpoint = "http://id:HIDDEN@own.invalid", .text = "of the form"},
        {"s3://b", .region = "a/b\r\n", .text = "no region"},
        {"s3://b", .key = "HIDDEN", .text = "or neither"},
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        floe_s3_options options = {sizeof options, rows[i].endpoint, rows[i].region,
                                   .access_key_id = rows[i].key};
        floe_backend *backend;
        assert_fails(floe_backend_open_s3(rows[i].url, &options, &backend, &test_error), FLOE_INVALID,
                     rows[i].text);
        require(!backend && !strstr(test_error.message, "HIDDEN"));
    }
}

static void refuses_a_directory_bucket(void **state) {
    (void)state;
    floe_s3_config config = {0};
    assert_fails(floe_s3_config_load(&config, "s3://b--use1-az4--x-s3/p", &(floe_s3_options){0}, &test_error),
                 FLOE_UNSUPPORTED, "directory bucket");
    floe_s3_config_release(&config);
}

static void keeps_a_containers_token_off_the_open_network(void **state) {
    (void)state;
    static const char *const allowed[] = {"https://own.invalid/k", "http://127.0.0.2:80/k",
                                          "http://[::1]:1/k", "http://169.254.170.2/v2/k",
                                          "http://[fd00:ec2::23]/k"};
    static const char *const refused[] = {"http://own.invalid/k", "http://127.0.0.1.own.invalid/",
                                          "http://169.254.170.2@own.invalid/",
                                          "http://localhost:1@own.invalid/", "file:///k"};
    for (size_t i = 0; i < FLOE_COUNT(allowed); i++) require(floe_s3_container_url_is_allowed(allowed[i]));
    for (size_t i = 0; i < FLOE_COUNT(refused); i++) require(!floe_s3_container_url_is_allowed(refused[i]));
}

static void has_parts_enough_for_terabytes(void **state) {
    (void)state;
    const uint64_t gib = (uint64_t)1 << 30, tib = gib << 10;
    const struct {
        uint64_t expected, length;
        bool equal;
    } rows[] = {{0, 62 * gib, true},      {63 * gib, 63 * gib, true},          {tib, tib + gib, true},
                {5 * tib, 5 * tib, true}, {0, 4 * tib + 64 * FLOE_MIB, false}, {tib, 5 * tib, false}};
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        uint64_t first = floe_s3_first_part_size(rows[i].expected), size = 0;
        unsigned count = 0;
        for (uint64_t held = 0; held < rows[i].length; held += size) {
            size = floe_s3_part_size(first, count++);
            require(size >= 5 * FLOE_MIB && size <= 5 * gib && count <= FLOE_S3_MOST_PARTS);
        }
        assert_int_equal(size == first, rows[i].equal);
    }
}

static void follows_latency_and_bandwidth(void **state) {
    (void)state;
    static const struct {
        int64_t latency_us, bytes_per_us;
        uint64_t gap;
    } rows[] = {{20000, 25, 500000}, {1000, 400, 400000}, {20000, 500, FLOE_MIB}, {200, 10, 32 * FLOE_KIB}};
    floe_http_link link = {0};
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        for (int n = 0; n < 200; n++)
            floe_http_link_note_read(&link, rows[i].latency_us, 8000000, 8000000 / rows[i].bytes_per_us);
        assert_in_range(floe_http_link_merge_gap(link), rows[i].gap * 99 / 100, rows[i].gap * 101 / 100);
    }
}

/* Fails a request's attempts, each of which takes `busy_us` and then ends with `code`, until it is given up.
 */
static int64_t time_until_given_up(bool reached, CURLcode code, int64_t busy_us, unsigned *attempts) {
    floe_s3_client client = {.http = {&floe_s3_cloud, .reached = reached}};
    floe_s3_request put;
    floe_http_request *request = &put.http;
    assert_ok(floe_s3_config_load(&client.config, "s3://b", &(floe_s3_options){0}, &test_error));
    client.http.options = client.config.http;
    assert_ok(floe_s3_request_init(&put, &client, "PUT", "write", "k", &test_error));
    int64_t now_us = 0;
    floe_http_step step = FLOE_HTTP_RETRY;
    for (*attempts = 0; step == FLOE_HTTP_RETRY; ++*attempts) {
        request->error.status = FLOE_OK;
        request->attempt =
            (floe_http_attempt){.sends = busy_us > 0, .active_us = request->retry_us + busy_us};
        now_us = request->attempt.active_us;
        if (code == CURLE_OPERATION_TIMEDOUT) now_us += floe_http_silence_limit_us(request);
        step = floe_http_judge(request, code, now_us);
    }
    assert_int_equal(request->error.status, FLOE_IO);
    floe_s3_request_release(&put);
    floe_s3_config_release(&client.config);
    return now_us;
}

static void gives_up_soon_only_on_a_server_that_never_answered(void **state) {
    (void)state;
    static const struct {
        bool reached;
        CURLcode code;
        int busy_ms, most_s;
        unsigned least_attempts;
    } rows[] = {
        {false, CURLE_COULDNT_CONNECT, 0, 1, 5},     {false, CURLE_OPERATION_TIMEDOUT, 0, 5, 1},
        {false, CURLE_OPERATION_TIMEDOUT, 1, 11, 2}, {false, CURLE_PEER_FAILED_VERIFICATION, 0, 0, 1},
        {true, CURLE_COULDNT_CONNECT, 0, 60, 16},    {true, CURLE_OPERATION_TIMEDOUT, 1, 80, 4},
        {true, CURLE_SEND_ERROR, 100000, 201, 2}, /* a part on a slow link */
    };
    for (size_t i = 0; i < FLOE_COUNT(rows); i++) {
        unsigned attempts;
        int64_t spent_us =
            time_until_given_up(rows[i].reached, rows[i].code, rows[i].busy_ms * 1000, &attempts);
        require(spent_us <= (int64_t)rows[i].most_s * SECOND_US && attempts >= rows[i].least_attempts);
    }
}

/* The read covers bytes 100 to 899. Its body comes in random pieces, and some replies break off. */
static void writes_only_the_bytes_that_are_needed(void **state) {
    (void)state;
    static const floe_range needed[] = {{0, 20, NULL},    {90, 30, NULL},  {121, 1, NULL},
                                        {300, 250, NULL}, {890, 50, NULL}, {0}};
    uint8_t object[1000], data[800], expected[sizeof object] = {0};
    uint64_t seed = 1;
    test_fill(&seed, object, sizeof object);
    for (const floe_range *r = needed; r->length; r++)
        memcpy(expected + r->offset, object + r->offset, r->length);
    for (int round = 0; round < 100; round++) {
        floe_read read = {.offset = 100, .length = sizeof data, .data = data, .needed = needed};
        floe_http_reply reply = {.status = 200, .has_length = true, .length = sizeof object};
        floe_http_download download;
        reply.tag[0] = round % 2 ? 't' : 0; /* without a tag, a download starts over */
        assert_ok(floe_http_download_init(&download, &read, "url", "S3", &test_error));
        while (!floe_http_download_done(&download)) {
            floe_http_download_ask(&download, &(floe_http_conditions){0});
            if (!download.received) memset(data, 0, sizeof data);
            assert_ok(floe_http_download_begin(&download, &reply, &test_error));
            for (size_t at = 0, n; at < sizeof object && test_below(&seed, 20); at += n) {
                n = (size_t)floe_min(test_below(&seed, 150), sizeof object - at);
                floe_http_download_take(&download, (floe_view){object + at, n});
            }
        }
        assert_memory_equal(data, expected + 100, sizeof data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signs_as_amazon_does),
        cmocka_unit_test(forms_hosts_and_paths),
        cmocka_unit_test(refuses_bad_urls_and_options),
        cmocka_unit_test(refuses_a_directory_bucket),
        cmocka_unit_test(keeps_a_containers_token_off_the_open_network),
        cmocka_unit_test(has_parts_enough_for_terabytes),
        cmocka_unit_test(writes_only_the_bytes_that_are_needed),
        cmocka_unit_test(follows_latency_and_bandwidth),
        cmocka_unit_test(gives_up_soon_only_on_a_server_that_never_answered),
    };
    return cmocka_run_group_tests(tests, forget_settings, NULL);
}
