#include "control/commit/catalog.h"

#include "frontier/base/state_file.h"

#define TAG "TIDEMCAT"

enum catalog_field {
    CATALOG_SET_ASIDE = 1,
};

void catalog_free(struct catalog *catalog)
{
    buffer_free(&catalog->driver);
    table_summaries_free(&catalog->tables);
    aside_tables_free(&catalog->set_aside);
}

static void code_catalog(struct codec *codec, struct catalog *catalog)
{
    table_summaries_code(codec, &catalog->tables);
    codec_buffer(codec, &catalog->driver);
    /* A file without fields ends here. */
    if (codec->output != NULL ? catalog->set_aside.count == 0 : codec->input.length == 0)
        return;
    CODEC_FIELD (codec, CATALOG_SET_ASIDE, true)
        aside_tables_code(codec, &catalog->set_aside);
    codec_end_fields(codec);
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
