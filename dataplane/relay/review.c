#include "dataplane/relay/review.h"

#include "drivers/source/column_rules.h"
#include "drivers/source/table/sources.h"

bool review_options(const struct source_settings *settings, struct error *error)
{
    VECTOR_EACH (option, settings->options)
        if (source_option_find(*option) == NULL && column_rule_treatment_of(*option) == TREATMENT_PLAIN)
            return error_set(
                error, ERROR_FATAL,
                "its relay is too old to take the option %.*s; upgrade that relay, and resume the feed",
                (int)strcspn(*option, "="), *option);
    return true;
}

static void check_settings(const struct source_driver *driver, const char *url,
                           const struct relay_privacy *privacy, struct source_start start,
                           struct source_host *host, struct error *error)
{
    start.settings.options = text_list_copy(&start.settings.options);
    if (review_options(&start.settings, error))
        concealer_destroy(concealer_open(privacy, driver, &start, error));
    if (error->kind == ERROR_NONE)
        driver->check(url, &start, host, error);
    text_list_free(&start.settings.options);
}

void review_answer(const struct source_driver *driver, const char *url, const struct relay_privacy *privacy,
                   const struct review *review, struct source_host *host, struct link *link)
{
    struct error error = {0};
    struct text_list topics = {0};
    struct source_start start = review->source;
    start.change = &review->change;
    if (review->names.count > 0 && driver->look_up != NULL)
        driver->look_up(url, &start, &review->names, host, &topics, &error);
    else if (review->names.count == 0)
        check_settings(driver, url, privacy, start, host, &error);
    link_send(link,
              &(struct message){.kind = MESSAGE_REVIEWED, .reviewed = {{error.kind, error.text}, topics}});
    text_list_free(&topics);
}

struct reviewer {
    struct source_host host;
    struct link *link;
};

/* Also passes on what is left of the answer. */
static bool is_still_asked(struct source_host *host)
{
    struct link *link = ((struct reviewer *)host)->link;
    struct message message;
    if (link_receive(link, &message))
        message_free(&message);
    return !link->broken;
}

static void drop_notice(struct source_host *host, bool warning, const char *text)
{
    (void)host, (void)warning, (void)text;
}

void review_serve(const struct source_driver *driver, const char *url, const struct relay_privacy *privacy,
                  struct link *link)
{
    struct reviewer self = {{is_still_asked, drop_notice}, link};
    struct wait_set set = {0};
    while (!link->broken) {
        set.count = 0;
        link_prepare_sleep(link, &set);
        poll(set.items, set.count, -1);
        struct message message;
        if (!link_receive(link, &message))
            continue;
        if (message.kind == MESSAGE_REVIEW)
            review_answer(driver, url, privacy, &message.review, &self.host, link);
        message_free(&message);
    }
    VECTOR_FREE(set);
}
