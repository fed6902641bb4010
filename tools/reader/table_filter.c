#include "tools/reader/table_filter.h"

#include "dataplane/format/format.h"
#include "drivers/source/table/sources.h"
#include "tools/reader/parser.h"

#define IDENTIFIER_MAX 63
#define SPACES " \t\r\n"

static bool read_identifier(const char **text, struct buffer *name)
{
    const char *at = *text + strspn(*text, SPACES);
    if (*at == '"') {
        for (at++; *at != '"' || *++at == '"'; at++) {
            if (*at == '\0')
                return false;
            buffer_append_byte(name, (uint8_t)*at);
        }
    } else {
        for (;; at++) {
            uint8_t byte = (uint8_t)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
            bool may_start = byte >= 0x80 || byte == '_' || (byte >= 'a' && byte <= 'z');
            if (!may_start && (name->length == 0 || (byte != '$' && (byte < '0' || byte > '9'))))
                break;
            buffer_append_byte(name, byte);
        }
    }
    *text = at + strspn(at, SPACES);
    return name->length > 0;
}

/* As a server whose encoding is UTF-8 cuts a long name. */
static void shorten(struct buffer *name)
{
    if (name->length <= IDENTIFIER_MAX)
        return;
    name->length = IDENTIFIER_MAX;
    while (name->length > 0 && (name->data[name->length] & 0xc0) == 0x80)
        name->length--;
}

/* The catalog's topic that equals `topic`, or else the only one that is a schema and then `topic`. */
static const char *find_topic(const struct stored_feed *feed, const char *topic, bool in_any_schema)
{
    const char *found = NULL;
    bool is_ambiguous = false;
    VECTOR_EACH (catalog, feed->catalogs)
        VECTOR_EACH (table, catalog->tables) {
            const char *dot = strchr(table->topic, '.');
            if (strcmp(table->topic, topic) == 0)
                return table->topic;
            if (in_any_schema && dot != NULL && strcmp(dot + 1, topic) == 0) {
                is_ambiguous |= found != NULL && strcmp(found, table->topic) != 0;
                found = table->topic;
            }
        }
    return is_ambiguous ? NULL : found;
}

static void look_up(struct named_table *table, struct buffer *schema, struct buffer *name,
                    const struct stored_feed *feed)
{
    char *topic = topic_of_table(schema->length > 0 ? buffer_text(schema) : "public", buffer_text(name));
    const char *known = find_topic(feed, topic, schema->length == 0);
    table->is_found = known != NULL;
    if (known != NULL || table->topic_id == 0)
        table->topic_id = topic_id_of(known != NULL ? known : topic);
    free(topic);
}

static bool ask_drivers(struct named_table *table, const struct stored_feed *feed)
{
    for (size_t index = 0; index < feed->catalogs.count && !table->is_found; index++) {
        char *topic = source_recall_topic(&feed->catalogs.items[index].driver, table->written);
        table->is_found = topic != NULL;
        table->topic_id = topic != NULL ? topic_id_of(topic) : 0;
        free(topic);
    }
    return table->is_found;
}

static bool add_name(struct table_filter *self, struct named_table named, const struct stored_feed *feed)
{
    struct named_table *table = VECTOR_PUSH(self->tables);
    *table = named;
    if (ask_drivers(table, feed))
        return true;
    struct buffer schema = {0};
    struct buffer name = {0};
    const char *at = table->written;
    bool valid = read_identifier(&at, &name);
    if (valid && *at == '.') {
        at++;
        schema = name;
        name = (struct buffer){0};
        valid = read_identifier(&at, &name);
    }
    valid &= *at == '\0';
    look_up(table, &schema, &name, feed);
    shorten(&schema);
    shorten(&name);
    if (!table->is_found)
        look_up(table, &schema, &name, feed);
    buffer_free(&schema);
    buffer_free(&name);
    return valid;
}

/* A file's name may have its topic cut short, so the tables that the feed knows are also added by their ids.
 */
static bool add_pattern(struct table_filter *self, struct named_table named, const struct stored_feed *feed)
{
    bool valid = name_pattern_parse(&named.pattern, named.written, 1, 2);
    VECTOR_EACH (catalog, feed->catalogs)
        VECTOR_EACH (table, catalog->tables) {
            if (!valid || !name_pattern_matches_topic(&named.pattern, slice_of_text(table->topic)))
                continue;
            named.is_found = true;
            if (strlen(table->topic) > IDENTIFIER_MAX)
                *VECTOR_PUSH(self->tables) =
                    (struct named_table){named.written, topic_id_of(table->topic),
                                         .is_excluded = named.is_excluded, .is_found = true};
        }
    *VECTOR_PUSH(self->tables) = named;
    return valid;
}

bool table_filter_parse(struct table_filter *self, const struct arguments *arguments,
                        const struct stored_feed *feed, struct error *error)
{
    *self = (struct table_filter){0};
    VECTOR_EACH (flag, arguments->flags) {
        struct named_table table = {flag->value, .is_excluded = strcmp(flag->name, "exclude") == 0};
        if (!table.is_excluded && strcmp(flag->name, "table") != 0)
            continue;
        if (!(name_is_pattern(table.written) ? add_pattern : add_name)(self, table, feed))
            return error_set(
                error, ERROR_USAGE,
                "\"%s\" is not a table's name; write it as SQL does, such as orders or sales.\"Order\"",
                table.written);
        self->has_included |= !table.is_excluded;
    }
    return true;
}

void table_filter_free(struct table_filter *self)
{
    VECTOR_EACH (table, self->tables)
        name_pattern_free(&table->pattern);
    VECTOR_FREE(self->tables);
}

bool table_filter_takes(struct table_filter *self, struct slice topic, uint64_t topic_id)
{
    bool is_included = !self->has_included;
    bool is_excluded = false;
    VECTOR_EACH (table, self->tables)
        if (table->pattern.count > 0 ? name_pattern_matches_topic(&table->pattern, topic)
                                     : table->topic_id == topic_id) {
            table->is_found = true;
            *(table->is_excluded ? &is_excluded : &is_included) = true;
        }
    return is_included && !is_excluded;
}

bool table_filter_names(const struct table_filter *self, uint64_t topic_id)
{
    VECTOR_EACH (table, self->tables)
        if (!table->is_excluded && table->pattern.count == 0 && table->topic_id == topic_id)
            return true;
    return false;
}

bool table_filter_check_found(const struct table_filter *self, struct error *error)
{
    VECTOR_EACH (table, self->tables)
        if (!table->is_found && !table->is_excluded)
            return error_set(error, ERROR_FATAL,
                             "the feed has no table %s; name it as SQL does, with its schema and any quotes, "
                             "such as sales.\"Order\"",
                             table->written);
    return true;
}
