#include "drivers/source/table/sources.h"

#include "drivers/source/etcd/etcd.h"
#include "drivers/source/generator/generator.h"
#include "drivers/source/mysql/driver.h"
#include "drivers/source/postgres/postgres.h"

/* The first is the example in messages. */
static const struct source_driver *const drivers[] = {
    &postgres_driver,
    &mysql_driver,
    &etcd_driver,
    &generator_driver,
};

/* Frees the words. */
static char *join_with_or(struct text_list *words)
{
    struct buffer text = {0};
    for (size_t index = 0; index < words->count; index++)
        buffer_printf(&text, "%s%s",
                      index == 0                 ? ""
                      : index + 1 < words->count ? ", "
                                                 : " or ",
                      words->items[index]);
    text_list_free(words);
    return buffer_text(&text);
}

char *source_schemes(void)
{
    struct text_list schemes = {0};
    for (size_t index = 0; index < COUNT_OF(drivers); index++)
        for (size_t scheme = 0; scheme < SOURCE_SCHEMES_MAX && drivers[index]->schemes[scheme] != NULL;
             scheme++)
            text_list_add(&schemes, drivers[index]->schemes[scheme]);
    return join_with_or(&schemes);
}

static bool takes_url(const struct source_driver *driver, const char *url)
{
    for (size_t scheme = 0; scheme < SOURCE_SCHEMES_MAX && driver->schemes[scheme] != NULL; scheme++)
        if (strncmp(url, driver->schemes[scheme], strlen(driver->schemes[scheme])) == 0)
            return true;
    return false;
}

const struct source_driver *source_driver_for(const char *url, struct error *error)
{
    for (size_t index = 0; index < COUNT_OF(drivers); index++)
        if (takes_url(drivers[index], url))
            return drivers[index]->check_url(url, error) ? drivers[index] : NULL;
    char *schemes = source_schemes();
    error_set(error, ERROR_USAGE, "a source's URL must start with %s, as in --source %s", schemes,
              drivers[0]->example_url);
    free(schemes);
    return NULL;
}

bool source_check_comparable(const struct source_driver *driver, struct error *error)
{
    if (driver->inspect != NULL)
        return true;
    struct text_list titles = {0};
    for (size_t index = 0; index < COUNT_OF(drivers); index++)
        if (drivers[index]->inspect != NULL)
            text_list_add(&titles, drivers[index]->title);
    char *comparable = join_with_or(&titles);
    error_set(error, ERROR_USAGE,
              "only a %s source can be compared; leave the other out, and its rows are still held to the "
              "guarantees",
              comparable);
    free(comparable);
    return false;
}

bool source_recall_columns(const struct buffer *catalog, const char *topic, struct column_record *record)
{
    for (size_t index = 0; index < COUNT_OF(drivers); index++)
        if (drivers[index]->recall_columns != NULL && drivers[index]->recall_columns(catalog, topic, record))
            return true;
    return false;
}

void source_recall_rules(const struct buffer *catalog, struct column_rules *rules)
{
    for (size_t index = 0; index < COUNT_OF(drivers); index++)
        if (drivers[index]->recall_rules != NULL)
            drivers[index]->recall_rules(catalog, rules);
}

char *source_recall_topic(const struct buffer *catalog, const char *written)
{
    char *topic = NULL;
    for (size_t index = 0; index < COUNT_OF(drivers) && topic == NULL; index++)
        if (drivers[index]->recall_topic != NULL)
            topic = drivers[index]->recall_topic(catalog, written);
    return topic;
}

const struct option_spec *source_option_find(const char *assignment)
{
    const struct option_spec *option = NULL;
    for (size_t index = 0; index < COUNT_OF(drivers) && option == NULL; index++)
        option = option_find(drivers[index]->options, assignment);
    return option;
}

void source_options_print_help(FILE *output)
{
    for (size_t index = 0; index < COUNT_OF(drivers); index++)
        option_print_help(drivers[index]->options, output);
}
