#include "drivers/source/postgres/connection/options.h"

const struct option_spec postgres_option_table[] = {
    {"publication", OPTION_TEXT, offsetof(struct postgres_options, publication), NULL, NULL, 0,
     "read this existing publication instead of making one"},
    {"slot_name", OPTION_TEXT, offsetof(struct postgres_options, slot_name), NULL, NULL, 0,
     "name the replication slot, so that Patroni can keep it"},
    {"generated_columns", OPTION_SWITCH, offsetof(struct postgres_options, generated_columns), "off", NULL, 0,
     "include stored generated columns, from PostgreSQL 18 on"},
    {"follow_excluded", OPTION_SWITCH, offsetof(struct postgres_options, follow_excluded), "off", NULL, 0,
     "keep an excluded table out of the feed when it is renamed"},
    {"public_columns", OPTION_TEXT, offsetof(struct postgres_options, public_columns), NULL, NULL, 0,
     "publish these new columns, though they may have had a private name"},
    {"lock_timeout", OPTION_DURATION, offsetof(struct postgres_options, lock_timeout_ns), "30s", NULL, 0,
     "set a table aside if its scan or its publishing waits this long for a lock"},
    {"snapshot_lifetime", OPTION_DURATION, offsetof(struct postgres_options, snapshot_lifetime_ns), "5m",
     NULL, 0, "a long scan takes a new snapshot this often, so that it does not hold back VACUUM"},
    {0},
};

void postgres_options_free(struct postgres_options *options)
{
    free(options->publication);
    free(options->slot_name);
    free(options->public_columns);
}
