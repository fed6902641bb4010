#include "drivers/source/postgres/inspector/column_sql.h"

/* The cast to json fails on these, or gives what is not JSON. */
#define NOT_GEOJSON "CIRCULAR|CURVE|SURFACE|.GEOMETRYCOLLECTION|.TIN|NaN|Inf"

static bool has_own_cast(const struct types *types, uint32_t oid)
{
    const struct type *type = types_base(types, oid);
    if (type == NULL)
        return false;
    if (type->category == 'a')
        return has_own_cast(types, type->inner);
    if (type->category != 'c')
        return type->json_cast[0] != '\0' && !type_is_hstore(type);
    VECTOR_EACH (field, type->parts)
        if (has_own_cast(types, field->oid))
            return true;
    return false;
}

static char *json_sql(const struct types *types, uint32_t oid, const char *value, unsigned depth);

/* SQL cannot take a slice of fewer dimensions, so each number of dimensions up to the limit has its case. */
static void append_array(struct buffer *sql, const struct types *types, const struct type *type,
                         const char *value, unsigned depth)
{
    const unsigned dimensions_max = 6;
    struct buffer element = {0};
    buffer_printf(&element, "(%s)", value);
    buffer_printf(sql, "CASE array_ndims(%s)", value);
    for (unsigned dimensions = 1; dimensions <= dimensions_max; dimensions++) {
        buffer_printf(&element, "[i%u_%u]", depth, dimensions);
        char *list = json_sql(types, type->inner, buffer_text(&element), depth + 1);
        for (unsigned dimension = dimensions; dimension > 0; dimension--) {
            char *inner = list;
            list = text_format("to_json(ARRAY(SELECT %s FROM generate_subscripts(%s, %u) i%u_%u))", inner,
                               value, dimension, depth, dimension);
            free(inner);
        }
        buffer_printf(sql, " WHEN %u THEN %s", dimensions, list);
        free(list);
    }
    buffer_append_text(sql, " ELSE '[]' END");
    buffer_free(&element);
}

static void append_composite(struct buffer *sql, const struct types *types, const struct type *type,
                             const char *value, unsigned depth)
{
    buffer_append_text(sql, "(SELECT to_json(fields.*) FROM (SELECT ");
    VECTOR_EACH (field, type->parts) {
        char *name = sql_identifier(field->name);
        char *part = text_format("(%s).%s", value, name);
        char *json = json_sql(types, field->oid, part, depth + 1);
        buffer_printf(sql, "%s%s AS %s", field != type->parts.items ? ", " : "", json, name);
        free(json);
        free(part);
        free(name);
    }
    buffer_append_text(sql, ") fields)");
}

/* concat uses a type's output function, as the log does, and not its cast to text. */
static char *json_sql(const struct types *types, uint32_t oid, const char *value, unsigned depth)
{
    if (!has_own_cast(types, oid))
        return text_copy(value);
    const struct type *type = types_base(types, oid);
    struct buffer sql = {0};
    buffer_printf(&sql, "CASE WHEN num_nulls(%s) = 0 THEN ", value);
    if (type->category == 'a')
        append_array(&sql, types, type, value, depth);
    else if (type->category == 'c')
        append_composite(&sql, types, type, value, depth);
    else if (type_is_geometry(type))
        buffer_printf(&sql,
                      "CASE WHEN %.*sst_astext(%s) ~ '" NOT_GEOJSON "' THEN to_json(concat(%s)) "
                      "ELSE to_json(%s) END",
                      (int)(strlen(type->name) - strlen("geometry")), type->name, value, value, value);
    else
        buffer_printf(&sql, "to_json(concat(%s))", value);
    buffer_append_text(&sql, " END");
    return buffer_text(&sql);
}

char *column_sql(const struct types *types, uint32_t oid, const char *value)
{
    return json_sql(types, oid, value, 0);
}
