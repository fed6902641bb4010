#include "tools/run/drop_holds.h"

#include "drivers/system/clock.h"
#include "drivers/system/log.h"

/* A database takes a moment to notice that a reader has gone. */
#define IN_USE_PATIENCE_NS (2 * SECOND)
#define IN_USE_POLL_NS (100 * MILLISECOND)

/* A recorded sink overrules the id, since a feed keeps its id when its folder is moved. */
static bool fits(const struct source_hold *hold, const struct hold_search *search)
{
    if (search->name != NULL)
        return strcmp(hold->name, search->name) == 0;
    if (search->feed_id != 0)
        return hold->feed_id == search->feed_id && hold->source_id == search->source_id;
    return hold->sink[0] != '\0' ? strcmp(hold->sink, search->sink) == 0
                                 : hold->feed_id >> 32 == feed_id_prefix(search->sink) >> 32;
}

/* Returns how many fit, and gives the last. */
static size_t find(const struct source_holds *holds, const struct hold_search *search,
                   const struct source_hold **found)
{
    size_t count = 0;
    VECTOR_EACH (hold, *holds)
        if (fits(hold, search)) {
            *found = hold;
            count++;
        }
    return count;
}

static bool refuse_to_guess(const struct source_holds *holds, const struct hold_search *search,
                            size_t fitting, struct error *error)
{
    struct buffer text = {0};
    if (search->name != NULL)
        buffer_printf(&text, "no feed holds a slot %s in this source", search->name);
    else
        buffer_append_text(&text, search->preface);
    if (holds->count > 0)
        buffer_printf(&text, "; %s, so choose from these with --slot NAME:",
                      fitting > 1            ? "several slots were made for this sink"
                      : search->name != NULL ? "it has others"
                                             : "no slot is known to be this sink's");
    VECTOR_EACH (hold, *holds)
        if (fitting == 0 || fits(hold, search))
            buffer_printf(&text, "\n%s, for %s%s", hold->name,
                          hold->sink[0] != '\0' ? hold->sink : "a sink that is not recorded",
                          hold->is_in_use ? ", in use" : "");
    error_set(error, ERROR_FATAL, "%s", buffer_text(&text));
    buffer_free(&text);
    return false;
}

static bool release(const struct source_driver *driver, const char *url, const struct source_hold *hold,
                    const struct source_settings *settings, struct error *error)
{
    if (hold->is_in_use)
        return error_set(error, ERROR_FATAL,
                         "the slot %s is in use; stop the feed that reads it, and run this again",
                         hold->name);
    struct source_start start = {
        .feed_id = hold->feed_id, .source_id = hold->source_id, .settings = *settings};
    if (!driver->drop(url, &start, &foreground_host, error))
        return false;
    log_info("released the slot %s%s%s", hold->name, hold->sink[0] != '\0' ? ", which was for " : "",
             hold->sink);
    return true;
}

bool drop_hold(const struct source_driver *driver, const char *url, const struct hold_search *search,
               struct error *error)
{
    struct source_holds holds = {0};
    const struct source_hold *found = NULL;
    size_t fitting = 0;
    bool is_listed = true;
    int64_t deadline_ns = clock_steady_ns() + IN_USE_PATIENCE_NS;
    while (driver->list_holds != NULL) {
        is_listed = driver->list_holds(url, &foreground_host, &holds, error);
        fitting = find(&holds, search, &found);
        if (fitting != 1 || !found->is_in_use || clock_steady_ns() > deadline_ns)
            break;
        source_holds_free(&holds);
        clock_sleep_ns(IN_USE_POLL_NS);
    }
    bool dropped = is_listed && (fitting == 1 ? release(driver, url, found, &search->settings, error)
                                              : refuse_to_guess(&holds, search, fitting, error));
    source_holds_free(&holds);
    return dropped;
}
