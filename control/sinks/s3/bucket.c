/* A prefix of a bucket as a destination. One feed owns it, and says so in a small object. */
#include <inttypes.h>

#include "control/sinks/s3/nesting.h"
#include "control/sinks/s3/uploads.h"
#include "control/sinks/sink.h"
#include "control/spool/loss.h"

#define FIRST_DIGIT "2" /* of every published path */

struct bucket {
    struct destination destination;
    struct destination_host *delivery;
    struct s3_settings settings;
    struct s3_client *clients[UPLOAD_LANES];
    bool has_sent; /* since it connected */
    bool is_claimed;
};

static char *owner_text(const struct bucket *self)
{
    return text_format("{\"feed\":\"%016" PRIx64 "\"}\n", self->delivery->feed_id);
}

static bool check_owner(struct bucket *self, struct error *error)
{
    struct buffer stored = {0};
    char *own = owner_text(self);
    bool is_read = s3_get(self->clients[0], OWNER_PATH, &stored, error);
    self->is_claimed = strcmp(buffer_text(&stored), own) == 0;
    bool is_foreign = stored.length > 0 && !self->is_claimed;
    free(own);
    buffer_free(&stored);
    return is_read &&
           (!is_foreign ||
            error_set(
                error, ERROR_FATAL,
                "%s belongs to another feed, whose state is not in %s; give that feed's state, or choose "
                "another prefix, or empty this one of its files and of " OWNER_PATH,
                self->settings.name, self->delivery->spool.root));
}

/* Only the oldest spooled file can be there without being recorded, unless an earlier writer is still at the
 * files that it has handed over. A part answers only for its own. */
static bool is_unexpected(const struct bucket *self, const struct spooled_files *files, const char *path)
{
    const struct spooled_file *spooled = spooled_files_find(files, path);
    uint32_t node = self->delivery->record.node;
    return is_published_path(path) && (node == 0 || file_name_node(path) == node) &&
           (spooled == NULL || (spooled != files->items && self->delivery->guard == NULL));
}

/* A rescan goes on after it only in a prefix that is known to be this feed's. */
static bool refuse_ahead(struct bucket *self, const char *newest, struct error *error)
{
    const struct destination_host *delivery = self->delivery;
    if (!delivery->is_new && !check_owner(self, error))
        return false;
    error_set(error, ERROR_FATAL,
              "%s holds %s, which the state in %s has not delivered, so that state is lost or an old copy",
              self->settings.name, newest, delivery->spool.root);
    if (self->is_claimed || (delivery->record.delivered[0] != '\0' &&
                             strcmp(delivery->record.place, self->settings.endpoint) == 0))
        return spool_loss_store(delivery->spool, newest, error);
    return error_set(error, ERROR_FATAL, "%s; give the current one, or start a new feed on an empty prefix",
                     error->text);
}

/* Other objects, or a versioned bucket's marks of deleted ones, can fill any number of pages. */
static bool check_nothing_ahead(struct bucket *self, const struct spooled_files *files, struct error *error)
{
    char *page = NULL;
    char *newest = NULL;
    bool is_fit = true;
    do {
        struct text_list paths = {0};
        is_fit =
            s3_list(self->clients[0], FIRST_DIGIT, self->delivery->record.delivered, &page, &paths, error);
        VECTOR_EACH (path, paths)
            if (is_unexpected(self, files, *path) && (newest == NULL || strcmp(*path, newest) > 0)) {
                free(newest);
                newest = text_copy(*path);
            }
        text_list_free(&paths);
    } while (is_fit && page != NULL && !*self->delivery->must_stop &&
             (newest == NULL || !self->delivery->is_new));
    if (is_fit && newest != NULL && (page == NULL || self->delivery->is_new))
        is_fit = refuse_ahead(self, newest, error);
    else if (is_fit && page != NULL)
        is_fit = error_set(error, ERROR_TRANSIENT, "the delivery has stopped");
    free(newest);
    free(page);
    return is_fit;
}

static bool connect_to_bucket(struct destination *destination, const struct spooled_files *files,
                              struct error *error)
{
    struct bucket *self = (struct bucket *)destination;
    struct delivery_record *record = &self->delivery->record;
    for (size_t index = 0; index < UPLOAD_LANES; index++) {
        self->clients[index] = s3_client_create(&self->settings, self->delivery->must_stop);
        s3_client_set_pulse(self->clients[index], self->delivery->pulse);
    }
    self->has_sent = false;
    if (!check_nothing_ahead(self, files, error) || !check_owner(self, error))
        return false;
    /* A reader may have deleted the owner's object with the rest, so it is needed only at a new address. */
    if (!self->is_claimed && record->delivered[0] != '\0' &&
        strcmp(record->place, self->settings.endpoint) != 0)
        return error_set(error, ERROR_FATAL,
                         "the feed has delivered to %s at %s, and at %s that has no " OWNER_PATH
                         "; give the same endpoint, or copy the prefix there whole",
                         self->settings.name, record->place, self->settings.endpoint);
    free(record->place);
    record->place = text_copy(self->settings.endpoint);
    return true;
}

/* Only with the first file, so that a feed that never starts leaves nothing behind. */
static bool claim(struct bucket *self, struct error *error)
{
    if (self->is_claimed || self->delivery->record.delivered[0] != '\0')
        return true;
    char *own = owner_text(self);
    bool is_claimed = s3_put_new(self->clients[0], OWNER_PATH, slice_of(own, strlen(own)), error) &&
                      check_owner(self, error);
    free(own);
    return is_claimed;
}

static bool send_to_bucket(struct destination *destination, const struct spooled_files *files,
                           struct error *error)
{
    struct bucket *self = (struct bucket *)destination;
    bool follows_a_stop = !self->has_sent && !self->delivery->is_new;
    self->has_sent = true;
    return claim(self, error) && (upload_files(self->delivery, self->clients, files, follows_a_stop) ||
                                  error_set(error, ERROR_TRANSIENT, "the delivery has stopped"));
}

static void disconnect(struct destination *destination)
{
    struct bucket *self = (struct bucket *)destination;
    for (size_t index = 0; index < UPLOAD_LANES; index++) {
        s3_client_destroy(self->clients[index]);
        self->clients[index] = NULL;
    }
}

static void destroy(struct destination *destination)
{
    s3_settings_free(&((struct bucket *)destination)->settings);
    free(destination);
}

static struct destination *open_bucket(struct destination_host *delivery,
                                       const struct destination_settings *settings, struct error *error)
{
    struct bucket *self = NEW(struct bucket);
    self->delivery = delivery;
    if (!s3_settings_read(&self->settings, settings->uri, error)) {
        destroy(&self->destination);
        return NULL;
    }
    self->destination = (struct destination){self->settings.name, connect_to_bucket, send_to_bucket,
                                             disconnect,          destroy,           NULL};
    return &self->destination;
}

static bool check_uri(const struct remote_uri *uri, struct error *error)
{
    return (uri->authority[0] != '\0' && strpbrk(uri->authority, "@:") == NULL) ||
           error_set(error, ERROR_USAGE,
                     "an S3 sink is s3://BUCKET[/PREFIX][?endpoint=URL]; credentials come from the AWS "
                     "variables or files");
}

const struct sink_kind s3_sink = {
    .scheme = "s3",
    .name = "S3",
    .article = "an",
    .form = "s3://BUCKET/PREFIX",
    .place = "a bucket",
    .the_place = "the bucket",
    .owner = "a bucket's",
    .has_spool = true,
    .takes_tables = true,
    .exclusive_part = "prefix",
    .check_uri = check_uri,
    .overlap = prefixes_overlap,
    .check_apart = prefix_check_apart,
    .open = open_bucket,
    .open_store = store_open,
};
