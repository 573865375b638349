/* What the store's index needs of a table's writer, beyond the public calls. */
#ifndef FLOE_REFTABLE_WRITER_H
#define FLOE_REFTABLE_WRITER_H

#include <floeberg/reftable.h>

/* Once finished: where the last ref block ends, or 0 without refs. The ref index follows it. */
uint64_t floe_reftable_writer_refs_end(const floe_reftable_writer *writer);

#endif
