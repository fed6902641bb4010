#include "control/status/health.h"

#include "frontier/base/units.h"

/* A figure of retained log that is older than this is shown with its age. */
#define MEASUREMENT_FRESH_NS (30 * SECOND)

static enum concern_kind trouble_of(const struct source_status *source)
{
    if (source->is_set_aside)
        return CONCERN_SET_ASIDE;
    if (source->error != NULL || !source->has_relay || source->is_silent)
        return CONCERN_SOURCE_DOWN;
    return source->is_lagging     ? CONCERN_SOURCE_BEHIND
           : source->lead_ns != 0 ? CONCERN_CLOCK_AHEAD
                                  : CONCERN_NONE;
}

static int worst_first(const void *a, const void *b)
{
    const struct source_status *left = *(struct source_status *const *)a;
    const struct source_status *right = *(struct source_status *const *)b;
    if (trouble_of(left) != trouble_of(right))
        return trouble_of(left) > trouble_of(right) ? -1 : 1;
    if (left->lag_ns != right->lag_ns)
        return left->lag_ns > right->lag_ns ? -1 : 1;
    return strcmp(left->name, right->name);
}

static void judge_sources(struct feed_status *self)
{
    VECTOR(struct source_status *) ranked = {0};
    VECTOR_EACH (source, self->sources) {
        *VECTOR_PUSH(ranked) = source;
        source->severity = trouble_of(source) != CONCERN_NONE ? SEVERITY_TROUBLE : SEVERITY_OK;
        self->rows_per_second += source->rows_per_second;
        self->lag_ns = GREATER(self->lag_ns, source->lag_ns);
        self->sources_down += !source->is_up;
        source_gauges_add(&self->gauges, source->gauges);
    }
    VECTOR_SORT(ranked, worst_first);
    self->blamed = self->slowest;
    VECTOR_EACH (each, ranked) {
        struct source_status *source = *each;
        source->rank = (size_t)(each - ranked.items);
        if (source->rank == 0 && source->severity != SEVERITY_OK)
            self->blamed = (size_t)(source - self->sources.items);
        if (self->error == NULL && source->error != NULL) {
            self->error = source->error;
            self->error_is_set_aside = source->is_set_aside;
        }
    }
    VECTOR_FREE(ranked);
}

static int64_t age_ns(const struct feed_status *self, int64_t wall)
{
    return wall != 0 && wall != NEVER ? GREATER(self->now - wall, 0) : -1;
}

/* The age of what the sink has, while more is on its way there. Otherwise it is negative. */
static int64_t delivery_lag_ns(const struct feed_status *self)
{
    const struct delivery_status *delivery = self->delivery;
    if (delivery == NULL || (delivery->spooled_files == 0 && !(delivery->defers && self->is_live)))
        return -1;
    int64_t wall = GREATER(delivery->high_water, delivery->resolved);
    return age_ns(self, wall != 0 ? wall : self->opened_wall);
}

static void judge_sink(struct feed_status *self)
{
    self->sink_complete = self->delivery != NULL ? self->delivery->resolved : self->progress.resolved;
    int64_t committed_ns = self->is_live ? self->lag_ns : age_ns(self, self->progress.high_water.wall);
    int64_t delivered_ns = delivery_lag_ns(self);
    self->sink_lag_ns = self->state < JOB_FAILED ? GREATER(committed_ns, delivered_ns) : -1;
    if (!self->is_live)
        return;
    /* A sink cannot be ahead of its sources, so it is not blamed for their lag unless they wait for it. */
    self->is_sink_behind = self->delivery != NULL &&
                           delivered_ns >= self->lagging_threshold_ns + self->delivery->pace_ns &&
                           (committed_ns < self->lagging_threshold_ns || self->awaits_sink);
    VECTOR_EACH (source, self->sources)
        if (source->lead_ns != 0 && self->sink_lag_ns < self->lagging_threshold_ns)
            self->sink_lag_ns = -1;
}

static const struct table_status *stopped_table(const struct feed_status *self)
{
    return self->delivery != NULL ? table_statuses_find_trouble(&self->delivery->tables) : NULL;
}

static bool sink_is_failing(const struct feed_status *self)
{
    return self->delivery != NULL && self->delivery->error.kind != ERROR_NONE;
}

static enum concern_kind worst_concern(const struct feed_status *self)
{
    const bool applies[CONCERN_KINDS] = {
        [CONCERN_NONE] = true,
        [CONCERN_PAUSED] = self->state == JOB_PAUSED,
        [CONCERN_UNRELEASED] = self->releasing.count > 0,
        /* A feed that has succeeded still says what it lacks, but nothing can mend that any more. */
        [CONCERN_SET_ASIDE] = self->set_aside.total > 0 && self->state != JOB_SUCCEEDED,
        [CONCERN_ALTER_REFUSED] = self->refusal != NULL,
        [CONCERN_SINK_BEHIND] = self->is_sink_behind,
        [CONCERN_TABLE_STOPPED] = stopped_table(self) != NULL,
        [CONCERN_SINK_FAILING] = sink_is_failing(self),
        [CONCERN_STOPPED_BY_ERROR] = self->is_stopped_by_error,
    };
    enum concern_kind of_sources =
        self->is_live ? trouble_of(&self->sources.items[self->blamed]) : CONCERN_NONE;
    enum concern_kind kind = CONCERN_KINDS - 1;
    while (!applies[kind] && kind != of_sources)
        kind--;
    return kind;
}

static void name_source(struct buffer *text, const char *name)
{
    buffer_printf(text, "%s%s", name[0] != '\0' ? "source " : "its source", name);
}

static void describe_source(const struct feed_status *self, struct buffer *summary, struct buffer *text)
{
    const struct source_status *source = &self->sources.items[self->blamed];
    bool is_ahead = self->concern.kind == CONCERN_CLOCK_AHEAD;
    name_source(summary, source->name);
    buffer_append_text(summary, !source->has_relay      ? " has no relay"
                                : source->is_silent     ? " has a silent relay"
                                : source->error != NULL ? " is retrying"
                                : is_ahead              ? " has a clock that is ahead"
                                                        : " is lagging");
    char figure[UNITS_TEXT_SIZE];
    name_source(text, source->name);
    if (is_ahead)
        buffer_printf(text,
                      " is %s ahead of this machine's clock, so its lag is not known; check both clocks",
                      format_duration(source->lead_ns, figure));
    else if (source->high_water.wall == NEVER)
        buffer_printf(text, " has not begun (%s)", source->activity);
    else
        buffer_printf(text, " is %s behind (%s)", format_duration(GREATER(source->lag_ns, 0), figure),
                      source->activity);
    size_t others = 0;
    VECTOR_EACH (other, self->sources)
        others += other != source && other->severity != SEVERITY_OK;
    if (others > 0)
        buffer_printf(text, "; %zu more %s in trouble", others, others == 1 ? "source is" : "sources are");
}

static void describe_sink(const struct feed_status *self, struct buffer *summary, struct buffer *text)
{
    char figure[UNITS_TEXT_SIZE];
    bool is_failing = self->concern.kind == CONCERN_SINK_FAILING;
    if (is_failing && self->delivery->awaits_writer) {
        buffer_append_text(summary, "it stands by for another writer");
        buffer_append_text(text, "it stands by for another writer");
        return;
    }
    buffer_append_text(summary, is_failing ? "its sink fails" : "its sink is behind");
    buffer_append_text(text, is_failing ? "its sink fails" : "its sink is slow");
    if (self->sink_lag_ns >= 0)
        buffer_printf(text, ", and is %s behind", format_duration(self->sink_lag_ns, figure));
    if (self->delivery->spooled_bytes > 0)
        buffer_printf(text, "; %s is still to be delivered",
                      format_size(self->delivery->spooled_bytes, figure));
}

static void describe_unreleased(const struct feed_status *self, struct buffer *text)
{
    size_t others = self->releasing.count - 1;
    name_source(text, self->releasing.items[0]);
    if (others > 0)
        buffer_printf(text, " and %zu more are not released yet", others);
    else
        buffer_append_text(text, " is not released yet");
}

static void describe_held_log(const struct feed_status *self, struct buffer *text)
{
    const struct held_log *held = &self->held_log;
    char figure[UNITS_TEXT_SIZE];
    if (held->wall == 0) {
        buffer_append_text(text, "; how much log it holds is not known");
        return;
    }
    bool is_stale = self->now - held->wall >= MEASUREMENT_FRESH_NS;
    buffer_printf(text, "; it holds %s%s of log", is_stale || held->unmeasured > 0 ? "at least " : "",
                  format_size(held->bytes, figure));
    if (is_stale)
        buffer_printf(text, ", as measured %s ago", format_duration(self->now - held->wall, figure));
}

static void summarise(const struct feed_status *self, struct buffer *summary)
{
    uint64_t aside = self->set_aside.total;
    char figure[UNITS_TEXT_SIZE];
    if (self->concern.kind == CONCERN_STOPPED_BY_ERROR) {
        buffer_printf(summary, "an error has %s it", self->state == JOB_FAILED ? "ended" : "paused");
    } else if (self->concern.kind == CONCERN_TABLE_STOPPED) {
        buffer_printf(summary, "table %s gets no snapshots", stopped_table(self)->topic);
    } else if (self->concern.kind == CONCERN_UNRELEASED) {
        describe_unreleased(self, summary);
    } else if (self->concern.kind == CONCERN_ALTER_REFUSED) {
        buffer_append_text(summary, "an alteration was taken back");
    } else if (self->concern.kind == CONCERN_PAUSED) {
        buffer_append_text(summary, "it is paused");
    } else if (self->set_aside.listed.count > 0 &&
               strcmp(self->set_aside.listed.items[0].topic, ASIDE_WHOLE_SOURCE) == 0) {
        name_source(summary, self->set_aside.listed.items[0].source);
        buffer_append_text(summary, " is set aside until it is rescanned");
    } else {
        buffer_printf(summary, "%s %s set aside", format_count(aside, figure),
                      aside == 1 ? "table is" : "tables are");
    }
}

static void describe(struct feed_status *self)
{
    enum concern_kind kind = self->concern.kind;
    struct buffer summary = {0};
    struct buffer text = {0};
    if (kind == CONCERN_SOURCE_DOWN || kind == CONCERN_SOURCE_BEHIND || kind == CONCERN_CLOCK_AHEAD) {
        describe_source(self, &summary, &text);
    } else if (kind == CONCERN_SINK_FAILING || kind == CONCERN_SINK_BEHIND) {
        describe_sink(self, &summary, &text);
    } else {
        summarise(self, &summary);
        buffer_append_text(&text, buffer_text(&summary));
    }
    if (self->state == JOB_PAUSED && kind != CONCERN_PAUSED && !self->is_stopped_by_error)
        buffer_append_text(&text, "; it is paused");
    if (self->releasing.count > 0 && kind != CONCERN_UNRELEASED) {
        buffer_append_text(&text, "; ");
        describe_unreleased(self, &text);
    }
    if ((self->state != JOB_RUNNING || self->releasing.count > 0) && self->held_log.sources > 0)
        describe_held_log(self, &text);
    if (kind == CONCERN_UNRELEASED)
        buffer_append_text(&text, "; start the relay and the database");
    self->concern.summary = buffer_text(&summary);
    self->concern.text = buffer_text(&text);
}

static const char *condition_of(const struct feed_status *self)
{
    if (self->state == JOB_RUNNING && self->is_stopping)
        return "stopping";
    if (self->state == JOB_PAUSED && self->is_open)
        return "pausing";
    return self->state >= JOB_SUCCEEDED && self->releasing.count > 0 ? "releasing"
                                                                     : job_state_name(self->state);
}

/* The error that is shown unless the feed or one of its sources has its own. */
static const char *other_error(const struct feed_status *self)
{
    if (sink_is_failing(self))
        return self->delivery->error.text;
    return stopped_table(self) != NULL ? stopped_table(self)->trouble : self->refusal;
}

void feed_status_judge(struct feed_status *self)
{
    self->lag_ns = -1;
    if (self->is_live)
        judge_sources(self);
    judge_sink(self);
    if ((self->error == NULL || self->error_is_set_aside) && other_error(self) != NULL) {
        self->error = other_error(self);
        self->error_is_set_aside = false;
    }
    self->condition = condition_of(self);
    self->concern.kind = worst_concern(self);
    self->is_healthy = concern_severity(&self->concern) != SEVERITY_TROUBLE;
    self->is_otherwise_healthy = self->concern.kind <= CONCERN_SET_ASIDE;
    if (self->concern.kind != CONCERN_NONE)
        describe(self);
}
