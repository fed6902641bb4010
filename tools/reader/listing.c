#include "tools/reader/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "drivers/compression/expander.h"

#define PATHS_BUDGET (4 * MIB)
#define FOLDER_DEPTH_MAX 2

/* A folder's listing is not atomic: it may show a new file and miss an older one. But files appear in name
 * order, so all up to the greatest that the first pass saw were there before the second pass began.
 * The files of a spread feed's parts do not, so none of them counts as the greatest. They are all there once
 * a RESOLVED follows them. */
struct pass {
    struct listing *listing;
    bool is_second;
    bool takes_parts; /* beyond the greatest too */
    char greatest[PATH_MAX];
    uint64_t parts_digest; /* of the paths of parts' files */
};

static void fail(struct listing *self, const char *verb, const char *path)
{
    if (!has_failed(self->error))
        error_set(self->error, ERROR_FATAL, "cannot %s %s/%s: %s; check the path and its permissions", verb,
                  self->sink->name, path, strerror(errno));
}

static void report_stray(const struct pass *pass, const char *path, const char *fault)
{
    if (!pass->is_second && pass->listing->rounds == 0 && pass->listing->on_stray != NULL)
        pass->listing->on_stray(pass->listing->context, path, fault);
}

static void visit_file(struct pass *pass, const char *path)
{
    struct file_name name;
    if (strcmp(path, pass->listing->path) <= 0)
        return;
    const char *fault = format_parse_path(path, &name);
    bool is_beyond = strcmp(path, pass->greatest) > 0;
    size_t size = strlen(path) + 1;
    if (fault != NULL) {
        report_stray(pass, path, fault);
        return;
    }
    pass->parts_digest += name.node != 0 ? bytes_hash(path, size, 0) : 0;
    if (!pass->is_second && is_beyond && name.node == 0)
        memcpy(pass->greatest, path, size);
    else if (pass->is_second && (!is_beyond || (pass->takes_parts && name.node != 0)))
        memcpy(sorter_add(pass->listing->paths, size), path, size);
}

/* Of what a link leads to, if that exists. DT_UNKNOWN if it is gone. */
static unsigned type_of(DIR *folder, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN && entry->d_type != DT_LNK)
        return entry->d_type;
    return fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 ? IFTODT(status.st_mode) : entry->d_type;
}

static void visit_folder(struct pass *pass, const char *prefix, unsigned depth);

static void visit_entry(struct pass *pass, const char *prefix, const char *entry, unsigned type,
                        unsigned depth)
{
    /* A sink may be the root of a file system. */
    if (entry[0] == '.' || strcmp(entry, "lost+found") == 0)
        return;
    struct file_name name;
    bool is_file = type == DT_REG || format_parse_path(entry, &name) == NULL;
    char *path = text_format("%s%s%s", prefix, entry, !is_file && type == DT_DIR ? "/" : "");
    if (is_file)
        visit_file(pass, path);
    else if (type == DT_DIR && depth < FOLDER_DEPTH_MAX)
        visit_folder(pass, path, depth + 1);
    else if (type != DT_UNKNOWN)
        report_stray(pass, path, "neither a plain file nor a folder that a feed makes");
    free(path);
}

static void visit_objects(struct pass *pass, const char *prefix, unsigned depth)
{
    struct listing *listing = pass->listing;
    struct text_list objects = {0};
    struct text_list folders = {0};
    char *folder = text_format("%.*s", (int)strlen(prefix) - (depth > 0), prefix);
    struct attempts attempts = {.error = listing->error};
    while (!store_list(listing->sink->store, folder, &objects, &folders, &attempts.failure) &&
           attempts_go_on(&attempts)) {
        text_list_free(&objects);
        text_list_free(&folders);
    }
    VECTOR_EACH (name, objects)
        visit_entry(pass, prefix, *name, DT_REG, depth);
    VECTOR_EACH (name, folders)
        visit_entry(pass, prefix, *name, DT_DIR, depth);
    text_list_free(&objects);
    text_list_free(&folders);
    free(folder);
}

static void visit_local(struct pass *pass, const char *prefix, unsigned depth)
{
    struct listing *listing = pass->listing;
    char *location = text_format("%s/%s", listing->sink->name, prefix);
    DIR *folder = opendir(location);
    for (const struct dirent *entry; folder != NULL && (errno = 0, entry = readdir(folder)) != NULL;)
        visit_entry(pass, prefix, entry->d_name, type_of(folder, entry), depth);
    if (errno != 0 && (errno != ENOENT || depth == 0))
        fail(listing, "list", prefix);
    if (folder != NULL)
        closedir(folder);
    free(location);
}

/* `prefix` is empty or ends with a slash. */
static void visit_folder(struct pass *pass, const char *prefix, unsigned depth)
{
    if (strncmp(prefix, pass->listing->path, strlen(prefix)) >= 0 && !has_failed(pass->listing->error))
        (pass->listing->sink->is_remote ? visit_objects : visit_local)(pass, prefix, depth);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

struct sorter *listing_new_paths(struct error *error)
{
    return sorter_new(compare_paths, PATHS_BUDGET, error);
}

void listing_begin_again(struct listing *self, struct sorter *paths)
{
    sorter_free(self->paths);
    self->paths = paths;
    self->path[0] = '\0';
}

/* Returns its digest. */
static uint64_t make_pass(struct pass *pass)
{
    sorter_free(pass->listing->paths);
    pass->listing->paths = listing_new_paths(pass->listing->error);
    pass->parts_digest = 0;
    visit_folder(pass, "", 0);
    pass->is_second = true;
    return pass->parts_digest;
}

/* Two passes that find the same files have found all that were there between them. */
void listing_refresh(struct listing *self)
{
    struct pass pass = {.listing = self};
    uint64_t digest = make_pass(&pass);
    pass.takes_parts = digest != 0 && !self->follows;
    if ((pass.greatest[0] != '\0' || pass.takes_parts) && make_pass(&pass) != digest && pass.takes_parts) {
        pass.takes_parts = false;
        make_pass(&pass);
    }
    self->rounds++;
}

bool listing_next(struct listing *self)
{
    const char *path = NULL;
    do
        path = sorter_next(self->paths);
    while (path != NULL && strcmp(path, self->path) == 0);
    if (path == NULL)
        return false;
    memcpy(self->path, path, strlen(path) + 1);
    format_parse_path(self->path, &self->name);
    return true;
}

static bool is_decoded(const struct listing *self)
{
    const struct format *format = self->name.is_resolved ? NULL : format_of_file(&self->name);
    return format != NULL && format->reader.open_lines != NULL;
}

FILE *listing_open(struct listing *self)
{
    FILE *file = sink_place_open_file(self->sink, self->path, self->error);
    if (file == NULL)
        return NULL;
    return is_decoded(self) ? format_of_file(&self->name)->reader.open_lines(file, self->path)
                            : expander_open(file, self->name.compression);
}

void listing_close(struct listing *self, FILE *file)
{
    if (ferror(file) && (self->name.compression != COMPRESSION_NONE || is_decoded(self)) &&
        !has_failed(self->error))
        error_set(self->error, ERROR_FATAL,
                  "cannot %s %s/%s: it is damaged, cut short or unreadable; restore it from a backup",
                  is_decoded(self) ? "decode" : "decompress", self->sink->name, self->path);
    else if (ferror(file))
        fail(self, "read", self->path);
    fclose(file);
}

void listing_free(struct listing *self)
{
    sorter_free(self->paths);
    self->paths = NULL;
}
