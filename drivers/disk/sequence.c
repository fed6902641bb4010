#include "drivers/disk/sequence.h"

#include <errno.h>

#define FOLDER_RETRIES_MAX 100
#define WRITE_LENGTH_MAX (256 * MIB)

void sequence_init(struct sequence *sequence, struct disk *disk)
{
    *sequence = (struct sequence){.disk = disk, .descriptor = -1};
}

void sequence_clear(struct sequence *sequence)
{
    INVARIANT(!sequence->in_flight);
    if (sequence->descriptor >= 0)
        disk_run(sequence->disk,
                 (struct disk_operation){.verb = DISK_CLOSE, .descriptor = sequence->descriptor});
    VECTOR_EACH (step, sequence->steps) {
        free((char *)step->operation.path);
        free((char *)step->operation.new_path);
        buffer_free(&step->contents);
    }
    VECTOR_FREE(sequence->steps);
    sequence_init(sequence, sequence->disk);
}

static struct sequence_step *add(struct sequence *sequence, enum disk_verb verb, const char *path)
{
    struct sequence_step *step = VECTOR_PUSH(sequence->steps);
    step->operation = (struct disk_operation){.verb = verb, .path = path};
    return step;
}

void sequence_write_file(struct sequence *sequence, char *path, struct buffer contents)
{
    add(sequence, DISK_CREATE, text_copy(path));
    add(sequence, DISK_WRITE, text_copy(path))->contents = contents;
    add(sequence, DISK_SYNC, text_copy(path));
    add(sequence, DISK_CLOSE, path);
}

void sequence_append(struct sequence *sequence, char *path, struct buffer contents)
{
    add(sequence, DISK_APPEND, text_copy(path));
    add(sequence, DISK_WRITE, text_copy(path))->contents = contents;
    add(sequence, DISK_CLOSE, path);
}

void sequence_make_empty(struct sequence *sequence, char *path)
{
    add(sequence, DISK_CREATE, text_copy(path));
    add(sequence, DISK_CLOSE, path);
}

void sequence_examine(struct sequence *sequence, char *path, uint64_t length)
{
    add(sequence, DISK_EXAMINE, path)->expected_length = length;
}

void sequence_sync_folder(struct sequence *sequence, char *path)
{
    add(sequence, DISK_OPEN_FOLDER, text_copy(path));
    add(sequence, DISK_SYNC_FOLDER, text_copy(path));
    add(sequence, DISK_CLOSE, path);
}

void sequence_make_folder(struct sequence *sequence, char *path)
{
    add(sequence, DISK_MAKE_FOLDER, path);
}

void sequence_rename(struct sequence *sequence, char *path, char *new_path)
{
    add(sequence, DISK_RENAME, path)->operation.new_path = new_path;
}

void sequence_remove(struct sequence *sequence, char *path)
{
    add(sequence, DISK_REMOVE, path);
}

static bool is_a_made_folder(const struct sequence *sequence, const char *path)
{
    VECTOR_EACH (step, sequence->steps)
        if (step->operation.verb == DISK_MAKE_FOLDER && strcmp(step->operation.path, path) == 0)
            return true;
    return false;
}

/* With the syncs that made them durable, each of which is three steps. */
static void make_folders_again(struct sequence *sequence)
{
    VECTOR_EACH (step, sequence->steps) {
        if (step->operation.verb == DISK_MAKE_FOLDER)
            step->done = false;
        if (step->operation.verb == DISK_OPEN_FOLDER)
            step[0].done = step[1].done = step[2].done = false;
    }
    sequence->next = 0;
}

static void fail(struct sequence *sequence, const struct disk_operation *operation, int error_number)
{
    sequence->failure = error_number;
    error_set(&sequence->error, ERROR_FATAL, "cannot %s %s: %s; %s",
              operation->verb == DISK_RENAME   ? "publish"
              : operation->verb == DISK_REMOVE ? "remove"
                                               : "write",
              operation->verb == DISK_RENAME ? operation->new_path : operation->path, strerror(error_number),
              disk_remedy(error_number));
}

/* Otherwise it is the folder to go into that is missing. */
static bool lacks_source(const struct sequence *sequence, const struct disk_operation *operation)
{
    return operation->verb == DISK_RENAME &&
           disk_run(sequence->disk, (struct disk_operation){.verb = DISK_EXAMINE, .path = operation->path}) ==
               -ENOENT;
}

static void take_result(struct sequence *sequence, struct sequence_step *step)
{
    struct disk_operation *operation = &step->operation;
    enum disk_verb verb = operation->verb;
    int result = verb == DISK_WRITE && operation->result == 0 ? -EIO : operation->result;
    if (verb == DISK_EXAMINE && result == 0 && operation->length != step->expected_length)
        result = -ENOENT;
    if (verb == DISK_CREATE || verb == DISK_APPEND || verb == DISK_OPEN_FOLDER || verb == DISK_CLOSE)
        sequence->descriptor = verb == DISK_CLOSE ? -1 : result;

    if (verb == DISK_WRITE && result > 0)
        step->done = (operation->offset += (uint64_t)result) == step->contents.length;
    else if (result >= 0 || (verb == DISK_MAKE_FOLDER && result == -EEXIST) ||
             (verb == DISK_REMOVE && result == -ENOENT))
        step->done = true;
    else if ((result == -ENOENT || result == -ENOTDIR) && verb == DISK_OPEN_FOLDER &&
             is_a_made_folder(sequence, operation->path))
        step[0].done = step[1].done = step[2].done = true;
    else if (result == -ENOENT && (verb == DISK_RENAME || verb == DISK_MAKE_FOLDER) &&
             !lacks_source(sequence, operation) && sequence->folder_retries++ < FOLDER_RETRIES_MAX)
        make_folders_again(sequence);
    else
        fail(sequence, operation, -result);
}

static void start(struct sequence *sequence, struct sequence_step *step)
{
    struct disk_operation *operation = &step->operation;
    operation->descriptor = sequence->descriptor;
    if (operation->verb == DISK_WRITE) {
        operation->data = step->contents.data + operation->offset;
        operation->length = LESSER(step->contents.length - operation->offset, WRITE_LENGTH_MAX);
    }
    sequence->in_flight = true;
    sequence->disk->submit(sequence->disk, operation);
}

enum sequence_status sequence_poll(struct sequence *sequence)
{
    while (sequence->error.kind == ERROR_NONE) {
        if (sequence->in_flight) {
            if (sequence->disk->reap(sequence->disk) == NULL)
                return SEQUENCE_RUNNING;
            sequence->in_flight = false;
            take_result(sequence, &sequence->steps.items[sequence->next]);
        } else if (sequence->next == sequence->steps.count) {
            return SEQUENCE_DONE;
        } else if (sequence->steps.items[sequence->next].done) {
            sequence->next++;
        } else {
            start(sequence, &sequence->steps.items[sequence->next]);
        }
    }
    return SEQUENCE_FAILED;
}

bool sequence_finish(struct sequence *sequence, struct error *error)
{
    enum sequence_status status = SEQUENCE_RUNNING;
    while ((status = sequence_poll(sequence)) == SEQUENCE_RUNNING)
        disk_wait(sequence->disk);
    if (status == SEQUENCE_FAILED)
        *error = sequence->error;
    sequence_clear(sequence);
    return status == SEQUENCE_DONE;
}

size_t sequence_count_done(const struct sequence *sequence, enum disk_verb verb)
{
    size_t count = 0;
    VECTOR_EACH (step, sequence->steps)
        count += step->done && step->operation.verb == verb;
    return count;
}

const char *sequence_failed_path(const struct sequence *sequence)
{
    return sequence->steps.items[sequence->next].operation.path;
}

uint64_t sequence_last_identity(const struct sequence *sequence)
{
    return sequence->steps.items[sequence->steps.count - 1].operation.identity;
}
