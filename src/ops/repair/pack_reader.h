/* Reads files out of packs that may be cut or damaged, and tells whether they are intact. */
#ifndef FLOE_OPS_REPAIR_PACK_READER_H
#define FLOE_OPS_REPAIR_PACK_READER_H

#include "ops/repair/packs.h"

typedef struct {
    const floe_known_pack *pack;
    uint64_t offset, size, checksum;
} floe_file_place;

/* Set `evidence`, and leave the rest zero. It reads ahead while the files come in order. */
typedef struct {
    floe_evidence *evidence;
    const floe_known_pack *pack;
    uint64_t offset;
    floe_buf window;
} floe_pack_reader;

void floe_pack_reader_release(floe_pack_reader *reader);

/* Lends the content until the next call. */
floe_status floe_pack_reader_read(floe_pack_reader *reader, floe_file_place place, floe_view *out,
                                  bool *intact, floe_error *err);
/* For a file of any size. The sink gets the bytes before they are checked. */
floe_status floe_pack_reader_stream(floe_pack_reader *reader, floe_file_place place, floe_sink sink,
                                    bool *intact, floe_error *err);

#endif
