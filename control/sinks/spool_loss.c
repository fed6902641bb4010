#include "control/sinks/spool_loss.h"

#include <errno.h>

#include "control/commit/folder/sink_folder.h"
#include "drivers/disk/posix.h"
#include "drivers/net/tls/secret_file.h"
#include "drivers/system/spool_folder.h"

#define LOSS_PATH STATE_FOLDER "/loss"
#define REMEDY "add --rescan, or use `tidemark feed rescan`, to go on from a fresh scan of every source"

/* If it cannot be written, the next audit finds the same. */
bool spool_loss_store(const char *spool, const char *newest_path, struct error *error)
{
    error_set(error, ERROR_FATAL, "%s; " REMEDY, error->text);
    char *path = text_format("%s/" LOSS_PATH, spool);
    char *contents = text_format("%s\n%s", newest_path, error->text);
    secret_file_replace(path, contents);
    free(contents);
    free(path);
    return false;
}

bool spool_loss_load(struct spool_loss *loss, const char *spool)
{
    char *path = text_format("%s/" LOSS_PATH, spool);
    struct buffer file = {0};
    int result = posix_read_file(NULL, path, &file);
    const char *contents = buffer_text(&file);
    const char *end = strchr(contents, '\n');
    /* It is its writer's alone, and `feed tail` may have run as root. */
    bool exists = result == 0 || result == -EACCES;
    if (exists && end != NULL)
        *loss = (struct spool_loss){text_copy(end + 1), text_format("%.*s", (int)(end - contents), contents)};
    else if (exists)
        *loss = (struct spool_loss){text_format("%s tells of lost files; " REMEDY, path), text_copy("")};
    buffer_free(&file);
    free(path);
    return exists;
}

bool spool_loss_remove(const char *spool, struct error *error)
{
    return spool_folder_unlink(spool, LOSS_PATH, error);
}

void spool_loss_free(struct spool_loss *loss)
{
    free(loss->text);
    free(loss->newest_path);
}
