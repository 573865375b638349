/* Questions about the files of a comparison, which only their rows can answer. */
#ifndef FLOE_OPS_HISTORY_QUESTIONS_H
#define FLOE_OPS_HISTORY_QUESTIONS_H

#include "ops/history/differences.h"
#include "table/row_queue.h"

typedef struct {
    floe_view path;
    size_t side;
    floe_file_mark file;
} floe_question;

floe_status floe_question_add(floe_row_queue *queue, const floe_question *question, floe_error *err);
/* Its path is lent by `queued`. */
floe_question floe_question_of(const floe_queued_row *queued);

#endif
