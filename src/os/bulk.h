/* Memory that is about to be filled from end to end. */
#ifndef FLOE_OS_BULK_H
#define FLOE_OS_BULK_H

#include <stddef.h>

/* malloc, with huge pages for a large `size`: faults on small ones cost as much as receiving the bytes. */
void *floe_bulk_malloc(size_t size);
/* The same for memory that has been allocated otherwise, or NULL. */
void floe_bulk_advise(void *memory, size_t size);

#endif
