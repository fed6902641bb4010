#include "control/sinks/tables/options.h"

#include <inttypes.h>

#include "control/iceberg/catalog.h"
#include "frontier/base/timestamp.h"

#define MEMORY_MAX (1024 * (1024 * MIB))
/* A snapshot waits for a RESOLVED, and that for a commit. */
#define COMMITS_PER_SNAPSHOT 4
#define PACE_MIN_NS (50 * MILLISECOND)
#define PACE_MAX_NS (5 * SECOND)

#define FIELD(name) offsetof(struct table_options, name)

const struct option_spec table_option_specs[] = {
    {"snapshot_interval", OPTION_DURATION, FIELD(snapshot_interval_ns), "10s", NULL, 0,
     "with iceberg, the time between a changing table's snapshots"},
    {"snapshot_retention", OPTION_DURATION, FIELD(retention_ns), "1h", NULL, 0,
     "with iceberg, how long a snapshot stays readable after the next"},
    {"deletes", OPTION_CHOICE, FIELD(deletes), "positions", "positions|vectors", 0,
     "with iceberg, new tables get version 2 and position deletes, or 3 and deletion vectors"},
    {"table_memory", OPTION_SIZE, FIELD(memory), "256MiB", NULL, MEMORY_MAX,
     "with iceberg, for batches of changes and the index of keys"},
    {0},
};

const struct option_spec *table_option_find(const char *assignment)
{
    const struct option_spec *option = option_find(table_option_specs, assignment);
    return option != NULL ? option : option_find(iceberg_catalog_options, assignment);
}

void table_options_print_help(FILE *output)
{
    option_print_help(table_option_specs, output);
    option_print_help(iceberg_catalog_options, output);
}

void table_options_suggest_pace(const struct text_list *assignments, struct text_list *suggested)
{
    struct table_options options = {0};
    option_fill(table_option_specs, assignments, &options, &(struct error){0});
    int64_t pace_ms =
        CLAMPED(options.snapshot_interval_ns / COMMITS_PER_SNAPSHOT, PACE_MIN_NS, PACE_MAX_NS) / MILLISECOND;
    *VECTOR_PUSH(*suggested) = text_format("min_checkpoint_frequency=%" PRId64 "ms", pace_ms);
    *VECTOR_PUSH(*suggested) = text_format("resolved=%" PRId64 "ms", pace_ms / 2);
}
