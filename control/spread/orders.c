#include "control/spread/orders.h"

#include <inttypes.h>

const char *course_name(enum course course)
{
    static const char *const names[COURSES] = {"pause", "run", "cancel", "abandon", "retire"};
    return names[course];
}

enum course course_named(const char *name)
{
    enum course course = 0;
    while (course < COURSES && strcmp(course_name(course), name) != 0)
        course++;
    return course;
}

static bool has_source(const struct lineup *lineup, uint32_t part, const char *name)
{
    const struct lineup_source *source = lineup_find(lineup, name);
    return source != NULL && source->part == part;
}

/* An error only pauses a part. Its leader may then fail. */
static struct job_spec spec_of_part(const struct job_spec *whole, const struct lineup *lineup, uint32_t part)
{
    struct job_spec spec = job_spec_copy(whole);
    spec.part_of = spec.name;
    spec.name = lineup_part_name(lineup, whole->name, part);
    spec.part_folder = lineup_part_folder(lineup, part);
    text_list_free(&spec.sources);
    VECTOR_EACH (name, whole->sources)
        if (has_source(lineup, part, *name)) {
            text_list_add(&spec.sources, *name);
            *VECTOR_PUSH(spec.source_ids) = (uint32_t)(lineup_find(lineup, *name) - lineup->sources.items);
        }
    text_list_free(&spec.options);
    VECTOR_EACH (option, whole->options)
        if (!job_spec_sets_nodes(*option))
            text_list_add(&spec.options, *option);
    text_list_add(&spec.options, "on_error=pause");
    text_list_add(&spec.options, "release=delivered");
    return spec;
}

static void add_rescans(json_t *order, const struct job_record *leader, const struct lineup *lineup,
                        uint32_t part)
{
    json_t *sources = json_array();
    VECTOR_EACH (source, leader->rescans)
        if (has_source(lineup, part, *source))
            json_array_append_new(sources, json_text(*source));
    struct owed_tables tables = {0};
    VECTOR_EACH (table, leader->table_rescans)
        if (has_source(lineup, part, table->source))
            *VECTOR_PUSH(tables) = *table;
    json_object_update_new(order, json_pack("{so so so}", "rescans", sources, "table_rescans",
                                            owed_tables_json(&tables), "rescan_revision",
                                            json_count(leader->rescan_revision)));
    VECTOR_FREE(tables);
}

json_t *order_for_part(const struct job_record *leader, const struct lineup *lineup, uint32_t part,
                       enum course course)
{
    struct job_spec spec = spec_of_part(&leader->spec, lineup, part);
    struct slots slots = {0};
    VECTOR_EACH (slot, leader->slots)
        if (has_source(lineup, part, slot->source))
            *VECTOR_PUSH(slots) = *slot;
    json_t *order =
        json_pack("{ss so so so so}", "course",
                  course_name(course == COURSE_RUN && spec.sources.count == 0 ? COURSE_PAUSE : course),
                  "revision", json_count(leader->revision), "feed", job_spec_whole_json(&spec), "feed_id",
                  json_sprintf("%016" PRIx64, lineup->feed_id), "holdings", slots_json(&slots));
    add_rescans(order, leader, lineup, part);
    VECTOR_FREE(slots);
    job_spec_free(&spec);
    return order;
}

json_t *order_to_retire(void)
{
    return json_pack("{ss}", "course", course_name(COURSE_RETIRE));
}

static bool refuse_order(struct error *error)
{
    return error_set(error, ERROR_USAGE,
                     "this is no order for a part; run one release of tidemark on all nodes");
}

/* A folder of its name can only be of an earlier feed. */
static struct job *make_part(const struct job_settings *settings, const struct job_spec *spec,
                             const json_t *order, struct error *error)
{
    struct job_record record = {.spec = job_spec_copy(spec),
                                .state = JOB_PAUSED,
                                .slots.feed_id = strtoull(field_text(order, "feed_id"), NULL, 16),
                                .is_kept = true};
    if (!slots_read(&record.slots, json_object_get(order, "holdings"))) {
        job_record_free(&record);
        refuse_order(error);
        return NULL;
    }
    struct job *part = job_create(settings, record, NULL);
    part->settings->platform->remove_spool(part->folder);
    part->spool.status = (struct delivery_status){0};
    return part;
}

static bool specs_are_equal(const struct job_spec *one, const struct job_spec *other)
{
    json_t *left = job_spec_whole_json(one);
    json_t *right = job_spec_whole_json(other);
    bool are_equal = json_equal(left, right);
    json_decref(left);
    json_decref(right);
    return are_equal;
}

/* A leader lists a rescan until it has heard that it has begun, so only a new one counts. */
static bool take_rescans(struct job *part, const json_t *order, struct error *error)
{
    if ((uint64_t)field_integer(order, "rescan_revision") <= part->record.revision)
        return true;
    struct text_list sources = {0};
    const json_t *tables = json_object_get(order, "table_rescans");
    bool is_sound = json_read_texts(order, "rescans", &sources, error) &&
                    (owed_tables_read(&part->record.table_rescans, tables) || refuse_order(error));
    VECTOR_EACH (source, sources)
        job_owe_rescan(part, *source);
    part->must_restart |= json_array_size(tables) > 0;
    text_list_free(&sources);
    return is_sound;
}

static bool follow(struct job *part, const struct job_spec *spec, enum course course, const json_t *order,
                   struct error *error)
{
    if (job_has_ended(part) && course < COURSE_CANCEL)
        return error_set(error, ERROR_TRANSIENT, "an earlier part of that name is yet to be forgotten");
    if (!specs_are_equal(&part->record.spec, spec))
        job_alter(part, job_spec_copy(spec), false);
    if (!take_rescans(part, order, error))
        return false;
    job_set_state(part, course == COURSE_RUN     ? JOB_RUNNING
                        : course == COURSE_PAUSE ? JOB_PAUSED
                                                 : JOB_CANCELED);
    if (course >= COURSE_CANCEL)
        job_release_slots(part, course == COURSE_ABANDON);
    part->record.revision = (uint64_t)field_integer(order, "revision");
    return job_store(part, error);
}

/* Its state is in the bucket, or with its successors. */
static bool retire(struct job *part, struct error *error)
{
    bool is_news = part->record.state != JOB_CANCELED || job_is_releasing(part);
    job_set_state(part, JOB_CANCELED);
    job_release_slots(part, true);
    part->is_hurried = true;
    if (part->feed == NULL && !part->is_opening && !part->record.is_discarded) {
        part->settings->platform->remove_spool(part->folder);
        is_news = part->record.is_discarded = true;
    }
    return !is_news || job_store(part, error);
}

bool order_obey(struct job **part, const struct job_settings *settings, const json_t *order,
                struct error *error)
{
    enum course course = course_named(field_text(order, "course"));
    if (course == COURSE_RETIRE)
        return *part == NULL || retire(*part, error);
    /* One of a leader that has been replaced. */
    if (*part != NULL && (uint64_t)field_integer(order, "revision") <= (*part)->record.revision)
        return true;
    struct job_spec spec;
    bool is_obeyed =
        job_spec_read(&spec, json_object_get(order, "feed"), error) &&
        ((course != COURSES && spec.part_of != NULL && strcmp(spec.name, field_text(order, "name")) == 0) ||
         refuse_order(error)) &&
        (*part != NULL || (*part = make_part(settings, &spec, order, error)) != NULL) &&
        follow(*part, &spec, course, order, error);
    job_spec_free(&spec);
    return is_obeyed;
}
