#include "control/cluster/service/referral.h"

#include "control/api/json_fields.h"
#include "control/api/requests.h"
#include "control/cluster/service/peer_call.h"

/* Beyond a lease, after which a dead node's job has another. */
#define SEEK_PATIENCE_NS (6 * SECOND)
#define RETRY_DELAY_NS (50 * MILLISECOND)
#define CHANGE_PATIENCE_NS (50 * SECOND)
#define QUESTION_PATIENCE_NS (5 * SECOND)
#define HURRIED_PATIENCE_NS SECOND
#define STORE_PATIENCE_NS (5 * SECOND)
/* The whole result of a node that cannot take the request just now. It has the reason. */
#define NOT_NOW_FIELD "not_now"

enum stage {
    STAGE_SEEKING,
    STAGE_THERE,
    STAGE_HERE,
    STAGE_STORING,
    STAGE_OVER,
};

struct referral {
    struct open_request open;
    struct desk *desk;
    json_t *request;
    const char *job; /* its name; NULL for a key's verb */
    bool is_change;  /* an operator's, which needs etcd */
    enum stage stage;
    int64_t deadline_ns; /* of SEEKING, and then of STORING */
    int64_t retry_ns;
    char *node; /* of THERE */
    struct peer_call call;
    bool holds_job;
    uint64_t serial; /* of the job before HERE, and then the one that etcd must have */
    json_t *result;
    struct error error;
};

static const struct member *member_of(const struct referral *self)
{
    return self->desk->member;
}

static struct job *job_of(const struct referral *self)
{
    return self->job != NULL ? registry_find(member_of(self)->settings.registry, self->job) : NULL;
}

static bool is_verb(const struct referral *self, const char *verb)
{
    return strcmp(field_text(self->request, "verb"), verb) == 0;
}

static void take_own_answer(void *context, uint64_t tag, json_t *result, const struct error *error)
{
    (void)tag;
    struct referral *self = context;
    const struct job *job = job_of(self);
    self->result = json_incref(result);
    if (result == NULL)
        self->error = *error;
    if (self->job != NULL && json_object_get(result, "state") != NULL && job != NULL)
        json_object_update_new(result, json_pack("{ss sb sb}", "node", desk_node(self->desk), "movable",
                                                 record_can_move(&job->record), "here",
                                                 !field_is_true(self->request, FORWARDED_FIELD)));
    if (self->job == NULL)
        member_note_keys_changed(self->desk->member);
    bool has_changed = job != NULL && !job->record.is_ephemeral && job->record.serial != self->serial &&
                       member_is_ready(member_of(self));
    self->serial = job != NULL && !job->record.is_ephemeral ? job->record.serial : 0;
    self->deadline_ns = 0;
    self->stage = result != NULL && (self->is_change || has_changed) ? STAGE_STORING : STAGE_OVER;
}

static void ask_here(struct referral *self)
{
    const struct job *job = job_of(self);
    self->serial = job != NULL ? job->record.serial : 0;
    self->holds_job = self->job != NULL;
    if (self->holds_job)
        text_list_add(&self->desk->member->custody.busy, self->job);
    self->stage = STAGE_HERE;
    switchboard_ask_here(self->desk->switchboard, desk_own_request(self->request),
                         (struct asker){take_own_answer, self, 0});
}

static void ask_there(struct referral *self, const struct roster_node *node, int64_t now_ns)
{
    int64_t patience_ns =
        field_is_true(self->request, HURRIED_FIELD) ? HURRIED_PATIENCE_NS
        : is_verb(self, "feed.show") || is_verb(self, "feed.tables") || is_verb(self, "spans")
            ? QUESTION_PATIENCE_NS
            : CHANGE_PATIENCE_NS;
    free(self->node);
    self->node = text_copy(node->name);
    self->call = peer_call_start(field_text(node->report, "peer"), &self->desk->peer_key, self->request,
                                 now_ns, patience_ns);
    self->stage = STAGE_THERE;
}

/* The error says why it cannot be done now. */
static void try_later(struct referral *self, int64_t now_ns)
{
    self->retry_ns = now_ns + RETRY_DELAY_NS;
    self->stage = now_ns < self->deadline_ns ? STAGE_SEEKING : STAGE_OVER;
    if (self->stage == STAGE_OVER && field_is_true(self->request, FORWARDED_FIELD))
        self->result = json_pack("{so}", NOT_NOW_FIELD, json_text(self->error.text));
}

/* A folder's path, or a reader's connection, means nothing on another node. */
static bool needs_this_node(const struct referral *self)
{
    return is_verb(self, "feed.create") && strstr(field_text(self->request, "sink"), "://") == NULL;
}

static void seek_elsewhere(struct referral *self, const struct roster_feed *feed, int64_t now_ns)
{
    const struct roster_node *node = roster_node(&member_of(self)->roster, feed->owner.node);
    bool is_stuck =
        feed->fault == NULL && !record_can_move(&feed->record) && node != NULL && !node_is_up(node);
    if (needs_this_node(self) && !field_is_true(self->request, FORWARDED_FIELD)) {
        error_set(&self->error, ERROR_FATAL,
                  feed->record.state < JOB_FAILED
                      ? "there is already a feed %s, on node %s; choose another name"
                      : "the feed %s has ended on node %s, so only there can a feed to a folder take its "
                        "name; run this there, or choose another name",
                  feed->name, feed->owner.node);
        self->stage = STAGE_OVER;
    } else if (is_stuck) {
        error_set(&self->error, ERROR_FATAL,
                  "the feed %s stays on node %s, which is down; start that node, or give it up with "
                  "`tidemark node remove`",
                  feed->name, node->name);
        self->stage = STAGE_OVER;
    } else if (node_is_up(node) && !field_is_true(self->request, FORWARDED_FIELD)) {
        ask_there(self, node, now_ns);
    } else {
        error_set(&self->error, ERROR_FATAL,
                  "the feed %s is between nodes; see `tidemark status`, and try again", feed->name);
        try_later(self, now_ns);
    }
}

static void seek(struct referral *self, int64_t now_ns)
{
    const struct member *member = member_of(self);
    const struct job *job = job_of(self);
    const struct roster_feed *feed = self->job != NULL ? roster_feed(&member->roster, self->job) : NULL;
    bool is_of_reader = job != NULL ? job->record.is_ephemeral
                                    : feed == NULL && field_is_true(self->request, "ephemeral") &&
                                          strcmp(field_text(self->request, "sink"), NO_SINK) == 0;
    bool lacks_etcd = self->is_change ? !member_is_ready(member) : job == NULL && !member->has_roster;
    self->is_change &= !is_of_reader;
    if (!is_of_reader && feed != NULL && strcmp(feed->owner.node, desk_node(self->desk)) != 0) {
        seek_elsewhere(self, feed, now_ns);
    } else if (!is_of_reader && lacks_etcd) {
        desk_refuse_without_etcd(self->desk, now_ns, &self->error);
        if (member_trouble(member, now_ns) != NULL)
            self->stage = STAGE_OVER;
        else
            try_later(self, now_ns);
    } else if (feed != NULL && job == NULL && feed->fault != NULL) {
        error_set(&self->error, ERROR_FATAL, "the feed %s: %s", feed->name, feed->fault);
        self->stage = STAGE_OVER;
    } else if (feed != NULL &&
               (job == NULL ||
                (job->is_stopping && (feed->owner.next != NULL || !member->settings.registry->is_stopping)) ||
                (self->is_change && job->is_held))) {
        error_set(&self->error, ERROR_FATAL,
                  "the feed %s is between nodes; see `tidemark status`, and try again", feed->name);
        try_later(self, now_ns);
    } else {
        ask_here(self);
    }
}

static void await_peer(struct referral *self, int64_t now_ns)
{
    enum peer_outcome outcome = peer_call_poll(&self->call, now_ns);
    if (outcome == PEER_PENDING)
        return;
    json_t *result = outcome == PEER_ANSWERED ? peer_call_result(&self->call, &self->error) : NULL;
    const json_t *refusal = json_object_get(result, NOT_NOW_FIELD);
    self->stage = STAGE_OVER;
    if (outcome != PEER_ANSWERED)
        error_set(&self->error, ERROR_FATAL,
                  "the feed %s is on node %s, which cannot be reached from here: %s; %s", self->job,
                  self->node, self->call.fault,
                  outcome == PEER_SILENT && self->is_change
                      ? "the change may or may not be made, so look with `tidemark feed show`"
                      : "see `tidemark node list`");
    else if (refusal != NULL)
        error_set(&self->error, ERROR_FATAL, "%s", json_string_value(refusal));
    else
        self->result = json_incref(result);
    if (outcome == PEER_UNREACHED || refusal != NULL ||
        (outcome == PEER_SILENT && is_verb(self, "feed.show")))
        try_later(self, now_ns);
    peer_call_free(&self->call);
}

static void await_store(struct referral *self, int64_t now_ns)
{
    const struct job *job = job_of(self);
    if (self->deadline_ns == 0)
        self->deadline_ns = now_ns + STORE_PATIENCE_NS;
    if (self->job == NULL ? member_of(self)->keys_are_pooled
        : job != NULL     ? job->shared_serial >= self->serial
                          : !self->is_change) {
        self->stage = STAGE_OVER;
        return;
    }
    if (self->job != NULL && job == NULL)
        error_set(
            &self->error, ERROR_FATAL,
            "the feed %s has moved meanwhile, so the change may be lost; look with `tidemark feed show`",
            self->job);
    else if (now_ns < self->deadline_ns)
        return;
    else if (is_verb(self, "key.create"))
        error_set(&self->error, ERROR_FATAL,
                  "etcd has not stored the key in time; once it answers, revoke the key and make it again");
    else
        error_set(&self->error, ERROR_FATAL,
                  "the change is made on node %s, but etcd has not stored it yet, so it may be lost; look "
                  "again once etcd answers",
                  desk_node(self->desk));
    json_decref(self->result);
    self->result = NULL;
    self->stage = STAGE_OVER;
}

static bool advance(struct open_request *open, int64_t now_ns)
{
    struct referral *self = (struct referral *)open;
    if (self->stage == STAGE_SEEKING && now_ns >= self->retry_ns)
        seek(self, now_ns);
    if (self->stage == STAGE_THERE)
        await_peer(self, now_ns);
    if (self->stage == STAGE_STORING)
        await_store(self, now_ns);
    if (self->stage == STAGE_OVER)
        switchboard_answer(self->desk->switchboard, self->request, json_incref(self->result), &self->error);
    return self->stage == STAGE_OVER;
}

static void prepare_sleep(const struct open_request *open, struct wait_set *set)
{
    peer_call_prepare_sleep(&((const struct referral *)open)->call, set);
}

static void destroy(struct open_request *open)
{
    struct referral *self = (struct referral *)open;
    switchboard_forget(self->desk->switchboard, self);
    if (self->holds_job)
        text_list_remove(&self->desk->member->custody.busy, self->job);
    peer_call_free(&self->call);
    json_decref(self->result);
    json_decref(self->request);
    free(self->node);
    free(self);
}

struct open_request *referral_start(struct desk *desk, const json_t *request, int64_t now_ns)
{
    struct referral *self = NEW(struct referral);
    const char *verb = field_text(request, "verb");
    bool is_of_key = strncmp(verb, "key.", strlen("key.")) == 0;
    bool waits = !field_is_true(request, FORWARDED_FIELD) && !field_is_true(request, HURRIED_FIELD);
    *self = (struct referral){
        .open = {advance, prepare_sleep, destroy},
        .desk = desk,
        .request = json_incref((json_t *)request),
        .job = is_of_key ? NULL : field_text(request, strcmp(verb, "spans") == 0 ? "feed" : "name"),
        .deadline_ns = waits ? now_ns + desk->member->settings.profile->lease_ns + SEEK_PATIENCE_NS : 0};
    self->is_change = is_of_key || (strncmp(verb, "feed.", strlen("feed.")) == 0 &&
                                    !is_verb(self, "feed.show") && !is_verb(self, "feed.tables"));
    return &self->open;
}
