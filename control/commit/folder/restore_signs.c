#include "control/commit/folder/restore_signs.h"

#include "control/commit/names.h"
#include "drivers/system/log.h"

#define FOLDER_DEPTH_MAX 2
#define TOPICS_NAMED_MAX 20
#define UNKNOWN_TOPICS                                                                                  \
    "a rescan cannot empty a table that is newer than the backup and was dropped or renamed since, so " \
    "remove any such from your lake; these are newer: "

/* Newest first, until a name is known. Readers may have left empty folders. Returns whether to go on. */
static bool list_newer_files(const struct sink_folder *sink, const struct checkpoint *checkpoint,
                             const char *folder, unsigned depth, struct text_list *newer)
{
    struct error ignored;
    struct text_list names = {0};
    bool goes_on = true;
    folder_list(sink, folder, &names, &ignored);
    text_list_sort(&names);
    for (size_t index = names.count; index-- > 0 && goes_on;) {
        const char *name = names.items[index];
        if (file_name_wall(name) != 0) {
            if ((goes_on = !file_name_is_known(checkpoint, name)))
                text_list_add(newer, name);
        } else if (depth > 0 && name[strspn(name, "0123456789-")] == '\0') {
            char *inner = text_format("%s/%s", folder, name);
            goes_on = list_newer_files(sink, checkpoint, inner, depth - 1, newer);
            free(inner);
        }
    }
    text_list_free(&names);
    return goes_on;
}

static int by_id(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* A rescan ends only the tables that the catalogs know, so one that has come and gone since would stay. */
static struct buffer name_unknown_topics(const struct sink_folder *sink, const struct checkpoint *checkpoint,
                                         const struct text_list *newer)
{
    VECTOR(uint64_t) known = {0};
    VECTOR_EACH (source, checkpoint->sources) {
        struct error ignored;
        struct catalog catalog = {0};
        if (folder_load_catalog(sink, source, &catalog, &ignored))
            VECTOR_EACH (table, catalog.tables)
                *VECTOR_PUSH(known) = topic_id_of(table->topic);
        catalog_free(&catalog);
    }
    VECTOR_SORT(known, by_id);
    struct text_list named = {0};
    struct buffer text = {0};
    VECTOR_EACH (name, *newer) {
        if (is_resolved_path(*name) || named.count > TOPICS_NAMED_MAX)
            continue;
        char *topic = file_name_topic(*name);
        uint64_t id = topic_id_of(topic);
        if (!text_list_has(&named, topic) &&
            (known.count == 0 || bsearch(&id, known.items, known.count, sizeof id, by_id) == NULL)) {
            text_list_add(&named, topic);
            buffer_printf(&text, "%s%s", named.count > 1 ? ", " : "",
                          named.count > TOPICS_NAMED_MAX ? "and more" : topic);
        }
        free(topic);
    }
    text_list_free(&named);
    VECTOR_FREE(known);
    return text;
}

char *restore_sign_in_files(const struct sink_folder *sink, const struct checkpoint *checkpoint,
                            int64_t *newest_wall)
{
    struct text_list newer = {0};
    list_newer_files(sink, checkpoint, ".", FOLDER_DEPTH_MAX, &newer);
    if (newer.count == 0)
        return NULL;
    *newest_wall = file_name_wall(newer.items[0]);
    struct buffer topics = name_unknown_topics(sink, checkpoint, &newer);
    if (topics.length > 0)
        log_warning(UNKNOWN_TOPICS "%s", buffer_text(&topics));
    char *reason = text_format(
        "the sink %s has the file %s, which is newer than its checkpoint, so its state was "
        "restored from a backup; " RESCAN_REMEDY "%s%s",
        sink->root, newer.items[0], topics.length > 0 ? "; " UNKNOWN_TOPICS : "", buffer_text(&topics));
    buffer_free(&topics);
    text_list_free(&newer);
    return reason;
}

static char *reason_under_writer(const struct sink_folder *sink)
{
    return text_format(
        "a backup was put back over the sink %s while the feed ran, so newer files may be gone; "
        "let the restore finish, and " RESCAN_REMEDY,
        sink->root);
}

/* 0 if it is damaged. */
static uint64_t commit_of(struct slice file)
{
    struct error ignored;
    struct checkpoint checkpoint;
    checkpoint_init(&checkpoint);
    uint64_t commit = checkpoint_decode(&checkpoint, file, &ignored) ? checkpoint.commit : 0;
    checkpoint_free(&checkpoint);
    return commit;
}

char *restore_sign_in_checkpoint(const struct sink_folder *sink, struct slice stored)
{
    struct buffer file = {0};
    bool differs =
        folder_read(sink, CHECKPOINT_NAME, &file) == 0 && !slice_equal(buffer_slice(&file), stored);
    uint64_t found = differs ? commit_of(buffer_slice(&file)) : 0;
    buffer_free(&file);
    return found != 0 && found < commit_of(stored) ? reason_under_writer(sink) : NULL;
}

char *restore_sign_in_markers(const struct sink_folder *sink, uint64_t published)
{
    struct error ignored;
    struct text_list names = {0};
    bool is_older = false;
    folder_list(sink, STATE_FOLDER, &names, &ignored);
    VECTOR_EACH (name, names)
        is_older |= strncmp(*name, PUBLISHED_PREFIX, strlen(PUBLISHED_PREFIX)) == 0 &&
                    strtoull(*name + strlen(PUBLISHED_PREFIX), NULL, 10) < published;
    text_list_free(&names);
    return is_older ? reason_under_writer(sink) : NULL;
}
