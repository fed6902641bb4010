#include "dataplane/aggregator/mail.h"

void report_free(struct report *report)
{
    VECTOR_EACH (file, report->files) {
        free(file->staged_name);
        free(file->topic);
    }
    VECTOR_FREE(report->files);
    VECTOR_EACH (stream, report->streams)
        log_mark_free(&stream->log);
    VECTOR_FREE(report->streams);
    free(report->text);
    free(report);
}
