#include "drivers/source/mysql/values/json_diff.h"

#include "drivers/source/mysql/binlog/cursor.h"
#include "drivers/source/mysql/values/binary_json.h"

#define SEPARATOR_LENGTH 2 /* ", " and ": " */
#define INDEX_DIGITS_MAX 10

enum diff_operation {
    DIFF_REPLACE,
    DIFF_INSERT,
    DIFF_REMOVE,
};

/* One step of a path: .name, ."name", [3] or [last-3]. */
struct leg {
    bool is_member;
    struct slice name; /* escaped as in the document, without quotes */
    bool is_from_end;
    uint64_t index;
};

/* An item of an object or an array, or the place where it would go. */
struct item {
    const uint8_t *start;
    const uint8_t *value;
    const uint8_t *end;
    bool exists;
};

/* After the opening quote. Gives the closing one, or `end`. */
static const uint8_t *string_end(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at != '"')
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    return at;
}

/* The comma or the closing bracket that follows a value, or `end`. */
static const uint8_t *value_end(const uint8_t *at, const uint8_t *end)
{
    for (size_t depth = 0; at < end; at++) {
        if (*at == '"')
            at = string_end(at + 1, end);
        else if (*at == '{' || *at == '[')
            depth++;
        else if (*at == '}' || *at == ']' ? depth-- == 0 : *at == ',' && depth == 0)
            break;
    }
    return at;
}

static bool skip(struct cursor *path, const char *word)
{
    size_t length = strlen(word);
    bool is_there = path->rest.length >= length && memcmp(path->rest.data, word, length) == 0;
    cursor_take(path, is_there ? length : 0);
    return is_there;
}

static struct leg take_leg(struct cursor *path)
{
    struct leg leg = {.is_member = skip(path, ".")};
    if (leg.is_member) {
        bool is_quoted = skip(path, "\"");
        const uint8_t *at = path->rest.data;
        const uint8_t *end = at + path->rest.length;
        while (!is_quoted && at < end && *at != '.' && *at != '[')
            at++;
        leg.name = cursor_take(path, (size_t)((is_quoted ? string_end(at, end) : at) - path->rest.data));
        bool is_closed = !is_quoted || skip(path, "\"");
        path->failed |= !is_closed;
        return leg;
    }
    bool is_opened = skip(path, "[");
    leg.is_from_end = skip(path, "last-") || skip(path, "last");
    for (size_t count = 0;
         count < INDEX_DIGITS_MAX && cursor_has_more(path) && path->rest.data[0] - (unsigned)'0' <= 9;
         count++)
        leg.index = leg.index * 10 + cursor_byte(path) - '0';
    bool is_closed = skip(path, "]");
    path->failed |= !is_opened || !is_closed;
    return leg;
}

static uint8_t take_unescaped(struct cursor *name)
{
    static const char letters[] = "bfnrt";
    uint8_t byte = cursor_byte(name);
    if (byte != '\\')
        return byte;
    byte = cursor_byte(name);
    if (byte == 'u') {
        uint64_t digits = big_endian(cursor_take(name, 4));
        return (uint8_t)((digits >> 8 & 1) << 4 | ((digits & 0xf) + (digits >> 6 & 1) * 9));
    }
    const char *letter = byte != 0 ? strchr(letters, byte) : NULL;
    return letter != NULL ? (uint8_t) "\b\f\n\r\t"[letter - letters] : byte;
}

/* MySQL keeps keys in the order of their lengths, and then of their bytes. */
static int compare_names(struct slice one, struct slice other)
{
    struct cursor a = cursor_at(one);
    struct cursor b = cursor_at(other);
    int order = 0;
    while (a.rest.length > 0 && b.rest.length > 0) {
        int difference = take_unescaped(&a) - take_unescaped(&b);
        order = order != 0 ? order : difference;
    }
    return a.rest.length > 0 ? 1 : b.rest.length > 0 ? -1 : order;
}

/* `at` is the container's opening bracket, or the end of the item before. */
static struct item item_after(const uint8_t *at, const uint8_t *end, bool is_member)
{
    at += *at == ',' ? SEPARATOR_LENGTH : *at == '{' || *at == '[' ? 1 : 0;
    if (*at == '}' || *at == ']')
        return (struct item){at, at, at, false};
    const uint8_t *value = is_member ? string_end(at + 1, end) + 1 + SEPARATOR_LENGTH : at;
    return (struct item){at, value, value_end(value, end), true};
}

static struct item find_member(struct item object, struct slice name)
{
    for (struct item item = item_after(object.value, object.end, true);;
         item = item_after(item.end, object.end, true)) {
        if (!item.exists)
            return item;
        int order = compare_names(
            slice_of(item.start + 1, (size_t)(item.value - item.start) - 2 - SEPARATOR_LENGTH), name);
        item.exists = order == 0;
        if (order >= 0)
            return item;
    }
}

static struct item find_element(struct item array, struct leg leg)
{
    struct item first = item_after(array.value, array.end, false);
    if (leg.is_from_end) {
        uint64_t count = 0;
        for (struct item item = first; item.exists; item = item_after(item.end, array.end, false))
            count++;
        if (leg.index >= count)
            return (struct item){first.start, first.start, first.start, false};
        leg.index = count - 1 - leg.index;
    }
    struct item item = first;
    for (; item.exists && leg.index > 0; leg.index--)
        item = item_after(item.end, array.end, false);
    return item;
}

/* Gives the last leg too. A value that is no array stands for an array of itself. */
static bool find(const struct buffer *document, struct slice text, struct item *item, struct leg *leg)
{
    struct cursor path = cursor_at(text);
    *item = (struct item){document->data, document->data, document->data + document->length, true};
    if (!skip(&path, "$"))
        return false;
    while (cursor_has_more(&path)) {
        *leg = take_leg(&path);
        if (!item->exists || path.failed)
            return false;
        if (*item->value == (leg->is_member ? '{' : '['))
            *item = leg->is_member ? find_member(*item, leg->name) : find_element(*item, *leg);
        else if (leg->is_member || leg->index > 0)
            return false;
    }
    return true;
}

static void splice(struct buffer *document, const uint8_t *start, const uint8_t *end, struct slice text)
{
    size_t from = (size_t)(start - document->data);
    size_t to = (size_t)(end - document->data);
    buffer_reserve(document, text.length);
    memmove(document->data + from + text.length, document->data + to, document->length - to);
    memcpy(document->data + from, text.data, text.length);
    document->length += text.length - (to - from);
}

static void remove_item(struct buffer *document, struct item item)
{
    bool is_last = *item.end != ',';
    bool is_first = item.start[-1] != ' ';
    splice(document, item.start - (is_last && !is_first ? SEPARATOR_LENGTH : 0),
           item.end + (is_last ? 0 : SEPARATOR_LENGTH), slice_of("", 0));
}

/* Before the item, which may be the container's end. */
static bool insert_item(struct buffer *document, struct item item, struct leg leg, struct slice value,
                        struct buffer *text)
{
    bool is_last = *item.start == '}' || *item.start == ']';
    if (is_last && item.start[-1] != '{' && item.start[-1] != '[')
        buffer_append_text(text, ", ");
    if (leg.is_member) {
        struct buffer name = {0};
        for (struct cursor escaped = cursor_at(leg.name); escaped.rest.length > 0;)
            buffer_append_byte(&name, take_unescaped(&escaped));
        json_string_append(buffer_slice(&name), text);
        buffer_append_text(text, ": ");
        buffer_free(&name);
    }
    if (!binary_json_append(value, text))
        return false;
    buffer_append_text(text, is_last ? "" : ", ");
    splice(document, item.start, item.start, buffer_slice(text));
    return true;
}

static bool apply(struct cursor *diffs, struct buffer *document, struct buffer *text)
{
    uint8_t operation = cursor_byte(diffs);
    struct slice path = cursor_packed_text(diffs);
    struct slice value = operation != DIFF_REMOVE ? cursor_packed_text(diffs) : path;
    struct item item;
    struct leg leg = {0};
    text->length = 0;
    if (diffs->failed || !find(document, path, &item, &leg))
        return false;
    if (operation == DIFF_REPLACE) {
        if (!item.exists || !binary_json_append(value, text))
            return false;
        splice(document, item.value, item.end, buffer_slice(text));
        return true;
    }
    if (item.start == document->data)
        return false;
    if (operation == DIFF_REMOVE && item.exists) {
        remove_item(document, item);
        return true;
    }
    /* Only an element is inserted where there is one already, and it has no key before it. */
    return operation == DIFF_INSERT && (!item.exists || item.start == item.value) &&
           insert_item(document, item, leg, value, text);
}

bool json_diffs_apply(struct slice diffs, struct buffer *document, struct buffer *scratch)
{
    for (struct cursor cursor = cursor_at(diffs); cursor.rest.length > 0;)
        if (!apply(&cursor, document, scratch))
            return false;
    return true;
}
