#include "tools/run/drop_takeover.h"

#include "control/sinks/delivery_thread.h"
#include "control/sinks/sinks.h"
#include "control/spool/audit.h"
#include "drivers/system/clock.h"
#include "tools/run/drop_parts.h"
#include "tools/run/reader_check.h"

#define POLL_NS (10 * MILLISECOND)

static void run_to_end(struct delivery_settings settings, struct takeover *takeover, struct error *error)
{
    struct delivery *stepper = delivery_start_takeover(settings, takeover);
    while (!delivery_has_ended(stepper))
        clock_sleep_ns(POLL_NS);
    struct delivery_status status = {0};
    delivery_read_status(stepper, &status);
    *error = status.error;
    delivery_close(stepper);
}

bool drop_take_over(struct dropped_feed *feed, const char *uri, const char *root,
                    const struct source_flags *sources, struct error *error)
{
    struct delivery_settings settings = {.kind = sink_kind_of(uri),
                                         .uri = uri,
                                         .spool = spool_at(root),
                                         .label = "",
                                         .runner = &delivery_threads};
    if (settings.kind->open_store == NULL)
        return true;
    if (!drop_gather_parts(uri, root, error))
        return false;
    char *name = sink_label(root);
    struct keeper *keeper = delivery_open_keeper(settings, name, NEVER, &feed->cause);
    free(name);
    if (keeper == NULL) {
        feed->is_out_of_reach = true;
        return true;
    }
    struct source_readers readers = source_readers_of(sources);
    struct takeover_request request = {.aim = AIM_DROP, .readers = &readers.check};
    struct file_format format;
    if (spool_format(settings.spool, &format))
        request.is_whole = sink_kind_delivering(settings.kind, &format)->has_whole_state;
    struct takeover takeover;
    takeover_init(&takeover, keeper, request);
    takeover.outcome = TAKEOVER_SPOOLED;
    if (takeover_is_needed(keeper, &request))
        run_to_end(settings, &takeover, &feed->cause);
    takeover_free(&takeover);
    feed->is_out_of_reach = feed->cause.kind == ERROR_FATAL;
    if (takeover.outcome == TAKEOVER_KEPT)
        feed->keeper = keeper;
    else
        keeper_close(keeper);
    return takeover.outcome != TAKEOVER_OTHERS || error_set(error, ERROR_FATAL, "%s", feed->cause.text);
}
