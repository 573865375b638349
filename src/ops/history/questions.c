/* A question as the note of a queued row: a side, whether the file is labelled, a checksum and a path. */
#include "ops/history/questions.h"

enum { LABELLED_AT = 1, CHECKSUM_AT = 2, PATH_AT = 10 };

floe_status floe_question_add(floe_row_queue *queue, const floe_question *question, floe_error *err) {
    uint8_t note[PATH_AT + FLOE_PATH_MAX];
    if (question->path.len > FLOE_PATH_MAX)
        return floe_fail(err, FLOE_CORRUPT, "the index has a path of %zu bytes", question->path.len);
    *note = (uint8_t)question->side;
    note[LABELLED_AT] = question->file.labelled;
    floe_store_le(note + CHECKSUM_AT, question->file.checksum, 8);
    memcpy(note + PATH_AT, question->path.data, question->path.len);
    return floe_row_queue_add(queue, question->file.listing, (uint32_t)question->file.row,
                              (floe_view){note, PATH_AT + question->path.len}, err);
}

floe_question floe_question_of(const floe_queued_row *queued) {
    return (floe_question){floe_view_from(queued->note, PATH_AT),
                           *queued->note.data,
                           {floe_load_le(queued->note.data + CHECKSUM_AT, 8), queued->listing, queued->index,
                            queued->note.data[LABELLED_AT]}};
}
