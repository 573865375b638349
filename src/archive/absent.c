/* All of the library, in a build without libarchive. */
#include <floeberg/unpack.h>

const floe_unpacker *floe_archive_unpacker(void) { return NULL; }
