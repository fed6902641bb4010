#include "dataplane/format/json/reshape.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#define LITERAL(text) slice_of(text, sizeof(text) - 1)
#define METADATA_OPENING "\"" METADATA_FIELD "\":{"

struct member {
    struct slice name; /* without its quotes */
    struct slice value;
};

/* The parts of a wrapped line. */
struct wrapped {
    struct slice whole;
    struct member after;
    bool has_unchanged;
    bool has_reserved_column;
};

static inline struct slice between(const uint8_t *start, const uint8_t *end)
{
    return slice_of(start, (size_t)(end - start));
}

static inline const uint8_t *end_of(struct slice slice)
{
    return slice.data + slice.length;
}

static inline const uint8_t *find_quote_or_backslash(const uint8_t *at, const uint8_t *end)
{
#if defined(__x86_64__)
    for (; end - at >= 16; at += 16) {
        __m128i block = _mm_loadu_si128((const __m128i *)at);
        int found = _mm_movemask_epi8(_mm_or_si128(_mm_cmpeq_epi8(block, _mm_set1_epi8('"')),
                                                   _mm_cmpeq_epi8(block, _mm_set1_epi8('\\'))));
        if (found != 0)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* Each skip starts at its value's first byte, and gives `end` if the value does not close before that. */
static inline const uint8_t *skip_string(const uint8_t *at, const uint8_t *end)
{
    for (at++; (at = find_quote_or_backslash(at, end)) < end - 1; at += 2)
        if (*at == '"')
            return at + 1;
    return end;
}

/* Stops at the comma or the brace that follows the value. */
static inline const uint8_t *skip_value(const uint8_t *at, const uint8_t *end)
{
    for (size_t depth = 0; at < end;) {
        if (*at == '"') {
            at = skip_string(at, end);
            continue;
        }
        bool closes = *at == '}' || *at == ']';
        if (depth == 0 && (closes || *at == ','))
            break;
        depth += (size_t)(*at == '{' || *at == '[') - closes;
        at++;
    }
    return at;
}

/* `at` is the brace or the comma before a member. Returns the start of its value, or NULL. */
static inline const uint8_t *take_name(const uint8_t *at, const uint8_t *end, struct slice *name)
{
    if (end - at < 2 || at[1] != '"')
        return NULL;
    const uint8_t *colon = skip_string(at + 1, end);
    if (colon == end || *colon != ':')
        return NULL;
    *name = between(at + 2, colon - 1);
    return colon + 1;
}

bool reshape_is_reserved(struct slice name)
{
    size_t length = sizeof METADATA_FIELD - 1;
    if (name.length < length || memcmp(name.data, METADATA_FIELD, length) != 0)
        return false;
    while (length < name.length && name.data[length] == '_')
        length++;
    return length == name.length;
}

static const uint8_t *skip_columns(const uint8_t *at, const uint8_t *end, bool *has_reserved)
{
    struct slice name;
    if (end - at >= 2 && at[1] == '}')
        return at + 2;
    do {
        if ((at = take_name(at, end, &name)) == NULL)
            return end;
        *has_reserved |= reshape_is_reserved(name);
        at = skip_value(at, end);
    } while (at < end && *at == ',');
    return at < end ? at + 1 : end;
}

static bool split(struct slice line, struct wrapped *parts, struct reshaped *row)
{
    const uint8_t *at = line.data;
    const uint8_t *end = end_of(line);
    if (line.length == 0 || *at != '{')
        return false;
    do {
        struct slice name;
        const uint8_t *start = take_name(at, end, &name);
        if (start == NULL || start == end)
            return false;
        bool is_after = slice_equal(name, LITERAL("after"));
        at = is_after && *start == '{' ? skip_columns(start, end, &parts->has_reserved_column)
                                       : skip_value(start, end);
        if (is_after)
            parts->after = (struct member){name, between(start, at)};
        else if (slice_equal(name, LITERAL("key")) && *start == '[')
            row->key = between(start, at);
        else if (slice_equal(name, LITERAL("source")))
            row->source = between(start, at);
        else if (slice_equal(name, LITERAL("delete_where")) && *start == '{')
            row->where = between(start, at);
        parts->has_unchanged |= slice_equal(name, LITERAL("unchanged"));
        row->is_truncate |= slice_equal(name, LITERAL("truncate")) || row->where.length > 0;
    } while (at < end && *at == ',');
    return at == end - 1 && *at == '}' && parts->after.value.length > 0 &&
           row->is_truncate == (row->key.length == 0);
}

static inline uint8_t *put(uint8_t *out, struct slice bytes)
{
    return mempcpy(out, bytes.data, bytes.length);
}

/* All of `after` but its closing brace. */
static uint8_t *put_columns(uint8_t *out, const struct wrapped *parts)
{
    const uint8_t *copied = parts->after.value.data;
    const uint8_t *end = end_of(parts->after.value);
    struct slice name;
    for (const uint8_t *at = copied; parts->has_reserved_column && (at = take_name(at, end, &name)) != NULL;
         at = skip_value(at, end))
        if (reshape_is_reserved(name)) {
            out = put(put(out, between(copied, end_of(name))), LITERAL("_"));
            copied = end_of(name);
        }
    return put(out, between(copied, end - 1));
}

static uint8_t *put_bare(uint8_t *out, const struct wrapped *parts)
{
    struct slice after = parts->after.value;
    const uint8_t *first = parts->whole.data + 1;
    if (after.data[0] != '{')
        return put(put(out, LITERAL("{" METADATA_OPENING)), between(first, end_of(parts->whole)));
    out = put_columns(out, parts);
    if (after.length > 2)
        *out++ = ',';
    /* One comma leaves with `after`: the one that follows it, unless it is last. */
    bool is_last = *end_of(after) == '}';
    out = put(put(out, LITERAL(METADATA_OPENING)), between(first, parts->after.name.data - 1 - is_last));
    return put(out, between(end_of(after) + !is_last, end_of(parts->whole)));
}

static struct slice without_line_end(struct slice line)
{
    return slice_of(line.data, line.length - (line.length > 0 && line.data[line.length - 1] == '\n'));
}

bool reshape_row(enum row_envelope envelope, struct slice line, struct buffer *scratch, struct reshaped *row)
{
    struct wrapped parts = {.whole = without_line_end(line)};
    *row = (struct reshaped){0};
    if (!split(parts.whole, &parts, row))
        return false;
    bool has_key = row->key.length > sizeof "[]" - 1;
    bool is_bare = envelope == ENVELOPE_BARE || !has_key || (envelope == ENVELOPE_ROW && parts.has_unchanged);
    if (envelope == ENVELOPE_WRAPPED) {
        row->value = parts.whole;
    } else if (!is_bare && (envelope == ENVELOPE_KEY_ONLY || parts.after.value.data[0] != '{')) {
        return true;
    } else if (!is_bare && !parts.has_reserved_column) {
        row->value = parts.after.value;
    } else {
        scratch->length = 0;
        uint8_t *start = buffer_reserve(scratch, line.length + line.length / (sizeof METADATA_FIELD) +
                                                     sizeof METADATA_OPENING + 2);
        uint8_t *out = is_bare ? put_bare(start, &parts) : put_columns(start, &parts);
        row->value = between(start, put(out, LITERAL("}")));
        scratch->length = row->value.length;
    }
    return true;
}

struct slice reshape_resolved(enum row_envelope envelope, struct slice line, struct buffer *scratch)
{
    line = without_line_end(line);
    if (envelope == ENVELOPE_WRAPPED)
        return line;
    buffer_assign(scratch, LITERAL("{\"" METADATA_FIELD "\":"));
    buffer_append(scratch, line.data, line.length);
    buffer_append_byte(scratch, '}');
    return buffer_slice(scratch);
}
