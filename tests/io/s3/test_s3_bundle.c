/* The system's certificates are looked for at run time. This program's own `access` stands in for the C
 * library's, and makes the machine look like another distribution's. */
#include "support/check.h"

#include <floeberg/backend.h>

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const char *claimed;

int access(const char *name, int type) {
    if (claimed && !strcmp(name, claimed)) return 0;
    if (!claimed || strncmp(name, "/etc/", 5)) return faccessat(AT_FDCWD, name, type, 0);
    errno = ENOENT;
    return -1;
}

/* The bundle is not really there, so the message shows which one the connection was to use. */
static void another_distributions_bundle_is_used(void **state) {
    (void)state;
    const char *fedora = "/etc/pki/tls/certs/ca-bundle.crt", *suse = "/etc/ssl/ca-bundle.pem";
    claimed = access(fedora, R_OK) ? fedora : suse;
    require(!clearenv()); /* of bundles, profiles and proxies */

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    require(!bind(listener, (struct sockaddr *)&address, sizeof address) && !listen(listener, 8));
    require(!getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    char endpoint[32];
    snprintf(endpoint, sizeof endpoint, "https://127.0.0.1:%d", ntohs(address.sin_port));

    floe_s3_options options = {.size = sizeof options, .endpoint = endpoint, .anonymous = 1};
    floe_backend *backend;
    floe_object object;
    assert_ok(floe_backend_open_s3("s3://bucket", &options, &backend, &test_error));
    assert_fails(floe_backend_stat(backend, "a", &object, &test_error), FLOE_IO, claimed);
    floe_backend_close(backend);
    close(listener);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(another_distributions_bundle_is_used)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
