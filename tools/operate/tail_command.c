/* tidemark feed tail: a feed's rows on standard output. */
#include <inttypes.h>
#include <strings.h>

#include "control/api/json_fields.h"
#include "control/jobs/job_spec.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "drivers/system/signals.h"
#include "tools/operate/operate.h"
#include "tools/operate/tail.h"

#define WATCH_INTERVAL_MS 100
#define HITCH_PATIENCE_NS SECOND /* a relay takes a moment to join a feed */

/* Why rows do not come. */
struct hitch {
    char *text;
    int64_t tell_at_ns; /* NEVER once it is told */
};

/* A feed made here lives only as long as this connection. */
static json_t *find_or_make_feed(struct client *client, const struct arguments *arguments,
                                 struct error *error)
{
    if (arguments->operand != NULL)
        return client_call(client, "feed.show", json_pack("{so}", "name", json_text(arguments->operand)),
                           error);
    if (!check_rules_are_known(client, arguments, error))
        return NULL;
    char name[32];
    snprintf(name, sizeof name, "tail_%08" PRIx32, (uint32_t)random_id());
    json_t *request = feed_request_from(arguments);
    json_object_update_new(request,
                           json_pack("{ss ss sb}", "name", name, "sink", NO_SINK, "ephemeral", true));
    return client_call(client, "feed.create", request, error);
}

/* Whether more files can come. If an error is why not, it is set. */
static bool is_alive(const json_t *feed, struct error *error)
{
    const char *state = field_text(feed, "state");
    if (feed == NULL)
        return false;
    if (json_is_true(json_object_get(feed, "settling")) || strcmp(state, "running") == 0)
        return true;
    if (field_text(feed, "error")[0] != '\0')
        return error_set(error, ERROR_FATAL, "%s", field_text(feed, "error"));
    return strcmp(state, "paused") == 0;
}

static char *describe_hitch(const json_t *feed)
{
    const json_t *source = json_object_get(feed, "slowest_source");
    if (strcmp(field_text(feed, "state"), "paused") == 0)
        return text_copy("the feed is paused; `tidemark feed resume` goes on with it");
    if (strcmp(field_text(source, "activity"), "no relay") == 0)
        return text_format("source %s has no relay; check its name, and start one that claims it",
                           field_text(source, "name"));
    return text_copy(field_text(feed, "error"));
}

/* Without it, a feed that cannot move looks like one with no changes. */
static void tell_of_hitch(struct hitch *hitch, const json_t *feed)
{
    char *text = describe_hitch(feed);
    int64_t now_ns = clock_steady_ns();
    if (hitch->text == NULL || strcmp(text, hitch->text) != 0)
        hitch->tell_at_ns = now_ns + HITCH_PATIENCE_NS;
    free(hitch->text);
    hitch->text = text;
    if (text[0] != '\0' && now_ns >= hitch->tell_at_ns) {
        log_warning("%s", text);
        hitch->tell_at_ns = NEVER;
    }
}

static enum row_envelope envelope_of(const json_t *feed)
{
    enum row_envelope envelope = ENVELOPE_KEY_ONLY;
    while (envelope != ENVELOPE_WRAPPED && strcmp(field_text(feed, "envelope"), envelope_name(envelope)) != 0)
        envelope--;
    return envelope;
}

/* Such a feed's folder is a spool, whose files are removed as they are delivered. */
static bool check_readable(const json_t *feed, struct error *error)
{
    const char *sink = field_text(feed, "sink");
    if (sink_is_remote(sink_kind_of(sink)))
        return error_set(error, ERROR_FATAL, "the feed %s delivers to %s; read its rows there",
                         field_text(feed, "name"), WITH_SINKS("{places}"));
    return !json_is_false(json_object_get(feed, "here")) ||
           error_set(error, ERROR_FATAL, "the feed %s has its files on node %s; run this there",
                     field_text(feed, "name"), field_text(feed, "node"));
}

static void follow_feed(struct client *client, json_t **feed, int signals, struct error *error)
{
    struct tail *tail =
        tail_start(field_text(*feed, "folder"), strcmp(field_text(*feed, "sink"), NO_SINK) == 0,
                   envelope_of(*feed), error);
    if (tail == NULL)
        return;
    bool is_interrupted = false;
    struct hitch hitch = {0};
    while (is_alive(*feed, error) && !tail_has_ended(tail) &&
           !(is_interrupted = stop_signals_came(signals))) {
        tell_of_hitch(&hitch, *feed);
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, WATCH_INTERVAL_MS);
        json_t *request = json_pack("{sO}", "name", json_object_get(*feed, "name"));
        json_decref(*feed);
        *feed = client_call(client, "feed.show", request, error);
    }
    free(hitch.text);
    tail_finish(tail, is_interrupted ? TAIL_STOP : TAIL_DRAIN, signals, error);
}

static bool tail(const struct arguments *arguments, struct error *error)
{
    bool describes_feed = false;
    VECTOR_EACH (flag, arguments->flags)
        describes_feed |= strcmp(flag->name, "control") != 0 && strcmp(flag->name, "json") != 0;
    if (arguments->operand != NULL ? describes_feed : arguments_value(arguments, "source") == NULL)
        return error_set(
            error, ERROR_USAGE,
            "give either a feed's name, or --source for a feed that lasts as long as this command");
    struct client client;
    int signals = stop_signals_catch(error);
    if (signals < 0 || !client_open(&client, arguments, error))
        return false;
    json_t *feed = find_or_make_feed(&client, arguments, error);
    if (feed != NULL && check_readable(feed, error))
        follow_feed(&client, &feed, signals, error);
    json_decref(feed);
    client_close(&client);
    return error->kind == ERROR_NONE;
}

static const struct flag flags[] = {FEED_FLAGS, CLIENT_FLAGS, {0}};

const struct subcommand feed_tail_command = {
    .name = "feed tail",
    .usage = "NAME | --source NAME... [FLAG]...",
    .summary = "Write a feed's rows to standard output; without a name, those of a passing feed.",
    .flags = flags,
    .operand = "NAME",
    .print_more_help = job_spec_print_options,
    .run = tail,
};
