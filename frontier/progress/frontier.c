#include "frontier/progress/frontier.h"

#include "frontier/progress/time_tree.h"

/* An entry's time holds from its key to the next entry's. Gaps have a time that no minimum picks. */
struct frontier {
    struct time_tree tree;
};

static const struct timestamp untracked = {NEVER, 0};

struct frontier *frontier_create(void)
{
    struct frontier *frontier = NEW(struct frontier);
    time_tree_init(&frontier->tree, untracked);
    return frontier;
}

void frontier_destroy(struct frontier *frontier)
{
    if (frontier == NULL)
        return;
    time_tree_free(&frontier->tree);
    free(frontier);
}

struct timestamp frontier_at(const struct frontier *frontier, uint64_t key)
{
    struct time_path path;
    return time_tree_floor(&frontier->tree, key, &path).time;
}

/* Gives a part of the entry at `path` another time. */
static void assign(struct frontier *frontier, const struct time_path *path, struct time_entry entry,
                   struct span part, struct timestamp time)
{
    bool joins_previous =
        part.start == entry.key && part.start > 0 &&
        timestamp_equal(entry.before != NULL ? *entry.before : frontier_at(frontier, part.start - 1), time);
    bool joins_next =
        part.end == entry.next_key && part.end != UINT64_MAX &&
        timestamp_equal(entry.after != NULL ? *entry.after : frontier_at(frontier, part.end), time);
    if (joins_previous)
        time_tree_erase(&frontier->tree, part.start);
    else if (part.start == entry.key)
        time_tree_retime(&frontier->tree, path, time);
    else
        time_tree_put(&frontier->tree, part.start, time);

    if (joins_next)
        time_tree_erase(&frontier->tree, part.end);
    else if (part.end < entry.next_key)
        time_tree_put(&frontier->tree, part.end, entry.time);
}

static void update(struct frontier *frontier, struct span span, struct timestamp time, bool only_gaps)
{
    while (span.start < span.end) {
        struct time_path path;
        struct time_entry entry = time_tree_floor(&frontier->tree, span.start, &path);
        struct span part = span_of(span.start, LESSER(span.end, entry.next_key));
        if (only_gaps ? entry.time.wall == NEVER : timestamp_less(entry.time, time))
            assign(frontier, &path, entry, part, time);
        span.start = part.end;
    }
}

void frontier_track(struct frontier *frontier, struct span span, struct timestamp time)
{
    INVARIANT(time.wall != NEVER);
    update(frontier, span, time, true);
}

void frontier_forget(struct frontier *frontier, struct span span)
{
    update(frontier, span, untracked, false);
}

void frontier_forward(struct frontier *frontier, struct span span, struct timestamp time)
{
    INVARIANT(time.wall != NEVER);
    update(frontier, span, time, false);
}

struct timestamp frontier_minimum(const struct frontier *frontier)
{
    return frontier->tree.least;
}

bool frontier_next(const struct frontier *frontier, struct span *rest, struct timed_span *part)
{
    while (rest->start < rest->end) {
        struct time_path path;
        struct time_entry entry = time_tree_floor(&frontier->tree, rest->start, &path);
        *part = (struct timed_span){{rest->start, LESSER(rest->end, entry.next_key)}, entry.time};
        rest->start = part->span.end;
        if (entry.time.wall != NEVER)
            return true;
    }
    return false;
}

struct timestamp frontier_least_in(const struct frontier *frontier, struct span span)
{
    struct timestamp least = untracked;
    for (struct timed_span part; frontier_next(frontier, &span, &part);)
        if (timestamp_less(part.time, least))
            least = part.time;
    return least;
}

struct timestamp frontier_greatest_in(const struct frontier *frontier, struct span span)
{
    struct timestamp greatest = {0, 0};
    for (struct timed_span part; frontier_next(frontier, &span, &part);)
        if (timestamp_less(greatest, part.time))
            greatest = part.time;
    return greatest;
}

void frontier_code(struct codec *codec, struct frontier *frontier, struct span span)
{
    VECTOR(struct timed_span) parts = {0};
    for (struct timed_span part; codec->output != NULL && frontier_next(frontier, &span, &part);)
        *VECTOR_PUSH(parts) = part;
    CODEC_EACH (codec, part, parts) {
        codec_span(codec, &part->span);
        codec_timestamp(codec, &part->time);
        codec->failed |= part->time.wall == NEVER;
        if (codec->output == NULL && !codec->failed)
            frontier_track(frontier, part->span, part->time);
    }
    VECTOR_FREE(parts);
}
