#include "tools/run/drop_parts.h"

#include "control/spread/seat.h"
#include "drivers/system/clock.h"

#define LOOK_INTERVAL_NS (250 * MILLISECOND)
#define BEAT_NS (2500 * MILLISECOND)

static bool gather(struct seat *seat, struct error *error)
{
    enum seat_outcome outcome = seat_take(seat, error);
    for (; outcome == SEAT_WAITS && !seat->has_seen_beat; outcome = seat_take(seat, error))
        clock_sleep_ns(LOOK_INTERVAL_NS);
    if (outcome == SEAT_WAITS)
        return error_set(error, ERROR_FATAL, "%.*s; cancel or pause the feed there, and run this again",
                         (int)strcspn(error->text, ";"), error->text);
    if (outcome == SEAT_HELD)
        outcome = seat_regroup(seat, error);
    if (outcome != SEAT_ORDINARY && seat->has_met_feed)
        return error_set(error, ERROR_FATAL, "the feed's parts cannot be gathered: %s", error->text);
    error->kind = ERROR_NONE;
    return true;
}

bool drop_gather_parts(const char *uri, const char *root, struct error *error)
{
    struct seat seat = {.writer = {.folder = random_id() | 1, .name = sink_label(root), .beat_ns = BEAT_NS}};
    bool is_gathered = !job_spec_set_sink(&seat.spec, uri, &(struct error){0}) || gather(&seat, error);
    seat_free(&seat);
    return is_gathered;
}
