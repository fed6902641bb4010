#include "control/cluster/service/node_views.h"

#include "control/api/json_fields.h"

static const char *state_of(const struct roster_node *node)
{
    return !node_is_up(node)                         ? "down"
           : field_is_true(node->report, "stopping") ? "stopping"
           : node->is_drained                        ? "drained"
                                                     : "up";
}

static void add_name(json_t *names, const struct roster_feed *feed)
{
    json_t *name = json_text(feed->record.spec.part_of != NULL ? feed->record.spec.part_of : feed->name);
    bool is_new = true;
    for (size_t index = 0; index < json_array_size(names); index++)
        is_new &= !json_equal(json_array_get(names, index), name);
    if (is_new)
        json_array_append(names, name);
    json_decref(name);
}

json_t *view_node(const struct member *member, const struct roster_node *node)
{
    json_t *feeds = json_array();
    json_t *staying = json_array();
    uint64_t load = 0;
    size_t sources = 0;
    size_t movable = 0;
    VECTOR_EACH (feed, member->roster.feeds) {
        const struct job_record *record = &(*feed)->record;
        if ((*feed)->fault != NULL || strcmp((*feed)->owner.node, node->name) != 0)
            continue;
        movable += record_can_move(record);
        if (record->state > JOB_FAILED && !slots_are_releasing(&record->slots))
            continue;
        add_name(feeds, *feed);
        if (!record_can_move(record))
            add_name(staying, *feed);
        load += feed_weight(*feed) != 0 ? (*feed)->load : 0;
        sources += feed_weight(*feed) != 0 ? record->spec.sources.count : 0;
    }
    json_t *view = json_pack(
        "{so ss sb sb so sO? sO?}", "name", json_text(node->name), "state", state_of(node), "up",
        node_is_up(node), "drained", node->is_drained, "address", json_text_or_null(node->address), "release",
        json_object_get(node->report, "release"), "cores", json_object_get(node->report, "cores"));
    json_object_update_new(view, json_pack("{so so so so so}", "feeds", feeds, "staying", staying, "movable",
                                           json_count(movable), "sources", json_count(sources), "load",
                                           json_count(load)));
    return view;
}

static json_t *view_misfits(const struct member *member)
{
    json_t *errors = json_object();
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (member->reporter.misfits.feeds, name, entry) {
        const struct roster_feed *feed = roster_feed(&member->roster, name);
        const char *whole = feed != NULL ? feed->record.spec.part_of : NULL;
        json_object_set(errors, whole != NULL ? whole : name, json_object_get(entry, "error"));
    }
    return errors;
}

json_t *view_cluster(const struct member *member, int64_t now_ns)
{
    json_t *nodes = json_array();
    size_t up = 0;
    VECTOR_EACH (node, member->roster.nodes) {
        json_array_append_new(nodes, view_node(member, *node));
        up += node_is_up(*node);
    }
    size_t stranded = 0;
    VECTOR_EACH (feed, member->roster.feeds)
        stranded += (*feed)->record.state == JOB_RUNNING &&
                    !node_is_up(roster_node(&member->roster, (*feed)->owner.node));
    const char *trouble = member_trouble(member, now_ns);
    return json_pack("{ss so sb so so so so so}", "node", member->settings.profile->name, "feeds_stranded",
                     json_count(stranded), "etcd_up", trouble == NULL && member->has_roster, "etcd_error",
                     json_text_or_null(trouble), "node_count", json_count(json_array_size(nodes)), "nodes_up",
                     json_count(up), "nodes", nodes, "cannot_start", view_misfits(member));
}
