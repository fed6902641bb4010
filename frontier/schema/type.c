#include "frontier/schema/type.h"

void data_type_add_child(struct data_type *type, const char *name, struct data_type child)
{
    *VECTOR_PUSH(type->children) = (struct child_type){text_copy(name), child};
}

struct data_type data_type_copy(const struct data_type *type)
{
    struct data_type copy = *type;
    copy.children.items = NULL;
    copy.children.count = 0;
    VECTOR_EACH (child, type->children)
        data_type_add_child(&copy, child->name, data_type_copy(&child->type));
    return copy;
}

static bool has_its_children(const struct data_type *type)
{
    size_t wanted = type->kind == TYPE_MAP ? 2 : type->kind == TYPE_LIST;
    return type->kind == TYPE_STRUCT || type->children.count == wanted;
}

static void code_type(struct codec *codec, struct data_type *type, unsigned depth)
{
    CODEC_ENUM(codec, type->kind, TYPE_MAP);
    CODEC_ENUM(codec, type->spelling, SPELLING_SHORTEST);
    codec_u8(codec, &type->delimiter);
    codec_u32(codec, &type->precision);
    codec_u32(codec, (uint32_t *)&type->scale);
    codec->failed |= depth > TYPE_DEPTH_MAX;
    CODEC_EACH (codec, child, type->children) {
        codec_text(codec, &child->name);
        code_type(codec, &child->type, depth + 1);
    }
    codec->failed |= !has_its_children(type);
}

void data_type_code(struct codec *codec, struct data_type *type)
{
    code_type(codec, type, 0);
}

void data_type_free(struct data_type *type)
{
    VECTOR_EACH (child, type->children) {
        free(child->name);
        data_type_free(&child->type);
    }
    VECTOR_FREE(type->children);
}

void data_type_describe(const struct data_type *type, struct buffer *text)
{
    static const char *const names[TYPE_MAP + 1] = {
        "unknown", "string", "boolean", "integer",   "unsigned",    "float",    "decimal", "binary", "uuid",
        "json",    "date",   "time",    "timestamp", "timestamptz", "interval", "list",    "struct", "map"};
    buffer_append_text(text, names[type->kind]);
    if (type->precision != 0)
        buffer_printf(text, type->kind == TYPE_DECIMAL ? "(%u,%d)" : "(%u)", type->precision, type->scale);
    VECTOR_EACH (child, type->children) {
        buffer_printf(text, "%s%s ", child == type->children.items ? "<" : ", ", child->name);
        data_type_describe(&child->type, text);
    }
    if (type->children.count > 0)
        buffer_append_byte(text, '>');
}
