#include "tests/simulation/bucket.h"

struct bucket_client {
    struct destination destination;
    struct destination_host *host;
};

static struct bucket *served;

void bucket_serve(struct bucket *bucket)
{
    served = bucket;
    object_store_serve(&bucket->store);
}

bool bucket_is_complete(const struct bucket *self)
{
    return self->store.seen.count > 0 ||
           GREATER(self->files_taken, self->files_excused) == self->store.checker->files.count;
}

static void put(struct bucket *self, const char *name, struct slice contents)
{
    const struct checker *checker = self->store.checker;
    size_t index = checker->files.count;
    while (index > 0 && strcmp(checker->files.items[index - 1].path + strlen(SINK_ROOT "/"), name) != 0)
        index--;
    NARRATE("delivered %s", name);
    REQUIRE(index > 0 &&
                checker->files.items[index - 1].hash == bytes_hash(contents.data, contents.length, 0),
            "guarantee 4: %s is delivered, but was not published like that", name);
    REQUIRE(index <= GREATER(self->files_taken, self->files_excused) + 1,
            "guarantee 4: %s is delivered before %s", name, checker->files.items[self->files_taken].path);
    world.tallies[index > self->files_taken ? SEEN_DELIVERIES : SEEN_REPEATED_DELIVERIES]++;
    self->files_taken = GREATER(self->files_taken, index);
}

/* The request may be lost, or its answer. */
static bool send_file(const struct bucket_client *self, const struct spooled_file *file, struct error *error)
{
    struct buffer contents = {0};
    bool is_kept = self->host->guard != NULL;
    bool has_arrived = spool_folder_read(self->host->spool, file, 0, file->bytes, &contents, error) &&
                       (is_kept ? object_store_put(file->path, buffer_slice(&contents), error)
                                : object_store_answers(error));
    if (has_arrived && !is_kept)
        put(served, file->path, buffer_slice(&contents));
    buffer_free(&contents);
    return has_arrived && (is_kept || object_store_answers(error));
}

static bool send_files(struct destination *destination, const struct spooled_files *files,
                       struct error *error)
{
    struct bucket_client *self = (struct bucket_client *)destination;
    const struct spooled_file *unconfirmed = files->items;
    VECTOR_EACH (file, *files) {
        if (!send_file(self, file, error))
            return false;
        if (file + 1 < files->items + files->count && !is_resolved_file(file) && one_in(2))
            continue;
        if (!self->host->confirm(self->host, unconfirmed, (size_t)(file + 1 - unconfirmed), error))
            return false;
        unconfirmed = file + 1;
    }
    return true;
}

static bool connect_client(struct destination *destination, const struct spooled_files *files,
                           struct error *error)
{
    (void)destination, (void)files;
    return object_store_answers(error);
}

static void disconnect(struct destination *destination)
{
    (void)destination;
}

static void destroy(struct destination *destination)
{
    free(destination);
}

static bool check_uri(const struct remote_uri *uri, struct error *error)
{
    (void)uri, (void)error;
    return true;
}

static struct destination *open_client(struct destination_host *host,
                                       const struct destination_settings *settings, struct error *error)
{
    (void)settings, (void)error;
    struct bucket_client *self = NEW(struct bucket_client);
    *self = (struct bucket_client){{BUCKET_URI, connect_client, send_files, disconnect, destroy, NULL}, host};
    return &self->destination;
}

const struct sink_kind bucket_sink = {
    .scheme = "sim", .has_spool = true, .check_uri = check_uri, .open = open_client};

const struct sink_kind keeping_bucket_sink = {.scheme = "sim",
                                              .has_spool = true,
                                              .check_uri = check_uri,
                                              .open = open_client,
                                              .open_store = object_store_open};

/* In place of the product's table, so that a job's stored record can name the bucket. */
const struct sink_kind *const sink_table[] = {&keeping_bucket_sink, NULL};
