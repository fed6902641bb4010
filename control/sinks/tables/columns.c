#include "control/sinks/tables/columns.h"

#include "control/iceberg/schema.h"
#include "dataplane/format/parquet/typed_json.h"

/* Those up to here are for Tidemark's own columns, which a catalog numbers when it makes the table. */
#define RESERVED_IDS 10

enum columns_field {
    COLUMNS_DEFAULT_SCHEMA = 1,
};

static void code_id(struct codec *codec, int32_t *id)
{
    codec_u32(codec, (uint32_t *)id);
}

static void code_field(struct codec *codec, struct parquet_field *field, unsigned depth)
{
    codec_text(codec, &field->name);
    code_id(codec, &field->id);
    CODEC_ENUM(codec, field->type, PARQUET_STRUCT);
    codec_u8(codec, &field->precision);
    codec_u8(codec, &field->scale);
    codec_bool(codec, &field->is_required);
    codec->failed |= depth > PARQUET_DEPTH_MAX;
    CODEC_EACH (codec, child, field->children)
        code_field(codec, child, depth + 1);
}

static void code_mapping(struct codec *codec, struct mapping *mapping)
{
    codec_text(codec, &mapping->source);
    codec_i64(codec, &mapping->since);
    codec_bool(codec, &mapping->is_gone);
    CODEC_EACH (codec, schema, mapping->schemas)
        codec_u64(codec, schema);
    CODEC_EACH (codec, column, mapping->columns) {
        codec_text(codec, &column->name);
        codec_text(codec, &column->form);
        codec_u32(codec, &column->source_id);
        code_id(codec, &column->field);
    }
    CODEC_EACH (codec, place, mapping->key) {
        codec_u32(codec, place);
        codec->failed |= *place >= mapping->columns.count;
    }
    codec_end_fields(codec);
}

void columns_code(struct codec *codec, struct table_columns *self)
{
    code_field(codec, &self->fields, 0);
    code_id(codec, &self->last_id);
    CODEC_EACH (codec, mapping, self->mappings)
        code_mapping(codec, mapping);
    CODEC_FIELD (codec, COLUMNS_DEFAULT_SCHEMA, self->default_schema != NULL)
        codec_text(codec, &self->default_schema);
}

static void mapping_free(struct mapping *self)
{
    VECTOR_EACH (column, self->columns) {
        free(column->name);
        free(column->form);
    }
    free(self->source);
    VECTOR_FREE(self->schemas);
    VECTOR_FREE(self->columns);
    VECTOR_FREE(self->key);
}

void columns_free(struct table_columns *self)
{
    parquet_field_free(&self->fields);
    VECTOR_EACH (mapping, self->mappings)
        mapping_free(mapping);
    VECTOR_FREE(self->mappings);
    free(self->default_schema);
    *self = (struct table_columns){0};
}

const struct mapping *columns_mapping_before(const struct table_columns *self, const char *source,
                                             int64_t wall)
{
    for (size_t index = self->mappings.count; index-- > 0;)
        if (self->mappings.items[index].since < wall &&
            strcmp(self->mappings.items[index].source, source) == 0)
            return &self->mappings.items[index];
    return NULL;
}

const struct mapping *columns_mapping_from(const struct table_columns *self, const char *source, int64_t wall)
{
    VECTOR_EACH (mapping, self->mappings)
        if (mapping->since >= wall && strcmp(mapping->source, source) == 0)
            return mapping;
    return NULL;
}

struct mappings columns_mappings_before(const struct table_columns *self, int64_t wall)
{
    struct mappings found = {0};
    VECTOR_EACH (mapping, self->mappings)
        if (mapping == columns_mapping_before(self, mapping->source, wall))
            *VECTOR_PUSH(found) = mapping;
    return found;
}

const struct parquet_field *columns_field(const struct table_columns *self, int32_t id)
{
    int place = parquet_field_find_id(&self->fields, id);
    INVARIANT(place >= 0);
    return &self->fields.children.items[place];
}

bool mapping_has_layout(const struct mapping *self, const struct layout *layout)
{
    uint64_t id = layout_typed_schema_id(layout);
    for (size_t index = 0; self != NULL && index < self->schemas.count; index++)
        if (self->schemas.items[index] == id)
            return true;
    return false;
}

int mapping_find_name(const struct mapping *self, const char *name)
{
    for (size_t place = 0; self != NULL && place < self->columns.count; place++)
        if (strcmp(self->columns.items[place].name, name) == 0)
            return (int)place;
    return -1;
}

int mapping_find_field(const struct mapping *self, int32_t field)
{
    for (size_t place = 0; self != NULL && place < self->columns.count; place++)
        if (self->columns.items[place].field == field)
            return (int)place;
    return -1;
}

static bool is_in_use(const struct table_columns *self, int32_t field)
{
    VECTOR_EACH (mapping, self->mappings)
        if (mapping_find_field(mapping, field) >= 0)
            return true;
    return false;
}

void columns_forget_before(struct table_columns *self, int64_t wall)
{
    uint64_t version = self->version;
    for (size_t index = self->mappings.count; index-- > 0;) {
        struct mapping *mapping = &self->mappings.items[index];
        if (mapping->since < wall && mapping != columns_mapping_before(self, mapping->source, wall)) {
            mapping_free(mapping);
            VECTOR_REMOVE(self->mappings, index);
            self->version++;
        }
    }
    for (size_t place = self->fields.children.count; self->version != version && place-- > 0;)
        if (!is_in_use(self, self->fields.children.items[place].id)) {
            parquet_field_free(&self->fields.children.items[place]);
            VECTOR_REMOVE(self->fields.children, place);
        }
}

static void forget_ids(struct parquet_field *field)
{
    field->id = 0;
    VECTOR_EACH (child, field->children)
        forget_ids(child);
}

static void number_fields(struct table_columns *self)
{
    self->fields.type = PARQUET_STRUCT;
    self->last_id = GREATER(self->last_id, RESERVED_IDS);
    iceberg_schema_number(&self->fields, &self->last_id);
}

void columns_renumber(struct table_columns *self, const struct parquet_field *schema, int32_t last_id)
{
    self->last_id = GREATER(self->last_id, last_id);
    self->version++;
    VECTOR_EACH (field, self->fields.children) {
        int32_t old_id = field->id;
        int place = parquet_field_find_id(schema, old_id);
        if (place >= 0 && parquet_field_same_type(field, &schema->children.items[place]))
            continue;
        forget_ids(field);
        number_fields(self);
        VECTOR_EACH (mapping, self->mappings)
            VECTOR_EACH (column, mapping->columns)
                column->field = column->field == old_id ? field->id : column->field;
    }
}

/* A mapping while it is made. */
struct draft {
    struct table_columns *columns;
    struct mapping mapping;
    struct parquet_field types;     /* by column */
    const struct mapping *previous; /* may be NULL */
    struct mappings latest;         /* of all sources */
};

static bool has_in_key(const struct mapping *mapping, uint32_t place)
{
    VECTOR_EACH (known, mapping->key)
        if (*known == place)
            return true;
    return false;
}

static void add_variant(struct draft *self, const struct layout *layout, enum wide_numeric numeric)
{
    struct mapping *mapping = &self->mapping;
    *VECTOR_PUSH(mapping->schemas) = layout_typed_schema_id(layout);
    VECTOR_EACH (column, layout->columns)
        if (mapping->schemas.count == 1 || mapping_find_name(mapping, column->name) < 0) {
            *VECTOR_PUSH(mapping->columns) =
                (struct mapped_column){text_copy(column->name), column_form(column), column->id, 0};
            change_schema_add_column(&self->types, column->name, &column->type, numeric);
        }
    VECTOR_EACH (index, layout->key) {
        uint32_t place = (uint32_t)mapping_find_name(mapping, layout->columns.items[*index].name);
        if (!has_in_key(mapping, place))
            *VECTOR_PUSH(mapping->key) = place;
    }
}

static bool is_unchanged(const struct mapping *was, const struct mapping *now)
{
    if (was == NULL || was->schemas.count != now->schemas.count || was->columns.count != now->columns.count ||
        memcmp(was->schemas.items, now->schemas.items, now->schemas.count * sizeof(uint64_t)) != 0)
        return false;
    for (size_t place = 0; place < now->columns.count; place++)
        if (was->columns.items[place].source_id != now->columns.items[place].source_id ||
            strcmp(was->columns.items[place].form, now->columns.items[place].form) != 0)
            return false;
    return true;
}

static bool is_shared(const struct draft *self, int32_t field)
{
    VECTOR_EACH (other, self->latest)
        if (*other != self->previous && mapping_find_field(*other, field) >= 0)
            return true;
    return false;
}

static void widen(struct parquet_field *field, const struct parquet_field *wider)
{
    field->type = wider->type;
    field->precision = wider->precision;
    for (size_t child = 0; child < field->children.count; child++)
        widen(&field->children.items[child], &wider->children.items[child]);
}

/* A field stays wider than a column only for the sake of another source. */
static void try_field(struct draft *self, size_t place, int32_t id)
{
    struct parquet_field *field = (struct parquet_field *)columns_field(self->columns, id);
    const struct parquet_field *type = &self->types.children.items[place];
    if (self->mapping.columns.items[place].field != 0 || mapping_find_field(&self->mapping, id) >= 0)
        return;
    if (parquet_field_same_type(field, type) || parquet_field_widens(field, type))
        widen(field, type);
    else if (!parquet_field_widens(type, field) || !is_shared(self, id))
        return;
    self->mapping.columns.items[place].field = id;
}

/* If its name was another column's, the table is scanned, and may be another one whose ids mean nothing. But
 * the old rows are still found by their keys. */
static void keep_own_field(struct draft *self, size_t place)
{
    const struct mapped_column *column = &self->mapping.columns.items[place];
    int namesake = mapping_find_name(self->previous, column->name);
    VECTOR_EACH (was, self->previous->columns) {
        bool has_name = was - self->previous->columns.items == namesake;
        bool is_same = column->source_id != 0 ? was->source_id == column->source_id : has_name;
        if (is_same && (has_name || namesake < 0 || has_in_key(&self->mapping, (uint32_t)place)))
            try_field(self, place, was->field);
    }
}

/* The source's rows may still have a dropped column's values in this field, and a column whose name is new to
 * the source comes with no scan that would replace them. */
static bool has_stale_values(const struct draft *self, int32_t field, const char *name)
{
    bool had_field = false;
    bool had_name = false;
    VECTOR_EACH (mapping, self->columns->mappings)
        if (strcmp(mapping->source, self->mapping.source) == 0) {
            had_field |= mapping_find_field(mapping, field) >= 0;
            had_name |= mapping_find_name(mapping, name) >= 0;
        }
    return had_field && !had_name;
}

static void join_or_add_field(struct draft *self, size_t place)
{
    struct mapped_column *column = &self->mapping.columns.items[place];
    VECTOR_EACH (other, self->latest) {
        int namesake =
            *other != self->previous && column->field == 0 ? mapping_find_name(*other, column->name) : -1;
        if (namesake >= 0 && !has_stale_values(self, (*other)->columns.items[namesake].field, column->name))
            try_field(self, place, (*other)->columns.items[namesake].field);
    }
    if (column->field != 0)
        return;
    struct parquet_field *field = VECTOR_PUSH(self->columns->fields.children);
    *field = parquet_field_copy(&self->types.children.items[place]);
    number_fields(self->columns);
    column->field = field->id;
}

static void add_mapping(struct draft *self)
{
    self->latest = columns_mappings_before(self->columns, NEVER);
    for (size_t place = 0; self->previous != NULL && place < self->mapping.columns.count; place++)
        keep_own_field(self, place);
    for (size_t place = 0; place < self->mapping.columns.count; place++)
        join_or_add_field(self, place);
    VECTOR_FREE(self->latest);
    *VECTOR_PUSH(self->columns->mappings) = self->mapping;
    self->mapping = (struct mapping){0};
    self->columns->version++;
}

void columns_learn(struct table_columns *self, const char *source, int64_t since,
                   const struct layout *variants, size_t count, enum wide_numeric numeric)
{
    struct mapping *previous = (struct mapping *)columns_mapping_before(self, source, NEVER);
    if (previous != NULL && previous->since > since)
        return; /* they come again after a crash */
    struct draft draft = {.columns = self,
                          .mapping = {.source = text_copy(source), .since = since},
                          .types = {.type = PARQUET_STRUCT},
                          .previous = previous};
    for (size_t index = 0; index < count; index++)
        add_variant(&draft, &variants[index], numeric);
    if (count > 0 && !is_unchanged(previous, &draft.mapping)) {
        add_mapping(&draft);
    } else if (previous != NULL && previous->is_gone != (count == 0)) {
        previous->is_gone = count == 0;
        self->version++;
    }
    mapping_free(&draft.mapping);
    parquet_field_free(&draft.types);
}
