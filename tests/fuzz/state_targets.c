/* What is stored: a sink's checkpoint and catalogs, a spool's record, and the feeds and keys of `serve`. */
#include "control/handover/cache.h"
#include "control/jobs/job.h"
#include "control/relays/key_store.h"
#include "control/spool/record.h"
#include "drivers/source/postgres/catalog/stored_catalog.h"
#include "frontier/base/state_file.h"
#include "frontier/progress/checkpoint.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/targets.h"

/* If `file` is a checkpoint, replaces it with that checkpoint's encoding. */
static bool rewrite_checkpoint(struct buffer *file)
{
    static struct error error;
    struct checkpoint checkpoint;
    checkpoint_init(&checkpoint);
    bool decoded = checkpoint_decode(&checkpoint, buffer_slice(file), &error);
    if (decoded) {
        INVARIANT(checkpoint_resolvable(&checkpoint) <= GREATER(frontier_minimum(checkpoint.spans).wall, 0));
        checkpoint_encode(&checkpoint, file);
    }
    checkpoint_free(&checkpoint);
    return decoded;
}

/* The input is taken for a whole file, and for the body under a right checksum. */
void fuzz_checkpoint(struct slice input)
{
    struct buffer file = {0};
    buffer_assign(&file, input);
    rewrite_checkpoint(&file);
    state_file_begin(&file, "TIDEMARK");
    buffer_append(&file, input.data, input.length);
    state_file_end(&file);
    if (rewrite_checkpoint(&file)) {
        uint64_t checksum = state_file_checksum(buffer_slice(&file));
        INVARIANT(rewrite_checkpoint(&file) && state_file_checksum(buffer_slice(&file)) == checksum);
    }
    buffer_free(&file);
}

/* The input is taken for each half of a catalog: the tables' summaries, and the PostgreSQL driver's part. */
void fuzz_catalog(struct slice input)
{
    struct table_summaries tables = {0};
    struct codec codec = codec_reader(input);
    table_summaries_code(&codec, &tables);
    table_summaries_free(&tables);

    struct stored_catalog known = {0};
    codec = codec_reader(input);
    stored_catalog_code(&codec, &known);
    if (!codec.failed) {
        struct source_state state = {0};
        stored_catalog_describe(&known, &state);
        stored_catalog_free(&known);
        known = (struct stored_catalog){0};
        codec = codec_reader(buffer_slice(&state.catalog));
        stored_catalog_code(&codec, &known);
        INVARIANT(codec_finished(&codec));
        source_state_free(&state);
    }
    stored_catalog_free(&known);
}

/* The input is the body, under a right checksum. */
void fuzz_delivery(struct slice input)
{
    struct buffer file = {0};
    state_file_begin(&file, "TIDEMDLV");
    buffer_append(&file, input.data, input.length);
    state_file_end(&file);
    const char *path = scratch_file(".tidemark/delivery", buffer_slice(&file));
    struct delivery_record record;
    struct error error = {0};
    if (delivery_record_load(&record, spool_at(scratch_folder()), &error))
        INVARIANT(record.sink != NULL && record.place != NULL && record.delivered != NULL);
    else
        INVARIANT(strstr(error.text, path) != NULL);
    delivery_record_free(&record);
    buffer_free(&file);
}

static struct buffer framed(const char *tag, struct slice body)
{
    struct buffer file = {0};
    state_file_begin(&file, tag);
    buffer_append(&file, body.data, body.length);
    state_file_end(&file);
    return file;
}

/* The input is taken for the body of a sink's head, and of a state folder's note. */
void fuzz_head(struct slice input)
{
    static struct error error;
    struct head head = {0};
    struct buffer file = framed("TIDEMHED", input);
    if (head_decode(&head, buffer_slice(&file), &error))
        VECTOR_EACH (each, head.image.files) {
            INVARIANT(image_files_find(&head.image.files, each->path) == each && each->path[0] != '/');
            INVARIANT(each->object[0] != '\0' || each->offset + each->bytes <= head.image.small.length);
        }
    head_free(&head);
    buffer_free(&file);
    struct cache_note note = {0};
    file = framed("TIDEMCHE", input);
    INVARIANT(!cache_note_decode(&note, buffer_slice(&file)) || note.sink != NULL);
    cache_note_free(&note);
    buffer_free(&file);
}

void fuzz_job(struct slice input)
{
    const char *path = scratch_file("feeds/shop.json", input);
    struct job_settings settings = {.platform = &system_platform, .state_folder = scratch_folder()};
    struct error error = {0};
    struct job *job = job_load(&settings, "shop.json", &error);
    if (job != NULL)
        job_destroy(job);
    else
        INVARIANT(strstr(error.text, path) != NULL);
}

void fuzz_keys(struct slice input)
{
    const char *path = scratch_file("keys.json", input);
    struct key_store store = {0};
    struct error error = {0};
    if (key_store_load(&store, scratch_folder(), &error))
        VECTOR_EACH (key, store.keys)
            INVARIANT(key->name != NULL && key_store_find(&store, key->tls.identity) != NULL);
    else
        INVARIANT(strstr(error.text, path) != NULL);
    key_store_free(&store);
}
