/* Every table of a feed, over all its sources. It owns its texts, so another thread can page through it. */
#pragma once

#include "control/status/concern.h"
#include "frontier/base/error.h"

#define TABLES_PER_PAGE 100

/* The worst is last. A table has the worst that any of its sources gives it. */
enum table_condition {
    TABLE_IS_NOT_RUNNING,
    TABLE_IS_FINISHED,
    TABLE_IS_STREAMING,
    TABLE_IS_SCANNING,
    TABLE_IS_BEHIND, /* from here on, it is trouble */
    TABLE_IS_DOWN,
    TABLE_IS_SET_ASIDE,
    TABLE_IS_STOPPED,
    TABLE_CONDITIONS,
};

struct listed_table {
    char *topic;
    enum table_condition condition;
    char *reason; /* why it is set aside or stopped; NULL otherwise */
    uint64_t rows_per_second;
    int64_t complete_wall; /* in the sink; 0 if none is known */
    uint64_t scan_chunks;  /* 0 unless it is being scanned, and its relays say how far */
    uint64_t scan_chunks_left;
};

struct table_list {
    char *feed;
    bool is_whole; /* only a feed that is open knows all its tables */
    VECTOR(struct listed_table) tables;
};

struct table_lists {
    struct table_list *items;
    size_t count;
};

enum table_order {
    TABLES_BY_STATE,
    TABLES_BY_RATE,
    TABLES_BY_NAME,
};

struct table_query {
    const char *match; /* a part of the topic, in any case */
    enum table_order order;
    uint64_t offset;
    uint64_t limit;
};

struct table_page {
    VECTOR(const struct listed_table *) tables; /* to be freed */
    size_t matched;
};

void table_list_free(struct table_list *self);
const char *table_condition_name(enum table_condition condition);
enum severity table_condition_severity(enum table_condition condition);

/* From a user's texts, of which any may be NULL. It borrows `match`. */
bool table_query_parse(struct table_query *query, const char *match, const char *sort, const char *offset,
                       const char *limit, uint64_t limit_max, struct error *error);
struct table_page table_list_find(const struct table_list *self, const struct table_query *query);
