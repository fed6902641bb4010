#include "control/handover/likeness.h"

bool likeness_check_feed(const struct keeper *keeper, const struct head *head, struct error *error)
{
    const char *sink = store_uri(keeper->tenure.store);
    if (strcmp(head->sink, sink) != 0)
        return error_set(
            error, ERROR_FATAL,
            "%s is a copy of the feed in %s; give that sink, or start a new feed on an empty prefix", sink,
            head->sink);
    if (head->lineup.length > 0)
        return error_set(
            error, ERROR_FATAL,
            "the feed in %s is spread over nodes; take it over with `tidemark feed create` and --with "
            "nodes=2 or more, which `feed alter` can then make 1",
            sink);
    return !keeper->cache.has_begun || keeper->cache.feed_id == head->feed_id ||
           error_set(error, ERROR_FATAL,
                     "%s belongs to another feed than the one in %s; give an empty state folder to take that "
                     "feed over, or choose another prefix",
                     sink, keeper->settings.spool.root);
}

static bool refuse_source(const struct keeper *keeper, const char *name, const char *fault,
                          struct error *error)
{
    return error_set(error, ERROR_FATAL,
                     "the feed in %s %s %s; to take it over, give the sources that it has, and change them "
                     "afterwards",
                     store_uri(keeper->tenure.store), fault, name[0] != '\0' ? name : "without a name");
}

bool likeness_check_sources(const struct keeper *keeper, const struct text_list *given,
                            const struct checkpoint *checkpoint, struct error *error)
{
    if (given == NULL || checkpoint->start == 0)
        return true;
    struct text_list stored = {0};
    bool is_same = true;
    VECTOR_EACH (source, checkpoint->sources) {
        text_list_add(&stored, source->name);
        is_same = is_same && (!source->begun || source->dropped || text_list_has(given, source->name) ||
                              refuse_source(keeper, source->name, "also has a source", error));
    }
    VECTOR_EACH (name, *given)
        is_same = is_same &&
                  (text_list_has(&stored, *name) || refuse_source(keeper, *name, "has no source", error));
    text_list_free(&stored);
    return is_same;
}
