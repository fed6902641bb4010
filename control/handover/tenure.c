#include "control/handover/tenure.h"

#include <inttypes.h>

/* Each further try follows a write of this tenure's own, whose answer was lost. */
#define TRIES_MAX 3

static bool refuse_changed(const struct tenure *self, struct error *error)
{
    return error_set(error, ERROR_TRANSIENT, "%s/" HEAD_PATH " has changed since it was written",
                     store_uri(self->store));
}

static bool check_held(struct store_guard *guard, struct error *error)
{
    struct tenure *self = (struct tenure *)guard;
    char *version = NULL;
    pthread_mutex_lock(&self->lock);
    bool is_read = store_get_version(self->store, HEAD_PATH, NULL, &version, error);
    bool is_held = is_read && version != NULL && self->version != NULL && strcmp(version, self->version) == 0;
    self->is_in_doubt |= is_read && !is_held;
    pthread_mutex_unlock(&self->lock);
    free(version);
    return is_read && (is_held || refuse_changed(self, error));
}

void tenure_init(struct tenure *self, struct store *store, struct head_writer writer,
                 int64_t (*steady_ns)(void))
{
    *self = (struct tenure){.guard = {check_held},
                            .store = store,
                            .steady_ns = steady_ns,
                            .tried_ns = NEVER,
                            .head = {.sink = text_copy(store_uri(store)), .epoch = 1, .writer = writer}};
    pthread_mutex_init(&self->lock, NULL);
}

void tenure_free(struct tenure *self)
{
    pthread_mutex_destroy(&self->lock);
    store_close(self->store);
    head_free(&self->head);
    free(self->version);
}

static void set_version(struct tenure *self, char *version)
{
    free(self->version);
    self->version = version;
}

static void follow(struct tenure *self, struct head *found, char *version)
{
    image_free(&self->head.image);
    self->head.image = found->image;
    found->image = (struct image){0};
    self->head.feed_id = found->feed_id;
    self->head.epoch = GREATER(self->head.epoch, found->epoch + (found->writer.id != self->head.writer.id));
    set_version(self, version);
    self->is_lost = false;
    self->is_in_doubt = true;
    self->tried_ns = NEVER;
}

void tenure_follow(struct tenure *self, struct head *found, char *version)
{
    pthread_mutex_lock(&self->lock);
    follow(self, found, version);
    pthread_mutex_unlock(&self->lock);
}

bool tenure_refuse(const struct store *store, const struct head *found, struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "the feed in %s was taken over by %s, under the epoch %" PRIu64
                     "; leave it to that writer, or start it here again to stand by for it",
                     store_uri(store), found->writer.name, found->epoch);
}

bool tenure_yield(const struct tenure *self, struct error *error)
{
    return error_set(error, ERROR_TRANSIENT, "another writer has just written to %s", store_uri(self->store));
}

/* Returns whether the store has answered. */
static bool try_write(struct tenure *self, const struct image *image, enum writer_state state,
                      bool *is_refused, struct error *error)
{
    self->head.turn++;
    struct head next = self->head;
    next.image = image != NULL ? *image : next.image;
    next.writer.state = state;
    struct buffer file = head_encode(&next);
    bool has_answered =
        store_swap(self->store, HEAD_PATH, buffer_slice(&file), &self->version, is_refused, error);
    buffer_free(&file);
    return has_answered;
}

/* TENURE_WRITTEN means that the head is this tenure's own, and worth another try. */
static enum tenure_outcome judge(struct tenure *self, const struct head *found, const char *version)
{
    const struct head *own = &self->head;
    if (version == NULL)
        return TENURE_DELETED;
    if (found->writer.id == own->writer.id)
        return found->image.number >= own->image.number ? TENURE_WRITTEN : TENURE_WENT_BACK;
    bool is_earlier = self->tried_ns != NEVER && found->feed_id == own->feed_id && found->epoch < own->epoch;
    return is_earlier ? TENURE_WENT_BACK : TENURE_FAILED;
}

/* Only the thread that writes images may replace the head's. */
static enum tenure_outcome explain_refusal(struct tenure *self, bool may_adopt, struct error *error)
{
    struct head found = {0};
    char *version = NULL;
    bool is_read = head_read(&found, &version, self->store, error);
    enum tenure_outcome outcome = is_read ? judge(self, &found, version) : TENURE_FAILED;
    if (is_read && outcome == TENURE_FAILED) {
        self->is_lost = true;
        tenure_refuse(self->store, &found, error);
        self->loss = *error;
    } else if (is_read) {
        refuse_changed(self, error);
    }
    if (outcome == TENURE_WRITTEN || (outcome == TENURE_DELETED && may_adopt))
        set_version(self, version);
    else if (outcome == TENURE_WENT_BACK && may_adopt)
        follow(self, &found, version);
    else
        free(version);
    if (self->version == NULL)
        self->tried_ns = NEVER;
    head_free(&found);
    return outcome;
}

static enum tenure_outcome write_head(struct tenure *self, struct image *image, enum writer_state state,
                                      bool may_adopt, struct error *error)
{
    int64_t began_ns = self->steady_ns();
    self->is_in_doubt = true;
    if (self->tried_ns != NEVER)
        self->tried_ns = began_ns;
    bool is_refused = true;
    for (unsigned tries = 0; is_refused; tries++) {
        if (tries == TRIES_MAX || !try_write(self, image, state, &is_refused, error))
            return TENURE_FAILED;
        enum tenure_outcome outcome = is_refused ? explain_refusal(self, may_adopt, error) : TENURE_WRITTEN;
        if (outcome != TENURE_WRITTEN)
            return outcome;
    }
    if (image != NULL) {
        image_free(&self->head.image);
        self->head.image = *image;
        *image = (struct image){0};
    }
    self->is_in_doubt = false;
    self->is_lost = false;
    self->has_held = true;
    self->written_ns = began_ns;
    self->tried_ns = state == WRITER_RUNNING ? began_ns : NEVER;
    return TENURE_WRITTEN;
}

enum tenure_outcome tenure_write(struct tenure *self, struct image *image, enum writer_state state,
                                 struct error *error)
{
    pthread_mutex_lock(&self->lock);
    enum tenure_outcome outcome = write_head(self, image, state, true, error);
    pthread_mutex_unlock(&self->lock);
    return outcome;
}

int64_t tenure_beat_due(const struct tenure *self)
{
    int64_t tried_ns = self->tried_ns;
    return tried_ns != NEVER && !self->has_no_beats ? tried_ns + self->head.writer.beat_ns : NEVER;
}

bool tenure_beat(struct tenure *self, struct error *error)
{
    if (self->steady_ns() < tenure_beat_due(self) || pthread_mutex_trylock(&self->lock) != 0)
        return true;
    bool was_lost = self->is_lost;
    if (!was_lost && self->steady_ns() >= tenure_beat_due(self)) {
        write_head(self, NULL, WRITER_RUNNING, false, error);
        /* A store that does not answer must not get all of the thread's time. */
        self->tried_ns = self->steady_ns();
    }
    bool is_newly_lost = !was_lost && self->is_lost;
    pthread_mutex_unlock(&self->lock);
    return !is_newly_lost;
}

bool tenure_is_sure(struct tenure *self)
{
    pthread_mutex_lock(&self->lock);
    bool is_sure = self->version != NULL && !self->is_in_doubt;
    pthread_mutex_unlock(&self->lock);
    return is_sure;
}
