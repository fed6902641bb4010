#include "control/cluster/service/node_verbs.h"

#include "control/api/json_fields.h"
#include "control/cluster/service/node_views.h"
#include "drivers/system/log.h"

#define PATIENCE_NS (8 * SECOND)
#define WISH_INTERVAL_NS (500 * MILLISECOND)

static const char *const verb_names[] = {[WISH_DRAINED] = "node.drain",
                                         [WISH_ENABLED] = "node.enable",
                                         [WISH_REMOVED] = "node.remove",
                                         "node.list"};

struct node_verb {
    struct open_request open;
    struct desk *desk;
    json_t *request;
    int64_t deadline_ns;
    int64_t next_wish_ns; /* 0 before the first */
};

static size_t number_of(const json_t *request)
{
    size_t number = 0;
    while (number < COUNT_OF(verb_names) && strcmp(verb_names[number], field_text(request, "verb")) != 0)
        number++;
    return number;
}

bool node_verbs_answer(const json_t *request)
{
    return number_of(request) < COUNT_OF(verb_names);
}

static bool check_wish(const struct roster *roster, const char *name, enum wish_kind kind,
                       struct error *error)
{
    const struct roster_node *node = roster_node(roster, name);
    if (node == NULL)
        return error_set(error, ERROR_FATAL, "there is no node %.80s; `tidemark node list` shows the nodes",
                         name);
    if (kind == WISH_REMOVED && node_is_up(node))
        return error_set(error, ERROR_FATAL, "node %s is up; drain it and stop it first", name);
    bool has_other = false;
    VECTOR_EACH (other, roster->nodes)
        has_other |= *other != node && node_is_open(*other);
    return kind != WISH_DRAINED || has_other ||
           error_set(error, ERROR_FATAL,
                     "no other node could take the feeds of node %s; start or enable one first", name);
}

/* ANSWER_FOLLOWS until the roster shows the wish. */
static json_t *pursue(struct node_verb *self, enum wish_kind kind, int64_t now_ns, struct error *error)
{
    struct member *member = self->desk->member;
    const char *name = json_require_text(self->request, "name", error);
    if (name == NULL)
        return NULL;
    const struct roster_node *node = roster_node(&member->roster, name);
    if (kind == WISH_REMOVED
            ? node == NULL && self->next_wish_ns != 0
            : node != NULL && member_is_ready(member) && node->is_drained == (kind == WISH_DRAINED)) {
        if (self->next_wish_ns != 0)
            log_info("node %s is %s", name,
                     kind == WISH_REMOVED   ? "removed"
                     : kind == WISH_DRAINED ? "drained"
                                            : "enabled");
        return node != NULL ? view_node(member, node)
                            : json_pack("{so ss}", "name", json_text(name), "state", "removed");
    }
    if (member_trouble(member, now_ns) != NULL || now_ns >= self->deadline_ns) {
        desk_refuse_without_etcd(self->desk, now_ns, error);
        return NULL;
    }
    if (!member_is_ready(member) || now_ns < self->next_wish_ns)
        return ANSWER_FOLLOWS;
    if (!check_wish(&member->roster, name, kind, error))
        return NULL;
    self->next_wish_ns = now_ns + WISH_INTERVAL_NS;
    member_wish(member, name, kind);
    return ANSWER_FOLLOWS;
}

static bool advance(struct open_request *open, int64_t now_ns)
{
    struct node_verb *self = (struct node_verb *)open;
    size_t number = number_of(self->request);
    struct error error;
    json_t *result = number > WISH_REMOVED ? view_cluster(self->desk->member, now_ns)
                                           : pursue(self, (enum wish_kind)number, now_ns, &error);
    if (result != ANSWER_FOLLOWS)
        switchboard_answer(self->desk->switchboard, self->request, result, &error);
    return result != ANSWER_FOLLOWS;
}

static void destroy(struct open_request *open)
{
    json_decref(((struct node_verb *)open)->request);
    free(open);
}

struct open_request *node_verb_start(struct desk *desk, const json_t *request, int64_t now_ns)
{
    struct node_verb *self = NEW(struct node_verb);
    *self = (struct node_verb){
        {advance, NULL, destroy}, desk, json_incref((json_t *)request), now_ns + PATIENCE_NS, 0};
    return &self->open;
}
