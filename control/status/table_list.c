#include "control/status/table_list.h"

#include <inttypes.h>

#include "frontier/base/units.h"

void table_list_free(struct table_list *self)
{
    VECTOR_EACH (table, self->tables) {
        free(table->topic);
        free(table->reason);
    }
    VECTOR_FREE(self->tables);
    free(self->feed);
}

const char *table_condition_name(enum table_condition condition)
{
    static const char *const names[TABLE_CONDITIONS] = {"not running", "finished",    "streaming", "scanning",
                                                        "behind",      "source down", "set aside", "stopped"};
    return names[condition];
}

enum severity table_condition_severity(enum table_condition condition)
{
    return condition >= TABLE_IS_BEHIND ? SEVERITY_TROUBLE : SEVERITY_OK;
}

static const struct listed_table *table_at(const void *item)
{
    return *(const struct listed_table *const *)item;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(table_at(a)->topic, table_at(b)->topic);
}

static int by_state(const void *a, const void *b)
{
    int order = (int)table_at(b)->condition - (int)table_at(a)->condition;
    return order != 0 ? order : by_name(a, b);
}

static int by_rate(const void *a, const void *b)
{
    uint64_t left = table_at(a)->rows_per_second;
    uint64_t right = table_at(b)->rows_per_second;
    return left != right ? (left < right) - (left > right) : by_name(a, b);
}

static const struct {
    const char *name;
    int (*compare)(const void *a, const void *b);
} orders[] = {
    [TABLES_BY_STATE] = {"state", by_state},
    [TABLES_BY_RATE] = {"rate", by_rate},
    [TABLES_BY_NAME] = {"name", by_name},
};

bool table_query_parse(struct table_query *query, const char *match, const char *sort, const char *offset,
                       const char *limit, uint64_t limit_max, struct error *error)
{
    *query = (struct table_query){.match = match != NULL ? match : "", .limit = TABLES_PER_PAGE};
    while (sort != NULL && strcmp(orders[query->order].name, sort) != 0)
        if (++query->order == COUNT_OF(orders))
            return error_set(error, ERROR_USAGE, "sort takes state, rate or name");
    if (offset != NULL && !parse_count(offset, 0, INT32_MAX, &query->offset))
        return error_set(error, ERROR_USAGE, "offset takes a number from 0");
    return limit == NULL || parse_count(limit, 1, limit_max, &query->limit) ||
           error_set(error, ERROR_USAGE, "limit takes a number from 1 to %" PRIu64, limit_max);
}

struct table_page table_list_find(const struct table_list *self, const struct table_query *query)
{
    VECTOR(const struct listed_table *) matches = {0};
    VECTOR_EACH (table, self->tables)
        if (strcasestr(table->topic, query->match) != NULL)
            *VECTOR_PUSH(matches) = table;
    VECTOR_SORT(matches, orders[query->order].compare);
    struct table_page page = {.matched = matches.count};
    for (size_t index = query->offset; index < matches.count && page.tables.count < query->limit; index++)
        *VECTOR_PUSH(page.tables) = matches.items[index];
    VECTOR_FREE(matches);
    return page;
}
