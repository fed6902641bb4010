#include "control/sinks/sink.h"

/* clang-format off */
#define EACH_SINK(SINK) \
    SINK(folder_sink) \
    SINK(tail_sink) \
    SINK(s3_sink) \
    SINK(kafka_sink) \
    /* Each is defined in its own folder. */
/* clang-format on */

#define DECLARE(name) extern const struct sink_kind name;
#define LIST(name) &(name),

EACH_SINK(DECLARE)

const struct sink_kind *const sink_table[] = {EACH_SINK(LIST) NULL};
