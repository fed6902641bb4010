#include "control/status/status.h"

const char *job_state_name(enum job_state state)
{
    static const char *const names[JOB_STATES] = {"running", "paused", "failed", "succeeded", "canceled"};
    return names[state];
}

void feed_status_free(struct feed_status *status)
{
    concern_free(&status->concern);
    text_list_free(&status->releasing);
    aside_report_free(&status->set_aside);
    VECTOR_FREE(status->sources);
    VECTOR_EACH (part, status->parts)
        VECTOR_FREE(part->sources);
    VECTOR_FREE(status->parts);
    VECTOR_FREE(status->busiest_tables);
    VECTOR_FREE(status->table_times);
}

void appliance_status_free(struct appliance_status *status)
{
    VECTOR_EACH (feed, status->feeds)
        feed_status_free(feed);
    VECTOR_FREE(status->feeds);
    VECTOR_EACH (core, status->cores)
        VECTOR_FREE(core->counters);
    VECTOR_FREE(status->cores);
    VECTOR_FREE(status->relays.claims);
    VECTOR_FREE(status->relays.keys);
    concern_free(&status->of_cores);
    concern_free(&status->of_relays);
    VECTOR_FREE(status->concerns);
    free(status->verdict.text);
    free(status->lag.text);
}
