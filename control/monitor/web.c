#include "control/monitor/web.h"

#include <stdarg.h>
#include <stdatomic.h>

#include "control/api/requests.h"
#include "control/monitor/metrics.h"
#include "control/monitor/page.h"
#include "drivers/net/http/server.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"

#define PULSE_INTERVAL_NS (200 * MILLISECOND)
#define OVERVIEW_LIFE_MIN_NS (100 * MILLISECOND)
/* An overview is reused for so many times what it cost, however many clients ask. */
#define OVERVIEW_LIFE_PER_COST 50

struct web {
    struct http_site site;
    struct http_server *server;
    struct web_settings settings;
    struct doorbell *server_bell;

    /* The control core writes these. */
    _Atomic int64_t pulse_ns; /* 0 until its first turn */
    _Atomic uint64_t stalled_cores;
    atomic_bool is_stopping;
    atomic_bool is_closing;      /* it takes no more turns */
    _Atomic int64_t stale_at_ns; /* of the last overview */

    /* Each is set by one thread, and cleared by the other. */
    atomic_bool overview_wanted;
    json_t *_Atomic new_overview;

    json_t *overview; /* the server thread's */
};

void web_poll(struct web *self, bool is_stopping, int64_t now_ns)
{
    if (now_ns - self->pulse_ns >= PULSE_INTERVAL_NS) {
        self->stalled_cores = cores_stalled(self->settings.cores, now_ns);
        self->pulse_ns = now_ns;
    }
    if (is_stopping)
        self->is_stopping = true;
    if (!self->overview_wanted)
        return;
    int64_t began_ns = clock_steady_ns();
    json_t *overview = self->settings.take_overview(self->settings.context);
    int64_t life_ns = (clock_steady_ns() - began_ns) * OVERVIEW_LIFE_PER_COST;
    self->stale_at_ns = began_ns + CLAMPED(life_ns, OVERVIEW_LIFE_MIN_NS, CORE_SILENCE_MAX_NS);
    json_decref(atomic_exchange(&self->new_overview, overview));
    self->overview_wanted = false;
    doorbell_ring(self->server_bell);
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
static bool refresh_overview(struct web *self, struct http_reply *reply)
{
    if (!check_started(self, reply))
        return false;
    if (clock_steady_ns() >= self->stale_at_ns) {
        self->overview_wanted = true;
        doorbell_ring(self->settings.control_bell);
    }
    struct wait_set nothing = {0};
    doorbell_arm(self->server_bell);
    while (self->overview_wanted && check_control_core(self, reply) &&
           (!self->is_closing || refuse(reply, "stopping"))) {
        doorbell_wait(self->server_bell, &nothing, PULSE_INTERVAL_NS);
        doorbell_arm(self->server_bell);
    }
    VECTOR_FREE(nothing);
    json_t *newer = atomic_exchange(&self->new_overview, NULL);
    if (newer != NULL) {
        json_decref(self->overview);
        self->overview = newer;
    }
    return reply->status == HTTP_OK;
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

static void answer(struct http_site *site, const char *path, struct http_reply *reply)
{
    struct web *self = (struct web *)site;
    if (strcmp(path, "/healthz") == 0) {
        if (check_health(self, reply))
            buffer_append_text(&reply->body, "ok\n");
    } else if (strcmp(path, "/readyz") == 0) {
        if (check_readiness(self, reply))
            buffer_append_text(&reply->body, "ok\n");
    } else if (strcmp(path, "/metrics") == 0) {
        if (refresh_overview(self, reply)) {
            reply->content_type = METRICS_CONTENT_TYPE;
            metrics_write(self->overview, &reply->body);
        }
    } else if (strcmp(path, "/overview.json") == 0) {
        if (refresh_overview(self, reply)) {
            reply->content_type = "application/json";
            append_json_line(&reply->body, json_incref(self->overview));
        }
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
    json_decref(self->new_overview);
    json_decref(self->overview);
    free(self);
}
