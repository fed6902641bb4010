#include "tools/run/reviewers.h"

#include "dataplane/relay/review.h"
#include "drivers/system/clock.h"

#define STOP_PATIENCE_NS SECOND

struct errand {
    const struct source_driver *driver;
    const char *url;
    struct relay_privacy privacy;
    struct link *link;
};

static void free_errand(struct errand *errand)
{
    link_destroy(errand->link);
    free(errand);
}

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    pthread_setname_np(pthread_self(), "review");
    review_serve(errand->driver, errand->url, &errand->privacy, errand->link);
    free_errand(errand);
    return NULL;
}

static struct link *take(struct link_supply *supply, const char *source)
{
    struct reviewers *self = (struct reviewers *)supply;
    const struct source_flags *sources = self->sources;
    for (size_t index = self->threads.count; index-- > 0;)
        if (pthread_tryjoin_np(self->threads.items[index], NULL) == 0)
            VECTOR_REMOVE(self->threads, index);
    size_t index = 0;
    while (strcmp(sources->names.items[index], source) != 0)
        INVARIANT(++index < sources->names.count);
    struct error ignored;
    struct channel *ends[2];
    if (!channel_pair(ends, &ignored))
        return NULL;
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){sources->drivers.items[index],
                              sources->urls.items[index],
                              {.hash_key = buffer_slice(&sources->hash_key)},
                              link_create(ends[1], LINK_VERSION)};
    if (pthread_create(VECTOR_PUSH(self->threads), NULL, run_errand, errand) == 0)
        return link_create(ends[0], LINK_VERSION);
    self->threads.count--;
    ends[0]->destroy(ends[0]);
    free_errand(errand);
    return NULL;
}

static unsigned version_of(struct link_supply *supply, const char *source)
{
    (void)supply, (void)source;
    return LINK_VERSION;
}

struct reviewers reviewers_of(const struct source_flags *sources)
{
    return (struct reviewers){.supply = {.take = take, .version_of = version_of}, .sources = sources};
}

bool reviewers_stop(struct reviewers *self)
{
    int64_t deadline = clock_wall_ns() + STOP_PATIENCE_NS;
    struct timespec until = {deadline / SECOND, deadline % SECOND};
    bool have_ended = true;
    VECTOR_EACH (thread, self->threads)
        have_ended &= pthread_timedjoin_np(*thread, NULL, &until) == 0;
    VECTOR_FREE(self->threads);
    return have_ended;
}
