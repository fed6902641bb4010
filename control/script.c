#include "control/script.h"

#include <errno.h>

#define FOLDER_RETRIES_MAX 100
#define WRITE_LENGTH_MAX (256 * MIB)

void script_init(struct script *script, struct disk *disk)
{
    *script = (struct script){.disk = disk, .descriptor = -1};
}

void script_clear(struct script *script)
{
    INVARIANT(!script->in_flight);
    if (script->descriptor >= 0)
        disk_run(script->disk, (struct disk_operation){.verb = DISK_CLOSE, .descriptor = script->descriptor});
    VECTOR_EACH (step, script->steps) {
        free((char *)step->operation.path);
        free((char *)step->operation.new_path);
        buffer_free(&step->contents);
    }
    VECTOR_FREE(script->steps);
    script_init(script, script->disk);
}

static struct script_step *add(struct script *script, enum disk_verb verb, const char *path)
{
    struct script_step *step = VECTOR_PUSH(script->steps);
    step->operation = (struct disk_operation){.verb = verb, .path = path};
    return step;
}

void script_write_file(struct script *script, char *path, struct buffer contents)
{
    add(script, DISK_CREATE, text_copy(path));
    add(script, DISK_WRITE, text_copy(path))->contents = contents;
    add(script, DISK_SYNC, text_copy(path));
    add(script, DISK_CLOSE, path);
}

void script_append(struct script *script, char *path, struct buffer contents)
{
    add(script, DISK_APPEND, text_copy(path));
    add(script, DISK_WRITE, text_copy(path))->contents = contents;
    add(script, DISK_CLOSE, path);
}

void script_make_empty(struct script *script, char *path)
{
    add(script, DISK_CREATE, text_copy(path));
    add(script, DISK_CLOSE, path);
}

void script_examine(struct script *script, char *path, uint64_t length)
{
    add(script, DISK_EXAMINE, path)->expected_length = length;
}

void script_sync_folder(struct script *script, char *path)
{
    add(script, DISK_OPEN_FOLDER, text_copy(path));
    add(script, DISK_SYNC_FOLDER, text_copy(path));
    add(script, DISK_CLOSE, path);
}

void script_make_folder(struct script *script, char *path)
{
    add(script, DISK_MAKE_FOLDER, path);
}

void script_rename(struct script *script, char *path, char *new_path)
{
    add(script, DISK_RENAME, path)->operation.new_path = new_path;
}

void script_remove(struct script *script, char *path)
{
    add(script, DISK_REMOVE, path);
}

static bool is_a_made_folder(const struct script *script, const char *path)
{
    VECTOR_EACH (step, script->steps)
        if (step->operation.verb == DISK_MAKE_FOLDER && strcmp(step->operation.path, path) == 0)
            return true;
    return false;
}

/* With the syncs that made them durable, each of which is three steps. */
static void make_folders_again(struct script *script)
{
    VECTOR_EACH (step, script->steps) {
        if (step->operation.verb == DISK_MAKE_FOLDER)
            step->done = false;
        if (step->operation.verb == DISK_OPEN_FOLDER)
            step[0].done = step[1].done = step[2].done = false;
    }
    script->next = 0;
}

static void fail(struct script *script, const struct disk_operation *operation, int error_number)
{
    script->failure = error_number;
    error_set(&script->error, ERROR_FATAL, "cannot %s %s: %s; %s",
              operation->verb == DISK_RENAME   ? "publish"
              : operation->verb == DISK_REMOVE ? "remove"
                                               : "write",
              operation->verb == DISK_RENAME ? operation->new_path : operation->path, strerror(error_number),
              disk_remedy(error_number));
}

/* Otherwise it is the folder to go into that is missing. */
static bool lacks_source(const struct script *script, const struct disk_operation *operation)
{
    return operation->verb == DISK_RENAME &&
           disk_run(script->disk, (struct disk_operation){.verb = DISK_EXAMINE, .path = operation->path}) ==
               -ENOENT;
}

static void take_result(struct script *script, struct script_step *step)
{
    struct disk_operation *operation = &step->operation;
    enum disk_verb verb = operation->verb;
    int result = verb == DISK_WRITE && operation->result == 0 ? -EIO : operation->result;
    if (verb == DISK_EXAMINE && result == 0 && operation->length != step->expected_length)
        result = -ENOENT;
    if (verb == DISK_CREATE || verb == DISK_APPEND || verb == DISK_OPEN_FOLDER || verb == DISK_CLOSE)
        script->descriptor = verb == DISK_CLOSE ? -1 : result;

    if (verb == DISK_WRITE && result > 0)
        step->done = (operation->offset += (uint64_t)result) == step->contents.length;
    else if (result >= 0 || (verb == DISK_MAKE_FOLDER && result == -EEXIST) ||
             (verb == DISK_REMOVE && result == -ENOENT))
        step->done = true;
    else if ((result == -ENOENT || result == -ENOTDIR) && verb == DISK_OPEN_FOLDER &&
             is_a_made_folder(script, operation->path))
        step[0].done = step[1].done = step[2].done = true;
    else if (result == -ENOENT && (verb == DISK_RENAME || verb == DISK_MAKE_FOLDER) &&
             !lacks_source(script, operation) && script->folder_retries++ < FOLDER_RETRIES_MAX)
        make_folders_again(script);
    else
        fail(script, operation, -result);
}

static void start(struct script *script, struct script_step *step)
{
    struct disk_operation *operation = &step->operation;
    operation->descriptor = script->descriptor;
    if (operation->verb == DISK_WRITE) {
        operation->data = step->contents.data + operation->offset;
        operation->length = LESSER(step->contents.length - operation->offset, WRITE_LENGTH_MAX);
    }
    script->in_flight = true;
    script->disk->submit(script->disk, operation);
}

enum script_status script_poll(struct script *script)
{
    while (script->error.kind == ERROR_NONE) {
        if (script->in_flight) {
            if (script->disk->reap(script->disk) == NULL)
                return SCRIPT_RUNNING;
            script->in_flight = false;
            take_result(script, &script->steps.items[script->next]);
        } else if (script->next == script->steps.count) {
            return SCRIPT_DONE;
        } else if (script->steps.items[script->next].done) {
            script->next++;
        } else {
            start(script, &script->steps.items[script->next]);
        }
    }
    return SCRIPT_FAILED;
}

bool script_finish(struct script *script, struct error *error)
{
    enum script_status status = SCRIPT_RUNNING;
    while ((status = script_poll(script)) == SCRIPT_RUNNING)
        disk_wait(script->disk);
    if (status == SCRIPT_FAILED)
        *error = script->error;
    script_clear(script);
    return status == SCRIPT_DONE;
}

size_t script_count_done(const struct script *script, enum disk_verb verb)
{
    size_t count = 0;
    VECTOR_EACH (step, script->steps)
        count += step->done && step->operation.verb == verb;
    return count;
}

const char *script_failed_path(const struct script *script)
{
    return script->steps.items[script->next].operation.path;
}

uint64_t script_last_identity(const struct script *script)
{
    return script->steps.items[script->steps.count - 1].operation.identity;
}
