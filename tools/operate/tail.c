#include "tools/operate/tail.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "control/spool/audit.h"
#include "drivers/disk/folder_lock.h"
#include "drivers/system/clock.h"
#include "drivers/system/signals.h"
#include "tools/reader/listing.h"

#define PAUSE_MIN_MS 10
#define PAUSE_MAX_MS 1000
#define WRITE_SIZE (32 * KIB)
#define STALL_PATIENCE_NS (2 * SECOND)

struct tail {
    char *folder;
    int lock;                      /* -1 unless it consumes */
    struct delivery_record record; /* if it does */
    struct sink_place sink;
    struct listing listing;
    struct line_printer printer;
    struct buffer lines;
    struct error error;
    bool is_closed;
    pthread_t thread;
    atomic_bool no_more_files; /* the caller writes these two */
    atomic_bool must_stop;
    atomic_bool has_ended; /* and the thread these */
    atomic_uint writes;
};

static bool is_over(const struct tail *self)
{
    return self->is_closed || self->error.kind != ERROR_NONE;
}

static void await_output(struct tail *self, short events, int timeout_ms)
{
    struct pollfd output = {.fd = STDOUT_FILENO, .events = events};
    self->is_closed |=
        poll(&output, 1, timeout_ms) > 0 && (output.revents & (POLLERR | POLLHUP | POLLNVAL)) != 0;
}

static void write_lines(struct tail *self)
{
    for (size_t done = 0; done < self->lines.length && !is_over(self); self->writes++) {
        ssize_t count =
            write(STDOUT_FILENO, self->lines.data + done, LESSER(self->lines.length - done, 2 * WRITE_SIZE));
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            await_output(self, POLLOUT, -1);
        else if (!(self->is_closed = errno == EPIPE) && errno != EINTR)
            error_set(&self->error, ERROR_FATAL, "cannot write to standard output: %s; send it elsewhere",
                      strerror(errno));
    }
    self->lines.length = 0;
}

static uint64_t write_file(struct tail *self, const struct format_reader *reader, FILE *file)
{
    uint64_t bytes = 0;
    self->printer.topic = self->listing.name.topic;
    self->printer.label.length = 0;
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; !is_over(self) && (length = getline(&line, &capacity, file)) > 0;
         bytes += (uint64_t)length) {
        if (!reader->print_line(&self->printer, slice_of(line, (size_t)length), &self->lines) &&
            !ferror(file))
            error_set(&self->error, ERROR_FATAL, "%s/%s has a line that is no row; restore it from a backup",
                      self->folder, self->listing.path);
        if (self->lines.length >= WRITE_SIZE)
            write_lines(self);
    }
    write_lines(self);
    free(line);
    return bytes;
}

/* Returns the bytes that it read. */
static uint64_t take_file(struct tail *self)
{
    const struct file_name *name = &self->listing.name;
    const struct format *format = name->is_resolved ? formats[0] : format_of_file(name);
    const struct format_reader *reader = &format->reader;
    if (reader->print_line == NULL) {
        if (reader->is_text && reader->read_row != NULL)
            error_set(&self->error, ERROR_FATAL,
                      "%s rows do not name their table; print each with `tidemark cat %s --table TABLE`",
                      reader->title, self->folder);
        else
            format_refuse(format, "feed tail", &self->error);
        return 0;
    }
    FILE *file = listing_open(&self->listing);
    if (file == NULL)
        return 0;
    uint64_t bytes = write_file(self, reader, file);
    listing_close(&self->listing, file);
    return bytes;
}

static void consume_file(struct tail *self, const struct spooled_file *file)
{
    struct listing *listing = &self->listing;
    snprintf(listing->path, sizeof listing->path, "%s", file->path);
    const char *fault = format_parse_path(listing->path, &listing->name);
    if (fault != NULL)
        error_set(&self->error, ERROR_FATAL, "%s/%s is no file of the feed: %s; move it away", self->folder,
                  file->path, fault);
    else if (take_file(self) != file->bytes && !self->is_closed &&
             spool_audit_file(spool_at(self->folder), file, &self->error) && !is_over(self))
        error_set(&self->error, ERROR_FATAL,
                  "%s/%s changed while it was read; let nothing else use the folder", self->folder,
                  file->path);
    if (is_over(self))
        return;
    delivery_record_advance(&self->record, file->path, 1);
    if (delivery_record_store(&self->record, spool_at(self->folder), &self->error))
        spool_folder_unlink(spool_at(self->folder), file->path, &self->error);
}

/* These two return how long it took to find the files. */
static int64_t consume_files(struct tail *self, bool is_last_round)
{
    struct error error;
    struct spooled_files files = {0};
    int64_t began_ns = clock_steady_ns();
    bool is_whole = spool_audit(spool_at(self->folder), 0, &self->record, &files, &error);
    int64_t search_ns = clock_steady_ns() - began_ns;
    if (!is_whole && (error.kind != ERROR_TRANSIENT || is_last_round))
        error_set(&self->error, ERROR_FATAL, "%s", error.text);
    VECTOR_EACH (file, files)
        if (is_whole && !is_over(self) && !self->must_stop)
            consume_file(self, file);
    spooled_files_free(&files);
    return search_ns;
}

static int64_t show_files(struct tail *self)
{
    int64_t began_ns = clock_steady_ns();
    listing_refresh(&self->listing);
    int64_t search_ns = clock_steady_ns() - began_ns;
    while (!is_over(self) && !self->must_stop && listing_next(&self->listing))
        take_file(self);
    return search_ns;
}

static void *follow(void *argument)
{
    struct tail *self = argument;
    for (bool is_last_round = false; !is_last_round && !is_over(self) && !self->must_stop;) {
        is_last_round = self->no_more_files;
        int64_t search_ns = self->lock >= 0 ? consume_files(self, is_last_round) : show_files(self);
        int64_t pause_ms = 10 * search_ns / MILLISECOND;
        await_output(self, 0, is_last_round ? 0 : (int)CLAMPED(pause_ms, PAUSE_MIN_MS, PAUSE_MAX_MS));
    }
    self->has_ended = true;
    return NULL;
}

static void destroy(struct tail *self)
{
    if (self->lock >= 0)
        close(self->lock);
    delivery_record_free(&self->record);
    listing_free(&self->listing);
    buffer_free(&self->printer.label);
    buffer_free(&self->printer.scratch);
    buffer_free(&self->lines);
    free(self->folder);
    free(self);
}

static bool start_thread(struct tail *self, struct error *error)
{
    return pthread_create(&self->thread, NULL, follow, self) == 0 ||
           error_set(error, ERROR_FATAL, "cannot start a thread; raise `ulimit -u`");
}

struct tail *tail_start(const char *folder, bool consume, enum row_envelope envelope, struct error *error)
{
    struct tail *self = NEW(struct tail);
    self->folder = text_copy(folder);
    self->printer.envelope = envelope;
    self->sink = sink_place_of_folder(self->folder);
    self->listing = (struct listing){.sink = &self->sink, .error = &self->error};
    self->lock = consume ? folder_lock(folder) : -1;
    if (!consume)
        for (listing_refresh(&self->listing); listing_next(&self->listing);)
            continue;
    if (consume && self->lock == -EWOULDBLOCK)
        error_set(
            error, ERROR_FATAL,
            "another `feed tail` is reading this feed, and each row goes to one reader; stop that one first");
    else if (consume && self->lock < 0)
        error_set(error, ERROR_FATAL, "cannot read %s: %s; run this as the user that tidemark runs as",
                  folder, strerror(-self->lock));
    else if ((!consume || delivery_record_load_tail(&self->record, spool_at(folder), error)) &&
             start_thread(self, error))
        return self;
    destroy(self);
    return NULL;
}

bool tail_has_ended(const struct tail *self)
{
    return self->has_ended;
}

void tail_finish(struct tail *self, enum tail_ending ending, int signals, struct error *error)
{
    self->no_more_files = true;
    unsigned writes = self->writes;
    for (int64_t moved_ns = clock_steady_ns(); !self->has_ended; clock_sleep_ns(MILLISECOND)) {
        if (stop_signals_came(signals))
            ending = TAIL_STOP;
        self->must_stop = ending == TAIL_STOP;
        if (writes != self->writes || ending == TAIL_DRAIN)
            moved_ns = clock_steady_ns();
        writes = self->writes;
        /* It is stuck in a write, and ends with the process. */
        if (clock_steady_ns() - moved_ns > STALL_PATIENCE_NS)
            return;
    }
    pthread_join(self->thread, NULL);
    if (error->kind == ERROR_NONE)
        *error = self->error;
    destroy(self);
}
