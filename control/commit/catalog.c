#include "control/commit/catalog.h"

#include "frontier/base/state_file.h"

#define TAG "TIDEMCAT"

void catalog_free(struct catalog *catalog)
{
    buffer_free(&catalog->driver);
    table_summaries_free(&catalog->tables);
}

static void code_catalog(struct codec *codec, struct catalog *catalog)
{
    table_summaries_code(codec, &catalog->tables);
    codec_buffer(codec, &catalog->driver);
}

uint64_t catalog_encode(struct catalog *catalog, struct buffer *file)
{
    state_file_begin(file, TAG);
    struct codec codec = codec_writer(file);
    code_catalog(&codec, catalog);
    return state_file_end(file);
}

bool catalog_decode(struct catalog *catalog, struct slice file, uint64_t checksum, struct error *error)
{
    struct slice body;
    if (!state_file_open(file, TAG, &body, error))
        return false;
    struct codec codec = codec_reader(body);
    code_catalog(&codec, catalog);
    return (codec_finished(&codec) && state_file_checksum(file) == checksum) ||
           error_set(error, ERROR_FATAL, "is not the file that the checkpoint names; " RESTORE_REMEDY);
}
