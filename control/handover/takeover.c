#include "control/handover/takeover.h"

#include "control/handover/likeness.h"
#include "control/handover/probe.h"
#include "control/handover/succession.h"
#include "drivers/system/log.h"

#define MISSED_BEATS 2
#define LEEWAY_NS (500 * MILLISECOND)
/* Where only the head can show that a writer lives. */
#define BLIND_PATIENCE_MIN_NS (5 * SECOND)
#define LOOKS_PER_PATIENCE 4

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

static enum takeover_outcome stay_spooled(const struct takeover *self, struct error *error)
{
    struct cache *cache = &self->keeper->cache;
    cache->note.is_spooled = true;
    return !cache->is_cache || keeper_store_note(self->keeper, error) ? TAKEOVER_SPOOLED : TAKEOVER_FAILED;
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

/* Only a writer with a head clears probes away, so without one the probe's finding is the store's fault. */
static bool check_still_headless(const struct takeover *self, struct error *error)
{
    char *version = NULL;
    bool is_headless = store_get_version(self->keeper->tenure.store, HEAD_PATH, NULL, &version, error) &&
                       (version == NULL || tenure_yield(&self->keeper->tenure, error));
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
    return keeper_store_note(self->keeper, error) ? TAKEOVER_KEPT : TAKEOVER_FAILED;
}

static enum takeover_outcome follow_spooled(struct takeover *self, struct found_head *found,
                                            struct error *error)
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

/* TAKEOVER_KEPT once the writer seems to be gone. */
static enum takeover_outcome await_writer(struct takeover *self, const struct found_head *found,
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

static enum takeover_outcome take(struct takeover *self, struct found_head *found, struct error *error)
{
    struct keeper *keeper = self->keeper;
    bool was_own = cache_is_of(&keeper->cache, &found->head);
    if (!succession_take(keeper, found, self->request.is_whole, error))
        return TAKEOVER_FAILED;
    if (self->request.release != RELEASE_SPOOLED)
        return TAKEOVER_KEPT;
    return succession_end(keeper, was_own, error) ? stay_spooled(self, error) : TAKEOVER_FAILED;
}

/* To another writer. A folder that has lost its note is known only by its name. */
static bool has_moved(const struct takeover *self, const struct head *head)
{
    const struct cache *cache = &self->keeper->cache;
    bool is_here = cache->note.folder != 0 ? head->writer.folder == cache->note.folder
                                           : strcmp(head->writer.name, self->keeper->settings.name) == 0;
    return !is_here && !knows_writer(self, head) && !is_of_own_cluster(self, head) &&
           !cache_is_ahead_of(cache, head) && (!cache->has_begun || head->feed_id == cache->feed_id);
}

static enum takeover_outcome refuse_others(const struct takeover *self, const struct head *head,
                                           struct error *error)
{
    tenure_refuse(self->keeper->tenure.store, head, error);
    return TAKEOVER_OTHERS;
}

static enum takeover_outcome meet_writer(struct takeover *self, struct found_head *found, struct error *error)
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
                   (head->writer.folder == cache->note.folder && cache_is_ahead_of(cache, head));
    if (!is_mine && !likeness_check_sources(self->keeper, self->request.sources, &found->checkpoint, error))
        return TAKEOVER_FAILED;
    enum takeover_outcome outcome = check_store(self, true, error);
    if (outcome == TAKEOVER_KEPT && !is_mine && head->writer.state == WRITER_RUNNING)
        outcome = await_writer(self, found, error);
    return outcome == TAKEOVER_KEPT ? take(self, found, error) : outcome;
}

/* etcd was wiped or restored, or else the feed was canceled while this node was away. Only a node whose job
 * the cluster still has can get a new term. */
static bool needs_reconfirming(const struct takeover *self, const struct found_head *found)
{
    const struct keeper *keeper = self->keeper;
    bool is_in_doubt = found->version != NULL ? cache_is_ahead_of(&keeper->cache, &found->head)
                                              : keeper->cache.note.number != 0;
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

static enum takeover_outcome judge(struct takeover *self, struct found_head *found, struct error *error)
{
    const struct head *head = &found->head;
    bool has_head = found->version != NULL;
    self->has_met_feed |= has_head && self->request.aim <= AIM_RETURN;
    if (has_head && cache_is_of(&self->keeper->cache, head))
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
    if (!likeness_check_feed(self->keeper, head, error))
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
    struct found_head found = {0};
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
