#include "control/delivery/record.h"

#include <errno.h>

#include "control/store.h"
#include "drivers/disk/posix.h"
#include "frontier/envelope.h"

#define RECORD_PATH STATE_FOLDER "/delivery"
#define RECORD_TAG "TIDEMDLV"

static void code_record(struct codec *codec, struct delivery_record *record)
{
    codec_text(codec, &record->sink);
    codec_text(codec, &record->place);
    codec_text(codec, &record->delivered);
    codec_i64(codec, &record->resolved);
    CODEC_ENUM(codec, record->envelope, ENVELOPE_KEY_ONLY);
    codec_text_list(codec, &record->topics);
}

static bool state_has(const char *spool, const char *name)
{
    char *state = text_format("%s/" STATE_FOLDER, spool);
    struct text_list names = {0};
    posix_list_folder(NULL, state, &names);
    bool found = text_list_has(&names, name);
    text_list_free(&names);
    free(state);
    return found;
}

bool delivery_record_exists(const char *spool)
{
    return state_has(spool, "delivery");
}

static bool decode(struct delivery_record *record, struct slice file, struct error *error)
{
    struct slice body;
    if (!envelope_open(file, RECORD_TAG, &body, error))
        return false;
    struct codec codec = codec_reader(body);
    code_record(&codec, record);
    return codec_finished(&codec) ||
           error_set(error, ERROR_FATAL, "is damaged; restore it, or start a new feed in an empty folder");
}

bool delivery_record_load(struct delivery_record *record, const char *spool, struct error *error)
{
    char *path = text_format("%s/" RECORD_PATH, spool);
    struct buffer file = {0};
    int result = posix_read_file(NULL, path, &file);
    bool loaded = result == -ENOENT;
    *record = (struct delivery_record){0};
    if (loaded)
        *record = (struct delivery_record){
            .sink = text_copy(""), .place = text_copy(""), .delivered = text_copy("")};
    else if (result < 0)
        error_set(error, ERROR_FATAL, "cannot read %s: %s; %s", path, strerror(-result),
                  disk_remedy(-result));
    else if (!(loaded = decode(record, buffer_slice(&file), error)))
        error_set(error, ERROR_FATAL, "%s %s", path, error->text);
    buffer_free(&file);
    free(path);
    return loaded;
}

bool delivery_record_adopt(struct delivery_record *record, const char *spool, const char *sink, bool *is_new,
                           struct error *error)
{
    if (!delivery_record_load(record, spool, error))
        return false;
    *is_new = !state_has(spool, "checkpoint");
    if (*is_new && record->delivered[0] != '\0')
        return error_set(error, ERROR_FATAL,
                         "%s/" STATE_FOLDER "/checkpoint is missing, but its feed has delivered files to %s; "
                         "restore it, or start a new feed with an empty state folder",
                         spool, record->sink);
    if (!*is_new && record->sink[0] == '\0')
        return error_set(
            error, ERROR_FATAL,
            "%s is the sink of another feed, or has lost " RECORD_PATH "; give an empty state folder", spool);
    if (!*is_new && strcmp(record->sink, sink) != 0)
        return error_set(
            error, ERROR_FATAL,
            "the feed in %s delivers to %s, not to %s; give that sink, or start a new feed with an "
            "empty state folder",
            spool, record->sink, sink);
    free(record->sink);
    record->sink = text_copy(sink);
    if (*is_new)
        record->place[0] = '\0';
    return true;
}

bool delivery_record_store(struct delivery_record *record, const char *spool, struct error *error)
{
    struct buffer file = {0};
    envelope_begin(&file, RECORD_TAG);
    struct codec codec = codec_writer(&file);
    code_record(&codec, record);
    envelope_end(&file);
    struct disk *disk = disk_open_blocking();
    struct script script;
    script_init(&script, disk);
    script_write_file(&script, text_format("%s/" RECORD_PATH ".new", spool), file);
    script_rename(&script, text_format("%s/" RECORD_PATH ".new", spool),
                  text_format("%s/" RECORD_PATH, spool));
    script_sync_folder(&script, text_format("%s/" STATE_FOLDER, spool));
    bool stored = script_finish(&script, error);
    disk->destroy(disk);
    return stored;
}

void delivery_record_free(struct delivery_record *record)
{
    free(record->sink);
    free(record->place);
    free(record->delivered);
    text_list_free(&record->topics);
    *record = (struct delivery_record){0};
}
