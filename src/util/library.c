/* Facts about the library as a whole. */
#include <floeberg/base.h>

#include <stdlib.h>

const char *floe_version(void) { return FLOE_VERSION; }

void floe_free(void *memory) { free(memory); }
