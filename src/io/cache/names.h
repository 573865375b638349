/* The names of the hot tier's files. No I/O.
 *
 *     hot-1/.usage                       how much the files take
 *     hot-1/.notes/<hash>.note           a location's note
 *     hot-1/<key>/<epoch>.epoch          sorts between an epoch's files and those of earlier ones
 *     hot-1/<key>/<epoch>/<object>       an object's stem, to which its files add:
 *         .pieces                        which of the others exist
 *         .meta.<start>                  the object from `start` to its end
 *         .part.<start>-<end>            any other stretch of it
 *
 * The number in the root is the format's. Hashes and epochs have 16 hex digits. */
#ifndef FLOE_IO_CACHE_NAMES_H
#define FLOE_IO_CACHE_NAMES_H

#include <floeberg/base.h>

#define FLOE_HOT_ROOT "hot-1/"
#define FLOE_HOT_USAGE FLOE_HOT_ROOT ".usage"

enum { FLOE_HOT_KEY_MAX = 64 };

/* The bytes of an object that one hot file holds. */
typedef struct {
    uint64_t start, end;
    bool suffix; /* known to end where the object does */
} floe_piece;

bool floe_hot_key_valid(floe_view key);

/* These come from malloc, or are NULL. */
char *floe_hot_key_folder(const char *key);
char *floe_hot_epoch_mark(const char *key, uint64_t epoch);
char *floe_hot_stem(const char *key, uint64_t epoch, const char *object);
char *floe_hot_list_name(const char *stem);
char *floe_hot_piece_name(const char *stem, floe_piece piece);
char *floe_hot_note_name(const char *location);

typedef enum {
    FLOE_HOT_FOREIGN,    /* not a name that the tier gives */
    FLOE_HOT_UNFINISHED, /* being written, or left by a crash */
    FLOE_HOT_FINISHED
} floe_hot_kind;

/* Tells whose a file is. `object` gets the name of the object that it belongs to, or is empty. */
floe_hot_kind floe_hot_name_parse(const char *name, floe_view *object);

#endif
