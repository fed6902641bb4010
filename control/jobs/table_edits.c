/* A JSON object is a hash table that keeps its order, so a list of any length is edited in linear time. */
#include "control/jobs/table_edits.h"

#include "control/api/json_fields.h"
#include "frontier/schema/layout.h"
#include "frontier/schema/name_pattern.h"

#define EACH_KEY(key, object)                                                             \
    for (const char *key = json_object_iter_key(json_object_iter(object)); (key) != NULL; \
         (key) = json_object_iter_key(json_object_iter_next(object, json_object_key_to_iter(key))))

static bool has_key(const json_t *set, const char *key)
{
    return json_object_get(set, key) != NULL;
}

static void add_key(json_t *set, const char *key)
{
    json_object_set_new_nocheck(set, key, json_true());
}

/* The set under this key, which is made if need be. */
static json_t *set_at(json_t *sets, const char *key)
{
    if (!has_key(sets, key))
        json_object_set_new_nocheck(sets, key, json_object());
    return json_object_get(sets, key);
}

/* Its topic if a name without a schema is in public. NULL for a pattern, and for what is no name. */
static char *likely_topic(const char *written, bool *has_schema)
{
    struct name_pattern name = {0};
    char *topic = NULL;
    if (!name_is_pattern(written) && name_pattern_parse(&name, written, 1, 2))
        topic =
            topic_of_table(name.count == 2 ? name.parts[0].text : "public", name.parts[name.count - 1].text);
    if (has_schema != NULL)
        *has_schema = name.count == 2;
    name_pattern_free(&name);
    return topic;
}

static const char *without_schema(const char *topic)
{
    const char *dot = strchr(topic, '.');
    return dot != NULL ? dot + 1 : topic;
}

void table_meanings_add(struct table_meanings *self, const char *written, const char *topic)
{
    if (self->topics == NULL)
        self->topics = json_object();
    add_key(set_at(self->topics, written), topic);
}

void table_meanings_guess(struct table_meanings *self, const struct text_list *names,
                          const struct text_list *topics)
{
    json_t *namesakes = json_object();
    VECTOR_EACH (topic, *topics)
        add_key(set_at(namesakes, without_schema(*topic)), *topic);
    for (size_t index = 0; index < names->count && topics->count > 0; index++) {
        bool has_schema = false;
        char *topic = likely_topic(names->items[index], &has_schema);
        json_t *known = topic != NULL ? json_object_get(namesakes, without_schema(topic)) : NULL;
        if (known != NULL && has_key(known, topic))
            table_meanings_add(self, names->items[index], topic);
        else if (!has_schema && json_object_size(known) == 1)
            table_meanings_add(self, names->items[index], json_object_iter_key(json_object_iter(known)));
        free(topic);
    }
    json_decref(namesakes);
}

bool table_edits_read(struct table_edits *self, const json_t *request, struct error *error)
{
    *self = (struct table_edits){0};
    return json_read_texts(request, "add_tables", &self->added, error) &&
           json_read_texts(request, "drop_tables", &self->dropped, error);
}

void table_edits_free(struct table_edits *self)
{
    text_list_free(&self->added);
    text_list_free(&self->dropped);
}

struct text_list table_edits_names(const struct table_edits *self, const struct text_list *tables,
                                   const struct text_list *excluded)
{
    const struct text_list *lists[] = {&self->added, &self->dropped, tables, excluded};
    struct text_list names = {0};
    json_t *edited = json_object();
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        VECTOR_EACH (written, *lists[index]) {
            char *topic = likely_topic(*written, NULL);
            if (topic != NULL && lists[index] != tables && lists[index] != excluded)
                add_key(edited, without_schema(topic));
            if (topic != NULL && has_key(edited, without_schema(topic)))
                text_list_add(&names, *written);
            free(topic);
        }
    json_decref(edited);
    text_list_drop_repeats(&names);
    return names;
}

struct listed_pattern {
    const char *written;
    struct name_pattern pattern;
};

/* A list while it is edited. The last two fields also have what was removed from it. */
struct name_list {
    json_t *names;
    json_t *spellings; /* of each topic */
    VECTOR(struct listed_pattern) patterns;
};

struct name {
    const char *written;
    json_t *topics;
    bool is_pattern;
    bool is_sound;
    bool may_exist;
};

/* Its topics are a new reference. */
static struct name name_of(const struct table_meanings *meanings, const char *written)
{
    struct name name = {.written = written,
                        .topics = json_incref(json_object_get(meanings->topics, written)),
                        .is_pattern = name_is_pattern(written)};
    struct name_pattern parsed;
    name.is_sound = name_pattern_parse(&parsed, written, 1, 2);
    name_pattern_free(&parsed);
    name.may_exist = name.topics != NULL || name.is_pattern || !meanings->is_whole;
    char *topic = name.topics == NULL ? likely_topic(written, NULL) : NULL;
    if (topic != NULL)
        add_key(name.topics = json_object(), topic);
    free(topic);
    return name;
}

static void list_add(struct name_list *self, const struct name *name)
{
    add_key(self->names, name->written);
    EACH_KEY (topic, name->topics)
        add_key(set_at(self->spellings, topic), name->written);
    if (name->is_pattern && name->is_sound) {
        struct listed_pattern *listed = VECTOR_PUSH(self->patterns);
        listed->written = name->written;
        name_pattern_parse(&listed->pattern, name->written, 1, 2);
    }
}

/* In every spelling. Returns whether it was there. */
static bool list_remove(struct name_list *self, const struct name *name)
{
    bool was_there = json_object_del(self->names, name->written) == 0;
    EACH_KEY (topic, name->topics) {
        json_t *spellings = json_object_get(self->spellings, topic);
        EACH_KEY (written, spellings)
            was_there |= json_object_del(self->names, written) == 0;
    }
    return was_there;
}

static bool list_has(const struct name_list *self, const struct name *name)
{
    EACH_KEY (topic, name->topics) {
        json_t *spellings = json_object_get(self->spellings, topic);
        EACH_KEY (written, spellings)
            if (has_key(self->names, written))
                return true;
    }
    return has_key(self->names, name->written);
}

/* One that matches the table, or NULL. */
static const char *list_find_pattern(const struct name_list *self, const struct name *name)
{
    VECTOR_EACH (listed, self->patterns)
        EACH_KEY (topic, name->topics)
            if (has_key(self->names, listed->written) &&
                name_pattern_matches_topic(&listed->pattern, slice_of(topic, strlen(topic))))
                return listed->written;
    return NULL;
}

static struct name_list list_open(const struct text_list *texts, const struct table_meanings *meanings)
{
    struct name_list self = {.names = json_object(), .spellings = json_object()};
    VECTOR_EACH (written, *texts) {
        struct name name = name_of(meanings, *written);
        list_add(&self, &name);
        json_decref(name.topics);
    }
    return self;
}

static void list_close(struct name_list *self, struct text_list *texts)
{
    text_list_free(texts);
    EACH_KEY (written, self->names)
        text_list_add(texts, written);
    json_decref(self->names);
    json_decref(self->spellings);
    VECTOR_EACH (listed, self->patterns)
        name_pattern_free(&listed->pattern);
    VECTOR_FREE(self->patterns);
}

struct lists {
    struct name_list tables; /* none means all */
    struct name_list excluded;
};

static bool refuse_malformed(const struct name *name, struct error *error)
{
    return error_set(error, ERROR_USAGE,
                     "\"%s\" is not a table's name; write it as SQL does, such as orders or sales.\"Order\"",
                     name->written);
}

static bool add_table(struct lists *lists, const struct name *name, struct error *error)
{
    bool was_excluded = list_remove(&lists->excluded, name);
    const char *pattern = list_find_pattern(&lists->excluded, name);
    if (pattern != NULL)
        return error_set(error, ERROR_FATAL,
                         "the feed leaves %s out by the pattern %s; add that pattern, and drop those of its "
                         "tables that should stay out",
                         name->written, pattern);
    if (!name->is_sound)
        return was_excluded || refuse_malformed(name, error);
    if (json_object_size(lists->tables.names) > 0 && !list_has(&lists->tables, name))
        list_add(&lists->tables, name);
    else if (!name->may_exist && !was_excluded)
        return error_set(error, ERROR_FATAL, "there is no table %s in the feed's sources; check its spelling",
                         name->written);
    else if (!was_excluded)
        return error_set(error, ERROR_FATAL, "the feed does not leave %s out; `feed show` has its tables",
                         name->written);
    return true;
}

static bool drop_table(struct lists *lists, const struct name *name, struct error *error)
{
    bool takes_all = json_object_size(lists->tables.names) == 0;
    bool was_listed = list_remove(&lists->tables, name);
    if (was_listed && json_object_size(lists->tables.names) == 0)
        return error_set(error, ERROR_FATAL, "%s is the feed's last table; cancel the feed instead",
                         name->written);
    if (list_has(&lists->excluded, name))
        return true;
    if (!name->is_sound)
        return was_listed || refuse_malformed(name, error);
    bool is_covered =
        name->is_pattern ? !was_listed : takes_all || list_find_pattern(&lists->tables, name) != NULL;
    if (is_covered && name->may_exist)
        list_add(&lists->excluded, name);
    else if (!was_listed)
        return error_set(error, ERROR_FATAL, "the feed has no table %s; `tidemark spans` lists its tables",
                         name->written);
    return true;
}

static bool edit_each(struct lists *lists, const struct text_list *texts,
                      bool (*edit)(struct lists *, const struct name *, struct error *),
                      const struct table_meanings *meanings, struct error *error)
{
    bool valid = true;
    for (size_t index = 0; valid && index < texts->count; index++) {
        struct name name = name_of(meanings, texts->items[index]);
        valid = edit(lists, &name, error);
        json_decref(name.topics);
    }
    return valid;
}

bool table_edits_apply(const struct table_edits *self, const struct table_meanings *meanings,
                       struct text_list *tables, struct text_list *excluded, struct error *error)
{
    struct lists lists = {list_open(tables, meanings), list_open(excluded, meanings)};
    bool valid = edit_each(&lists, &self->added, add_table, meanings, error) &&
                 edit_each(&lists, &self->dropped, drop_table, meanings, error);
    list_close(&lists.tables, tables);
    list_close(&lists.excluded, excluded);
    return valid;
}
