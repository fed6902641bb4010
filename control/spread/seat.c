#include "control/spread/seat.h"

#include <inttypes.h>

#include "control/api/requests.h"
#include "control/commit/names.h"
#include "control/handover/probe.h"
#include "control/handover/tenure.h"
#include "control/sinks/s3/nesting.h"
#include "control/spread/regroup.h"
#include "drivers/system/clock.h"

#define PATIENCE_MIN_NS (5 * SECOND)
#define MISSED_BEATS 2
#define LEEWAY_NS (500 * MILLISECOND)

void seat_free(struct seat *self)
{
    job_spec_free(&self->spec);
    options_free(&self->options);
    free(self->writer.name);
    lineup_free(&self->lineup);
    store_close(self->store);
    free(self->store_uri);
    head_free(&self->head);
    free(self->version);
    free(self->watched);
}

static const char *sink_of(const struct seat *self)
{
    return store_uri(self->store);
}

static bool takes_any(const struct seat *self)
{
    return self->spec.sources.count == 0;
}

static bool read_head(struct seat *self, struct error *error)
{
    if (self->store == NULL || strcmp(self->store_uri, self->spec.sink_uri) != 0) {
        store_close(self->store);
        free(self->store_uri);
        self->store_uri = text_copy(self->spec.sink_uri);
        self->store = self->spec.sink_kind->open_store(self->store_uri, &self->must_stop, error);
    }
    head_free(&self->head);
    free(self->version);
    self->version = NULL;
    self->later_term = 0;
    return self->store != NULL && head_read(&self->head, &self->version, self->store, error);
}

/* With no lineup, it is the head of an ordinary feed. */
static bool write_head(struct seat *self, const struct lineup *lineup, enum writer_state state,
                       struct error *error)
{
    struct head next = self->head;
    next.sink = (char *)sink_of(self);
    next.feed_id = self->lineup.feed_id;
    next.turn = ++self->head.turn;
    next.writer = self->writer;
    next.writer.state = state;
    next.lineup = (struct buffer){0};
    if (lineup != NULL)
        append_json_line(&next.lineup, lineup_json(lineup));
    struct buffer file = head_encode(&next);
    bool is_refused = false;
    bool has_answered =
        store_swap(self->store, HEAD_PATH, buffer_slice(&file), &self->version, &is_refused, error);
    buffer_free(&file);
    buffer_free(&next.lineup);
    return has_answered &&
           (!is_refused || error_set(error, ERROR_TRANSIENT, "%s/" HEAD_PATH " has changed since it was read",
                                     sink_of(self)));
}

static bool announce_and_publish(struct seat *self, struct error *error)
{
    struct lineup *lineup = &self->lineup;
    if (!write_head(self, lineup, WRITER_RUNNING, error))
        return false;
    if (lineup->published >= lineup->announced)
        return true;
    struct file_name name = {.time = timestamp_at(lineup->announced, 0), .is_resolved = true};
    char *path = file_name_write(&name, lineup->partition_format);
    struct buffer contents = resolved_file_contents(lineup->announced);
    bool is_put = store_put(self->store, path, buffer_slice(&contents), error);
    lineup->published = is_put ? lineup->announced : lineup->published;
    buffer_free(&contents);
    free(path);
    return is_put;
}

static bool check_store(struct seat *self, struct error *error)
{
    enum fitness fitness = self->is_store_fit ? FITNESS_FIT : probe_store(self->store, random_id(), error);
    self->is_store_fit = fitness == FITNESS_FIT;
    if (fitness == FITNESS_LACKING)
        error_set(
            error, ERROR_FATAL,
            "%s cannot hold a feed that is spread over nodes: %.*s; use a store with conditional writes "
            "and allow s3:DeleteObject, or give --with nodes=1",
            sink_of(self), (int)strcspn(error->text, ";"), error->text);
    return self->is_store_fit;
}

static bool check_is_empty(struct seat *self, struct error *error)
{
    struct text_list objects = {0};
    struct text_list folders = {0};
    int64_t owner_bytes = -1;
    bool is_read = store_size(self->store, OWNER_PATH, &owner_bytes, error) &&
                   store_list(self->store, "", &objects, &folders, error);
    bool is_used = owner_bytes >= 0;
    VECTOR_EACH (name, objects)
        is_used |= is_published_path(*name);
    VECTOR_EACH (name, folders) {
        char *path = text_format("%s/", *name);
        is_used |= is_partition_folder(path);
        free(path);
    }
    text_list_free(&objects);
    text_list_free(&folders);
    if (is_read && is_used)
        return error_set(error, ERROR_FATAL,
                         "%s has the files of a feed, but not its state; let that feed run with "
                         "release=delivered before it is spread, or choose an empty prefix",
                         sink_of(self));
    return is_read && self->spec.sink_kind->check_apart(self->store_uri, &self->must_stop, error);
}

/* A head that was deleted is written again from what the leader knows. */
static bool make_lineup(struct seat *self, struct error *error)
{
    self->head.epoch = self->lineup.generation;
    if (self->lineup.generation != 0)
        return true;
    if (self->expects_feed)
        return error_set(error, ERROR_FATAL,
                         "%s has lost " HEAD_PATH
                         "; give the feed nodes=1 and let it run until it has written "
                         "that again, or restore it",
                         sink_of(self));
    if (!check_is_empty(self, error))
        return false;
    char *label = sink_label(self->spec.sink);
    lineup_free(&self->lineup);
    self->lineup =
        (struct lineup){.feed_id = feed_id_prefix(label) | (uint32_t)random_id(), .is_regrouping = true};
    free(label);
    return true;
}

/* Free it either way. */
static bool decode_lineup(const struct seat *self, struct lineup *found, struct error *error)
{
    const struct head *head = &self->head;
    if (head->lineup.length > 0) {
        json_t *object = json_loadb((const char *)head->lineup.data, head->lineup.length, 0, NULL);
        bool is_read = lineup_read(found, object);
        json_decref(object);
        return is_read || error_set(error, ERROR_FATAL,
                                    "%s/" HEAD_PATH " has parts that this release cannot read; use the newer "
                                    "tidemark that wrote it",
                                    sink_of(self));
    }
    if (head->writer.state == WRITER_SPOOLED)
        return error_set(
            error, ERROR_FATAL,
            "the feed in %s has release=spooled; let it run with release=delivered before it is spread",
            sink_of(self));
    struct checkpoint checkpoint;
    checkpoint_init(&checkpoint);
    bool is_read =
        checkpoint_decode(&checkpoint, buffer_slice(&head->image.checkpoint), error) ||
        error_set(error, ERROR_FATAL, "the checkpoint in %s/" HEAD_PATH " %s", sink_of(self), error->text);
    *found = lineup_of_checkpoint(&checkpoint);
    checkpoint_free(&checkpoint);
    return is_read;
}

static bool is_of_own_cluster(const struct seat *self)
{
    return self->writer.mandate.cluster != 0 &&
           self->head.writer.mandate.cluster == self->writer.mandate.cluster;
}

static bool is_own(const struct seat *self)
{
    return self->head.writer.folder == self->writer.folder || is_of_own_cluster(self);
}

/* Says so, if it has. */
static bool has_lost(struct seat *self, bool has_held, struct error *error)
{
    if (is_of_own_cluster(self) && self->head.writer.mandate.term > self->writer.mandate.term)
        self->later_term = self->head.writer.mandate.term;
    return (self->later_term != 0 || (has_held && !is_own(self))) &&
           !tenure_refuse(self->store, &self->head, error);
}

static bool check_feed(const struct seat *self, struct error *error)
{
    if (strcmp(self->head.sink, sink_of(self)) != 0)
        return error_set(
            error, ERROR_FATAL,
            "%s is a copy of the feed in %s; give that sink, or start a new feed on an empty prefix",
            sink_of(self), self->head.sink);
    return self->lineup.generation == 0 || self->lineup.feed_id == self->head.feed_id ||
           error_set(error, ERROR_FATAL, "%s now belongs to another feed; cancel this one", sink_of(self));
}

static bool refuse_source(const struct seat *self, const char *name, const char *fault, struct error *error)
{
    return error_set(
        error, ERROR_FATAL,
        "the feed in %s %s %s; to take it over, give the sources that it has, and change them afterwards",
        sink_of(self), fault, name[0] != '\0' ? name : "without a name");
}

static bool check_sources(const struct seat *self, const struct lineup *found, struct error *error)
{
    VECTOR_EACH (source, found->sources)
        if (source->has_begun && !source->is_dropped && !text_list_has(&self->spec.sources, source->name))
            return refuse_source(self, source->name, "also has a source", error);
    VECTOR_EACH (name, self->spec.sources)
        if (lineup_find(found, *name) == NULL)
            return refuse_source(self, *name, "has no source", error);
    return true;
}

static void note_begun(struct lineup *lineup, const struct gathering *gathering)
{
    VECTOR_EACH (source, gathering->whole.sources)
        lineup->sources.items[source->id].has_begun = source->begun;
}

/* A feed that has not begun takes any sources and options, for which it needs new parts. */
static bool check_takeover(struct seat *self, struct lineup *found, struct error *error)
{
    struct gathering old;
    bool is_fit = gathering_read(&old, self->store, found, false, error) &&
                  regroup_adopt(&old, &self->options, self->spec.sources.count, clock_wall_ns(), error);
    note_begun(found, &old);
    found->is_regrouping |= !old.has_begun;
    is_fit = is_fit && (!old.has_begun || check_sources(self, found, error));
    gathering_free(&old);
    return is_fit;
}

/* The waiting only keeps two leaders from taking a feed from each other. */
static bool must_wait(struct seat *self, struct error *error)
{
    const struct head_writer *writer = &self->head.writer;
    if (is_own(self) || writer->state != WRITER_RUNNING)
        return false;
    if (self->watched == NULL || strcmp(self->watched, self->version) != 0) {
        self->has_seen_beat = self->watched != NULL;
        free(self->watched);
        self->watched = text_copy(self->version);
        self->watched_ns = clock_steady_ns();
    }
    return clock_steady_ns() - self->watched_ns <
               GREATER(MISSED_BEATS * writer->beat_ns + LEEWAY_NS, PATIENCE_MIN_NS) &&
           !error_set(error, ERROR_TRANSIENT,
                      "%s has the feed in %s; waiting to take it over once that one is gone", writer->name,
                      sink_of(self));
}

/* A head that was restored must not take back a RESOLVED, nor the id of a source. */
static void follow_lineup(struct seat *self, struct lineup *found)
{
    struct lineup *known = &self->lineup;
    if (known->feed_id == found->feed_id && known->published > found->announced)
        found->announced = found->published = known->published;
    if (known->generation != 0 && known->generation == found->generation &&
        known->sources.count > found->sources.count) {
        known->is_regrouping = found->is_regrouping;
        known->announced = found->announced;
        known->published = found->published;
        return;
    }
    self->head.epoch = GREATER(self->head.epoch, known->generation);
    lineup_free(known);
    *known = *found;
    *found = (struct lineup){0};
}

static enum seat_outcome meet_head(struct seat *self, struct lineup *found, struct error *error)
{
    self->has_met_feed = true;
    if (has_lost(self, self->is_returning, error))
        return SEAT_OTHERS;
    if (!check_feed(self, error) || !decode_lineup(self, found, error) ||
        (!is_own(self) && !takes_any(self) && self->watched == NULL && !check_takeover(self, found, error)))
        return SEAT_FAILED;
    bool has_watched = self->watched != NULL;
    if (must_wait(self, error))
        return SEAT_WAITS;
    free(self->watched);
    self->watched = NULL;
    if (has_watched && !is_own(self) && !takes_any(self) && !check_takeover(self, found, error))
        return SEAT_FAILED;
    follow_lineup(self, found);
    return SEAT_HELD;
}

enum seat_outcome seat_take(struct seat *self, struct error *error)
{
    if (!read_head(self, error))
        return SEAT_FAILED;
    bool has_head = self->version != NULL;
    if (job_spec_nodes(&self->spec) == 1 &&
        (has_head ? self->head.lineup.length == 0 : self->lineup.generation == 0))
        return SEAT_ORDINARY;
    struct lineup found = {0};
    enum seat_outcome outcome = has_head                   ? meet_head(self, &found, error)
                                : make_lineup(self, error) ? SEAT_HELD
                                                           : SEAT_FAILED;
    lineup_free(&found);
    if (outcome != SEAT_HELD)
        return outcome;
    self->head.epoch++;
    self->writer.id = random_id();
    return check_store(self, error) && announce_and_publish(self, error) ? SEAT_HELD : SEAT_FAILED;
}

enum seat_outcome seat_ask(struct seat *self, struct error *error)
{
    if (!read_head(self, error))
        return SEAT_FAILED;
    return self->version != NULL && self->head.feed_id == self->lineup.feed_id && has_lost(self, true, error)
               ? SEAT_OTHERS
               : SEAT_LEFT;
}

enum seat_outcome seat_keep(struct seat *self, struct error *error)
{
    lineup_amend(&self->lineup, &self->spec.sources);
    self->lineup.announced = GREATER(self->lineup.announced, self->resolved);
    return announce_and_publish(self, error) ? SEAT_HELD : SEAT_FAILED;
}

enum seat_outcome seat_leave(struct seat *self, struct error *error)
{
    return write_head(self, &self->lineup, WRITER_GONE, error) ? SEAT_LEFT : SEAT_FAILED;
}

static bool gather(struct seat *self, struct gathering *old, bool seals, struct error *error)
{
    return gathering_read(old, self->store, &self->lineup, seals, error) &&
           (takes_any(self) ||
            regroup_adopt(old, &self->options, self->spec.sources.count, clock_wall_ns(), error));
}

static bool commit_parts(struct seat *self, struct gathering *old, struct lineup *next, struct error *error)
{
    next->generation = self->head.epoch;
    next->is_regrouping = false;
    next->partition_format = old->whole.partition_format;
    note_begun(next, old);
    lineup_deal(next, job_spec_nodes(&self->spec));
    if (!regroup_into_parts(old, next, &self->writer, error))
        return false;
    uint64_t number = self->head.image.number;
    image_free(&self->head.image);
    self->head.image.number = number;
    return write_head(self, next, WRITER_RUNNING, error);
}

/* A state folder that has seen a higher number would take the image for a backup. */
static bool commit_one(struct seat *self, struct gathering *old, struct error *error)
{
    uint64_t number = self->head.image.number;
    image_free(&self->head.image);
    if (!regroup_into_one(old, &self->head.image, error))
        return false;
    self->head.image.number = number + 1;
    return write_head(self, NULL, WRITER_GONE, error);
}

static bool replace_parts(struct seat *self, struct error *error)
{
    bool stays_spread = job_spec_nodes(&self->spec) > 1;
    struct lineup next = stays_spread ? lineup_copy(&self->lineup) : (struct lineup){0};
    struct gathering old;
    bool is_done = gather(self, &old, true, error) && gathering_publish(&old, error) &&
                   (stays_spread ? commit_parts(self, &old, &next, error) : commit_one(self, &old, error));
    if (is_done)
        gathering_clear_away(&old);
    gathering_free(&old);
    struct lineup *unwanted = is_done ? &self->lineup : &next;
    lineup_free(unwanted);
    self->lineup = is_done ? next : self->lineup;
    return is_done;
}

enum seat_outcome seat_regroup(struct seat *self, struct error *error)
{
    if (!takes_any(self))
        lineup_amend(&self->lineup, &self->spec.sources);
    /* What would be refused is refused while the parts can still go on. */
    struct gathering trial;
    bool is_fit = gather(self, &trial, false, error);
    gathering_free(&trial);
    self->head.epoch++;
    self->lineup.is_regrouping |= is_fit;
    if (is_fit && write_head(self, &self->lineup, WRITER_RUNNING, error) && replace_parts(self, error))
        return self->lineup.generation != 0 ? SEAT_HELD : SEAT_ORDINARY;
    /* A successor may have cleared the old parts away meanwhile. */
    char *version = NULL;
    if (store_get_version(self->store, HEAD_PATH, NULL, &version, &(struct error){0}) && version != NULL &&
        strcmp(version, self->version) != 0)
        error->kind = ERROR_TRANSIENT;
    free(version);
    return SEAT_FAILED;
}
