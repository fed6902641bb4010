#include "dataplane/staging/flusher.h"

#include <errno.h>

#define ALLOCATION_STEP_MAX (64 * MIB)
#define FRAME_EFFORT (16 * KIB) /* starting a frame is reckoned as this many bytes */

static void advance(struct flusher *self, struct staged_file *file);

void flusher_init(struct flusher *self, struct disk *disk, unsigned descriptors_max)
{
    *self = (struct flusher){.disk = disk, .descriptors_max = GREATER(descriptors_max, 2)};
    block_pool_init(&self->blocks, disk);
}

void flusher_free(struct flusher *self)
{
    packer_free(&self->packer);
    block_pool_free(&self->blocks);
}

struct staged_file *staged_file_create(char *path, uint64_t expected_size, struct flush_account *account)
{
    struct staged_file *file = NEW(struct staged_file);
    file->path = path;
    file->account = account;
    file->expected_size = expected_size;
    file->descriptor = -1;
    account->files++;
    return file;
}

static void drop_recoder(struct staged_file *file)
{
    if (file->recoder != NULL)
        file->recoder->destroy(file->recoder);
    file->recoder = NULL;
}

void staged_file_forget(struct staged_file *file)
{
    drop_recoder(file);
    file->account->files--;
    buffer_free(&file->carried);
    free(file->path);
    free(file);
}

static void submit(struct flusher *self, struct disk_operation *operation)
{
    if (self->in_flight < DISK_DEPTH) {
        self->in_flight++;
        self->disk->submit(self->disk, operation);
        return;
    }
    operation->next = NULL;
    *(self->first_deferred == NULL ? &self->first_deferred : &self->last_deferred->next) = operation;
    self->last_deferred = operation;
}

static void start(struct flusher *self, struct staged_file *file, struct disk_operation *operation)
{
    operation->owner = file;
    operation->path = file->path;
    operation->descriptor = file->descriptor;
    file->in_flight++;
    submit(self, operation);
}

static void start_step(struct flusher *self, struct staged_file *file, struct disk_operation step)
{
    file->step = step;
    file->stepping = true;
    start(self, file, &file->step);
}

static void release_block(struct flusher *self, struct staged_file *file, struct block *block)
{
    file->account->bytes_waiting -= block->capacity;
    block_release(&self->blocks, block);
}

static void open_or_queue(struct flusher *self, struct staged_file *file)
{
    if (self->descriptors < self->descriptors_max) {
        self->descriptors++;
        start_step(self, file, (struct disk_operation){.verb = DISK_CREATE, .direct = file->direct});
        return;
    }
    file->queued = true;
    *(self->first_queued == NULL ? &self->first_queued : &self->last_queued->next_queued) = file;
    self->last_queued = file;
}

static uint64_t aligned_up(uint64_t length)
{
    return (length + DISK_ALIGNMENT - 1) / DISK_ALIGNMENT * DISK_ALIGNMENT;
}

static void write_blocks(struct flusher *self, struct staged_file *file)
{
    for (struct block *block; (block = file->first_block) != NULL;) {
        uint64_t length = file->direct ? aligned_up(block->used) : block->used;
        if (file->direct && file->submitted + length > file->allocated) {
            uint64_t step =
                aligned_up(CLAMPED(file->expected_size + BLOCK_OVERHANG, length, ALLOCATION_STEP_MAX));
            start_step(
                self, file,
                (struct disk_operation){.verb = DISK_ALLOCATE, .offset = file->allocated, .length = step});
            return;
        }
        file->first_block = block->next;
        memset(block->data + block->used, 0, length - block->used);
        block->write = (struct disk_operation){
            .verb = DISK_WRITE, .data = block->data, .offset = file->submitted, .length = length};
        file->submitted += block->used;
        if (length > 0)
            start(self, file, &block->write);
        else
            release_block(self, file, block);
    }
}

static void wind_down(struct flusher *self, struct staged_file *file)
{
    for (struct block *block; (block = file->first_block) != NULL;) {
        file->first_block = block->next;
        release_block(self, file, block);
    }
    if (file->in_flight > 0 || file->unpacked > 0)
        return;
    if (file->descriptor >= 0)
        start_step(self, file, (struct disk_operation){.verb = DISK_CLOSE});
    else if (file->discarded && file->stage == FILE_CLOSED)
        start_step(self, file, (struct disk_operation){.verb = DISK_REMOVE});
    else if (file->discarded)
        staged_file_forget(file);
}

/* Starts whatever the file can do next. It may free a discarded file. */
static void advance(struct flusher *self, struct staged_file *file)
{
    if (file->stepping || file->queued)
        return;
    if (file->failed || file->discarded) {
        wind_down(self, file);
    } else if (file->stage == FILE_UNOPENED) {
        open_or_queue(self, file);
    } else if (file->stage == FILE_WRITING) {
        write_blocks(self, file);
        if (file->sealed && file->in_flight == 0 && file->unpacked == 0)
            start_step(self, file,
                       (struct disk_operation){.verb = file->direct ? DISK_TRUNCATE : DISK_SYNC,
                                               .length = file->stored});
    } else if (file->stage != FILE_CLOSED) {
        start_step(self, file,
                   (struct disk_operation){.verb = file->stage == FILE_CUT ? DISK_SYNC : DISK_CLOSE});
    }
}

int flusher_spare_descriptors(const struct flusher *self)
{
    unsigned kept = LESSER((self->descriptors_max + 1) / 2, DISK_DEPTH);
    return (int)(self->descriptors_max - kept) - (int)self->unsealed_on_disk;
}

bool flusher_can_keep_open(const struct flusher *self, const struct staged_file *file)
{
    return file->size > 0 || flusher_spare_descriptors(self) > 0;
}

uint64_t staged_checksum(uint64_t checksum, struct slice bytes)
{
    for (size_t done = 0; done < bytes.length; done += BLOCK_SIZE)
        checksum = bytes_hash(bytes.data + done, LESSER(bytes.length - done, BLOCK_SIZE), checksum);
    return checksum;
}

static void finish_hashing(struct staged_file *file)
{
    if (file->hasher != NULL)
        file->checksum = hasher_finish(file->hasher);
    file->hasher = NULL;
}

/* Gives what staged_checksum would, however the file is divided into blocks. */
static void add_to_checksum(struct staged_file *file, struct slice bytes, bool last)
{
    for (uint64_t offset = file->stored; bytes.length > 0;) {
        struct slice piece = slice_of(bytes.data, LESSER(bytes.length, BLOCK_SIZE - offset % BLOCK_SIZE));
        bytes = slice_after(bytes, piece.length);
        offset += piece.length;
        if (file->hasher == NULL && (last || offset % BLOCK_SIZE == 0)) {
            file->checksum = staged_checksum(file->checksum, piece);
            continue;
        }
        if (file->hasher == NULL)
            file->hasher = hasher_start(file->checksum);
        hasher_add(file->hasher, piece);
        if (offset % BLOCK_SIZE == 0)
            finish_hashing(file);
    }
    if (last)
        finish_hashing(file);
}

/* Takes a block that has the bytes as they go into the file. */
static void store(struct staged_file *file, struct block *block, bool last)
{
    add_to_checksum(file, slice_of(block->data, block->used), last);
    file->stored += block->used;
    file->account->bytes_waiting += block->capacity;
    block->next = NULL;
    *(file->first_block == NULL ? &file->first_block : &file->last_block->next) = block;
    file->last_block = block;
}

void flusher_write(struct flusher *self, struct staged_file *file, struct block *block, bool last)
{
    if (file->size == 0)
        file->direct = block->used >= BLOCK_SIZE;
    self->unsealed_on_disk += (file->size == 0) - last;
    file->size += block->used;
    file->sealed = last;
    file->account->sealed_waiting += last;
    if (file->packed.compression == COMPRESSION_NONE && file->recoder == NULL) {
        store(file, block, last);
    } else {
        file->unpacked++;
        file->account->bytes_waiting += block->capacity;
        file->account->bytes_unpacked += block->used;
        packer_add(&self->packer, block, file);
    }
    advance(self, file);
}

/* A file's last block can be longer than a frame may be. */
static void pack_block(struct flusher *self, struct staged_file *file, struct slice rows)
{
    do {
        struct slice piece = slice_of(rows.data, LESSER(rows.length, BLOCK_SIZE));
        rows = slice_after(rows, piece.length);
        bool last = file->sealed && file->unpacked == 0 && rows.length == 0;
        store(file,
              packer_pack(&self->packer, &self->blocks,
                          (struct packing){&file->packed, piece, &file->carried, file->direct, last}),
              last);
    } while (rows.length > 0);
}

/* Under O_DIRECT, what falls short of a boundary is carried on. */
static void recode_block(struct flusher *self, struct staged_file *file, struct slice rows)
{
    bool last = file->sealed && file->unpacked == 0;
    struct buffer made = file->carried;
    file->recoder->recode(file->recoder, &self->packer.compressor,
                          (struct packing){&file->packed, rows, &made, file->direct, last});
    size_t ready = made.length - (file->direct && !last ? made.length % DISK_ALIGNMENT : 0);
    for (size_t done = 0, length; done < ready; done += length) {
        length = LESSER(ready - done, BLOCK_SIZE);
        struct block *block = block_acquire(&self->blocks, file->direct ? BLOCK_CAPACITY : length);
        memcpy(block->data, made.data + done, block->used = length);
        store(file, block, last && done + length == ready);
    }
    file->carried = (struct buffer){0};
    if (ready < made.length)
        buffer_append(&file->carried, made.data + ready, made.length - ready);
    buffer_free(&made);
    if (last)
        drop_recoder(file);
}

static unsigned pack_blocks(struct flusher *self)
{
    unsigned packed = 0;
    size_t effort = 0;
    for (struct block *block; effort < PACKED_PER_POLL && (block = packer_take(&self->packer)) != NULL;
         packed++) {
        struct staged_file *file = block->write.owner;
        effort += block->used + FRAME_EFFORT;
        file->unpacked--;
        file->account->bytes_unpacked -= block->used;
        if (!file->failed && !file->discarded)
            (file->recoder != NULL ? recode_block : pack_block)(self, file,
                                                                slice_of(block->data, block->used));
        release_block(self, file, block);
        advance(self, file);
    }
    return packed;
}

void flusher_discard(struct flusher *self, struct staged_file *file)
{
    self->unsealed_on_disk -= !file->sealed && file->size > 0;
    file->account->sealed_waiting -= file->sealed && !staged_file_is_durable(file);
    file->discarded = true;
    finish_hashing(file);
    advance(self, file);
}

static void fail(struct staged_file *file, int error_number)
{
    file->failed = true;
    if (!file->discarded && file->account->error.kind == ERROR_NONE)
        error_set(&file->account->error, ERROR_FATAL, "cannot write %s: %s; %s", file->path,
                  strerror(error_number), disk_remedy(error_number));
}

static void finish_write(struct flusher *self, struct staged_file *file, struct disk_operation *write)
{
    if (write->result > 0 && (uint64_t)write->result < write->length) {
        /* O_DIRECT can go on only from a boundary. */
        size_t done = (size_t)write->result;
        done -= file->direct && done >= DISK_ALIGNMENT ? done % DISK_ALIGNMENT : 0;
        write->data += done;
        write->offset += done;
        write->length -= done;
        start(self, file, write);
        return;
    }
    /* The kernel cuts a write off at the limit, and O_DIRECT then finds it misaligned. */
    if (write->result == -EINVAL && file->nears_size_limit)
        write->result = -EFBIG;
    if (write->result <= 0)
        fail(file, write->result < 0 ? -write->result : EIO);
    release_block(self, file, (struct block *)((char *)write - offsetof(struct block, write)));
}

static void finish_step(struct flusher *self, struct staged_file *file, int result)
{
    file->stepping = false;
    switch (file->step.verb) {
    case DISK_CREATE:
        file->descriptor = result;
        self->descriptors -= result < 0;
        if (result == -EINVAL && file->direct) {
            file->direct = false; /* this file system has no O_DIRECT */
            return;
        }
        file->stage = result < 0 ? FILE_CLOSED : FILE_WRITING;
        break;
    case DISK_ALLOCATE:
        /* It only saves time. If there is no room, the write says so. */
        file->allocated += file->step.length;
        file->nears_size_limit |= result == -EFBIG;
        return;
    case DISK_TRUNCATE:
        file->stage = FILE_CUT;
        break;
    case DISK_SYNC:
        file->stage = FILE_SYNCED;
        break;
    case DISK_CLOSE:
        file->stage = FILE_CLOSED;
        file->descriptor = -1;
        self->descriptors--;
        file->account->sealed_waiting -= result >= 0 && staged_file_is_durable(file);
        break;
    default:
        file->stage = FILE_REMOVED;
        return;
    }
    if (result < 0)
        fail(file, -result);
}

static void start_what_waited(struct flusher *self)
{
    for (struct disk_operation *deferred;
         self->in_flight < DISK_DEPTH && (deferred = self->first_deferred) != NULL;) {
        self->first_deferred = deferred->next;
        submit(self, deferred);
    }
    for (struct staged_file *file;
         self->descriptors < self->descriptors_max && (file = self->first_queued) != NULL;) {
        self->first_queued = file->next_queued;
        file->next_queued = NULL;
        file->queued = false;
        advance(self, file);
    }
}

unsigned flusher_poll(struct flusher *self)
{
    unsigned finished = pack_blocks(self);
    for (struct disk_operation *operation;
         self->in_flight > 0 && (operation = self->disk->reap(self->disk)) != NULL; finished++) {
        struct staged_file *file = operation->owner;
        self->in_flight--;
        file->in_flight--;
        if (operation->verb == DISK_WRITE)
            finish_write(self, file, operation);
        else
            finish_step(self, file, operation->result);
        advance(self, file);
        start_what_waited(self);
    }
    return finished;
}
