#include "tools/reader/stream.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "drivers/system/clock.h"
#include "drivers/system/log.h"
#include "tools/reader/listing.h"

#define PAUSE_MIN_MS 50
#define PAUSE_MAX_MS 2000
#define STOP_GRACE_S 2

static volatile sig_atomic_t stopping;

struct output {
    bool in_row;                        /* the last byte written did not end a line */
    const struct format_reader *reader; /* of the last file */
    bool in_quotes;                     /* where a line break ends no row */
    bool files_have_headers;
    struct buffer header; /* the last that was printed */
    bool is_closed;
    struct error *error;
};

/* A stop lets the row in hand go out whole, unless nobody takes it. */
static void on_signal(int number)
{
    if (number == SIGALRM)
        _exit(EXIT_OK);
    if (!stopping)
        alarm(STOP_GRACE_S);
    stopping = 1;
}

void stream_catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
}

static bool is_over(const struct output *output)
{
    return output->is_closed || has_failed(output->error) || (stopping && !output->in_row);
}

static void await_output(struct output *output, short events, int timeout_ms)
{
    struct pollfd descriptor = {.fd = STDOUT_FILENO, .events = events};
    if (poll(&descriptor, 1, timeout_ms) > 0 && (descriptor.revents & (POLLERR | POLLHUP | POLLNVAL)) != 0)
        output->is_closed = true;
}

static void print(struct output *output, struct slice bytes)
{
    while (bytes.length > 0 && !is_over(output)) {
        const uint8_t *last = stopping ? memchr(bytes.data, '\n', bytes.length) : NULL;
        ssize_t count =
            write(STDOUT_FILENO, bytes.data, last != NULL ? (size_t)(last + 1 - bytes.data) : bytes.length);
        if (count > 0) {
            uint8_t quote = (uint8_t)output->reader->quote;
            for (ssize_t index = 0; quote != 0 && index < count; index++)
                output->in_quotes ^= bytes.data[index] == quote;
            output->in_row = bytes.data[count - 1] != '\n' || output->in_quotes;
            bytes = slice_after(bytes, (size_t)count);
        } else if (errno == EPIPE) {
            output->is_closed = true;
        } else if (errno == EAGAIN) {
            await_output(output, POLLOUT, -1);
        } else if (errno != EINTR) {
            error_set(output->error, ERROR_FATAL, "cannot write to standard output: %s; send it elsewhere",
                      strerror(errno));
        }
    }
}

/* Files of one column list are printed as one, so that a loader does not take a header for a row. */
static void print_header(struct output *output, FILE *file)
{
    struct plain_row header = {0};
    if (output->reader->read_row(&header, file) &&
        !slice_equal(buffer_slice(&header.text), buffer_slice(&output->header))) {
        buffer_assign(&output->header, buffer_slice(&header.text));
        print(output, buffer_slice(&header.text));
    }
    buffer_free(&header.text);
}

/* A follower may have started before the feed had any state. */
static bool files_have_headers(const char *root)
{
    struct stored_feed feed;
    struct error ignored = {0};
    stored_feed_load(&feed, root, &ignored);
    bool has_header = format_has_header(&feed.checkpoint.format);
    stored_feed_free(&feed);
    return has_header;
}

static bool is_empty(FILE *file)
{
    return ungetc(getc(file), file) == EOF && feof(file);
}

static void print_file(struct output *output, struct listing *listing)
{
    const struct format *format = format_of_file(&listing->name);
    if (!format->reader.is_text) {
        format_refuse(format, "cat", output->error);
        return;
    }
    FILE *file = listing_open(listing);
    if (file == NULL) {
        if (!has_failed(output->error))
            log_warning("%s was deleted before it could be read", listing->path);
        return;
    }
    if (output->reader != &format->reader)
        output->files_have_headers =
            format->reader.has_header != NULL && files_have_headers(listing->sink->state);
    output->reader = &format->reader;
    if (is_empty(file))
        log_warning("%s is empty, which no published file is; restore it from a backup", listing->path);
    if (output->files_have_headers)
        print_header(output, file);
    uint8_t block[64 * KIB];
    for (size_t count; !is_over(output) && (count = fread(block, 1, sizeof block, file)) > 0;)
        print(output, slice_of(block, count));
    listing_close(listing, file);
    if (output->in_row && !is_over(output))
        error_set(output->error, ERROR_FATAL,
                  "%s/%s ends in the middle of a row; restore it from a backup, and check the rest with "
                  "`tidemark verify`",
                  listing->sink->name, listing->path);
}

static void warn_of_stray(void *context, const char *path, const char *fault)
{
    (void)context;
    log_warning("passing over %s: %s", path, fault);
}

static bool is_yet_to_appear(const struct sink_place *sink)
{
    return !sink->is_remote && access(sink->name, F_OK) != 0 && errno == ENOENT;
}

bool stream_print(const struct sink_place *sink, struct table_filter *filter, bool follow,
                  struct error *error)
{
    struct output output = {.error = error};
    struct listing listing = {.sink = sink, .error = error, .on_stray = warn_of_stray, .follows = follow};
    if (follow && is_yet_to_appear(sink))
        log_info("waiting for %s to appear", sink->name);
    while (follow && !is_over(&output) && is_yet_to_appear(sink))
        await_output(&output, 0, PAUSE_MIN_MS);
    while (!is_over(&output)) {
        int64_t began_ns = clock_steady_ns();
        listing_refresh(&listing);
        /* However large a folder grows, listing it takes about a tenth of an idle follower's time. */
        int64_t pause_ms = 10 * (clock_steady_ns() - began_ns) / MILLISECOND;
        while (!is_over(&output) && listing_next(&listing))
            if (!listing.name.is_resolved &&
                table_filter_takes(filter, listing.name.topic, listing.name.topic_id))
                print_file(&output, &listing);
        if (!follow || is_over(&output))
            break;
        struct error unknown = {0};
        if (listing.rounds == 1 && listing.path[0] != '\0' && !table_filter_check_found(filter, &unknown))
            log_warning("so far %s", unknown.text);
        await_output(&output, 0, (int)CLAMPED(pause_ms, PAUSE_MIN_MS, PAUSE_MAX_MS));
    }
    listing_free(&listing);
    buffer_free(&output.header);
    if (is_over(&output))
        return !has_failed(error);
    return (listing.path[0] != '\0' || sink_place_expect_feed(sink, error)) &&
           table_filter_check_found(filter, error);
}
