/* What an operator has asked of a feed, in the words that were used. */
#pragma once

#include <jansson.h>

#include "control/jobs/rule_lists.h"
#include "control/jobs/table_edits.h"
#include "control/options/options.h"
#include "control/sinks/sinks.h"

struct job_spec {
    char *name;
    char *sink;     /* without its secrets, to be shown */
    char *sink_uri; /* with them */
    struct text_list sources;
    struct text_list tables;
    struct text_list excluded;
    struct text_list options; /* NAME=VALUE */
    const struct sink_kind *sink_kind;
    char *until; /* for `run`; may be NULL */
    struct rule_lists column_rules;
    /* Only a part of a spread feed has these. */
    char *part_of;     /* that feed's name */
    char *part_folder; /* of the sink, which has its state */
    struct source_ids source_ids;
};

/* Reads "name", "sink", "sources", "tables", "excluded", "options" and the column rules. Free the spec either
 * way. */
bool job_spec_read(struct job_spec *spec, const json_t *object, struct error *error);
/* Leaves it as it is if the sink is malformed. */
bool job_spec_set_sink(struct job_spec *spec, const char *sink, struct error *error);
/* It has no secrets. */
json_t *job_spec_json(const struct job_spec *spec);
/* With them, to be read again. */
json_t *job_spec_whole_json(const struct job_spec *spec);
struct job_spec job_spec_copy(const struct job_spec *spec);
void job_spec_free(struct job_spec *spec);

/* Applies "add_tables", "drop_tables", "add_sources", "drop_sources", "options", "sink" and the column rules.
 */
bool job_spec_alter(struct job_spec *spec, const json_t *request, const struct table_meanings *meanings,
                    struct error *error);
/* `defaults` may be NULL. Free the options either way. */
bool job_spec_options(const struct job_spec *spec, const struct text_list *defaults,
                      struct feed_options *options, struct error *error);
/* Over which it is to be spread; 1 unless its options say otherwise. */
uint32_t job_spec_nodes(const struct job_spec *spec);
bool job_spec_sets_nodes(const char *assignment);
/* The sink, or for a part its folder there. To be freed. */
char *job_spec_state_uri(const struct job_spec *spec);
/* The help for them all, the sinks' own too. */
void job_spec_print_options(FILE *output);

static inline bool job_spec_has_sink(const struct job_spec *spec)
{
    return spec->sink_kind != &tail_sink;
}
