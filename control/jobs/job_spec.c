#include "control/jobs/job_spec.h"

#include <ctype.h>

#include "control/api/json_fields.h"
#include "control/iceberg/catalog.h"
#include "control/sinks/tables/options.h"
#include "dataplane/format/format.h"

#define FEED_NAME_MAX 64

static const struct option_spec spreading_options[] = {
    {"nodes", OPTION_COUNT, 0, "1", NULL, PARTS_MAX,
     "under serve, with files on S3: spread the sources over this many nodes of the cluster"},
    {0},
};

static bool check_sources(const struct text_list *sources, struct error *error)
{
    if (sources->count == 0 || sources->count > SOURCES_MAX)
        return error_set(error, ERROR_USAGE, "a feed has from 1 to %d sources; name each with --source",
                         SOURCES_MAX);
    VECTOR_EACH (source, *sources)
        if (strstr(*source, "://") != NULL || strlen(*source) > SOURCE_NAME_MAX)
            return error_set(error, ERROR_USAGE,
                             "a feed takes a source by the name that its relay claims, of at most %d bytes; "
                             "the URL goes to tidemark-relay",
                             SOURCE_NAME_MAX);
    const char *repeated = text_list_find_repeat(sources);
    return repeated == NULL ||
           error_set(error, ERROR_USAGE, "the source %s is named twice; name it once", repeated);
}

bool job_spec_set_sink(struct job_spec *spec, const char *sink, struct error *error)
{
    if (!sink_check(sink, error))
        return false;
    free(spec->sink);
    free(spec->sink_uri);
    spec->sink_kind = sink_kind_of(sink);
    spec->sink = sink_redact(sink);
    spec->sink_uri = text_copy(sink);
    return true;
}

static bool check_absolute(const struct job_spec *spec, struct error *error)
{
    if (spec->sink_kind->has_spool)
        return true;
    const char *folder = sink_folder_of(spec->sink, error);
    return folder != NULL &&
           (folder[0] == '/' ||
            error_set(error, ERROR_USAGE, "the sink %s is a relative path; give it from the root", folder));
}

/* A part whose last source was dropped has none until it retires. */
static bool read_part(struct job_spec *spec, const json_t *part, struct error *error)
{
    spec->part_of = text_copy(field_text(part, "of"));
    spec->part_folder = text_copy(field_text(part, "folder"));
    bool is_sound = strncmp(spec->part_folder, STATE_FOLDER "/", strlen(STATE_FOLDER "/")) == 0;
    EACH_ELEMENT (id, json_object_get(part, "source_ids")) {
        is_sound &= json_integer_value(id) >= 0 && json_integer_value(id) < SOURCES_MAX;
        *VECTOR_PUSH(spec->source_ids) = (uint32_t)json_integer_value(id);
    }
    return (is_sound && spec->source_ids.count == spec->sources.count) ||
           error_set(error, ERROR_USAGE, "this is no part of a feed");
}

bool job_spec_read(struct job_spec *spec, const json_t *object, struct error *error)
{
    *spec = (struct job_spec){0};
    const char *name = json_require_text(object, "name", error);
    const char *sink = name != NULL ? json_require_text(object, "sink", error) : NULL;
    if (sink == NULL)
        return false;
    spec->name = text_copy(name);
    const json_t *part = json_object_get(object, "part");
    if (part == NULL && strlen(name) > FEED_NAME_MAX)
        return error_set(error, ERROR_USAGE, "a feed's name has at most %d bytes; choose a shorter one",
                         FEED_NAME_MAX);
    return job_spec_set_sink(spec, sink, error) && check_absolute(spec, error) &&
           json_read_texts(object, "sources", &spec->sources, error) &&
           json_read_texts(object, "tables", &spec->tables, error) &&
           json_read_texts(object, "excluded", &spec->excluded, error) &&
           rule_lists_read(&spec->column_rules, object, error) &&
           json_read_texts(object, "options", &spec->options, error) &&
           (part != NULL ? read_part(spec, part, error) : check_sources(&spec->sources, error));
}

json_t *job_spec_json(const struct job_spec *spec)
{
    json_t *object =
        json_pack("{so so so so so so}", "name", json_text(spec->name), "sink", json_text(spec->sink),
                  "sources", json_texts(&spec->sources), "tables", json_texts(&spec->tables), "excluded",
                  json_texts(&spec->excluded), "options", json_texts(&spec->options));
    return rule_lists_add_to(&spec->column_rules, object);
}

json_t *job_spec_whole_json(const struct job_spec *spec)
{
    json_t *object = job_spec_json(spec);
    json_object_set_new(object, "sink", json_text(spec->sink_uri));
    if (spec->part_of == NULL)
        return object;
    json_t *ids = json_array();
    VECTOR_EACH (id, spec->source_ids)
        json_array_append_new(ids, json_count(*id));
    json_object_set_new(object, "part",
                        json_pack("{so so so}", "of", json_text(spec->part_of), "folder",
                                  json_text(spec->part_folder), "source_ids", ids));
    return object;
}

struct job_spec job_spec_copy(const struct job_spec *spec)
{
    struct source_ids ids;
    VECTOR_COPY(ids, spec->source_ids);
    return (struct job_spec){text_copy(spec->name),
                             text_copy(spec->sink),
                             text_copy(spec->sink_uri),
                             text_list_copy(&spec->sources),
                             text_list_copy(&spec->tables),
                             text_list_copy(&spec->excluded),
                             text_list_copy(&spec->options),
                             spec->sink_kind,
                             spec->until != NULL ? text_copy(spec->until) : NULL,
                             rule_lists_copy(&spec->column_rules),
                             spec->part_of != NULL ? text_copy(spec->part_of) : NULL,
                             spec->part_folder != NULL ? text_copy(spec->part_folder) : NULL,
                             ids};
}

void job_spec_free(struct job_spec *spec)
{
    free(spec->name);
    free(spec->sink);
    free(spec->sink_uri);
    free(spec->until);
    free(spec->part_of);
    free(spec->part_folder);
    VECTOR_FREE(spec->source_ids);
    text_list_free(&spec->sources);
    text_list_free(&spec->tables);
    text_list_free(&spec->excluded);
    text_list_free(&spec->options);
    rule_lists_free(&spec->column_rules);
    *spec = (struct job_spec){0};
}

/* A spec's lists while they are altered. Each is a JSON object, which is a hash table that keeps its order,
 * from a name to the text that the list has for it. */
struct draft {
    json_t *sources;
    json_t *options;
};

static bool has_name(const json_t *names, const char *name)
{
    return json_object_get(names, name) != NULL;
}

static void add_name(json_t *names, const char *name)
{
    json_object_set_new_nocheck(names, name, json_string_nocheck(name));
}

static bool remove_name(json_t *names, const char *name)
{
    return json_object_del(names, name) == 0;
}

/* In place of any other for that option, and last. */
static void add_assignment(json_t *options, const char *assignment)
{
    char *name = text_format("%.*s", (int)strcspn(assignment, "="), assignment);
    for (char *letter = name; *letter != '\0'; letter++)
        *letter = (char)tolower((uint8_t)*letter);
    remove_name(options, name);
    json_object_set_new_nocheck(options, name, json_string_nocheck(assignment));
    free(name);
}

static json_t *draft_list(const struct text_list *list, void (*add)(json_t *names, const char *text))
{
    json_t *names = json_object();
    VECTOR_EACH (text, *list)
        add(names, *text);
    return names;
}

/* Frees the draft. */
static void adopt_list(struct text_list *list, json_t *names)
{
    text_list_free(list);
    for (void *entry = json_object_iter(names); entry != NULL; entry = json_object_iter_next(names, entry))
        text_list_add(list, json_string_value(json_object_iter_value(entry)));
    json_decref(names);
}

static bool add_source(struct draft *draft, const char *source, struct error *error)
{
    if (has_name(draft->sources, source))
        return error_set(error, ERROR_FATAL, "the feed already has the source %s", source);
    add_name(draft->sources, source);
    return true;
}

static bool drop_source(struct draft *draft, const char *source, struct error *error)
{
    if (!remove_name(draft->sources, source))
        return error_set(error, ERROR_FATAL, "the feed has no source %s; `feed show` lists its sources",
                         source);
    return json_object_size(draft->sources) > 0 ||
           error_set(error, ERROR_FATAL, "%s is the feed's last source; cancel the feed instead", source);
}

static bool set_option(struct draft *draft, const char *assignment, struct error *error)
{
    (void)error;
    add_assignment(draft->options, assignment);
    return true;
}

static bool alter_sink(struct job_spec *spec, const json_t *request, struct error *error)
{
    const char *sink = json_require_text(request, "sink", error);
    if (sink == NULL)
        return false;
    return sink_is_remote(spec->sink_kind) && sink_kind_of(sink) == spec->sink_kind
               ? job_spec_set_sink(spec, sink, error)
               : error_set(error, ERROR_FATAL,
                           "only the settings of %s sink can be altered; create a new feed",
                           WITH_SINKS("{a name}"));
}

static bool alter_tables(struct job_spec *spec, const json_t *request, const struct table_meanings *meanings,
                         size_t *changes, struct error *error)
{
    struct table_edits edits;
    bool valid = table_edits_read(&edits, request, error) &&
                 table_edits_apply(&edits, meanings, &spec->tables, &spec->excluded, error);
    *changes += edits.added.count + edits.dropped.count;
    table_edits_free(&edits);
    return valid;
}

bool job_spec_alter(struct job_spec *spec, const json_t *request, const struct table_meanings *meanings,
                    struct error *error)
{
    static const struct {
        const char *field;
        bool (*apply)(struct draft *draft, const char *text, struct error *error);
    } alterations[] = {{"add_sources", add_source}, {"drop_sources", drop_source}, {"options", set_option}};
    size_t changes = json_object_get(request, "sink") != NULL;
    bool valid = (changes == 0 || alter_sink(spec, request, error)) &&
                 alter_tables(spec, request, meanings, &changes, error) &&
                 rule_lists_alter(&spec->column_rules, request, &changes, error);
    struct draft draft = {draft_list(&spec->sources, add_name), draft_list(&spec->options, add_assignment)};
    for (size_t index = 0; valid && index < COUNT_OF(alterations); index++) {
        struct text_list texts = {0};
        valid = json_read_texts(request, alterations[index].field, &texts, error);
        changes += texts.count;
        VECTOR_EACH (text, texts)
            valid = valid && alterations[index].apply(&draft, *text, error);
        text_list_free(&texts);
    }
    adopt_list(&spec->sources, draft.sources);
    adopt_list(&spec->options, draft.options);
    if (valid && changes == 0)
        return error_set(error, ERROR_USAGE,
                         "nothing to alter; `tidemark feed alter --help` lists what can be");
    return valid && check_sources(&spec->sources, error);
}

/* Those of its sink are only checked here, and read when the destination is opened. */
static bool set_own_option(const struct job_spec *spec, struct feed_options *options, const char *assignment,
                           struct error *error)
{
    const struct option_spec *table = spec->sink_kind->options;
    const struct option_spec *option = table != NULL ? option_find(table, assignment) : NULL;
    option = option != NULL ? option : table_option_find(assignment);
    option = option != NULL ? option : option_find(spreading_options, assignment);
    if (spec->sink_kind->open_store == NULL && spec->sink_kind->fencing == NULL &&
        strncmp(assignment, "release=", strlen("release=")) == 0)
        return error_set(error, ERROR_USAGE,
                         "the option release is only for an S3 sink, or for Kafka; leave it out");
    return option != NULL ? option_assign(option, assignment, NULL, error)
                          : options_set(options, assignment, error);
}

static bool read_options(const struct job_spec *spec, const struct text_list *defaults,
                         struct feed_options *options, struct error *error)
{
    options_init(options);
    options->source.tables = text_list_copy(&spec->tables);
    options->source.excluded = text_list_copy(&spec->excluded);
    VECTOR_COPY(options->source_ids, spec->source_ids);
    if (!rule_lists_assign(&spec->column_rules, &options->source.options, error))
        return false;
    for (size_t index = 0; defaults != NULL && index < defaults->count; index++)
        if (!options_set(options, defaults->items[index], error))
            return false;
    /* The appliance's default is meant for its files. */
    if (spec->sink_kind->is_plain)
        options->compression = COMPRESSION_NONE;
    VECTOR_EACH (assignment, spec->options)
        if (!set_own_option(spec, options, *assignment, error))
            return false;
    if (spec->sink_kind->is_plain && options->compression != COMPRESSION_NONE)
        return error_set(
            error, ERROR_USAGE,
            "standard output is not compressed; leave out compression, and pipe the rows through "
            "gzip or zstd");
    options->sends_messages = spec->sink_kind->sends_messages;
    if (options->sends_messages)
        options->partition_format = PARTITION_FLAT;
    return (spec->until == NULL || options_set_until(options, spec->until, error)) &&
           options_finish(options, error);
}

static bool refuse_table_options(const struct job_spec *spec, struct error *error)
{
    VECTOR_EACH (assignment, spec->options)
        if (table_option_find(*assignment) != NULL)
            return error_set(error, ERROR_USAGE, "%s needs format=iceberg; give that, or leave it out",
                             table_option_find(*assignment)->name);
    return true;
}

static bool check_fit_for_tables(const struct job_spec *spec, const struct source_settings *source,
                                 struct error *error)
{
    if (!spec->sink_kind->takes_tables)
        return error_set(error, ERROR_USAGE, "format=iceberg needs a folder or S3 as its sink; give one");
    if (source->initial_scan == INITIAL_SCAN_NO)
        return error_set(
            error, ERROR_USAGE,
            "a table of format=iceberg needs all its rows; leave out initial_scan=no and cursor");
    return source->schema_change_policy != SCHEMA_CHANGE_NOBACKFILL ||
           error_set(error, ERROR_USAGE,
                     "with schema_change_policy=nobackfill a table of format=iceberg would keep wrong rows; "
                     "leave that out");
}

uint32_t job_spec_nodes(const struct job_spec *spec)
{
    uint32_t nodes = 1;
    option_fill(spreading_options, &spec->options, &nodes, &(struct error){0});
    return nodes;
}

bool job_spec_sets_nodes(const char *assignment)
{
    return option_find(spreading_options, assignment) != NULL;
}

char *job_spec_state_uri(const struct job_spec *spec)
{
    const char *uri = spec->sink_uri;
    if (spec->part_folder == NULL)
        return text_copy(uri);
    const char *settings = strchrnul(uri, '?');
    const char *end = settings;
    while (end[-1] == '/')
        end--;
    return text_format("%.*s/%s%s", (int)(end - uri), uri, spec->part_folder, settings);
}

static bool check_fit_for_spreading(const struct job_spec *spec, const struct feed_options *options,
                                    struct error *error)
{
    const char *need = spec->sink_kind->open_store == NULL              ? "an S3 sink"
                       : format_of(&options->file_format)->makes_tables ? "files, not format=iceberg"
                       : options->release == RELEASE_SPOOLED            ? "release=delivered"
                                                                        : NULL;
    return need == NULL || job_spec_nodes(spec) == 1 ||
           error_set(error, ERROR_USAGE,
                     "a feed on several nodes needs %s; give nodes=1, or divide the sources among feeds",
                     need);
}

/* Tables have defaults of their own, so the options are read again once the format is known. */
bool job_spec_options(const struct job_spec *spec, const struct text_list *defaults,
                      struct feed_options *options, struct error *error)
{
    if (!read_options(spec, defaults, options, error) || !check_fit_for_spreading(spec, options, error))
        return false;
    if (!format_of(&options->file_format)->makes_tables)
        return refuse_table_options(spec, error);
    struct text_list for_tables = defaults != NULL ? text_list_copy(defaults) : (struct text_list){0};
    table_options_suggest_pace(&spec->options, &for_tables);
    options_free(options);
    bool is_sound = read_options(spec, &for_tables, options, error);
    text_list_free(&for_tables);
    options->partition_format = PARTITION_FLAT; /* of the spool */
    return is_sound && check_fit_for_tables(spec, &options->source, error) &&
           iceberg_catalog_check(&spec->options, error);
}

void job_spec_print_options(FILE *output)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    INVARIANT(stream != NULL);
    options_print_help(stream);
    option_print_help(spreading_options, stream);
    sinks_print_options(stream);
    table_options_print_help(stream);
    fclose(stream);
    char *filled = sinks_fill_in(text);
    fputs(filled, output);
    free(filled);
    free(text);
}
