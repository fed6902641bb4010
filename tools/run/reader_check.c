#include "tools/run/reader_check.h"

struct stoppable_host {
    struct source_host host;
    const atomic_bool *must_stop;
};

static bool is_wanted(struct source_host *host)
{
    return !*((struct stoppable_host *)host)->must_stop;
}

static void ignore_notice(struct source_host *host, bool warning, const char *text)
{
    (void)host, (void)warning, (void)text;
}

/* A database that does not answer shows no reader. The feed's own session then says what is wrong. */
static char *find_in(const struct source_flags *sources, size_t index, uint64_t feed_id,
                     struct source_host *host)
{
    const struct source_driver *driver = sources->drivers.items[index];
    struct source_holds holds = {0};
    char *text = NULL;
    if (driver->list_holds != NULL)
        driver->list_holds(sources->urls.items[index], host, &holds, &(struct error){0});
    VECTOR_EACH (hold, holds)
        if (text == NULL && hold->feed_id == feed_id && hold->is_in_use)
            text = text_format("its slot %s is being read", hold->name);
    source_holds_free(&holds);
    return text;
}

static bool finds_reader(struct reader_check *check, const struct checkpoint *checkpoint,
                         const atomic_bool *must_stop, char **text)
{
    const struct source_flags *sources = ((struct source_readers *)check)->sources;
    struct stoppable_host waits = {{is_wanted, ignore_notice}, must_stop};
    *text = NULL;
    for (size_t index = 0; index < sources->names.count && *text == NULL && !*must_stop; index++)
        *text = find_in(sources, index, checkpoint->feed_id, &waits.host);
    /* One that is told to stop has not looked, and must not take the feed. */
    return *text != NULL || *must_stop;
}

struct source_readers source_readers_of(const struct source_flags *sources)
{
    struct source_readers self = {{finds_reader, true}, sources};
    VECTOR_EACH (driver, sources->drivers)
        self.check.covers_all &= (*driver)->list_holds != NULL;
    return self;
}
