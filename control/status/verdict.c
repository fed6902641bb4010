#include "control/status/verdict.h"

#include "frontier/base/units.h"

/* A relay that is refused tries again sooner than this. */
#define REFUSAL_RECENT_NS (30 * SECOND)

static int64_t weight_of(const struct feed_status *feed)
{
    if (feed->concern.kind == CONCERN_NONE)
        return feed->state == JOB_RUNNING;
    return feed->is_live ? feed->sink_lag_ns : (int64_t)LESSER(feed->held_log.bytes, INT64_MAX);
}

static int worst_first(const void *a, const void *b)
{
    const struct feed_status *left = *(struct feed_status *const *)a;
    const struct feed_status *right = *(struct feed_status *const *)b;
    if (left->concern.kind != right->concern.kind)
        return left->concern.kind > right->concern.kind ? -1 : 1;
    if (weight_of(left) != weight_of(right))
        return weight_of(left) > weight_of(right) ? -1 : 1;
    return strcmp(left->name, right->name);
}

static void add_concern(struct appliance_status *self, const struct concern *concern,
                        const struct feed_status *feed)
{
    if (concern->kind != CONCERN_NONE)
        *VECTOR_PUSH(self->concerns) = (struct ranked_concern){concern, feed};
}

static void judge_cores(struct appliance_status *self)
{
    size_t core = 0;
    while (core < self->cores.count && !self->cores.items[core].is_stalled)
        core++;
    if (core < self->cores.count)
        self->of_cores = (struct concern){CONCERN_CORE_STALLED, text_format("Core %zu is stalled", core),
                                          text_format("core %zu is stalled; restart the process", core)};
    add_concern(self, &self->of_cores, NULL);
}

static void rank_feeds(struct appliance_status *self)
{
    VECTOR(struct feed_status *) ranked = {0};
    VECTOR_EACH (feed, self->feeds) {
        *VECTOR_PUSH(ranked) = feed;
        self->feeds_troubled += !feed->is_healthy;
        self->rows_per_second += feed->rows_per_second;
    }
    VECTOR_SORT(ranked, worst_first);
    VECTOR_EACH (feed, ranked) {
        (*feed)->rank = (size_t)(feed - ranked.items);
        add_concern(self, &(*feed)->concern, *feed);
    }
    VECTOR_FREE(ranked);
}

static int compare_source(const void *name, const void *claim)
{
    return strcmp(name, ((const struct claimed_source *)claim)->source);
}

static void mark_silent(struct relays_status *relays, const char *source)
{
    struct claimed_source *claim =
        relays->claims.count > 0
            ? bsearch(source, relays->claims.items, relays->claims.count, sizeof *claim, compare_source)
            : NULL;
    if (claim != NULL)
        claim->is_silent = true;
}

/* Only for want of a key. A relay that stands by, or a port scan, is no cause for concern. */
static void judge_relays(struct appliance_status *self)
{
    VECTOR_EACH (feed, self->feeds)
        VECTOR_EACH (source, feed->sources)
            if (source->is_silent)
                mark_silent(&self->relays, source->name);
    const struct refusals *refusals = self->relays.refusals;
    for (size_t index = 0; refusals != NULL && index < refusals->count; index++) {
        const struct refused_caller *caller = &refusals->latest[index];
        if (caller->reason > REFUSED_FOREIGN_SOURCE ||
            self->relays.now_ns - caller->last_ns >= REFUSAL_RECENT_NS)
            continue;
        self->of_relays = (struct concern){CONCERN_RELAY_REFUSED, text_copy("a relay is being refused"),
                                           text_format("a relay at %s%s%s is refused: %s", caller->host,
                                                       caller->key != NULL ? " with key " : "",
                                                       caller->key != NULL ? caller->key : "",
                                                       refusal_text(caller->reason))};
        break;
    }
    add_concern(self, &self->of_relays, NULL);
}

static void add_count(struct buffer *text, size_t count, const char *of_one, const char *of_several)
{
    if (count > 0)
        buffer_printf(text, "%s%zu %s", text->length > 0 ? "; " : "", count,
                      count == 1 ? of_one : of_several);
}

static void add_share(struct buffer *text, size_t count, size_t total, const char *noun, const char *state)
{
    if (count > 0)
        buffer_printf(text, "%s%zu of %zu %s%s %s %s", text->length > 0 ? "; " : "", count, total, noun,
                      plural(total), count == 1 ? "is" : "are", state);
}

static void judge_lag(struct appliance_status *self)
{
    size_t sources = 0, down = 0, lagging = 0, ahead = 0, slow_sinks = 0, failing_sinks = 0;
    self->sink_lag_ns = -1;
    VECTOR_EACH (feed, self->feeds) {
        if (!feed->is_live)
            continue;
        self->sink_lag_ns = GREATER(self->sink_lag_ns, feed->sink_lag_ns);
        bool is_failing = feed->delivery != NULL && feed->delivery->error.kind != ERROR_NONE;
        failing_sinks += is_failing;
        slow_sinks += feed->is_sink_behind && !is_failing;
        sources += feed->sources.count;
        down += feed->sources_down;
        VECTOR_EACH (source, feed->sources) {
            lagging += source->is_up && source->is_lagging;
            ahead += source->lead_ns != 0;
        }
    }
    struct buffer text = {0};
    add_share(&text, down, sources, "source", "down");
    add_share(&text, lagging, sources, "source", "lagging");
    add_count(&text, failing_sinks, "sink fails", "sinks fail");
    add_count(&text, slow_sinks, "sink is behind", "sinks are behind");
    add_count(&text, ahead, "source's clock is ahead", "sources' clocks are ahead");
    self->lag.severity = text.length > 0 ? SEVERITY_TROUBLE : SEVERITY_OK;
    if (text.length == 0 && sources > 1)
        buffer_printf(&text, "none of %zu sources is lagging", sources);
    else if (text.length == 0)
        buffer_append_text(&text, sources == 1 ? "no source is lagging" : "no feed is running");
    self->lag.text = buffer_text(&text);
}

void feed_tally_describe(const struct feed_tally *tally, struct buffer *text)
{
    add_share(text, tally->troubled, tally->feeds, "feed", "in trouble");
    add_count(text, tally->paused, "feed is paused", "feeds are paused");
    add_count(text, tally->unreleased, "feed has not released its sources",
              "feeds have not released their sources");
}

static void give_verdict(struct appliance_status *self)
{
    struct feed_tally tally = {.feeds = self->feeds.count, .troubled = self->feeds_troubled};
    VECTOR_EACH (feed, self->feeds) {
        tally.paused += feed->state == JOB_PAUSED && !feed->is_stopped_by_error;
        tally.unreleased += feed->releasing.count > 0;
    }
    self->is_healthy = self->feeds_troubled == 0 && self->of_cores.kind == CONCERN_NONE;
    self->verdict.severity = !self->is_healthy                               ? SEVERITY_TROUBLE
                             : self->concerns.count > 0 || self->is_stopping ? SEVERITY_NOTICE
                                                                             : SEVERITY_OK;
    struct buffer text = {0};
    if (self->is_stopping)
        buffer_append_text(&text, "Stopping");
    else if (self->of_cores.kind != CONCERN_NONE)
        buffer_append_text(&text, self->of_cores.summary);
    else if (self->is_healthy)
        buffer_append_text(&text, self->feeds.count > 0 ? "Healthy" : "No feed yet");
    feed_tally_describe(&tally, &text);
    if (self->of_relays.kind != CONCERN_NONE)
        buffer_printf(&text, "; %s", self->of_relays.summary);
    self->verdict.text = buffer_text(&text);
}

void appliance_status_judge(struct appliance_status *self)
{
    judge_cores(self);
    rank_feeds(self);
    judge_relays(self);
    judge_lag(self);
    give_verdict(self);
}
