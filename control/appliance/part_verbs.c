#include "control/appliance/part_verbs.h"

#include "control/appliance/registry.h"
#include "control/spread/orders.h"
#include "control/spread/part_view.h"
#include "control/spread/report.h"

static json_t *report(struct job *part, const json_t *request)
{
    if (part == NULL || part->record.is_discarded)
        return json_object();
    struct briefing briefing = briefing_read(request);
    if (part->feed != NULL)
        feed_hear_peers(part->feed, briefing.peers, briefing.offered);
    struct part_report report = part_report_of(part);
    json_t *answer = part_report_json(&report);
    part_report_free(&report);
    if (field_is_true(request, "wants_view"))
        json_object_set_new(answer, "view", part_view_of(part));
    if (field_is_true(request, "wants_tables"))
        json_object_set_new(answer, "tables", part_tables_of(part));
    return answer;
}

/* `*part` is NULL if there is none. */
static bool find_part(const struct registry *self, const json_t *request, struct job **part,
                      struct error *error)
{
    const char *name = json_require_text(request, "name", error);
    *part = name != NULL ? registry_find(self, name) : NULL;
    if (self->is_stopping || (*part != NULL && (*part)->is_stopping))
        return error_set(error, ERROR_TRANSIENT, "its node is stopping, or handing it over");
    return name != NULL &&
           (*part == NULL || (*part)->record.spec.part_of != NULL ||
            error_set(error, ERROR_FATAL, "%s is a feed, and has the name that a part needs", name));
}

static json_t *poll_part(void *context, const json_t *request, struct error *error)
{
    struct job *part = NULL;
    return find_part(context, request, &part, error) ? report(part, request) : NULL;
}

static json_t *order(void *context, const json_t *request, struct error *error)
{
    struct registry *self = context;
    struct job *part = NULL;
    if (self->settings.state_folder == NULL) {
        error_set(error, ERROR_FATAL, "`tidemark run` has only its one feed; `tidemark serve` takes more");
        return NULL;
    }
    if (!find_part(self, request, &part, error))
        return NULL;
    bool is_new = part == NULL;
    bool is_obeyed = order_obey(&part, &self->settings, request, error);
    if (is_new && part != NULL)
        registry_add(self, part);
    return is_obeyed ? report(part, request) : NULL;
}

const struct verb part_verbs[] = {{"part.poll", poll_part}, {"part.order", order}, {0}};
