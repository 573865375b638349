/* Waiting on sockets. */
#include "os/poller.h"
#include "support/check.h"

#include <sys/socket.h>
#include <unistd.h>

enum { FOR_EVER = -1 };

static void reports_what_is_awaited_of_a_socket(void **state) {
    (void)state;
    floe_poller poller;
    floe_poller_event events[FLOE_POLLER_MOST_EVENTS];
    int ends[2];
    require(!floe_poller_open(&poller) && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    require(!floe_poller_watch(&poller, (floe_poller_event){ends[0], .writable = true}));
    assert_int_equal(floe_poller_wait(&poller, FOR_EVER, events), 1);
    require(events[0].fd == ends[0] && events[0].writable && !events[0].readable);

    require(!floe_poller_watch(&poller, (floe_poller_event){ends[0], .readable = true}));
    assert_int_equal(floe_poller_wait(&poller, 0, events), 0);
    close(ends[1]);
    assert_int_equal(floe_poller_wait(&poller, FOR_EVER, events), 1);
    require(events[0].readable && !events[0].writable);

    require(!floe_poller_watch(&poller, (floe_poller_event){.fd = ends[0]}));
    floe_poller_wake(&poller);
    assert_int_equal(floe_poller_wait(&poller, FOR_EVER, events), 0);
    close(ends[0]);
    floe_poller_close(&poller);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reports_what_is_awaited_of_a_socket)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
