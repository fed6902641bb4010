#include "control/cluster/service/joint_feeds.h"

#include "control/api/json_fields.h"
#include "control/api/views.h"
#include "control/jobs/job_status.h"
#include "control/monitor/overview.h"

json_t *view_joint_concern(struct concern concern, const char *feed)
{
    json_t *view = view_concern(&concern, NULL);
    json_object_set_new(view, "feed", json_text_or_null(feed));
    concern_free(&concern);
    return view;
}

static json_t *view_record(const struct member *member, const struct roster_feed *feed, bool is_overview)
{
    struct job_record record;
    INVARIANT(job_record_parse(&record, buffer_slice(&feed->text), "", &(struct error){0}));
    struct job *job = job_create(&member->settings.registry->settings, record, NULL);
    struct feed_status status = job_status(job, DETAIL_FEED);
    json_t *view = view_feed(&status, NULL);
    if (is_overview)
        overview_add_to_feed(view, &status);
    feed_status_free(&status);
    job_destroy(job);
    return view;
}

/* Why a feed that should run is not known to. NULL if it is only on its way. */
static char *explain_absence(const struct member *member, const struct node_answers *answers,
                             const struct roster_feed *feed)
{
    const char *name = feed->owner.node;
    VECTOR_EACH (answer, *answers)
        if (strcmp(answer->node, name) == 0)
            return answer->result != NULL
                       ? NULL
                       : text_format("its node %s cannot be reached from here: %s", name, answer->fault);
    if (!record_can_move(&feed->record))
        return text_format("its node %s is down, and the feed cannot move; start that node, or give it up "
                           "with `tidemark node remove`",
                           name);
    return text_format("its node %s is down, and %s", name,
                       feed_has_elsewhere(&member->roster, feed)
                           ? "no other has taken it yet"
                           : "no other has room for it; start one, or raise max_sources");
}

static void set_trouble(json_t *view, const char *summary, char *text)
{
    json_t *concern = view_joint_concern((struct concern){CONCERN_NODE_LOST, text_copy(summary), text},
                                         field_text(view, "name"));
    json_object_update_new(view, json_pack("{sb sb ss so}", "healthy", false, "otherwise_healthy", false,
                                           "severity", severity_name(SEVERITY_TROUBLE), "concern", concern));
}

static json_t *view_absent(const struct member *member, const struct node_answers *answers,
                           const struct roster_feed *feed, bool is_overview)
{
    json_t *view = view_record(member, feed, is_overview);
    if (feed->record.state != JOB_RUNNING)
        return view;
    char *cause = explain_absence(member, answers, feed);
    json_object_set_new(view, "condition", json_string(cause != NULL ? "unknown" : "moving"));
    if (cause != NULL)
        set_trouble(view, "its node is down or out of reach", cause);
    return view;
}

static void add_shown(json_t *views, const struct member *member, const struct node_answer *answer)
{
    EACH_ELEMENT (view, json_object_get(answer->result, "feeds")) {
        const char *name = field_text(view, "name");
        const struct roster_feed *feed = roster_feed(&member->roster, name);
        /* Without etcd this node may not know of a move. */
        if (json_object_get(views, name) != NULL &&
            (feed == NULL || strcmp(feed->owner.node, answer->node) != 0))
            continue;
        json_object_set_new((json_t *)view, "node", json_string(answer->node));
        json_object_set(views, name, (json_t *)view);
    }
}

static void add_place(json_t *view, const struct member *member)
{
    const struct roster_feed *feed = roster_feed(&member->roster, field_text(view, "name"));
    const struct job *job = registry_find(member->settings.registry, field_text(view, "name"));
    json_object_set_new(view, "movable",
                        json_boolean(feed != NULL && feed->fault == NULL && record_can_move(&feed->record)));
    if (feed != NULL && feed->owner.next != NULL && feed->record.state == JOB_RUNNING &&
        strcmp(field_text(view, "condition"), "stopping") == 0)
        json_object_set_new(view, "condition", json_string("moving"));
    if (job != NULL && job->is_held && job->record.state == JOB_RUNNING && !member_is_ready(member) &&
        strcmp(field_text(view, "node"), member->settings.profile->name) == 0)
        set_trouble(view, "it waits for etcd", text_copy("it waits for etcd to say which node has it"));
}

json_t *joint_feeds(const struct member *member, const struct node_answers *answers, bool is_overview)
{
    json_t *views = json_object();
    VECTOR_EACH (answer, *answers)
        add_shown(views, member, answer);
    VECTOR_EACH (feed, member->roster.feeds)
        if ((*feed)->fault == NULL && (*feed)->record.spec.part_of == NULL &&
            json_object_get(views, (*feed)->name) == NULL) {
            json_t *view = view_absent(member, answers, *feed, is_overview);
            json_object_set_new(view, "node", json_text((*feed)->owner.node));
            json_object_set_new(views, (*feed)->name, view);
        }
    struct text_list names = {0};
    const char *name = NULL;
    json_t *view = NULL;
    json_object_foreach (views, name, view) {
        add_place(view, member);
        text_list_add(&names, name);
    }
    text_list_sort(&names);
    json_t *feeds = json_array();
    VECTOR_EACH (sorted, names)
        json_array_append(feeds, json_object_get(views, *sorted));
    text_list_free(&names);
    json_decref(views);
    return feeds;
}
