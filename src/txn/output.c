/* Joins the writer of a pack or a listing to its upload, and keeps what a manifest will say of it. */
#include "txn/output.h"

#include <stdlib.h>

floe_status floe_new_object_make(uint64_t id, const floe_new_file *file, floe_new_object **out,
                                 floe_error *err) {
    size_t name_size = strlen(file->name) + 1;
    floe_new_object *object = *out = malloc(sizeof *object + name_size + file->metrics.len);
    if (!object) return floe_no_memory(err);
    *object = (floe_new_object){id, .file = *file};
    object->file.name = memcpy(object->text, file->name, name_size);
    object->file.metrics.data = (const uint8_t *)object->text + name_size;
    if (file->metrics.len) memcpy(object->text + name_size, file->metrics.data, file->metrics.len);
    return FLOE_OK;
}

void floe_new_object_free(floe_new_object *object) {
    if (!object) return;
    floe_typed_release(object->typed);
    free(object->live);
    free(object);
}

/* Takes over `upload`. */
static floe_status send(floe_write_queue *write_queue, floe_upload *upload, floe_new_object **object,
                        floe_error *err) {
    floe_status s = floe_write_queue_finish(write_queue, upload, err);
    if (!s) return FLOE_OK;
    floe_new_object_free(*object);
    *object = NULL;
    return s;
}

/* ---- Packs ---- */

floe_status floe_pack_output_start(floe_pack_output *pack, floe_write_queue *write_queue, uint64_t id,
                                   const floe_pack_options *options, floe_error *err) {
    char name[FLOE_PACK_NAME_SIZE];
    pack->id = id;
    FLOE_TRY(floe_write_queue_create(write_queue, floe_pack_name(id, false, name), &pack->upload, err));
    return floe_pack_writer_new(pack->upload, id, options, &pack->writer, err);
}

floe_status floe_pack_output_finish(floe_pack_output *pack, floe_write_queue *write_queue,
                                    floe_new_object **out, floe_error *err) {
    floe_new_file file;
    *out = NULL;
    FLOE_TRY(floe_pack_writer_finish(pack->writer, &file, err));
    FLOE_TRY(floe_new_object_make(pack->id, &file, out, err));
    floe_upload *upload = pack->upload;
    pack->upload = NULL;
    floe_pack_output_drop(pack);
    return send(write_queue, upload, out, err);
}

void floe_pack_output_drop(floe_pack_output *pack) {
    floe_pack_writer_free(pack->writer);
    floe_upload_free(pack->upload);
    *pack = (floe_pack_output){0};
}

/* ---- Listings ---- */

floe_status floe_listing_output_start(floe_listing_output *listing, uint64_t id,
                                      const floe_listing_limits *limits, floe_error *err) {
    listing->id = id;
    return floe_listing_writer_new(limits, &listing->writer, err);
}

static floe_status encode(floe_task *task, floe_error *err) {
    floe_listing_output *listing = (floe_listing_output *)task;
    return floe_listing_writer_finish(listing->writer, &listing->origin, listing->upload, &listing->file,
                                      err);
}

floe_status floe_listing_output_close(floe_listing_output *listing, floe_write_queue *write_queue,
                                      const floe_listing_origin *origin, floe_error *err) {
    char name[FLOE_LISTING_NAME_SIZE];
    listing->encoding.run = encode;
    listing->origin = *origin;
    return floe_write_queue_create(write_queue, floe_listing_name(listing->id, name), &listing->upload, err);
}

floe_status floe_listing_output_send(floe_listing_output *listing, floe_write_queue *write_queue,
                                     floe_new_object **out, floe_error *err) {
    char name[FLOE_LISTING_NAME_SIZE];
    floe_new_file file = listing->file;
    file.name = floe_listing_name(listing->id, name);
    FLOE_TRY(floe_new_object_make(listing->id, &file, out, err));
    (*out)->typed = floe_typed_retain(listing->typed);
    (*out)->converts = listing->converts;
    floe_upload *upload = listing->upload;
    listing->upload = NULL;
    floe_listing_output_drop(listing);
    return send(write_queue, upload, out, err);
}

floe_status floe_listing_output_finish(floe_listing_output *listing, floe_write_queue *write_queue,
                                       const floe_listing_origin *origin, floe_new_object **out,
                                       floe_error *err) {
    *out = NULL;
    FLOE_TRY(floe_listing_output_close(listing, write_queue, origin, err));
    FLOE_TRY(encode(&listing->encoding, err));
    return floe_listing_output_send(listing, write_queue, out, err);
}

void floe_listing_output_drop(floe_listing_output *listing) {
    floe_listing_writer_free(listing->writer);
    floe_upload_free(listing->upload);
    *listing = (floe_listing_output){0};
}
