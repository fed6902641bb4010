/* A job's spool: back-pressure when it is full, and for a bucket or Kafka the delivery that empties it.
 * A delivery lives as long as its feed, which stays open after it has stopped until the spool has drained. */
#include "control/jobs/job.h"
#include "control/jobs/job_loss.h"
#include "control/sinks/record.h"
#include "drivers/system/log.h"
#include "drivers/system/spool_folder.h"
#include "frontier/base/units.h"

#define CHECK_INTERVAL_NS (50 * MILLISECOND)
#define CHECK_INTERVAL_PER_FILE_NS (100 * MICROSECOND)

static struct delivery *open_delivery(const struct job *self, const struct job_spec *spec,
                                      const struct feed_options *options, struct error *error)
{
    char *label = self->settings->state_folder != NULL ? text_format("feed %s: ", spec->name) : text_copy("");
    struct delivery *delivery =
        delivery_open((struct delivery_settings){.uri = spec->sink_uri,
                                                 .spool = self->folder,
                                                 .label = label,
                                                 .envelope = options->envelope,
                                                 .compression = options->compression,
                                                 .looks_first = self->rescans.count > 0,
                                                 .bell = self->settings->reports->bell},
                      error);
    free(label);
    return delivery;
}

bool job_check_sink(const struct job *self, const struct job_spec *altered,
                    const struct feed_options *options, struct error *error)
{
    if (strcmp(altered->sink_uri, self->spec.sink_uri) == 0)
        return true;
    struct delivery *delivery = open_delivery(self, altered, options, error);
    delivery_close(delivery);
    return delivery != NULL;
}

bool job_open_delivery(struct job *self, struct error *error)
{
    self->spool = (struct spool_watch){0};
    if (job_spec_is_remote(&self->spec))
        return (self->delivery = open_delivery(self, &self->spec, &self->options, error)) != NULL;
    return !delivery_record_exists(self->claim.root) ||
           error_set(
               error, ERROR_FATAL,
               "%s holds the state of a feed to a bucket or to Kafka; give it as --state with that sink, "
               "or choose another folder",
               self->folder);
}

/* The spool comes first: a file leaves it only after it is counted as delivered. */
static struct spool_size measure(struct job *self)
{
    struct spool_size size = spool_folder_measure(self->folder);
    if (self->delivery_status != NULL) {
        self->delivery_status->spooled_files = size.files;
        self->delivery_status->spooled_bytes = size.bytes;
    }
    if (self->delivery != NULL) {
        delivery_keep_record(self->delivery);
        delivery_read_status(self->delivery, self->delivery_status);
    }
    return size;
}

void job_recall_delivery(struct job *self)
{
    struct delivery_record record;
    struct error ignored;
    self->delivery_status = NEW(struct delivery_status);
    if (delivery_record_load(&record, self->folder, &ignored))
        self->delivery_status->resolved = record.resolved;
    delivery_record_free(&record);
    measure(self);
}

static void tell_of_tables(struct job *self)
{
    const struct ledger *ledger = &self->feed->ledger;
    uint64_t newest = 0;
    VECTOR_EACH (source, ledger->checkpoint.sources)
        newest = GREATER(newest, source->catalog_commit);
    if (newest == self->spool.catalog_commit || !self->options.sends_messages)
        return;
    self->spool.catalog_commit = newest;
    struct text_list topics = {0};
    VECTOR_EACH (task, self->feed->tasks)
        VECTOR_EACH (table, ledger->catalogs.items[task->id].catalog.tables)
            text_list_add(&topics, table->topic);
    delivery_expect_topics(self->delivery, topics);
}

/* The old one has the record as it was before the loss was written off. */
static void renew_delivery(struct job *self)
{
    struct delivery *delivery = open_delivery(self, &self->spec, &self->options, &self->feed->error);
    if (delivery == NULL)
        return;
    delivery_close(self->delivery);
    self->delivery = delivery;
    self->spool = (struct spool_watch){.has_started = true};
    tell_of_tables(self);
    delivery_start(delivery, self->feed->ledger.checkpoint.feed_id);
}

/* Its error becomes the feed's, unless it is a loss that the rescan at hand makes good. */
static void notice_failure(struct job *self)
{
    struct feed *feed = self->feed;
    if (!delivery_has_ended(self->delivery) || self->spool.has_seen_end)
        return;
    self->spool.has_seen_end = true;
    measure(self);
    if (job_settle_loss(self) == LOSS_WRITTEN_OFF)
        renew_delivery(self);
    if (!self->spool.has_seen_end)
        return;
    if (self->delivery_status->error.kind == ERROR_FATAL && feed->error.kind == ERROR_NONE)
        feed->error = self->delivery_status->error;
    feed_stop(feed);
}

void job_watch_spool(struct job *self, int64_t now_ns)
{
    struct feed *feed = self->feed;
    struct spool_watch *watch = &self->spool;
    if (job_spec_has_folder(&self->spec))
        return;
    bool has_committed = watch->commit != feed->ledger.durable_commit;
    watch->commit = feed->ledger.durable_commit;
    if (self->delivery != NULL) {
        if (has_committed) {
            tell_of_tables(self);
            delivery_wake(self->delivery);
        }
        notice_failure(self);
        if (!watch->has_started)
            delivery_start(self->delivery, feed->ledger.checkpoint.feed_id);
    } else if (!watch->has_started) {
        job_audit_for_tail(self);
    }
    watch->has_started = true;
    if (has_committed || now_ns >= watch->next_check_ns) {
        struct spool_size size = measure(self);
        watch->weight = size.weight;
        watch->next_check_ns = now_ns + CHECK_INTERVAL_NS + (int64_t)size.files * CHECK_INTERVAL_PER_FILE_NS;
        if (self->delivery == NULL && job_settle_loss(self) == LOSS_PENDING)
            watch->next_check_ns = now_ns;
    }
    if (feed->phase == FEED_RUNNING)
        feed->context.is_held =
            watch->weight + ledger_bytes_in_hand(&feed->ledger) >= self->options.spool_size;
}

int64_t job_spool_sleep_ns(const struct job *self, int64_t now_ns)
{
    const struct feed *feed = self->feed;
    if (feed == NULL || job_spec_has_folder(&self->spec))
        return NEVER;
    bool is_busy =
        feed->context.is_held ||
        (self->delivery != NULL && (self->delivery_status->spooled_files > 0 || feed->phase != FEED_RUNNING));
    return is_busy ? GREATER(self->spool.next_check_ns - now_ns, 0) : NEVER;
}

bool job_drain_spool(struct job *self, int64_t now_ns)
{
    const struct feed *feed = self->feed;
    if (self->delivery == NULL)
        return true;
    bool should_run = self->state == JOB_RUNNING && !self->is_stopping && feed->error.kind == ERROR_NONE;
    delivery_finish(self->delivery);
    /* A feed that is about to start again delivers the rest then, and one that is complete waits for good. */
    if (self->is_hurried ||
        (should_run ? !feed->completed || self->must_restart : delivery_is_stalled(self->delivery, now_ns)))
        delivery_stop(self->delivery);
    notice_failure(self);
    return self->spool.has_seen_end;
}

bool job_has_undelivered(const struct job *self)
{
    return self->delivery_status != NULL && self->delivery_status->spooled_files > 0;
}

void job_warn_of_undelivered(const struct job *self)
{
    if (!job_has_undelivered(self) || job_is_settling(self))
        return;
    char files[UNITS_TEXT_SIZE];
    char bytes[UNITS_TEXT_SIZE];
    bool is_served = self->settings->state_folder != NULL;
    log_warning("%s%s%s%s files (%s) are still in %s, and not yet in %s; %s", is_served ? "feed " : "",
                is_served ? self->spec.name : "", is_served ? ": " : "",
                format_count(self->delivery_status->spooled_files, files),
                format_size(self->delivery_status->spooled_bytes, bytes), self->folder, self->spec.sink,
                self->state == JOB_CANCELED ? "`tidemark drop` with that folder as --state delivers them"
                : is_served                 ? "they follow when the feed runs again"
                                            : "the same command delivers them");
}
