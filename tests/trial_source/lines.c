#include "tests/trial_source/lines.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "drivers/system/clock.h"
#include "frontier/schema/row.h"

#define SCHEME "lines://"
#define TOPIC "lines"

struct lines {
    struct source source;
    bool shouts;
    FILE *file;
    struct layout layout;
    struct source_state state;
    struct buffer tuple;
    char token[24];
    uint64_t position;
    enum source_event_kind owed; /* the next of a transaction or a probe, or EVENT_NONE */
    bool has_begun;
    bool is_probed;
};

static const struct option_spec options[] = {
    {"shout", OPTION_SWITCH, offsetof(struct lines, shouts), "off", NULL, 0, "give lines in capitals"},
    {0},
};

static struct slice token_of(const struct lines *self)
{
    return slice_of(self->token, strlen(self->token));
}

/* A file has no times, so the clock moves only by stored ticks, and a replay stamps alike. */
static enum source_event_kind tick(struct lines *self, struct source_event *event)
{
    source_state_free(&self->state);
    self->state = (struct source_state){.ticks = true, .time = clock_wall_ns(), .position = self->position};
    buffer_assign(&self->state.token, token_of(self));
    if (!self->has_begun) {
        buffer_append_text(&self->state.catalog, SCHEME);
        *VECTOR_PUSH(self->state.tables) = (struct table_summary){0, true, text_copy(TOPIC)};
    }
    self->has_begun = true;
    event->state = &self->state;
    return EVENT_STATE;
}

static void append_value(struct buffer *tuple, const char *text, size_t length)
{
    uint8_t head[5] = {VALUE_TEXT};
    store_be32(head + 1, (uint32_t)length);
    buffer_append(tuple, head, sizeof head);
    buffer_append(tuple, text, length);
}

static bool read_line(struct lines *self)
{
    char line[256];
    fseek(self->file, strtol(self->token, NULL, 10), SEEK_SET);
    if (fgets(line, sizeof line, self->file) == NULL || strchr(line, '\n') == NULL)
        return false;
    for (char *at = line; self->shouts && *at != '\0'; at++)
        *at = (char)toupper((uint8_t)*at);
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, ++self->position);
    snprintf(self->token, sizeof self->token, "%ld", ftell(self->file));
    source_gauges_set(&self->source.gauges, "bytes_read", ftell(self->file));
    buffer_assign(&self->tuple, slice_of("\0\2", 2));
    append_value(&self->tuple, number, strlen(number));
    append_value(&self->tuple, line, strlen(line) - 1);
    return true;
}

static enum source_event_kind lines_next(struct source *source, int64_t now_ns, struct source_event *event)
{
    (void)now_ns;
    struct lines *self = (struct lines *)source;
    enum source_event_kind owed = self->owed;
    if (source->error.kind != ERROR_NONE)
        return EVENT_ERROR;
    if (!self->has_begun)
        return tick(self, event);
    *event = (struct source_event){.layout = &self->layout,
                                   .new_row = buffer_slice(&self->tuple),
                                   .position = self->position,
                                   .token = token_of(self)};
    self->owed = owed == EVENT_CHANGE ? EVENT_COMMIT : EVENT_NONE;
    if (owed != EVENT_NONE)
        return owed;
    if (read_line(self)) {
        self->owed = EVENT_CHANGE;
        return EVENT_BEGIN;
    }
    if (!self->is_probed)
        return EVENT_NONE;
    self->is_probed = false;
    self->owed = EVENT_PROBED;
    return tick(self, event);
}

static void lines_tend(struct source *source, int64_t now_ns)
{
    (void)source, (void)now_ns;
}

static void lines_probe(struct source *source)
{
    ((struct lines *)source)->is_probed = true;
}

static void lines_release(struct source *source, uint64_t position)
{
    (void)source, (void)position;
}

static int64_t lines_prepare_sleep(struct source *source, struct wait_set *set)
{
    (void)source, (void)set;
    return 20 * MILLISECOND;
}

static void lines_close(struct source *source)
{
    struct lines *self = (struct lines *)source;
    if (self->file != NULL)
        fclose(self->file);
    layout_free(&self->layout);
    source_state_free(&self->state);
    buffer_free(&self->tuple);
    free(self);
}

static struct source *lines_open(const char *url, const struct source_start *start, struct source_host *host)
{
    (void)host;
    struct lines *self = NEW(struct lines);
    self->source = (struct source){.next = lines_next,
                                   .tend = lines_tend,
                                   .probe = lines_probe,
                                   .release = lines_release,
                                   .prepare_sleep = lines_prepare_sleep,
                                   .close = lines_close};
    self->has_begun = start->catalog.length > 0;
    self->position = start->position;
    if (start->token.length > 0)
        memcpy(self->token, start->token.data, LESSER(start->token.length, sizeof self->token - 1));
    self->layout = (struct layout){.serial = 1, .topic = text_copy(TOPIC)};
    layout_add_column(&self->layout, "number", (char[]){SHAPE_NUMBER, '\0'}, 0);
    layout_add_column(&self->layout, "text", (char[]){SHAPE_TEXT, '\0'}, 0);
    *VECTOR_PUSH(self->layout.key) = 0;
    option_fill(options, &start->settings.options, self, &self->source.error);
    if ((self->file = fopen(url + strlen(SCHEME), "re")) == NULL)
        error_set(&self->source.error, ERROR_FATAL, "cannot read the lines: %s", strerror(errno));
    return &self->source;
}

static bool lines_check_url(const char *url, struct error *error)
{
    return url[strlen(SCHEME)] == '/' || error_set(error, ERROR_USAGE, SCHEME " takes a whole path");
}

static bool lines_check(const char *url, const struct source_start *start, struct source_host *host,
                        struct error *error)
{
    struct source *source = lines_open(url, start, host);
    *error = source->error;
    lines_close(source);
    return error->kind == ERROR_NONE;
}

static bool lines_drop(const char *url, const struct source_start *start, struct source_host *host,
                       struct error *error)
{
    (void)url, (void)start, (void)host, (void)error;
    return true;
}

const struct source_driver lines_driver = {
    .title = "lines",
    .schemes = {SCHEME},
    .example_url = SCHEME "/var/log/shop",
    .options = options,
    .check_url = lines_check_url,
    .check = lines_check,
    .open = lines_open,
    .drop = lines_drop,
};
