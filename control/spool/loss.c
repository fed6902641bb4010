#include "control/spool/loss.h"

#include <errno.h>

#include "control/commit/folder/sink_folder.h"

#define LOSS_PATH STATE_FOLDER "/loss"
#define REMEDY "add --rescan, or use `tidemark feed rescan`, to go on from a fresh scan of every source"

/* If it cannot be written, the next audit finds the same. */
bool spool_loss_store(struct spool spool, const char *newest_path, struct error *error)
{
    error_set(error, ERROR_FATAL, "%s; " REMEDY, error->text);
    struct error ignored;
    struct buffer contents = {0};
    buffer_printf(&contents, "%s\n%s", newest_path, error->text);
    spool_folder_replace(spool, LOSS_PATH, contents, &ignored);
    return false;
}

bool spool_loss_load(struct spool_loss *loss, struct spool spool)
{
    struct buffer file = {0};
    int result = spool_folder_load(spool, LOSS_PATH, &file);
    const char *contents = buffer_text(&file);
    const char *end = strchr(contents, '\n');
    /* `feed tail` may have written it as root. */
    bool exists = result == 0 || result == -EACCES;
    if (exists && end != NULL)
        *loss = (struct spool_loss){text_copy(end + 1), text_format("%.*s", (int)(end - contents), contents)};
    else if (exists)
        *loss = (struct spool_loss){text_format("%s/" LOSS_PATH " tells of lost files; " REMEDY, spool.root),
                                    text_copy("")};
    buffer_free(&file);
    return exists;
}

bool spool_loss_remove(struct spool spool, struct error *error)
{
    return spool_folder_unlink(spool, LOSS_PATH, error);
}

void spool_loss_free(struct spool_loss *loss)
{
    free(loss->text);
    free(loss->newest_path);
}
