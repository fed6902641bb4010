#include "control/jobs/job_spool.h"

#include "control/jobs/job_loss.h"
#include "control/spool/audit.h"
#include "dataplane/format/choice.h"
#include "drivers/system/log.h"

#define CHECK_INTERVAL_NS (50 * MILLISECOND)
#define CHECK_INTERVAL_PER_FILE_NS (100 * MICROSECOND)

static const struct sink_kind *kind_of(const struct job_spool *self)
{
    return self->kind;
}

static struct spool spool_of(const struct job_spool *self)
{
    return (struct spool){self->context.settings->platform->disk, self->context.root};
}

static struct delivery *open_delivery(const struct job_spool *self, const struct job_spec *spec,
                                      const struct feed_options *options, struct error *error)
{
    const struct job_settings *settings = self->context.settings;
    char *label = settings->state_folder != NULL ? text_format("feed %s: ", spec->name) : text_copy("");
    struct delivery *delivery =
        delivery_open((struct delivery_settings){.kind = kind_of(self),
                                                 .uri = spec->sink_uri,
                                                 .options = &spec->options,
                                                 .spool = spool_of(self),
                                                 .label = label,
                                                 .envelope = options->envelope,
                                                 .compression = options->compression,
                                                 .format = options->file_format,
                                                 .spool_size = options->spool_size,
                                                 .sources = &spec->sources,
                                                 .is_rescanning = self->context.rescans->count > 0 ||
                                                                  options->on_gap == ON_GAP_RESCAN,
                                                 .bell = settings->bell,
                                                 .runner = settings->platform->deliveries,
                                                 .keeper = self->keeping.keeper},
                      error);
    free(label);
    return delivery;
}

/* For when no delivery keeps the count. */
static struct spool_size measure(struct job_spool *self)
{
    struct spool_size size = spool_folder_measure(spool_of(self));
    self->status.spooled_files = size.files;
    self->status.spooled_bytes = size.bytes;
    self->watch.weight = size.weight;
    return size;
}

static void tell_of_tables(struct job_spool *self)
{
    const struct ledger *ledger = &self->feed->ledger;
    uint64_t newest = 0;
    VECTOR_EACH (source, ledger->checkpoint.sources)
        newest = GREATER(newest, source->catalog_commit);
    if (newest == self->watch.catalog_commit || !kind_of(self)->sends_messages)
        return;
    self->watch.catalog_commit = newest;
    struct text_list topics = {0};
    VECTOR_EACH (task, self->feed->tasks)
        VECTOR_EACH (table, ledger_catalog(ledger, task->id)->tables)
            text_list_add(&topics, table->topic);
    delivery_expect_topics(self->delivery, topics);
}

static void on_commit(struct commit_observer *observer, const struct commit_summary *summary)
{
    struct job_spool *self = (struct job_spool *)observer;
    if (self->delivery == NULL) {
        VECTOR_EACH (file, summary->files)
            self->watch.weight += spooled_file_weight(&(struct spooled_file){.bytes = file->bytes});
    } else if (self->watch.has_started) {
        tell_of_tables(self);
        delivery_add_commit(self->delivery, summary);
        self->watch.next_check_ns = 0;
    }
}

void job_spool_init(struct job_spool *self, struct spool_context context)
{
    *self = (struct job_spool){.observer = {on_commit}, .context = context, .kind = context.spec->sink_kind};
    struct file_format format;
    if (context.root != NULL && spool_format(spool_of(self), &format))
        self->kind = sink_kind_delivering(self->kind, &format);
    if (!sink_is_remote(kind_of(self)))
        return;
    struct delivery_record record;
    struct error ignored;
    if (delivery_record_load(&record, spool_of(self), &ignored))
        self->status.resolved =
            self->kind == context.spec->sink_kind ? record.resolved : context.tables_complete;
    /* A job that has come from another node has no spool yet. */
    if (self->status.resolved == 0 && context.settings->cluster != NULL)
        self->status.resolved = context.tables_complete;
    delivery_record_free(&record);
    measure(self);
}

void job_spool_free(struct job_spool *self)
{
    table_statuses_free(&self->status.tables);
    completeness_free(&self->delivered);
}

/* Before the spool's record, which could only say that it is for another sink. */
static bool check_format(const struct job_spool *self, struct file_format wanted, struct error *error)
{
    struct file_format stored;
    return !spool_format(spool_of(self), &stored) ||
           sink_kind_delivering(self->context.spec->sink_kind, &stored) == kind_of(self) ||
           format_adopt(&stored, wanted, false, 1, error);
}

bool job_spool_open(struct job_spool *self, const struct feed_options *options, struct error *error)
{
    self->watch = (struct spool_watch){0};
    self->kind = sink_kind_delivering(self->context.spec->sink_kind, &options->file_format);
    if (!check_format(self, options->file_format, error))
        return false;
    if (sink_is_remote(kind_of(self)))
        return (self->delivery = open_delivery(self, self->context.spec, options, error)) != NULL;
    return !delivery_record_exists(spool_of(self)) ||
           error_set(
               error, ERROR_FATAL,
               "%s holds the state of a feed to %s; give it as --state with that sink, or choose another "
               "folder",
               self->context.root, WITH_SINKS("{places}"));
}

void job_spool_attach(struct job_spool *self, struct feed *feed)
{
    self->feed = feed;
    if (self->keeping.keeper != NULL)
        keeper_attach(self->keeping.keeper, feed->ledger.store);
    if (kind_of(self)->has_spool)
        feed_observe_commits(feed, &self->observer);
}

void job_spool_close(struct job_spool *self)
{
    delivery_close(self->delivery);
    self->delivery = NULL;
    job_keeper_close(&self->keeping);
    self->feed = NULL;
}

bool job_spool_check_sink(const struct job_spool *self, const struct job_spec *altered,
                          const struct feed_options *options, struct error *error)
{
    if (strcmp(altered->sink_uri, self->context.spec->sink_uri) == 0)
        return true;
    struct delivery *delivery = open_delivery(self, altered, options, error);
    delivery_close(delivery);
    return delivery != NULL;
}

bool job_spool_is_ready(const struct job_spool *self)
{
    return self->delivery == NULL || delivery_is_ready(self->delivery);
}

bool job_spool_has_connected(const struct job_spool *self)
{
    return self->delivery != NULL && delivery_has_connected(self->delivery);
}

static void start_delivery(struct job_spool *self)
{
    self->watch = (struct spool_watch){.has_started = true, .ledger_run = self->feed->ledger.run_id};
    tell_of_tables(self);
    delivery_start(self->delivery, self->feed->ledger.checkpoint.feed_id);
}

static enum loss_state settle_loss(const struct job_spool *self)
{
    return loss_settle(self->context.settings->platform, self->context.root, self->delivery == NULL,
                       self->feed);
}

/* The old one has the record as it was before the loss was written off. */
static void renew_delivery(struct job_spool *self)
{
    struct error error;
    struct delivery *delivery = open_delivery(self, self->context.spec, self->feed->context.options, &error);
    if (delivery == NULL) {
        feed_fail(self->feed, &error);
        return;
    }
    delivery_close(self->delivery);
    self->delivery = delivery;
    start_delivery(self);
}

/* Once the delivery has ended, the spool itself says what is left. */
static void read_delivery(struct job_spool *self)
{
    delivery_keep_record(self->delivery);
    self->watch.weight = delivery_read_status(self->delivery, &self->status);
    delivery_read_completeness(self->delivery, &self->delivered);
    if (self->watch.has_seen_end)
        self->status.spooled_files = measure(self).files + self->status.owed_files;
}

/* A feed has not reached its end while one of its tables has not. */
static void stop_feed(struct job_spool *self)
{
    const struct table_status *table = table_statuses_find_trouble(&self->status.tables);
    struct error error;
    if (table != NULL && self->feed->completed && !error_set(&error, ERROR_FATAL, "%s", table->trouble))
        feed_fail(self->feed, &error);
    feed_stop(self->feed);
}

/* Its error becomes the feed's, unless it is a loss that the rescan at hand makes good. */
static void notice_end(struct job_spool *self)
{
    if (!delivery_has_ended(self->delivery) || self->watch.has_seen_end)
        return;
    self->watch.has_seen_end = true;
    read_delivery(self);
    if (job_keeper_answer_end(&self->keeping, self->feed, &self->status.error))
        return;
    enum loss_state loss = settle_loss(self);
    if (loss == LOSS_WRITTEN_OFF)
        renew_delivery(self);
    /* The feed restarts to store the gap, and can heal it then. */
    if (loss == LOSS_PENDING && self->feed->restarting &&
        self->feed->context.options->on_gap == ON_GAP_RESCAN)
        self->watch.has_seen_end = false;
    if (self->watch.has_seen_end && self->status.error.kind == ERROR_FATAL)
        feed_fail(self->feed, &self->status.error);
    else if (self->watch.has_seen_end)
        stop_feed(self);
}

/* The job opens it again, which waits for the sink. */
static void let_go_if_cut_off(struct job_spool *self, int64_t now_ns)
{
    if (self->status.error.kind != ERROR_TRANSIENT ||
        !job_keeper_should_let_go(&self->keeping, self->feed, now_ns))
        return;
    log_warning(
        "%sthe feed lets go of its sources until the sink answers, so that another machine can take it over",
        self->feed->context.label);
    self->keeping.has_let_go = true;
    delivery_stop(self->delivery);
    feed_stop(self->feed);
}

static void watch_delivery(struct job_spool *self, int64_t now_ns)
{
    struct spool_watch *watch = &self->watch;
    if (!watch->has_started)
        start_delivery(self);
    if (watch->ledger_run != self->feed->ledger.run_id) {
        watch->ledger_run = self->feed->ledger.run_id;
        tell_of_tables(self);
        delivery_recount(self->delivery);
    }
    notice_end(self);
    if (now_ns >= watch->next_check_ns) {
        read_delivery(self);
        watch->next_check_ns = now_ns + CHECK_INTERVAL_NS;
        let_go_if_cut_off(self, now_ns);
    }
}

/* The reader may be another process, so only a listing shows what it has taken. */
static void watch_reader(struct job_spool *self, int64_t now_ns)
{
    const struct spool_context *context = &self->context;
    struct spool_watch *watch = &self->watch;
    /* Under `run` the reader is a thread that is about to take the lock, and the spool is new. */
    if (!watch->has_started && context->settings->state_folder != NULL && context->rescans->count > 0)
        loss_audit_for_tail(context->settings->platform, context->root);
    watch->has_started = true;
    if (now_ns < watch->next_check_ns)
        return;
    watch->next_check_ns =
        now_ns + CHECK_INTERVAL_NS + (int64_t)measure(self).files * CHECK_INTERVAL_PER_FILE_NS;
    if (settle_loss(self) == LOSS_PENDING)
        watch->next_check_ns = now_ns;
}

unsigned job_spool_poll(struct job_spool *self, int64_t now_ns)
{
    struct feed *feed = self->feed;
    if (!kind_of(self)->has_spool)
        return 0;
    (self->delivery != NULL ? watch_delivery : watch_reader)(self, now_ns);
    feed_hold(feed,
              self->watch.weight + ledger_bytes_in_hand(&feed->ledger) >= feed->context.options->spool_size);
    return job_keeper_tell(&self->keeping, feed);
}

int64_t job_spool_sleep_ns(const struct job_spool *self, int64_t now_ns)
{
    const struct feed *feed = self->feed;
    if (feed == NULL || !kind_of(self)->has_spool)
        return NEVER;
    bool is_busy =
        feed->context.is_held ||
        (self->delivery != NULL && (self->status.spooled_files > 0 || self->status.error.kind != ERROR_NONE ||
                                    feed->phase != FEED_RUNNING));
    return is_busy ? GREATER(self->watch.next_check_ns - now_ns, 0) : NEVER;
}

bool job_spool_drain(struct job_spool *self, enum drain drain, int64_t now_ns)
{
    if (self->delivery == NULL)
        return true;
    delivery_finish(self->delivery);
    if (drain == DRAIN_NOTHING ||
        (drain == DRAIN_WHILE_MOVING && delivery_is_stalled(self->delivery, now_ns)))
        delivery_stop(self->delivery);
    notice_end(self);
    return self->watch.has_seen_end;
}

const struct delivery_status *job_spool_status(const struct job_spool *self)
{
    return sink_is_remote(kind_of(self)) ? &self->status : NULL;
}

int64_t job_spool_complete_wall(const struct job_spool *self, const char *topic)
{
    const struct delivery_status *status = job_spool_status(self);
    if (status != NULL && status->defers && topic != NULL) {
        const struct table_status *table = table_statuses_find(&status->tables, topic);
        return table != NULL ? table->current_wall : 0;
    }
    bool has_all = status == NULL || (status->spooled_files == 0 && !status->defers);
    const struct completeness *complete = has_all ? &self->feed->ledger.published_complete : &self->delivered;
    int64_t wall = topic != NULL ? completeness_of(complete, topic) : complete->wall;
    return has_all ? wall : GREATER(wall, status->resolved);
}
