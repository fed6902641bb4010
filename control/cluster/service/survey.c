#include "control/cluster/service/survey.h"

#include "control/api/json_fields.h"
#include "control/api/requests.h"
#include "control/cluster/service/joint_status.h"
#include "control/cluster/service/peer_call.h"

#define PATIENCE_NS (1500 * MILLISECOND)
#define SPANS_SHOWN 1000

struct survey {
    struct open_request open;
    struct desk *desk;
    json_t *request;
    struct text_list nodes; /* the others, with a call for each */
    VECTOR(struct peer_call) calls;
    bool has_own_answer;
    json_t *own_result;
    struct error error;
};

static bool is_verb(const json_t *request, const char *verb)
{
    return strcmp(field_text(request, "verb"), verb) == 0;
}

bool survey_answers(const json_t *request)
{
    return is_verb(request, "status") || is_verb(request, "overview") || is_verb(request, "feed.list") ||
           (is_verb(request, "spans") && json_object_get(request, "feed") == NULL);
}

static json_t *join_spans(const struct survey *self, const struct node_answers *answers)
{
    double wanted = field_number(self->request, "limit");
    json_t *spans = json_array();
    double total = 0;
    VECTOR_EACH (answer, *answers) {
        total += field_number(answer->result, "total");
        EACH_ELEMENT (span, json_object_get(answer->result, "spans")) {
            json_object_set_new((json_t *)span, "node", json_string(answer->node));
            if ((double)json_array_size(spans) < (wanted > 0 ? wanted : SPANS_SHOWN))
                json_array_append(spans, (json_t *)span);
        }
    }
    return json_pack("{so so}", "total", json_count((uint64_t)total), "spans", spans);
}

static json_t *join(struct survey *self, int64_t now_ns)
{
    struct node_answers answers = {0};
    *VECTOR_PUSH(answers) = (struct node_answer){desk_node(self->desk), self->own_result, NULL};
    VECTOR_EACH (call, self->calls) {
        json_t *result = json_object_get(call->answer, "result");
        *VECTOR_PUSH(answers) =
            (struct node_answer){self->nodes.items[call - self->calls.items], result,
                                 result != NULL        ? NULL
                                 : call->fault != NULL ? call->fault
                                                       : field_text(call->answer, "error")};
    }
    json_t *joint =
        is_verb(self->request, "spans")
            ? join_spans(self, &answers)
            : joint_status(self->desk->member, &answers, is_verb(self->request, "overview"), now_ns);
    VECTOR_FREE(answers);
    if (!is_verb(self->request, "feed.list"))
        return joint;
    json_t *feeds = json_incref(json_object_get(joint, "feeds"));
    json_decref(joint);
    if (self->desk->member->has_roster || json_array_size(feeds) > 0)
        return feeds;
    json_decref(feeds);
    error_set(&self->error, ERROR_FATAL,
              "node %s has had no word from etcd, so it does not know the feeds; see `tidemark status`",
              desk_node(self->desk));
    return NULL;
}

static bool advance(struct open_request *open, int64_t now_ns)
{
    struct survey *self = (struct survey *)open;
    bool is_whole = self->has_own_answer;
    VECTOR_EACH (call, self->calls)
        is_whole &= peer_call_poll(call, now_ns) != PEER_PENDING;
    if (is_whole)
        switchboard_answer(self->desk->switchboard, self->request,
                           self->own_result != NULL ? join(self, now_ns) : NULL, &self->error);
    return is_whole;
}

static void prepare_sleep(const struct open_request *open, struct wait_set *set)
{
    VECTOR_EACH (call, ((const struct survey *)open)->calls)
        peer_call_prepare_sleep(call, set);
}

static void destroy(struct open_request *open)
{
    struct survey *self = (struct survey *)open;
    switchboard_forget(self->desk->switchboard, self);
    VECTOR_EACH (call, self->calls)
        peer_call_free(call);
    VECTOR_FREE(self->calls);
    text_list_free(&self->nodes);
    json_decref(self->own_result);
    json_decref(self->request);
    free(self);
}

static void take_own_answer(void *context, uint64_t tag, json_t *result, const struct error *error)
{
    (void)tag;
    struct survey *self = context;
    self->has_own_answer = true;
    self->own_result = json_incref(result);
    if (result == NULL)
        self->error = *error;
}

struct open_request *survey_start(struct desk *desk, const json_t *request, int64_t now_ns)
{
    struct survey *self = NEW(struct survey);
    *self = (struct survey){
        .open = {advance, prepare_sleep, destroy}, .desk = desk, .request = json_incref((json_t *)request)};
    json_t *question = desk_own_request(request);
    if (is_verb(request, "feed.list"))
        json_object_set_new(question, "verb", json_string("status"));
    VECTOR_EACH (node, desk->member->roster.nodes)
        if (node_is_up(*node) && strcmp((*node)->name, desk_node(desk)) != 0) {
            text_list_add(&self->nodes, (*node)->name);
            *VECTOR_PUSH(self->calls) = peer_call_start(field_text((*node)->report, "peer"), &desk->peer_key,
                                                        question, now_ns, PATIENCE_NS);
        }
    switchboard_ask_here(desk->switchboard, question, (struct asker){take_own_answer, self, 0});
    return &self->open;
}
