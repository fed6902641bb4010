/* What a sink stores: the checkpoint, and the sources' catalogs. */
#include "drivers/postgres/known.h"
#include "frontier/checkpoint.h"
#include "frontier/envelope.h"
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
    envelope_begin(&file, "TIDEMARK");
    buffer_append(&file, input.data, input.length);
    envelope_end(&file);
    if (rewrite_checkpoint(&file)) {
        uint64_t checksum = envelope_checksum(buffer_slice(&file));
        INVARIANT(rewrite_checkpoint(&file) && envelope_checksum(buffer_slice(&file)) == checksum);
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

    struct known known = {0};
    codec = codec_reader(input);
    known_code(&codec, &known);
    if (!codec.failed) {
        struct source_state state = {0};
        known_describe(&known, &state);
        known_free(&known);
        known = (struct known){0};
        codec = codec_reader(buffer_slice(&state.catalog));
        known_code(&codec, &known);
        INVARIANT(codec_finished(&codec));
        source_state_free(&state);
    }
    known_free(&known);
}
