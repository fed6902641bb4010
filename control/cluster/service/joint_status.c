#include "control/cluster/service/joint_status.h"

#include "control/api/json_fields.h"
#include "control/cluster/service/node_views.h"
#include "control/monitor/history.h"
#include "control/status/verdict.h"

static enum concern_kind kind_of(const json_t *concern)
{
    enum concern_kind kind = CONCERN_KINDS - 1;
    while (kind > CONCERN_NONE && strcmp(concern_name(kind), field_text(concern, "kind")) != 0)
        kind--;
    return kind;
}

static int worst_first(const void *a, const void *b)
{
    const json_t *left = *(json_t *const *)a;
    const json_t *right = *(json_t *const *)b;
    int order =
        (int)kind_of(json_object_get(right, "concern")) - (int)kind_of(json_object_get(left, "concern"));
    double lead = field_number(left, "rank") - field_number(right, "rank");
    return order != 0  ? order
           : lead != 0 ? (lead > 0) - (lead < 0)
                       : strcmp(field_text(left, "name"), field_text(right, "name"));
}

static void rank_feeds(json_t *feeds, json_t *concerns)
{
    VECTOR(json_t *) ranked = {0};
    for (size_t index = 0; index < json_array_size(feeds); index++)
        *VECTOR_PUSH(ranked) = json_array_get(feeds, index);
    VECTOR_SORT(ranked, worst_first);
    VECTOR_EACH (feed, ranked) {
        json_object_set_new(*feed, "rank", json_count((size_t)(feed - ranked.items)));
        if (json_is_object(json_object_get(*feed, "concern")))
            json_array_append(concerns, json_object_get(*feed, "concern"));
    }
    VECTOR_FREE(ranked);
}

/* Takes over the texts. */
static void add_concern(json_t *concerns, enum concern_kind kind, char *summary, char *text)
{
    json_array_append_new(concerns, view_joint_concern((struct concern){kind, summary, text}, NULL));
}

static void judge_etcd(const char *node, const json_t *cluster, json_t *concerns)
{
    if (json_is_string(json_object_get(cluster, "etcd_error")))
        add_concern(
            concerns, CONCERN_ETCD_AWAY, text_copy("etcd is away"),
            text_format(
                "node %s cannot use etcd. Its feeds to folders and S3 go on, and those to Kafka wait. No "
                "feed or key can be "
                "made or changed there, and if no node has etcd, a lost node's feeds cannot move: %.*s",
                node, (int)strcspn(field_text(cluster, "etcd_error"), "\n"),
                field_text(cluster, "etcd_error")));
}

/* One cause, such as a lack of credentials, most likely holds for all. */
static void judge_misfits(const char *node, const json_t *cluster, json_t *concerns)
{
    json_t *errors = json_object_get(cluster, "cannot_start");
    void *first = json_object_iter(errors);
    if (first == NULL)
        return;
    size_t more = json_object_size(errors) - 1;
    char *others = more > 0 ? text_format(" and %zu more", more) : text_copy("");
    add_concern(concerns, CONCERN_NODES_DIFFER, text_format("node %s cannot start some feeds", node),
                text_format("node %s is passed over for the feed %s%s, which it could not start: %s", node,
                            json_object_iter_key(first), others,
                            json_string_value(json_object_iter_value(first))));
    free(others);
}

static void judge_answer(const struct node_answer *answer, bool is_own, json_t *concerns)
{
    if (answer->result == NULL)
        add_concern(concerns, CONCERN_NODE_LOST, text_format("node %s is out of reach", answer->node),
                    text_format("node %s cannot be reached from here: %s", answer->node, answer->fault));
    EACH_ELEMENT (concern, json_object_get(answer->result, "concerns")) {
        enum concern_kind kind = kind_of(concern);
        /* A relay that one node refuses, all do. */
        if (json_is_null(json_object_get(concern, "feed")) && (is_own || kind != CONCERN_RELAY_REFUSED))
            add_concern(concerns, kind,
                        text_format("node %s: %s", answer->node, field_text(concern, "summary")),
                        text_format("node %s: %s", answer->node, field_text(concern, "text")));
    }
}

static void judge_roster(const struct member *member, json_t *concerns)
{
    const struct node_profile *own = member->settings.profile;
    VECTOR_EACH (node, member->roster.nodes) {
        const char *name = (*node)->name;
        if (!node_is_up(*node))
            add_concern(
                concerns, CONCERN_NODE_DOWN, text_format("node %s is down", name),
                text_format("node %s is down; start it, or take it out with `tidemark node remove %s`", name,
                            name));
        else if ((uint64_t)json_integer_value(json_object_get((*node)->report, "defaults")) != own->defaults)
            add_concern(concerns, CONCERN_NODES_DIFFER, text_format("node %s has other defaults", name),
                        text_format("nodes %s and %s differ under [feeds], so a feed's options change when "
                                    "it moves; make them the same",
                                    name, own->name));
    }
    VECTOR_EACH (feed, member->roster.feeds)
        if ((*feed)->fault != NULL)
            add_concern(concerns, CONCERN_NODE_LOST, text_copy("a feed cannot be read"),
                        text_format("feed %s: %s", (*feed)->name, (*feed)->fault));
}

/* Concerns of one kind keep their order. */
static json_t *sort_concerns(json_t *concerns)
{
    json_t *sorted = json_array();
    for (int kind = CONCERN_KINDS - 1; kind >= CONCERN_NONE; kind--)
        EACH_ELEMENT (concern, concerns)
            if (strcmp(field_text(concern, "kind"), concern_name((enum concern_kind)kind)) == 0)
                json_array_append(sorted, (json_t *)concern);
    json_decref(concerns);
    return sorted;
}

static void give_verdict(json_t *status)
{
    const json_t *feeds = json_object_get(status, "feeds");
    const json_t *concerns = json_object_get(status, "concerns");
    struct feed_tally tally = {.feeds = json_array_size(feeds)};
    double rate = 0;
    EACH_ELEMENT (feed, feeds) {
        tally.troubled += !field_is_true(feed, "healthy");
        tally.paused += kind_of(json_object_get(feed, "concern")) == CONCERN_PAUSED;
        tally.unreleased += json_array_size(json_object_get(feed, "releasing")) > 0;
        rate += field_number(feed, "rows_per_second");
    }
    const json_t *worst = json_array_get(concerns, 0);
    bool is_healthy =
        tally.troubled == 0 && strcmp(field_text(worst, "severity"), severity_name(SEVERITY_TROUBLE)) != 0;
    struct buffer text = {0};
    buffer_append_text(&text, !is_healthy ? "" : tally.feeds > 0 ? "Healthy" : "No feed yet");
    feed_tally_describe(&tally, &text);
    EACH_ELEMENT (concern, concerns)
        if (json_is_null(json_object_get(concern, "feed")) &&
            strstr(buffer_text(&text), field_text(concern, "summary")) == NULL)
            buffer_printf(&text, "%s%s", text.length > 0 ? "; " : "", field_text(concern, "summary"));
    enum severity severity = !is_healthy ? SEVERITY_TROUBLE : worst != NULL ? SEVERITY_NOTICE : SEVERITY_OK;
    json_object_update_new(
        status, json_pack("{sb s{ss so} so so so}", "healthy", is_healthy, "verdict", "severity",
                          severity_name(severity), "text", json_text(buffer_text(&text)), "feed_count",
                          json_count(tally.feeds), "feeds_troubled", json_count(tally.troubled),
                          "rows_per_second", json_count((uint64_t)rate)));
    buffer_free(&text);
}

static bool is_in_trouble(const json_t *lag)
{
    return strcmp(field_text(lag, "severity"), severity_name(SEVERITY_OK)) != 0;
}

static json_t *join_lags(const struct node_answers *answers)
{
    json_t *greatest = json_null();
    struct buffer text = {0};
    VECTOR_EACH (answer, *answers) {
        const json_t *lag = json_object_get(answer->result, "lag");
        json_t *seconds = json_object_get(lag, "seconds");
        if (json_is_number(seconds) && json_number_value(seconds) >= json_number_value(greatest))
            greatest = seconds;
        if (lag != NULL && is_in_trouble(lag))
            buffer_printf(&text, "%son %s, %s", text.length > 0 ? "; " : "", answer->node,
                          field_text(lag, "text"));
    }
    json_t *lag = json_pack("{ss so sO}", "severity",
                            severity_name(text.length > 0 ? SEVERITY_TROUBLE : SEVERITY_OK), "text",
                            json_text(text.length > 0            ? buffer_text(&text)
                                      : json_is_number(greatest) ? "no source is lagging"
                                                                 : "no feed is running"),
                            "seconds", greatest);
    buffer_free(&text);
    return lag;
}

/* What only the nodes themselves know. */
static void add_to_nodes(json_t *nodes, const struct node_answers *answers)
{
    EACH_ELEMENT (node, nodes)
        VECTOR_EACH (answer, *answers) {
            if (strcmp(answer->node, field_text(node, "name")) != 0)
                continue;
            const json_t *cores = json_object_get(answer->result, "cores");
            double busy = 0;
            EACH_ELEMENT (core, cores)
                busy += field_number(core, "load") / (double)json_array_size(cores);
            json_object_update_new((json_t *)node, answer->result != NULL
                                                       ? json_pack("{sf}", "busy", busy)
                                                       : json_pack("{ss}", "state", "out of reach"));
        }
}

json_t *joint_status(const struct member *member, const struct node_answers *answers, bool is_overview,
                     int64_t now_ns)
{
    json_t *status = json_copy(answers->items[0].result);
    json_t *cluster = view_cluster(member, now_ns);
    json_t *feeds = joint_feeds(member, answers, is_overview);
    json_t *concerns = json_array();
    add_to_nodes(json_object_get(cluster, "nodes"), answers);
    VECTOR_EACH (answer, *answers) {
        bool is_own = answer == answers->items;
        const json_t *as_seen_there = is_own ? cluster : json_object_get(answer->result, "cluster");
        judge_etcd(answer->node, as_seen_there, concerns);
        judge_misfits(answer->node, as_seen_there, concerns);
        judge_answer(answer, is_own, concerns);
        if (!is_own)
            history_view_join(json_object_get(status, "history"), json_object_get(answer->result, "history"));
    }
    judge_roster(member, concerns);
    rank_feeds(feeds, concerns);
    json_object_update_new(status, json_pack("{so so so so}", "cluster", cluster, "feeds", feeds, "concerns",
                                             sort_concerns(concerns), "lag", join_lags(answers)));
    give_verdict(status);
    return status;
}
