#include "drivers/source/postgres/catalog/types.h"

#include "drivers/source/postgres/catalog/postgis.h"

/* One row for each type, or for each of its fields or labels. */
#define TYPES_SQL                                                                                           \
    "WITH RECURSIVE used(id) AS ((%s) UNION SELECT part FROM used JOIN pg_type t ON t.oid = id, LATERAL ("  \
    "  SELECT typelem UNION ALL SELECT typbasetype"                                                         \
    "  UNION ALL SELECT rngsubtype FROM pg_range WHERE id IN (rngtypid, rngmultitypid)"                     \
    "  UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0) parts(part)) " \
    "SELECT t.oid, CASE WHEN typtype = 'b' AND typsubscript = 'array_subscript_handler'::regproc THEN 'a'"  \
    "    ELSE typtype END,"                                                                                 \
    "  coalesce(nullif(typbasetype, 0), (SELECT rngsubtype FROM pg_range WHERE id IN (rngtypid, "           \
    "rngmultitypid)),"                                                                                      \
    "    typelem), typdelim, format_type(t.oid, NULL),"                                                     \
    "  (SELECT CASE prosrc WHEN 'geometry_to_json' THEN prosrc ELSE proname END"                            \
    "    FROM pg_cast JOIN pg_proc p ON p.oid = castfunc"                                                   \
    "    WHERE castsource = id AND casttarget = 'json'::regtype AND id >= 16384), part.name, part.oid, "    \
    "  part.version, (SELECT relnatts FROM pg_class WHERE oid = typrelid), typtypmod, part.modifier "       \
    "FROM used JOIN pg_type t ON t.oid = id LEFT JOIN LATERAL ("                                            \
    "  SELECT attname, atttypid, attnum::int8, NULL, atttypmod FROM pg_attribute"                           \
    "    WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped"                                     \
    "  UNION ALL SELECT enumlabel, e.oid, e.oid::int8, e.xmin, -1 FROM pg_enum e WHERE enumtypid = id"      \
    ") part(name, oid, place, version, modifier) ON true ORDER BY t.oid, place"

int compare_oids(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

const struct type *types_find(const struct types *types, uint32_t oid)
{
    return types->count > 0 ? bsearch(&oid, types->items, types->count, sizeof *types->items, compare_oids)
                            : NULL;
}

const struct type *types_base(const struct types *types, uint32_t oid)
{
    const struct type *type = types_find(types, oid);
    while (type != NULL && type->category == 'd')
        type = types_find(types, type->inner);
    return type;
}

bool types_load(struct types *types, struct database *database, PGconn *connection, const char *oids_sql)
{
    PGresult *result = database_query(database, connection, TYPES_SQL, oids_sql);
    size_t known = types->count;
    for (int row = 0; row < PQntuples(result); row++) {
        uint32_t oid = (uint32_t)result_number(result, row, 0);
        if (types_find(&(struct types){types->items, known}, oid) != NULL)
            continue;
        if (types->count == known || types->items[types->count - 1].oid != oid)
            *VECTOR_PUSH(*types) = (struct type){
                .oid = oid,
                .category = PQgetvalue(result, row, 1)[0],
                .inner = (uint32_t)result_number(result, row, 2),
                .modifier = (int32_t)result_number(result, row, 10),
                .delimiter = PQgetvalue(result, row, 3)[0],
                .fields_ever = (uint32_t)result_number(result, row, 9),
                .name = text_copy(PQgetvalue(result, row, 4)),
                .json_cast = text_copy(PQgetvalue(result, row, 5)),
            };
        if (!PQgetisnull(result, row, 6))
            *VECTOR_PUSH(types->items[types->count - 1].parts) = (struct type_part){
                text_copy(PQgetvalue(result, row, 6)), (uint32_t)result_number(result, row, 7),
                (int32_t)result_number(result, row, 11), (uint32_t)result_number(result, row, 8)};
    }
    PQclear(result);
    for (size_t index = known; index < types->count; index++)
        if (type_is_geometry(&types->items[index]))
            types->items[index].geometry_shape = postgis_geometry_shape(database, connection);
    VECTOR_SORT(*types, compare_oids);
    return !database_failed(database);
}

void types_free(struct types *types)
{
    VECTOR_EACH (type, *types) {
        VECTOR_EACH (part, type->parts)
            free(part->name);
        VECTOR_FREE(type->parts);
        free(type->name);
        free(type->json_cast);
        free(type->geometry_shape);
    }
    VECTOR_FREE(*types);
}

bool types_hold_geometry(const struct types *types, uint32_t oid)
{
    const struct type *type = types_base(types, oid);
    if (type == NULL || type->category == 'e')
        return false;
    VECTOR_EACH (field, type->parts)
        if (types_hold_geometry(types, field->oid))
            return true;
    return type->category == 'a' ? types_hold_geometry(types, type->inner) : type_is_geometry(type);
}

static char scalar_kind(uint32_t oid)
{
    switch (oid) {
    case OID_BOOL:
        return SHAPE_BOOLEAN;
    case OID_INT2:
    case OID_INT4:
    case OID_INT8:
    case OID_FLOAT4:
    case OID_FLOAT8:
    case OID_NUMERIC:
        return SHAPE_NUMBER;
    case OID_TIMESTAMP:
        return SHAPE_TIMESTAMP;
    case OID_TIMESTAMPTZ:
        return SHAPE_TIMESTAMPTZ;
    case OID_JSON:
    case OID_JSONB:
        return SHAPE_JSON;
    default:
        return SHAPE_TEXT;
    }
}

static void append_shape(const struct types *types, uint32_t oid, unsigned depth, struct buffer *shape,
                         const struct type **culprit)
{
    const struct type *type = types_base(types, oid);
    if (type == NULL || depth == NESTING_MAX) {
        *culprit = type != NULL ? type : *culprit;
        buffer_append_byte(shape, (uint8_t)scalar_kind(oid));
    } else if (type->category == 'a') {
        const struct type *element = types_find(types, type->inner);
        if (type->oid == OID_INT2VECTOR || type->oid == OID_OIDVECTOR)
            buffer_append_byte(shape, SHAPE_VECTOR);
        else
            buffer_printf(shape, "%c%c", SHAPE_ARRAY, element != NULL ? element->delimiter : ',');
        append_shape(types, type->inner, depth + 1, shape, culprit);
    } else if (type->category == 'c') {
        buffer_append_byte(shape, SHAPE_COMPOSITE);
        VECTOR_EACH (field, type->parts) {
            buffer_printf(shape, "%zu:%s", strlen(field->name), field->name);
            append_shape(types, field->oid, depth + 1, shape, culprit);
        }
        buffer_append_byte(shape, ')');
    } else if (type_is_hstore(type)) {
        buffer_append_byte(shape, SHAPE_HSTORE);
    } else if (type->geometry_shape != NULL) {
        buffer_append_text(shape, type->geometry_shape);
    } else {
        *culprit = type_is_geometry(type) ? type : *culprit;
        buffer_append_byte(shape, (uint8_t)scalar_kind(type->oid));
    }
}

char *types_shape(const struct types *types, uint32_t oid, const struct type **culprit)
{
    struct buffer shape = {0};
    const struct type *ignored = NULL;
    append_shape(types, oid, 0, &shape, culprit != NULL ? culprit : &ignored);
    return buffer_text(&shape);
}
