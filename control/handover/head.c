#include "control/handover/head.h"

#include "frontier/base/state_file.h"

#define TAG "TIDEMHED"
#define BEAT_MAX_NS (3600 * SECOND)

struct image_file image_file_copy(const struct image_file *file)
{
    struct image_file copy = *file;
    copy.path = text_copy(file->path);
    copy.object = text_copy(file->object);
    return copy;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct image_file *)a)->path, ((const struct image_file *)b)->path);
}

void image_files_sort(struct image_files *files)
{
    VECTOR_SORT(*files, by_path);
}

const struct image_file *image_files_find(const struct image_files *files, const char *path)
{
    struct image_file wanted = {.path = (char *)path};
    return files->count > 0 ? bsearch(&wanted, files->items, files->count, sizeof wanted, by_path) : NULL;
}

void image_files_free(struct image_files *files)
{
    VECTOR_EACH (file, *files) {
        free(file->path);
        free(file->object);
    }
    VECTOR_FREE(*files);
}

struct image image_copy(const struct image *image)
{
    struct image copy = {.number = image->number, .token = image->token};
    buffer_assign(&copy.checkpoint, buffer_slice(&image->checkpoint));
    buffer_assign(&copy.record, buffer_slice(&image->record));
    buffer_assign(&copy.small, buffer_slice(&image->small));
    VECTOR_EACH (file, image->files)
        *VECTOR_PUSH(copy.files) = image_file_copy(file);
    return copy;
}

void image_free(struct image *image)
{
    buffer_free(&image->checkpoint);
    buffer_free(&image->record);
    buffer_free(&image->small);
    image_files_free(&image->files);
    *image = (struct image){0};
}

static void code_contents(struct codec *codec, struct image *image)
{
    codec_buffer(codec, &image->checkpoint);
    codec_buffer(codec, &image->record);
    codec_buffer(codec, &image->small);
    CODEC_EACH (codec, file, image->files) {
        codec_text(codec, &file->path);
        codec_u64(codec, &file->bytes);
        codec_u64(codec, &file->checksum);
        codec_text(codec, &file->object);
        codec_u64(codec, &file->offset);
    }
}

uint64_t image_digest(struct image *image)
{
    struct buffer bytes = {0};
    struct codec codec = codec_writer(&bytes);
    code_contents(&codec, image);
    uint64_t digest = bytes_hash(bytes.data, bytes.length, 0);
    buffer_free(&bytes);
    return digest;
}

static void code_head(struct codec *codec, struct head *head)
{
    codec_text(codec, &head->sink);
    codec_u64(codec, &head->feed_id);
    codec_u64(codec, &head->epoch);
    codec_u64(codec, &head->turn);
    codec_u64(codec, &head->writer.id);
    codec_u64(codec, &head->writer.folder);
    codec_text(codec, &head->writer.name);
    codec_i64(codec, &head->writer.beat_ns);
    CODEC_ENUM(codec, head->writer.state, WRITER_SPOOLED);
    codec_u64(codec, &head->image.number);
    codec_u64(codec, &head->image.token);
    code_contents(codec, &head->image);
    CODEC_FIELD (codec, 1, head->writer.mandate.cluster != 0) {
        codec_u64(codec, &head->writer.mandate.cluster);
        codec_u64(codec, &head->writer.mandate.term);
    }
    CODEC_FIELD (codec, 2, head->lineup.length > 0)
        codec_buffer(codec, &head->lineup);
    codec_end_fields(codec);
}

struct buffer head_encode(struct head *head)
{
    struct buffer file = {0};
    state_file_begin(&file, TAG);
    struct codec codec = codec_writer(&file);
    code_head(&codec, head);
    state_file_end(&file);
    return file;
}

/* Whoever can write to the bucket must not get a file written outside the state folder. */
static bool stays_inside(const char *path)
{
    size_t length = strlen(path);
    return length > 0 && path[0] != '/' && strncmp(path, "../", 3) != 0 && strstr(path, "/../") == NULL &&
           (is_published_path(path) || strncmp(path, STATE_FOLDER "/", strlen(STATE_FOLDER "/")) == 0);
}

static bool is_sound(const struct head *head)
{
    const struct image *image = &head->image;
    VECTOR_EACH (file, image->files) {
        uint64_t room = file->object[0] == '\0' ? image->small.length : INT64_MAX;
        if (!stays_inside(file->path) || strchr(file->object, '/') != NULL || file->offset > room ||
            file->bytes > room - file->offset || (file > image->files.items && by_path(file - 1, file) >= 0))
            return false;
    }
    return head->writer.beat_ns > 0 && head->writer.beat_ns <= BEAT_MAX_NS;
}

bool head_decode(struct head *head, struct slice file, struct error *error)
{
    struct slice body;
    if (!state_file_open(file, TAG, &body, error))
        return false;
    struct codec codec = codec_reader(body);
    code_head(&codec, head);
    if (codec.met_unknown)
        return error_set(error, ERROR_FATAL,
                         "has a field that this release does not know; use the newer tidemark that wrote it");
    return (codec_finished(&codec) && is_sound(head)) ||
           error_set(error, ERROR_FATAL, "is not the head of a feed; " RESTORE_REMEDY);
}

bool head_read(struct head *head, char **version, struct store *store, struct error *error)
{
    struct buffer file = {0};
    bool is_read =
        store_get_version(store, HEAD_PATH, &file, version, error) &&
        (*version == NULL || head_decode(head, buffer_slice(&file), error) ||
         error_set(error, ERROR_FATAL,
                   "%s/" HEAD_PATH " %s; or remove it, and start the feed with its newest state folder",
                   store_uri(store), error->text));
    buffer_free(&file);
    return is_read;
}

void head_free(struct head *head)
{
    free(head->sink);
    free(head->writer.name);
    image_free(&head->image);
    buffer_free(&head->lineup);
    *head = (struct head){0};
}
