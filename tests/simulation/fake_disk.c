#include "tests/simulation/fake_disk.h"

#include <errno.h>

#include "control/commit/folder/sink_folder.h"

static const char *const verb_names[] = {
    [DISK_CREATE] = "create",
    [DISK_OPEN_FOLDER] = "open folder",
    [DISK_ALLOCATE] = "allocate",
    [DISK_WRITE] = "write",
    [DISK_TRUNCATE] = "truncate",
    [DISK_SYNC] = "sync",
    [DISK_CLOSE] = "close",
    [DISK_SYNC_FOLDER] = "sync folder",
    [DISK_RENAME] = "rename",
    [DISK_MAKE_FOLDER] = "make folder",
    [DISK_REMOVE] = "remove",
    [DISK_REMOVE_FOLDER] = "remove folder",
    [DISK_APPEND] = "open to append",
    [DISK_OPEN] = "open",
    [DISK_READ] = "read",
    [DISK_EXAMINE] = "examine",
    [DISK_TOUCH] = "touch",
};

static int open_path(struct fake_disk *self, const struct disk_operation *operation)
{
    struct node *node = filesystem_find(self->storage->filesystem, operation->path);
    if (node == NULL)
        return -ENOENT;
    size_t descriptor = 0;
    while (descriptor < self->descriptors.count && self->descriptors.items[descriptor].node != NULL)
        descriptor++;
    if (descriptor == self->descriptors.count)
        (void)VECTOR_PUSH(self->descriptors);
    self->descriptors.items[descriptor] =
        (struct open_file){node, operation->direct, operation->verb == DISK_APPEND};
    return (int)descriptor;
}

static int create(struct fake_disk *self, const struct disk_operation *operation)
{
    struct filesystem *filesystem = self->storage->filesystem;
    if (operation->direct && !self->storage->has_direct)
        return -EINVAL;
    if (operation->verb == DISK_APPEND && filesystem_find(filesystem, operation->path) != NULL)
        return open_path(self, operation);
    REQUIRE(strstr(operation->path, STAGING_FOLDER) == NULL || !filesystem_find(filesystem, operation->path),
            "the staged name %s is used twice", operation->path);
    int result = filesystem_make(filesystem, operation->path, false);
    return result < 0 ? result : open_path(self, operation);
}

static int write_some(const struct open_file *file, const struct disk_operation *operation)
{
    size_t unit = file->direct ? DISK_ALIGNMENT : 1;
    REQUIRE((operation->offset | operation->length | (uintptr_t)operation->data) % unit == 0,
            "a direct write to %s is not aligned", operation->path);
    size_t length = operation->length;
    if (length > unit && strikes(FAULT_SHORT_WRITE))
        length = unit * (1 + draw_below(length / unit - 1));
    world.tallies[SEEN_DIRECT_WRITES] += file->direct;
    file_write(file->node, file->appends ? file->node->contents.length : operation->offset,
               slice_of(operation->data, length));
    return (int)length;
}

static int read_some(const struct node *file, const struct disk_operation *operation)
{
    size_t length =
        LESSER(operation->length, file->contents.length - LESSER(operation->offset, file->contents.length));
    if (length > 0)
        memcpy(operation->into, file->contents.data + operation->offset, length);
    return (int)length;
}

static int examine(const struct storage *storage, struct disk_operation *operation)
{
    const struct node *node = filesystem_find(storage->filesystem, operation->path);
    if (node == NULL)
        return -ENOENT;
    operation->length = node->contents.length;
    operation->is_folder = node->is_folder;
    operation->identity = node->number;
    return 0;
}

static int injected_error(struct storage *storage, enum disk_verb verb)
{
    bool needs_room = verb == DISK_CREATE || verb == DISK_APPEND || verb == DISK_WRITE ||
                      verb == DISK_ALLOCATE || verb == DISK_MAKE_FOLDER;
    int error = needs_room && world.now_ns < storage->filesystem->full_until_ns ? -ENOSPC
                : strikes(FAULT_DISK_FAILED)                                    ? -EIO
                                                                                : 0;
    storage->errors += error != 0;
    return error;
}

static int perform_on_descriptor(struct fake_disk *self, const struct disk_operation *operation, int error)
{
    size_t descriptor = (size_t)operation->descriptor;
    REQUIRE(descriptor < self->descriptors.count && self->descriptors.items[descriptor].node != NULL,
            "%s on descriptor %d, which is not open", verb_names[operation->verb], operation->descriptor);
    struct open_file *file = &self->descriptors.items[descriptor];
    struct node *node = file->node;
    if (operation->verb == DISK_CLOSE)
        file->node = NULL;
    if (operation->verb == DISK_SYNC) {
        node->sync_failed |= error != 0;
        node->dirty = node->sync_failed;
    }
    if (error != 0)
        return error;
    if (operation->verb == DISK_WRITE)
        return write_some(file, operation);
    if (operation->verb == DISK_READ)
        return read_some(node, operation);
    if (operation->verb == DISK_ALLOCATE)
        file_resize(node, GREATER(node->contents.length, operation->offset + operation->length));
    if (operation->verb == DISK_TRUNCATE)
        file_resize(node, operation->length);
    if (operation->verb == DISK_SYNC_FOLDER)
        filesystem_sync_folder(self->storage->filesystem, node);
    return 0;
}

static int rename_and_show(struct storage *storage, const struct disk_operation *operation)
{
    int result = filesystem_rename(storage->filesystem, operation->path, operation->new_path);
    REQUIRE(result != 0 || !storage->is_fenced || strstr(operation->new_path, "/" CHECKPOINT_NAME) == NULL,
            "a writer commits after another has taken its sink");
    if (result == 0 && !storage->is_cache && strstr(operation->new_path, STATE_FOLDER) == NULL)
        checker_on_published(storage->checker, operation->new_path,
                             filesystem_find(storage->filesystem, operation->new_path));
    return result;
}

static int perform(struct fake_disk *self, struct disk_operation *operation)
{
    struct storage *storage = self->storage;
    int error = injected_error(storage, operation->verb);
    switch (operation->verb) {
    case DISK_CREATE:
    case DISK_APPEND:
        return error != 0 ? error : create(self, operation);
    case DISK_EXAMINE:
    case DISK_TOUCH:
        return error != 0 ? error : examine(storage, operation);
    case DISK_OPEN:
    case DISK_OPEN_FOLDER:
        return error != 0 ? error : open_path(self, operation);
    case DISK_RENAME:
        return error != 0 ? error : rename_and_show(storage, operation);
    case DISK_MAKE_FOLDER:
        return error != 0 ? error : filesystem_make(storage->filesystem, operation->path, true);
    case DISK_REMOVE:
    case DISK_REMOVE_FOLDER:
        return error != 0 ? error : filesystem_remove(storage->filesystem, operation->path);
    default:
        return perform_on_descriptor(self, operation, error);
    }
}

static void finish(struct fake_disk *self, struct disk_operation *operation)
{
    operation->result = perform(self, operation);
    trace((uint64_t)operation->result << 8 | operation->verb);
    NARRATE("disk: %s %s: %d", verb_names[operation->verb], operation->path != NULL ? operation->path : "",
            operation->result);
}

static void submit(struct disk *disk, struct disk_operation *operation)
{
    struct fake_disk *self = (struct fake_disk *)disk;
    REQUIRE(self->in_flight.count < DISK_DEPTH, "more operations are in flight than the disk takes");
    int64_t due_ns = world.now_ns + (strikes(FAULT_SLOW_DISK) ? draw_scaled(MILLISECOND, 200 * MILLISECOND)
                                                              : draw_between(1, self->storage->latency_ns));
    size_t place = self->in_flight.count;
    (void)VECTOR_PUSH(self->in_flight);
    for (; place > 0 && self->in_flight.items[place - 1].due_ns < due_ns; place--)
        self->in_flight.items[place] = self->in_flight.items[place - 1];
    self->in_flight.items[place] = (struct timed_operation){operation, due_ns};
}

/* Time stands still within a turn, so a caller that asks twice in one is blocking, and is served at once. */
static struct disk_operation *reap(struct disk *disk)
{
    struct fake_disk *self = (struct fake_disk *)disk;
    struct storage *storage = self->storage;
    bool is_blocking = self->asked_in_vain_ns == world.now_ns;
    if (self->in_flight.count == 0)
        return NULL;
    if (!is_blocking && (storage->dead || fake_disk_due(self) > world.now_ns)) {
        self->asked_in_vain_ns = world.now_ns;
        return NULL;
    }
    struct disk_operation *operation = self->in_flight.items[--self->in_flight.count].operation;
    if (storage->dead) {
        operation->result = -EIO;
        return operation;
    }
    finish(self, operation);
    storage->dead = storage->operations_left > 0 && --storage->operations_left == 0;
    return operation;
}

static void pin(struct disk *disk, void *memory, size_t length)
{
    (void)disk, (void)memory, (void)length;
}

static int read_file(struct disk *disk, const char *path, struct buffer *contents)
{
    const struct node *file = filesystem_find(((struct fake_disk *)disk)->storage->filesystem, path);
    if (file == NULL)
        return -ENOENT;
    buffer_assign(contents, buffer_slice(&file->contents));
    return 0;
}

static int list_folder(struct disk *disk, const char *path, struct text_list *names)
{
    const struct node *folder = filesystem_find(((struct fake_disk *)disk)->storage->filesystem, path);
    if (folder == NULL)
        return -ENOENT;
    for (size_t index = folder->entries.count; index-- > 0;)
        text_list_add(names, folder->entries.items[index].name);
    return 0;
}

void fake_disk_init(struct fake_disk *self, struct storage *storage)
{
    *self = (struct fake_disk){.disk = {submit, reap, pin, read_file, list_folder, NULL, -1},
                               .storage = storage,
                               .asked_in_vain_ns = -1};
}

void fake_disk_free(struct fake_disk *self)
{
    VECTOR_FREE(self->in_flight);
    VECTOR_FREE(self->descriptors);
}

int64_t fake_disk_due(const struct fake_disk *self)
{
    return self->in_flight.count > 0 ? self->in_flight.items[self->in_flight.count - 1].due_ns : NEVER;
}

void fake_disk_abandon(struct fake_disk *self)
{
    VECTOR_EACH (timed, self->in_flight)
        if (one_in(3))
            finish(self, timed->operation);
}

unsigned fake_disk_open_descriptors(const struct fake_disk *self)
{
    unsigned count = 0;
    VECTOR_EACH (file, self->descriptors)
        count += file->node != NULL;
    return count;
}
