#include "control/monitor/web.h"

#include <stdarg.h>
#include <stdatomic.h>

#include "control/api/json_fields.h"
#include "control/api/requests.h"
#include "control/api/table_views.h"
#include "control/monitor/metrics.h"
#include "control/monitor/page.h"
#include "drivers/net/http/server.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"

#define PULSE_INTERVAL_NS (200 * MILLISECOND)
#define SNAPSHOT_LIFE_MIN_NS (100 * MILLISECOND)
/* A snapshot is reused for so many times what it cost, however many clients ask. */
#define SNAPSHOT_LIFE_PER_COST 50

#define JOINT_LIFE_NS (500 * MILLISECOND)

/* Any part may be empty. */
struct snapshot {
    json_t *view;
    char *refusal; /* in its place */
    struct table_lists tables;
};

/* How one kind of snapshot gets from the control core to the server's thread. */
struct hatch {
    _Atomic int64_t stale_at_ns; /* the control core writes it */
    /* Each is set by one thread, and cleared by the other. */
    atomic_bool is_wanted;
    struct snapshot *_Atomic newer;
    struct snapshot *held; /* the server thread's */
    /* To put to the cluster. The server's thread sets it first, and the control core takes it. */
    json_t *_Atomic question;
};

struct web {
    struct http_site site;
    struct http_server *server;
    struct web_settings settings;
    struct doorbell *server_bell;

    /* The control core writes these. */
    _Atomic int64_t pulse_ns; /* 0 until its first turn */
    _Atomic uint64_t stalled_cores;
    atomic_bool is_stopping;
    atomic_bool is_closing; /* it takes no more turns */

    struct hatch overview;
    struct hatch tables;
    struct hatch joint_overview;
    struct hatch joint_tables;
};

static void snapshot_destroy(struct snapshot *self)
{
    if (self == NULL)
        return;
    json_decref(self->view);
    free(self->refusal);
    VECTOR_EACH (list, self->tables)
        table_list_free(list);
    VECTOR_FREE(self->tables);
    free(self);
}

static void pass_through(struct web *self, struct hatch *hatch, struct snapshot *snapshot)
{
    snapshot_destroy(atomic_exchange(&hatch->newer, snapshot));
    hatch->is_wanted = false;
    doorbell_ring(self->server_bell);
}

static void take_answer(void *context, uint64_t is_overview, json_t *result, const struct error *error)
{
    struct web *self = context;
    struct snapshot *snapshot = NEW(struct snapshot);
    *snapshot = (struct snapshot){.view = json_deep_copy(result),
                                  .refusal = result == NULL ? text_copy(error->text) : NULL};
    if (is_overview)
        self->joint_overview.stale_at_ns = clock_steady_ns() + JOINT_LIFE_NS;
    pass_through(self, is_overview ? &self->joint_overview : &self->joint_tables, snapshot);
}

static void put_question(struct web *self, struct hatch *hatch)
{
    json_t *question = hatch->is_wanted ? atomic_exchange(&hatch->question, NULL) : NULL;
    if (question != NULL)
        switchboard_ask(self->settings.cluster, question,
                        (struct asker){take_answer, self, hatch == &self->joint_overview});
}

static void fill_hatch(struct web *self, struct hatch *hatch)
{
    if (!hatch->is_wanted)
        return;
    int64_t began_ns = clock_steady_ns();
    struct snapshot *snapshot = NEW(struct snapshot);
    if (hatch == &self->overview)
        snapshot->view = self->settings.take_overview(self->settings.context);
    else
        snapshot->tables = self->settings.take_tables(self->settings.context);
    int64_t life_ns = (clock_steady_ns() - began_ns) * SNAPSHOT_LIFE_PER_COST;
    hatch->stale_at_ns = began_ns + CLAMPED(life_ns, SNAPSHOT_LIFE_MIN_NS, CORE_SILENCE_MAX_NS);
    pass_through(self, hatch, snapshot);
}

void web_poll(struct web *self, bool is_stopping, int64_t now_ns)
{
    if (now_ns - self->pulse_ns >= PULSE_INTERVAL_NS) {
        self->stalled_cores = cores_stalled(self->settings.cores, now_ns);
        self->pulse_ns = now_ns;
    }
    if (is_stopping)
        self->is_stopping = true;
    fill_hatch(self, &self->overview);
    fill_hatch(self, &self->tables);
    put_question(self, &self->joint_overview);
    put_question(self, &self->joint_tables);
}

PRINTF_LIKE(2) static bool refuse(struct http_reply *reply, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char text[128];
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    reply->status = HTTP_UNAVAILABLE;
    buffer_printf(&reply->body, "%s\n", text);
    return false;
}

static bool check_started(const struct web *self, struct http_reply *reply)
{
    return self->pulse_ns != 0 || refuse(reply, "starting");
}

static bool check_control_core(const struct web *self, struct http_reply *reply)
{
    int64_t pulse_ns = self->pulse_ns;
    return pulse_ns == 0 || clock_steady_ns() - pulse_ns <= CORE_SILENCE_MAX_NS ||
           refuse(reply, "the control core is stalled");
}

static bool check_health(const struct web *self, struct http_reply *reply)
{
    uint64_t stalled = self->stalled_cores;
    return check_control_core(self, reply) &&
           (stalled == 0 || refuse(reply, "core %d is stalled", __builtin_ctzll(stalled)));
}

static bool check_readiness(const struct web *self, struct http_reply *reply)
{
    return check_started(self, reply) && (!self->is_stopping || refuse(reply, "stopping")) &&
           check_health(self, reply);
}

/* Old figures would hide a stalled control core, so then there are none. */
static bool refresh(struct web *self, struct hatch *hatch, struct http_reply *reply)
{
    if (!check_started(self, reply))
        return false;
    if (clock_steady_ns() >= hatch->stale_at_ns) {
        hatch->is_wanted = true;
        doorbell_ring(self->settings.control_bell);
    }
    struct wait_set nothing = {0};
    doorbell_arm(self->server_bell);
    while (hatch->is_wanted && check_control_core(self, reply) &&
           (!self->is_closing || refuse(reply, "stopping"))) {
        doorbell_wait(self->server_bell, &nothing, PULSE_INTERVAL_NS);
        doorbell_arm(self->server_bell);
    }
    VECTOR_FREE(nothing);
    struct snapshot *newer = atomic_exchange(&hatch->newer, NULL);
    if (newer != NULL) {
        snapshot_destroy(hatch->held);
        hatch->held = newer;
    }
    return reply->status == HTTP_OK;
}

/* Takes over the question. */
static void serve_from_cluster(struct web *self, struct hatch *hatch, json_t *question,
                               struct http_reply *reply)
{
    json_object_set_new(question, HURRIED_FIELD, json_true());
    json_decref(atomic_exchange(&hatch->question, question));
    if (!refresh(self, hatch, reply))
        return;
    if (hatch->held->view == NULL) {
        reply->status = HTTP_NOT_FOUND;
        buffer_printf(&reply->body, "%s\n", hatch->held->refusal);
        return;
    }
    reply->content_type = "application/json";
    append_json_line(&reply->body, json_incref(hatch->held->view));
}

static json_t *question_of_tables(const struct http_request *request, const char *feed)
{
    static const char *const fields[] = {"match", "sort", "offset", "limit"};
    json_t *question = json_pack("{ss so}", "verb", "feed.tables", "name", json_text(feed));
    for (size_t index = 0; index < COUNT_OF(fields); index++)
        if (http_request_argument(request, fields[index]) != NULL)
            json_object_set_new(question, fields[index],
                                json_text(http_request_argument(request, fields[index])));
    return question;
}

static void serve_page_file(const char *name, struct http_reply *reply)
{
    for (const struct page_file *file = page_files; file->name != NULL; file++)
        if (strcmp(file->name, name) == 0) {
            reply->content_type = file->content_type;
            buffer_append(&reply->body, file->bytes, file->length);
            return;
        }
    reply->status = HTTP_NOT_FOUND;
    buffer_append_text(&reply->body, "there is no such page; try /, /metrics, /healthz or /readyz\n");
}

static void serve_tables(struct web *self, const struct http_request *request, struct http_reply *reply)
{
    const char *feed = http_request_argument(request, "feed");
    struct table_query query;
    struct error error;
    if (!table_query_parse(&query, http_request_argument(request, "match"),
                           http_request_argument(request, "sort"), http_request_argument(request, "offset"),
                           http_request_argument(request, "limit"), TABLES_LISTED_MAX, &error)) {
        reply->status = HTTP_BAD_REQUEST;
        buffer_printf(&reply->body, "%s\n", error.text);
        return;
    }
    if (!refresh(self, &self->tables, reply))
        return;
    VECTOR_EACH (list, self->tables.held->tables)
        if (feed != NULL && strcmp(list->feed, feed) == 0) {
            reply->content_type = "application/json";
            append_json_line(&reply->body, view_table_list(list, &query));
            return;
        }
    if (feed != NULL && self->settings.cluster != NULL) {
        serve_from_cluster(self, &self->joint_tables, question_of_tables(request, feed), reply);
        return;
    }
    reply->status = HTTP_NOT_FOUND;
    buffer_append_text(&reply->body, "there is no such feed; name one as in /tables.json?feed=NAME\n");
}

static void answer(struct http_site *site, const struct http_request *request, struct http_reply *reply)
{
    const char *path = request->path;
    struct web *self = (struct web *)site;
    if (strcmp(path, "/healthz") == 0) {
        if (check_health(self, reply))
            buffer_append_text(&reply->body, "ok\n");
    } else if (strcmp(path, "/readyz") == 0) {
        if (check_readiness(self, reply))
            buffer_append_text(&reply->body, "ok\n");
    } else if (strcmp(path, "/metrics") == 0) {
        if (refresh(self, &self->overview, reply)) {
            reply->content_type = METRICS_CONTENT_TYPE;
            metrics_write(self->overview.held->view, &reply->body);
        }
    } else if (strcmp(path, "/overview.json") == 0 && self->settings.cluster != NULL) {
        serve_from_cluster(self, &self->joint_overview, json_pack("{ss}", "verb", "overview"), reply);
    } else if (strcmp(path, "/overview.json") == 0) {
        if (refresh(self, &self->overview, reply)) {
            reply->content_type = "application/json";
            append_json_line(&reply->body, json_incref(self->overview.held->view));
        }
    } else if (strcmp(path, "/tables.json") == 0) {
        serve_tables(self, request, reply);
    } else {
        serve_page_file(strcmp(path, "/") == 0 ? "index.html" : path + (path[0] == '/'), reply);
    }
}

struct web *web_open(struct web_settings settings, struct error *error)
{
    const struct endpoint *local = &settings.local;
    struct web *self = NEW(struct web);
    self->site.answer = answer;
    self->settings = settings;
    if ((self->server_bell = doorbell_create(error)) == NULL ||
        (self->server = http_server_start(local, &self->site, error)) == NULL) {
        web_close(self);
        return NULL;
    }
    char place[ENDPOINT_TEXT_SIZE];
    log_info("the live page and /metrics are at http://%s/", endpoint_format(local, place));
    return self;
}

void web_close(struct web *self)
{
    if (self == NULL)
        return;
    self->is_closing = true;
    doorbell_ring(self->server_bell);
    http_server_stop(self->server);
    doorbell_destroy(self->server_bell);
    if (self->settings.cluster != NULL)
        switchboard_forget(self->settings.cluster, self);
    struct hatch *hatches[] = {&self->overview, &self->tables, &self->joint_overview, &self->joint_tables};
    for (size_t index = 0; index < COUNT_OF(hatches); index++) {
        snapshot_destroy(hatches[index]->newer);
        snapshot_destroy(hatches[index]->held);
        json_decref(hatches[index]->question);
    }
    free(self);
}
