/* Counts the files that the library keeps open only to read them faster, so that the program keeps most of
 * its descriptors. */
#ifndef FLOE_OS_DESCRIPTORS_H
#define FLOE_OS_DESCRIPTORS_H

#include <stdbool.h>

/* A quarter of the process's limit on open files, up to `most`. */
unsigned floe_descriptor_share(unsigned most);
/* Whether one more file may stay open. All stores together get one share, of up to 512. */
bool floe_descriptor_reserve(void);
/* Gives a reservation back, and closes `fd` unless it is negative. */
void floe_descriptor_release(int fd);

#endif
