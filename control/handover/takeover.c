#include "control/handover/takeover.h"

#include <inttypes.h>

#include "control/commit/names.h"
#include "control/handover/probe.h"
#include "control/handover/restore.h"
#include "dataplane/format/format.h"
#include "drivers/system/log.h"

#define MISSED_BEATS 2
#define LEEWAY_NS (500 * MILLISECOND)
/* Where only the head can show that a writer lives. */
#define BLIND_PATIENCE_MIN_NS (5 * SECOND)
#define LOOKS_PER_PATIENCE 4

/* The head, as one step has read it. */
struct finding {
    struct head head;
    char *version;
    struct checkpoint checkpoint;
};

static const char *sink_of(const struct takeover *self)
{
    return store_uri(self->keeper->tenure.store);
}

bool takeover_is_needed(const struct keeper *keeper, const struct takeover_request *request)
{
    const struct cache *cache = &keeper->cache;
    /* A crash may have left any part of the folder that the feed had here before it moved. */
    if (request->was_kept && !cache->is_of_another_sink)
        return true;
    if (keeper_is_apart(keeper))
        return cache->is_cache || request->aim == AIM_FORGET ||
               (!cache->is_damaged && request->release != RELEASE_SPOOLED);
    if (cache->is_of_another_sink || cache->is_cache)
        return !cache->is_of_another_sink;
    if (cache->is_damaged || request->release == RELEASE_SPOOLED)
        return false;
    return cache->commit == 0 ||
           (request->release_was_given && delivery_record_exists(keeper->settings.spool));
}

void takeover_init(struct takeover *self, struct keeper *keeper, struct takeover_request request)
{
    *self = (struct takeover){.keeper = keeper,
                              .request = request,
                              .is_store_fit = keeper_is_apart(keeper),
                              .has_met_feed = request.was_kept ||
                                              (keeper->cache.commit != 0 && request.aim <= AIM_RETURN)};
    keeper->tenure.head.writer.mandate = request.mandate;
}

void takeover_free(struct takeover *self)
{
    free(self->watched);
    self->watched = NULL;
    self->later_term = 0;
    self->needs_reconfirming = false;
}

static bool store_note(const struct takeover *self, struct error *error)
{
    struct keeper *keeper = self->keeper;
    struct cache_note *note = &keeper->cache.note;
    if (note->sink == NULL)
        note->sink = text_copy(sink_of(self));
    if (note->folder == 0)
        note->folder = keeper->settings.random_id() | 1;
    keeper->tenure.head.writer.folder = note->folder;
    return cache_note_store(note, keeper->settings.spool, error);
}

static enum takeover_outcome stay_spooled(const struct takeover *self, struct error *error)
{
    struct cache *cache = &self->keeper->cache;
    cache->note.is_spooled = true;
    return !cache->is_cache || store_note(self, error) ? TAKEOVER_SPOOLED : TAKEOVER_FAILED;
}

/* A new feed goes on as earlier releases did, unless it was told otherwise. */
static enum takeover_outcome do_without(const struct takeover *self, bool has_head, struct error *error)
{
    const struct keeper *keeper = self->keeper;
    int length = (int)strcspn(error->text, ";");
    if (has_head || self->request.release_was_given || keeper->cache.commit != 0) {
        error_set(error, ERROR_FATAL,
                  "%s cannot hold the feed, so it cannot be taken over there: %.*s; use a store with "
                  "conditional writes and allow s3:DeleteObject, or give --with release=spooled and the "
                  "feed's newest state folder",
                  sink_of(self), length, error->text);
        return TAKEOVER_FAILED;
    }
    log_warning(
        "%s%s cannot hold the feed: %.*s; so the feed has release=spooled, needs %s to last, and cannot "
        "be taken over",
        keeper->settings.label, sink_of(self), length, error->text, keeper->settings.spool.root);
    return stay_spooled(self, error);
}

/* Returns false. The next step finds the other's head. */
static bool yield_to_quicker(const struct takeover *self, struct error *error)
{
    return error_set(error, ERROR_TRANSIENT, "another writer has just written to %s", sink_of(self));
}

/* Only a writer with a head clears probes away, so without one the probe's finding is the store's fault. */
static bool check_still_headless(const struct takeover *self, struct error *error)
{
    char *version = NULL;
    bool is_headless = store_get_version(self->keeper->tenure.store, HEAD_PATH, NULL, &version, error) &&
                       (version == NULL || yield_to_quicker(self, error));
    free(version);
    return is_headless;
}

/* TAKEOVER_KEPT if it is fit. */
static enum takeover_outcome check_store(struct takeover *self, bool has_head, struct error *error)
{
    struct keeper *keeper = self->keeper;
    enum fitness fitness = self->is_store_fit
                               ? FITNESS_FIT
                               : probe_store(keeper->tenure.store, keeper->settings.random_id(), error);
    self->is_store_fit = fitness == FITNESS_FIT;
    if (fitness == FITNESS_LACKING && !has_head && !self->request.release_was_given &&
        !check_still_headless(self, error))
        return TAKEOVER_FAILED;
    if (fitness == FITNESS_LACKING ||
        (fitness == FITNESS_NO_WRITES && self->request.may_be_managed && !has_head))
        return do_without(self, has_head, error);
    return self->is_store_fit ? TAKEOVER_KEPT : TAKEOVER_FAILED;
}

/* The first save makes the head, so that a feed that never starts leaves nothing behind. */
static enum takeover_outcome begin_keeping(struct takeover *self, struct error *error)
{
    struct cache *cache = &self->keeper->cache;
    if (self->request.aim == AIM_DROP)
        return TAKEOVER_SPOOLED;
    if (self->request.release == RELEASE_SPOOLED)
        return stay_spooled(self, error);
    if (keeper_is_apart(self->keeper) && self->request.was_kept && cache->commit == 0) {
        error_set(
            error, ERROR_FATAL,
            "etcd has lost the feed's state, and this node has no copy; restore etcd and resume the feed, "
            "or cancel it and create it anew");
        return TAKEOVER_FAILED;
    }
    enum takeover_outcome outcome = check_store(self, false, error);
    if (outcome != TAKEOVER_KEPT)
        return outcome;
    cache->note.is_spooled = false;
    return store_note(self, error) ? TAKEOVER_KEPT : TAKEOVER_FAILED;
}

static enum takeover_outcome follow_spooled(struct takeover *self, struct finding *found, struct error *error)
{
    struct keeper *keeper = self->keeper;
    if (keeper->cache.commit == 0 && self->request.aim == AIM_DROP)
        return TAKEOVER_SPOOLED;
    if (keeper->cache.commit == 0 || !cache_note_has(&keeper->cache.note, found->head.image.token)) {
        error_set(
            error, ERROR_FATAL,
            "the feed in %s has release=spooled, so its state is only in %s; give that folder, or start "
            "a new feed on an empty prefix",
            sink_of(self), found->head.writer.name);
        return TAKEOVER_FAILED;
    }
    if (!self->request.release_was_given)
        return stay_spooled(self, error);
    keeper->cache.note.token = found->head.image.token;
    tenure_follow(&keeper->tenure, &found->head, text_copy(found->version));
    return begin_keeping(self, error);
}

static bool is_own(const struct takeover *self, const struct head *head)
{
    const struct cache_note *note = &self->keeper->cache.note;
    return head->writer.folder == note->folder && cache_note_has(note, head->image.token);
}

/* Of the folder's own, which may not have the head's image any more. */
static bool knows_writer(const struct takeover *self, const struct head *head)
{
    return head->writer.id == self->own_writer || head->writer.id == self->keeper->tenure.head.writer.id;
}

static bool is_of_own_cluster(const struct takeover *self, const struct head *head)
{
    return self->request.mandate.cluster != 0 &&
           head->writer.mandate.cluster == self->request.mandate.cluster;
}

static bool has_gone_back(const struct takeover *self, const struct head *head)
{
    const struct cache *cache = &self->keeper->cache;
    return cache->commit != 0 && cache->feed_id == head->feed_id && head->image.number < cache->note.number;
}

static bool check_feed(const struct takeover *self, const struct head *head, struct error *error)
{
    const struct keeper *keeper = self->keeper;
    if (strcmp(head->sink, sink_of(self)) != 0)
        return error_set(
            error, ERROR_FATAL,
            "%s is a copy of the feed in %s; give that sink, or start a new feed on an empty prefix",
            sink_of(self), head->sink);
    if (head->lineup.length > 0)
        return error_set(
            error, ERROR_FATAL,
            "the feed in %s is spread over nodes; take it over with `tidemark feed create` and --with "
            "nodes=2 or more, which `feed alter` can then make 1",
            sink_of(self));
    return !keeper->cache.has_begun || keeper->cache.feed_id == head->feed_id ||
           error_set(error, ERROR_FATAL,
                     "%s belongs to another feed than the one in %s; give an empty state folder to take that "
                     "feed over, or choose another prefix",
                     sink_of(self), keeper->settings.spool.root);
}

static bool refuse_source(const struct takeover *self, const char *name, const char *fault,
                          struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "the feed in %s %s %s; to take it over, give the sources that it has, and change them "
                     "afterwards",
                     sink_of(self), fault, name[0] != '\0' ? name : "without a name");
}

static bool check_sources(const struct takeover *self, const struct checkpoint *checkpoint,
                          struct error *error)
{
    const struct text_list *given = self->request.sources;
    if (given == NULL || checkpoint->start == 0)
        return true;
    struct text_list stored = {0};
    bool is_same = true;
    VECTOR_EACH (source, checkpoint->sources) {
        text_list_add(&stored, source->name);
        is_same = is_same && (!source->begun || source->dropped || text_list_has(given, source->name) ||
                              refuse_source(self, source->name, "also has a source", error));
    }
    VECTOR_EACH (name, *given)
        is_same =
            is_same && (text_list_has(&stored, *name) || refuse_source(self, *name, "has no source", error));
    text_list_free(&stored);
    return is_same;
}

/* TAKEOVER_KEPT once the writer seems to be gone. */
static enum takeover_outcome await_writer(struct takeover *self, const struct finding *found,
                                          struct error *error)
{
    const struct head_writer *writer = &found->head.writer;
    struct reader_check *readers = self->request.readers;
    int64_t now_ns = self->keeper->settings.steady_ns();
    bool has_written = self->watched != NULL && strcmp(self->watched, found->version) != 0;
    if (self->watched == NULL || has_written) {
        free(self->watched);
        self->watched = text_copy(found->version);
        self->watched_ns = now_ns;
    }
    int64_t patience_ns = GREATER(MISSED_BEATS * writer->beat_ns + LEEWAY_NS,
                                  readers != NULL && readers->covers_all ? 0 : BLIND_PATIENCE_MIN_NS);
    int64_t left_ns = self->watched_ns + patience_ns - now_ns;
    char *reader = NULL;
    if (left_ns <= 0 && (readers == NULL || !readers->finds_reader(readers, &found->checkpoint,
                                                                   self->keeper->user.must_stop, &reader)))
        return TAKEOVER_KEPT;
    self->pause_ns = LESSER(patience_ns / LOOKS_PER_PATIENCE, left_ns > 0 ? left_ns : NEVER);
    bool gives_up = self->request.aim == AIM_DROP && (has_written || reader != NULL);
    error_set(error, gives_up ? ERROR_FATAL : ERROR_TRANSIENT, "%s has the feed in %s%s%s; %s", writer->name,
              sink_of(self), reader != NULL ? ", and " : "", reader != NULL ? reader : "",
              gives_up ? "stop that writer, and run this again"
                       : "waiting to take it over once that one is gone");
    free(reader);
    return gives_up ? TAKEOVER_OTHERS : TAKEOVER_WAITS;
}

static bool write_head(struct takeover *self, struct image *image, enum writer_state state,
                       struct error *error)
{
    struct tenure *tenure = &self->keeper->tenure;
    bool is_written = tenure_write(tenure, image, state, error) == TENURE_WRITTEN;
    if (!is_written && tenure->is_lost)
        yield_to_quicker(self, error);
    return is_written;
}

/* The second write shows that no later writer has removed objects meanwhile. */
static bool fill_folder(struct takeover *self, uint64_t commit, struct error *error)
{
    struct keeper *keeper = self->keeper;
    struct cache_note *note = &keeper->cache.note;
    *note = (struct cache_note){.sink = note->sink};
    keeper->cache.commit = 0;
    keeper->cache.is_cache = true;
    if (!store_note(self, error) || !write_head(self, NULL, WRITER_RUNNING, error))
        return false;
    if (!restore_folder(keeper, error)) {
        error->kind = keeper->tenure.is_lost ? ERROR_TRANSIENT : error->kind;
        return false;
    }
    keeper->cache.commit = commit;
    keeper->cache.feed_id = keeper->tenure.head.feed_id;
    return write_head(self, NULL, WRITER_RUNNING, error);
}

static bool can_go_on(const struct takeover *self, const struct finding *found)
{
    const struct keeper *keeper = self->keeper;
    struct spool spool = keeper->settings.spool;
    return is_own(self, &found->head) && keeper->cache.commit >= found->checkpoint.commit &&
           cache_is_whole(spool) && (self->request.is_whole == NULL || self->request.is_whole(spool));
}

/* After a crash the note is one image behind. But files are recorded only once the head has had them. */
static bool has_delivered_more(const struct takeover *self, const struct finding *found)
{
    struct delivery_record record;
    bool has_more = delivery_record_load(&record, self->keeper->settings.spool, &(struct error){0}) &&
                    !keeper_is_apart(self->keeper) && record.delivered[0] != '\0' &&
                    !format_of(&found->checkpoint.format)->makes_tables &&
                    !file_name_is_known(&found->checkpoint, record.delivered);
    delivery_record_free(&record);
    return has_more;
}

/* Only the folder knows of the rows that the sink has lost, so it stays, and its feed gets a gap. */
static bool note_older(struct takeover *self, struct error *error)
{
    struct delivery_record record;
    bool is_loaded = delivery_record_load(&record, self->keeper->settings.spool, error);
    if (is_loaded)
        keeper_refuse_older(self->keeper, record.delivered, &(struct error){0});
    delivery_record_free(&record);
    return is_loaded;
}

/* The head is left with a token that only this folder has. */
static enum takeover_outcome end_keeping(struct takeover *self, struct error *error)
{
    struct keeper *keeper = self->keeper;
    struct cache_note *note = &keeper->cache.note;
    note->next_token = keeper->settings.random_id() | 1;
    struct image image = {.number = note->number + 1, .token = note->next_token};
    if (!objects_survey(&keeper->objects, error) || !store_note(self, error) ||
        !write_head(self, &image, WRITER_SPOOLED, error))
        return TAKEOVER_FAILED;
    objects_prune(&keeper->objects, &keeper->tenure.head.image);
    return stay_spooled(self, error);
}

/* The feed goes on without a fence, so an earlier writer is shut out now. A sink may refuse that if there has
 * been no other. */
static bool fence_for_good(const struct takeover *self, bool was_own, struct error *error)
{
    const struct keeper *keeper = self->keeper;
    const struct head_place *apart = &keeper->settings.apart;
    return !keeper_is_apart(keeper) ||
           apart->reach(keeper->settings.uri, apart->fence_name, keeper->user.must_stop, error) ||
           (was_own && error->kind != ERROR_TRANSIENT);
}

static enum takeover_outcome take(struct takeover *self, struct finding *found, struct error *error)
{
    struct keeper *keeper = self->keeper;
    struct tenure *tenure = &keeper->tenure;
    bool was_own = is_own(self, &found->head);
    bool is_older = has_gone_back(self, &found->head) || (was_own && has_delivered_more(self, found));
    bool keeps_folder = is_older || can_go_on(self, found);
    /* Where only the head has gone back, and nobody has acted on it, the folder mends it. */
    bool is_loss =
        is_older && !(keeper_is_apart(keeper) && found->head.writer.folder == keeper->cache.note.folder);
    tenure_follow(tenure, &found->head, text_copy(found->version));
    tenure->head.writer.folder = keeper->cache.note.folder;
    if ((is_loss && !note_older(self, error)) ||
        !(keeps_folder ? write_head(self, NULL, WRITER_RUNNING, error)
                       : fill_folder(self, found->checkpoint.commit, error)))
        return TAKEOVER_FAILED;
    if (!is_older) {
        keeper->can_mend_folder = keeps_folder || !cache_has_own_loss(keeper->settings.spool);
        keeper->cache.note.number = tenure->head.image.number;
        keeper->cache.note.token = tenure->head.image.token;
        objects_know(&keeper->objects, &tenure->head.image);
    }
    if (!keeps_folder && !store_note(self, error))
        return TAKEOVER_FAILED;
    if (!keeps_folder && was_own)
        log_info("%sthe state in %s was not whole, and is taken from the sink again", keeper->settings.label,
                 keeper->settings.spool.root);
    else if (!keeps_folder)
        log_info("%stook the feed over from %s, under the epoch %" PRIu64, keeper->settings.label,
                 found->head.writer.name, tenure->head.epoch);
    if (self->request.release != RELEASE_SPOOLED)
        return TAKEOVER_KEPT;
    return fence_for_good(self, was_own, error) ? end_keeping(self, error) : TAKEOVER_FAILED;
}

/* To another writer. A folder that has lost its note is known only by its name. */
static bool has_moved(const struct takeover *self, const struct head *head)
{
    const struct cache *cache = &self->keeper->cache;
    bool is_here = cache->note.folder != 0 ? head->writer.folder == cache->note.folder
                                           : strcmp(head->writer.name, self->keeper->settings.name) == 0;
    return !is_here && !knows_writer(self, head) && !is_of_own_cluster(self, head) &&
           !has_gone_back(self, head) && (!cache->has_begun || head->feed_id == cache->feed_id);
}

static enum takeover_outcome refuse_others(const struct takeover *self, const struct head *head,
                                           struct error *error)
{
    tenure_refuse(self->keeper->tenure.store, head, error);
    return TAKEOVER_OTHERS;
}

static enum takeover_outcome meet_writer(struct takeover *self, struct finding *found, struct error *error)
{
    const struct head *head = &found->head;
    if (!checkpoint_decode(&found->checkpoint, buffer_slice(&head->image.checkpoint), error)) {
        error_set(error, ERROR_FATAL, "the checkpoint in %s/" HEAD_PATH " %s", sink_of(self), error->text);
        return TAKEOVER_FAILED;
    }
    const struct cache *cache = &self->keeper->cache;
    bool is_cache = cache->is_cache || (self->request.was_kept && !cache->note.is_spooled);
    if (!is_cache && cache->has_begun && cache->commit > found->checkpoint.commit) {
        error_set(error, ERROR_FATAL, "%s/" HEAD_PATH " is older than the feed in %s; remove that object",
                  sink_of(self), self->keeper->settings.spool.root);
        return TAKEOVER_FAILED;
    }
    /* A cluster knows the sources better than the head does, as they may have been altered since. */
    bool is_mine = knows_writer(self, head) || is_of_own_cluster(self, head) ||
                   (head->writer.folder == self->keeper->cache.note.folder && has_gone_back(self, head));
    if (!is_mine && !check_sources(self, &found->checkpoint, error))
        return TAKEOVER_FAILED;
    enum takeover_outcome outcome = check_store(self, true, error);
    if (outcome == TAKEOVER_KEPT && !is_mine && head->writer.state == WRITER_RUNNING)
        outcome = await_writer(self, found, error);
    return outcome == TAKEOVER_KEPT ? take(self, found, error) : outcome;
}

/* etcd was wiped or restored, or else the feed was canceled while this node was away. Only a node whose job
 * the cluster still has can get a new term. */
static bool needs_reconfirming(const struct takeover *self, const struct finding *found)
{
    const struct keeper *keeper = self->keeper;
    bool is_in_doubt =
        found->version != NULL ? has_gone_back(self, &found->head) : keeper->cache.note.number != 0;
    return keeper_is_apart(keeper) && is_in_doubt && !self->request.is_reconfirmed &&
           self->request.mandate.term != 0;
}

static enum takeover_outcome ask_for_new_term(struct takeover *self, struct error *error)
{
    self->needs_reconfirming = true;
    self->later_term = self->request.mandate.term;
    error_set(error, ERROR_FATAL, "the feed's state in etcd was removed, or has gone back");
    return TAKEOVER_OTHERS;
}

/* A node that cannot reach the sink must not take the feed from one that can. */
static bool reach_sink(struct takeover *self, struct error *error)
{
    const struct keeper *keeper = self->keeper;
    return !keeper_is_apart(keeper) || self->request.aim != AIM_RUN ||
           self->request.release == RELEASE_SPOOLED ||
           keeper->settings.apart.reach(keeper->settings.uri, NULL, keeper->user.must_stop, error);
}

static enum takeover_outcome judge(struct takeover *self, struct finding *found, struct error *error)
{
    const struct head *head = &found->head;
    bool has_head = found->version != NULL;
    self->has_met_feed |= has_head && self->request.aim <= AIM_RETURN;
    if (has_head && is_own(self, head))
        self->own_writer = head->writer.id;
    if (has_head && is_of_own_cluster(self, head) && head->writer.mandate.term > self->request.mandate.term) {
        self->later_term = head->writer.mandate.term;
        return refuse_others(self, head, error);
    }
    if (has_head && (self->request.aim == AIM_ASK || self->request.aim == AIM_RETURN) &&
        has_moved(self, head))
        return refuse_others(self, head, error);
    if (self->request.aim == AIM_ASK)
        return TAKEOVER_KEPT;
    if (needs_reconfirming(self, found))
        return ask_for_new_term(self, error);
    if (!reach_sink(self, error))
        return TAKEOVER_FAILED;
    if (!has_head)
        return begin_keeping(self, error);
    if (!check_feed(self, head, error))
        return TAKEOVER_FAILED;
    return (head->writer.state == WRITER_SPOOLED ? follow_spooled : meet_writer)(self, found, error);
}

/* The head goes first, so that no writer goes on from objects that are gone. */
static bool forget(const struct takeover *self, struct error *error)
{
    struct objects *objects = &self->keeper->objects;
    if (!store_remove(objects->store, HEAD_PATH, error) || !objects_survey(objects, error))
        return false;
    objects_prune(objects, &(struct image){0});
    return objects->stored.count == 0 ||
           error_set(error, ERROR_TRANSIENT, "cannot remove %s yet", sink_of(self));
}

enum takeover_outcome takeover_step(struct takeover *self, struct error *error)
{
    if (self->request.aim == AIM_FORGET)
        return self->outcome = forget(self, error) ? TAKEOVER_SPOOLED : TAKEOVER_FAILED;
    struct finding found = {0};
    checkpoint_init(&found.checkpoint);
    if (head_read(&found.head, &found.version, self->keeper->tenure.store, error))
        self->outcome = judge(self, &found, error);
    else if (error->kind != ERROR_TRANSIENT && found.version == NULL && self->request.may_be_managed)
        self->outcome = do_without(self, false, error);
    else
        self->outcome = TAKEOVER_FAILED;
    checkpoint_free(&found.checkpoint);
    head_free(&found.head);
    free(found.version);
    return self->outcome;
}
