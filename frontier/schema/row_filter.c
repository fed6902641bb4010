#include "frontier/schema/row_filter.h"

#define PARTITION_HASH_OFFSET UINT64_C(5305509591434766563)
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

const char *const comparison_names[COMPARISONS] = {"=", "!=", "<", ">", ">=", "hash"};
const char *const compared_type_names[COMPARED_TYPES] = {"integer", "time", "text"};

void box_add(struct box *box, struct condition condition)
{
    condition.column = text_copy(condition.column);
    condition.value = condition.value != NULL ? text_copy(condition.value) : NULL;
    *VECTOR_PUSH(*box) = condition;
}

void box_add_all(struct box *box, const struct box *other)
{
    VECTOR_EACH (condition, *other)
        box_add(box, *condition);
}

void box_free(struct box *box)
{
    VECTOR_EACH (condition, *box) {
        free(condition->column);
        free(condition->value);
    }
    VECTOR_FREE(*box);
}

static bool have_same_operands(const struct condition *a, const struct condition *b)
{
    return strcmp(a->column, b->column) == 0 &&
           (a->value == NULL || b->value == NULL ? a->value == b->value : strcmp(a->value, b->value) == 0);
}

/* Whether both end in a range, the second's starts where the first's ends, and they are equal otherwise. */
static bool is_continued_by(const struct box *first, const struct box *second)
{
    size_t count = first->count;
    if (count < 2 || second->count != count)
        return false;
    for (size_t index = 0; index < count; index++) {
        const struct condition *a = &first->items[index];
        const struct condition *b = &second->items[index];
        if (a->comparison != b->comparison || strcmp(a->column, b->column) != 0 ||
            (index < count - 2 && !have_same_operands(a, b)))
            return false;
    }
    const struct condition *end = &first->items[count - 1];
    const struct condition *start = &second->items[count - 2];
    return end->comparison == COMPARE_LESS && start->comparison == COMPARE_AT_LEAST &&
           have_same_operands(end, start);
}

void region_add_all(struct region *region, const struct region *other)
{
    VECTOR_EACH (box, *other) {
        struct box *last = region->count > 0 ? &region->items[region->count - 1] : NULL;
        if (last == NULL || !is_continued_by(last, box)) {
            box_add_all(VECTOR_PUSH(*region), box);
            continue;
        }
        free(last->items[last->count - 1].value);
        last->items[last->count - 1].value = text_copy(box->items[box->count - 1].value);
    }
}

struct region region_intersect(const struct region *a, const struct region *b)
{
    struct region both = {0};
    VECTOR_EACH (left, *a)
        VECTOR_EACH (right, *b) {
            struct box *box = VECTOR_PUSH(both);
            box_add_all(box, left);
            box_add_all(box, right);
        }
    return both;
}

void region_code(struct codec *codec, struct region *region)
{
    CODEC_EACH (codec, box, *region)
        CODEC_EACH (codec, condition, *box) {
            bool has_value = condition->value != NULL;
            codec_text(codec, &condition->column);
            CODEC_ENUM(codec, condition->type, COMPARED_TYPES - 1);
            CODEC_ENUM(codec, condition->comparison, COMPARISONS - 1);
            codec_bool(codec, &has_value);
            if (has_value)
                codec_text(codec, &condition->value);
        }
}

void region_free(struct region *region)
{
    VECTOR_EACH (box, *region)
        box_free(box);
    VECTOR_FREE(*region);
}

static void append_string(struct buffer *json, const char *text)
{
    buffer_append_byte(json, '"');
    for (const uint8_t *at = (const uint8_t *)text; *at != '\0'; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\')
            buffer_printf(json, "\\u%04x", *at);
        else
            buffer_append_byte(json, *at);
    }
    buffer_append_byte(json, '"');
}

void row_filter_append_json(const struct row_filter *self, struct buffer *json)
{
    buffer_printf(json, "{\"%s\":[", self->is_outside ? "not_in" : "in");
    VECTOR_EACH (box, self->region) {
        buffer_append_text(json, box == self->region.items ? "[" : ",[");
        VECTOR_EACH (condition, *box) {
            buffer_append_text(json, condition == box->items ? "{\"column\":" : ",{\"column\":");
            append_string(json, condition->column);
            buffer_printf(json,
                          ",\"type\":\"%s\",\"op\":\"%s\",\"value\":", compared_type_names[condition->type],
                          comparison_names[condition->comparison]);
            if (condition->value != NULL)
                append_string(json, condition->value);
            else
                buffer_append_text(json, "null");
            buffer_append_byte(json, '}');
        }
        buffer_append_byte(json, ']');
    }
    buffer_append_text(json, "]}");
}

static int compare_bytes(struct slice a, struct slice b)
{
    int order = memcmp(a.data, b.data, LESSER(a.length, b.length));
    return order != 0 ? order : ORDER(a.length, b.length);
}

/* Neither has a leading zero. */
static int compare_integers(struct slice a, struct slice b)
{
    int signs[2] = {a.length > 0 && a.data[0] == '-' ? -1 : 1, b.length > 0 && b.data[0] == '-' ? -1 : 1};
    if (signs[0] != signs[1])
        return signs[0];
    return signs[0] * (a.length != b.length ? ORDER(a.length, b.length) : ORDER(compare_bytes(a, b), 0));
}

/* Bytes that sort as the time does among those that a condition can have. */
static struct slice time_order(struct slice time)
{
    if (time.length < strlen("0000-"))
        return time;
    uint8_t last = time.data[time.length - 1];
    if (last == 'C') /* BC */
        return slice_of("0", 1);
    if (time.data[4] >= '0' && time.data[4] <= '9')
        return slice_of("a", 1);
    return slice_of(time.data, time.length - (last == 'Z'));
}

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

/* As PostgreSQL partitions by one integer: the last round of Jenkins's lookup3, from the state that its seed
 * gives. */
static uint64_t partition_hash(struct slice digits)
{
    static const unsigned rotations[] = {14, 11, 25, 16, 4, 14, 24};
    char text[24] = "";
    memcpy(text, digits.data, LESSER(digits.length, sizeof text - 1));
    int64_t number = strtoll(text, NULL, 10);
    uint32_t high = (uint32_t)((uint64_t)number >> 32);
    uint32_t state[3] = {0xe933553e + ((uint32_t)number ^ (number < 0 ? ~high : high)), 0xc5da07a8,
                         0xfdfd95ed};
    for (size_t step = 0; step < COUNT_OF(rotations); step++) {
        uint32_t other = state[(step + 1) % 3];
        state[(step + 2) % 3] = (state[(step + 2) % 3] ^ other) - rotate(other, rotations[step]);
    }
    return ((uint64_t)state[1] << 32 | state[2]) + PARTITION_HASH_OFFSET;
}

static bool is_in_hash_partition(struct slice value, const char *partition)
{
    char *slash = NULL;
    uint64_t remainder = strtoull(partition, &slash, 10);
    uint64_t modulus = *slash == '/' ? strtoull(slash + 1, NULL, 10) : 0;
    return modulus > 0 && (value.data != NULL ? partition_hash(value) : 0) % modulus == remainder;
}

static bool meets(struct slice value, const struct condition *condition)
{
    enum compared_by comparison = condition->comparison;
    if (condition->value == NULL)
        return comparison == (value.data == NULL ? COMPARE_EQUAL : COMPARE_UNEQUAL);
    if (comparison == COMPARE_HASH)
        return is_in_hash_partition(value, condition->value);
    if (value.data == NULL)
        return false;
    struct slice bound = slice_of(condition->value, strlen(condition->value));
    int order = condition->type == COMPARED_INTEGER ? compare_integers(value, bound)
                : condition->type == COMPARED_TIME  ? compare_bytes(time_order(value), time_order(bound))
                                                    : compare_bytes(value, bound);
    return comparison == COMPARE_EQUAL     ? order == 0
           : comparison == COMPARE_UNEQUAL ? order != 0
           : comparison == COMPARE_LESS    ? order < 0
           : comparison == COMPARE_GREATER ? order > 0
                                           : order >= 0;
}

bool row_filter_matches(const struct row_filter *self, column_reader *read, void *row)
{
    VECTOR_EACH (box, self->region) {
        size_t met = 0;
        while (met < box->count && meets(read(row, box->items[met].column), &box->items[met]))
            met++;
        if (met == box->count)
            return !self->is_outside;
    }
    return self->is_outside;
}
