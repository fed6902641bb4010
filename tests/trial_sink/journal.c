/* A trial sink, journal:///FILE. For each file it appends a line with all that it was told, and then the
 * file. It is down while FILE does not exist. */
#include <inttypes.h>

#include "control/sinks/sink.h"

struct journal {
    struct destination destination;
    struct destination_host *host;
    char *path;
    char *tag;
    FILE *file;
};

static const struct option_spec options[] = {
    {"journal_tag", OPTION_TEXT, offsetof(struct journal, tag), "#", NULL, 0,
     "what a file's line starts with"},
    {0},
};

enum {
    METRIC_ROWS
};

static const struct sink_metric metrics[] = {{"journal_rows_total", true, "Rows appended."}, {0}};

static bool open_file(struct destination *destination, const struct spooled_files *files, struct error *error)
{
    (void)files;
    struct journal *self = (struct journal *)destination;
    return (self->file = fopen(self->path, "r+e")) != NULL ||
           error_set(error, ERROR_TRANSIENT, "the journal is down");
}

static bool append_file(struct journal *self, const struct spooled_file *file, struct error *error)
{
    struct buffer bytes = {0};
    buffer_printf(&bytes, "%s %s %s %" PRIx64 " %" PRIu64 " %" PRId64 " %" PRId64 "\n", self->tag, file->path,
                  file->topic != NULL ? file->topic : "-", file->schema, file->rows, file->oldest_wall,
                  file->newest_wall);
    bool is_appended = spool_folder_read(self->host->spool, file, 0, file->bytes, &bytes, error) &&
                       ((fseek(self->file, 0, SEEK_END) == 0 &&
                         fwrite(bytes.data, bytes.length, 1, self->file) == 1 && fflush(self->file) == 0) ||
                        error_set(error, ERROR_FATAL, "cannot write the journal"));
    buffer_free(&bytes);
    return is_appended;
}

static bool append_files(struct destination *destination, const struct spooled_files *files,
                         struct error *error)
{
    struct journal *self = (struct journal *)destination;
    VECTOR_EACH (file, *files) {
        if (!append_file(self, file, error))
            return false;
        self->host->metrics[METRIC_ROWS] += file->rows;
        if (!self->host->confirm(self->host, file, 1, error))
            return false;
    }
    return true;
}

static void close_file(struct destination *destination)
{
    struct journal *self = (struct journal *)destination;
    if (self->file != NULL)
        fclose(self->file);
    self->file = NULL;
}

static void destroy(struct destination *destination)
{
    struct journal *self = (struct journal *)destination;
    free(self->path);
    free(self->tag);
    free(self);
}

static struct destination *open_journal(struct destination_host *host,
                                        const struct destination_settings *settings, struct error *error)
{
    struct journal *self = NEW(struct journal);
    self->host = host;
    self->path = text_format("/%s", settings->uri->path);
    self->destination = (struct destination){self->path, open_file, append_files, close_file, destroy, NULL};
    if (option_fill(options, settings->options, self, error))
        return &self->destination;
    destroy(&self->destination);
    return NULL;
}

static bool check_uri(const struct remote_uri *uri, struct error *error)
{
    return uri->authority[0] == '\0' || error_set(error, ERROR_USAGE, "a journal is journal:///FILE");
}

const struct sink_kind journal_sink = {
    .scheme = "journal",
    .name = "Journal",
    .article = "a",
    .form = "journal:///FILE",
    .place = "a journal",
    .the_place = "the journal",
    .owner = "a journal's",
    .has_spool = true,
    .options = options,
    .metrics = metrics,
    .check_uri = check_uri,
    .open = open_journal,
};
