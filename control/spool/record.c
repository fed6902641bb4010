#include "control/spool/record.h"

#include <errno.h>

#include "control/commit/folder/sink_folder.h"
#include "frontier/base/state_file.h"

#define RECORD_PATH STATE_FOLDER "/delivery"
#define TAIL_RECORD_PATH STATE_FOLDER "/tail"
#define RECORD_TAG "TIDEMDLV"

static void code_record(struct codec *codec, struct delivery_record *record)
{
    codec_text(codec, &record->sink);
    codec_text(codec, &record->place);
    codec_text(codec, &record->delivered);
    codec_i64(codec, &record->resolved);
    CODEC_ENUM(codec, record->envelope, ENVELOPE_KEY_ONLY);
    codec_text_list(codec, &record->topics);
    /* An older release wrote no count. */
    if (codec->output != NULL || codec->input.length > 0)
        codec_i64(codec, &record->files);
    if (codec->output != NULL ? record->is_of_cache : codec->input.length > 0)
        codec_bool(codec, &record->is_of_cache);
    if (codec->output != NULL ? record->node != 0 : codec->input.length > 0)
        codec_u32(codec, &record->node);
}

bool delivery_record_exists(struct spool spool)
{
    return spool_folder_size(spool, RECORD_PATH) >= 0;
}

bool delivery_record_decode(struct delivery_record *record, struct slice file, struct error *error)
{
    struct slice body;
    if (!state_file_open(file, RECORD_TAG, &body, error))
        return false;
    struct codec codec = codec_reader(body);
    code_record(&codec, record);
    return codec_finished(&codec) ||
           error_set(error, ERROR_FATAL, "is damaged; restore it, or start a new feed in an empty folder");
}

static bool load(struct delivery_record *record, struct spool spool, const char *name, struct error *error)
{
    char *path = text_format("%s/%s", spool.root, name);
    struct buffer file = {0};
    int result = spool_folder_load(spool, name, &file);
    bool loaded = result == -ENOENT;
    *record = (struct delivery_record){0};
    if (loaded)
        *record = (struct delivery_record){
            .sink = text_copy(""), .place = text_copy(""), .delivered = text_copy("")};
    else if (result < 0)
        error_set(error, ERROR_FATAL, "cannot read %s: %s; %s", path, strerror(-result),
                  disk_remedy(-result));
    else if (!(loaded = delivery_record_decode(record, buffer_slice(&file), error)))
        error_set(error, ERROR_FATAL, "%s %s", path, error->text);
    buffer_free(&file);
    free(path);
    return loaded;
}

bool delivery_record_load(struct delivery_record *record, struct spool spool, struct error *error)
{
    return load(record, spool, RECORD_PATH, error);
}

bool delivery_record_load_tail(struct delivery_record *record, struct spool spool, struct error *error)
{
    bool loaded = load(record, spool, TAIL_RECORD_PATH, error);
    record->is_of_tail = true;
    return loaded;
}

bool delivery_record_adopt(struct delivery_record *record, struct spool spool, const char *sink,
                           bool may_be_lost, bool *is_new, struct error *error)
{
    if (!delivery_record_load(record, spool, error))
        return false;
    *is_new = spool_folder_size(spool, STATE_FOLDER "/checkpoint") == -ENOENT;
    if (*is_new && record->delivered[0] != '\0')
        return error_set(error, ERROR_FATAL,
                         "%s/" STATE_FOLDER "/checkpoint is missing, but its feed has delivered files to %s; "
                         "restore it, or start a new feed with an empty state folder",
                         spool.root, record->sink);
    bool is_lost = !*is_new && record->sink[0] == '\0';
    if (is_lost && !may_be_lost)
        return error_set(error, ERROR_FATAL,
                         "%s is the sink of another feed, or has lost " RECORD_PATH
                         "; give an empty state folder",
                         spool.root);
    if (!*is_new && !is_lost && strcmp(record->sink, sink) != 0)
        return error_set(
            error, ERROR_FATAL,
            "the feed in %s delivers to %s, not to %s; give that sink, or start a new feed with an "
            "empty state folder",
            spool.root, record->sink, sink);
    free(record->sink);
    record->sink = text_copy(sink);
    if (*is_new)
        record->place[0] = '\0';
    return true;
}

struct buffer delivery_record_encode(struct delivery_record *record)
{
    struct buffer file = {0};
    state_file_begin(&file, RECORD_TAG);
    struct codec codec = codec_writer(&file);
    code_record(&codec, record);
    state_file_end(&file);
    return file;
}

bool delivery_record_write(struct slice encoded, struct spool spool, struct error *error)
{
    struct buffer file = {0};
    buffer_assign(&file, encoded);
    return spool_folder_replace(spool, RECORD_PATH, file, error);
}

bool delivery_record_store(struct delivery_record *record, struct spool spool, struct error *error)
{
    return spool_folder_replace(spool, record->is_of_tail ? TAIL_RECORD_PATH : RECORD_PATH,
                                delivery_record_encode(record), error);
}

void delivery_record_advance(struct delivery_record *record, const char *last_path, size_t count)
{
    free(record->delivered);
    record->delivered = text_copy(last_path);
    record->files += (int64_t)count;
}

void delivery_record_free(struct delivery_record *record)
{
    free(record->sink);
    free(record->place);
    free(record->delivered);
    text_list_free(&record->topics);
    *record = (struct delivery_record){0};
}
