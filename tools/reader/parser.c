#include "tools/reader/parser.h"

#include <xxhash.h>

/* An exponent with more digits might overflow. */
#define EXPONENT_DIGITS_MAX 17

struct container {
    char closer;
    size_t first_member;
    struct digest digest; /* of an array's items so far, or of the name whose value is being read */
};

struct member {
    struct digest name;
    struct digest value;
    size_t place;
};

struct digest digest_of(const void *data, size_t length, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(data, length, seed);
    return (struct digest){hash.low64, hash.high64};
}

int digest_compare(struct digest a, struct digest b)
{
    return a.high != b.high ? ORDER_OF(a.high, b.high) : ORDER_OF(a.low, b.low);
}

static struct digest digest_chain(struct digest first, struct digest second)
{
    struct digest both[] = {first, second};
    return digest_of(both, sizeof both, ',');
}

size_t utf8_length(struct slice text)
{
    uint8_t first = text.data[0];
    size_t length = first < 0x80 ? 1 : first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (length > text.length || first > 0xf4)
        return 0;
    uint8_t least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    uint8_t most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    for (size_t index = 1; index < length; index++, least = 0x80, most = 0xbf)
        if (text.data[index] < least || text.data[index] > most)
            return 0;
    return length;
}

void parser_begin(struct parser *self, struct slice input)
{
    self->at = input.data;
    self->end = input.data + input.length;
    self->fault = NULL;
}

void parser_free(struct parser *self)
{
    buffer_free(&self->text);
    buffer_free(&self->containers);
    buffer_free(&self->members);
}

void parser_fail(struct parser *self, const char *fault)
{
    self->fault = self->fault != NULL ? self->fault : fault;
    self->at = self->end;
}

uint8_t parser_peek(struct parser *self)
{
    for (; self->at < self->end; self->at++)
        if (*self->at != ' ' && *self->at != '\t' && *self->at != '\n' && *self->at != '\r')
            return *self->at;
    return 0;
}

bool parser_finish(struct parser *self)
{
    parser_peek(self);
    if (self->at != self->end)
        parser_fail(self, "not JSON: more follows the value");
    return self->fault == NULL;
}

static bool take_byte(struct parser *self, char byte)
{
    bool found = self->at < self->end && *self->at == (uint8_t)byte;
    self->at += found;
    return found;
}

static bool take_token(struct parser *self, char byte)
{
    parser_peek(self);
    return take_byte(self, byte);
}

bool parser_enter(struct parser *self, char opener)
{
    if (!take_token(self, opener))
        parser_fail(self, opener == '[' ? "an array is missing" : "an object is missing");
    return self->fault == NULL && !take_token(self, opener == '[' ? ']' : '}');
}

bool parser_more(struct parser *self, char closer)
{
    if (take_token(self, ','))
        return true;
    if (!take_byte(self, closer))
        parser_fail(self, "not JSON: a comma or a closing bracket is missing");
    return false;
}

/* The four digits at `at`, or -1. */
static int32_t hex_unit(const struct parser *self, const uint8_t *at)
{
    char digits[5] = {0};
    memcpy(digits, at, LESSER((size_t)(self->end - at), 4));
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) : -1;
}

static void decode_unicode(struct parser *self)
{
    int32_t point = hex_unit(self, self->at);
    if (point < 0) {
        parser_fail(self, "not JSON: a \\u escape lacks its digits");
        return;
    }
    self->at += 4;
    if (point >> 10 == 0x36 && self->end - self->at >= 6 && memcmp(self->at, "\\u", 2) == 0) {
        int32_t second = hex_unit(self, self->at + 2);
        if (second >= 0xdc00 && second <= 0xdfff) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (second & 0x3ff));
            self->at += 6;
        }
    }
    static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_append_byte(&self->text, (uint8_t)(first_bits[following] | point >> 6 * following));
    while (following-- > 0)
        buffer_append_byte(&self->text, (uint8_t)(0x80 | (point >> 6 * following & 0x3f)));
}

static void decode_escape(struct parser *self)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = self->at < self->end ? memchr(letters, *self->at, sizeof letters - 1) : NULL;
    if (letter != NULL && take_byte(self, *letter))
        buffer_append_byte(&self->text, (uint8_t)meanings[letter - letters]);
    else if (take_byte(self, 'u'))
        decode_unicode(self);
    else
        parser_fail(self, "not JSON: a string has an unknown escape");
}

static struct slice take_unescaped(struct parser *self)
{
    const uint8_t *start = self->at;
    const uint8_t *at = start;
    for (size_t length = 1; length > 0 && at < self->end && *at != '"' && *at != '\\' && *at >= ' ';
         at += length)
        length = *at < 0x80 ? 1 : utf8_length(slice_of(at, (size_t)(self->end - at)));
    self->at = at;
    return slice_of(start, (size_t)(at - start));
}

struct slice parser_string(struct parser *self)
{
    if (!take_token(self, '"'))
        parser_fail(self, "a string is missing");
    struct slice piece = take_unescaped(self);
    if (take_byte(self, '"'))
        return piece;
    buffer_assign(&self->text, piece);
    while (take_byte(self, '\\')) {
        decode_escape(self);
        piece = take_unescaped(self);
        buffer_append(&self->text, piece.data, piece.length);
    }
    if (!take_byte(self, '"'))
        parser_fail(self, self->at < self->end && *self->at >= 0x80
                              ? "not UTF-8"
                              : "not JSON: a string has a control character, or no end");
    return buffer_slice(&self->text);
}

struct slice parser_name(struct parser *self)
{
    struct slice name = parser_string(self);
    if (!take_token(self, ':'))
        parser_fail(self, "not JSON: a colon is missing");
    return name;
}

static struct slice take_digits(struct parser *self)
{
    const uint8_t *start = self->at;
    while (self->at < self->end && *self->at >= '0' && *self->at <= '9')
        self->at++;
    struct slice digits = slice_of(start, (size_t)(self->at - start));
    if (digits.length == 0)
        parser_fail(self, "not JSON: a value or a digit is missing");
    return digits;
}

static struct slice without_leading_zeros(struct slice digits)
{
    while (digits.length > 0 && digits.data[0] == '0')
        digits = slice_after(digits, 1);
    return digits;
}

/* A number is its sign, its digits without zeros at either end, and its power of ten. */
static struct digest read_number(struct parser *self)
{
    const uint8_t *start = self->at;
    bool is_negative = take_byte(self, '-');
    struct slice whole = take_digits(self);
    struct slice fraction = take_byte(self, '.') ? take_digits(self) : slice_of("", 0);
    if (whole.length > 1 && whole.data[0] == '0')
        parser_fail(self, "not JSON: a number starts with a zero");
    int64_t power = 0;
    if (take_byte(self, 'e') || take_byte(self, 'E')) {
        int64_t sign = !take_byte(self, '+') && take_byte(self, '-') ? -1 : 1;
        struct slice exponent = without_leading_zeros(take_digits(self));
        if (exponent.length > EXPONENT_DIGITS_MAX)
            return digest_of(start, (size_t)(self->at - start), 'e');
        for (size_t index = 0; index < exponent.length; index++)
            power = power * 10 + sign * (exponent.data[index] - '0');
    }
    buffer_assign(&self->text, whole);
    buffer_append(&self->text, fraction.data, fraction.length);
    struct slice digits = without_leading_zeros(buffer_slice(&self->text));
    if (digits.length == 0)
        return digest_of("", 0, '0');
    for (power -= (int64_t)fraction.length; digits.data[digits.length - 1] == '0'; digits.length--)
        power++;
    return digest_chain(digest_of(digits.data, digits.length, '0'),
                        (struct digest){(uint64_t)power, is_negative});
}

static struct digest read_scalar(struct parser *self)
{
    uint8_t first = parser_peek(self);
    if (first == '"') {
        struct slice text = parser_string(self);
        return digest_of(text.data, text.length, '"');
    }
    const char *word = first == 't' ? "true" : first == 'f' ? "false" : first == 'n' ? "null" : NULL;
    if (word == NULL)
        return read_number(self);
    for (const char *letter = word; *letter != '\0'; letter++)
        if (!take_byte(self, *letter))
            parser_fail(self, "not JSON: an unknown word");
    return digest_of(word, strlen(word), 'w');
}

static int compare_members(const void *a, const void *b)
{
    const struct member *left = a;
    const struct member *right = b;
    int order = digest_compare(left->name, right->name);
    return order != 0 ? order : ORDER_OF(left->place, right->place);
}

/* The order of members counts only among those of one name. */
static struct digest close_object(struct parser *self, size_t first_member)
{
    struct member *members = (struct member *)(self->members.data + first_member);
    size_t count = (self->members.length - first_member) / sizeof *members;
    struct digest digest = {0, '{'};
    qsort(members, count, sizeof *members, compare_members);
    for (size_t index = 0; index < count; index++)
        digest = digest_chain(digest_chain(digest, members[index].name), members[index].value);
    self->members.length = first_member;
    return digest;
}

static struct container *innermost(const struct parser *self)
{
    return (struct container *)(self->containers.data + self->containers.length) - 1;
}

/* Gives `value` to its container, and closes each one that ends here. False once the outermost has. */
static bool settle(struct parser *self, struct digest *value)
{
    for (; self->containers.length > 0; self->containers.length -= sizeof(struct container)) {
        struct container *container = innermost(self);
        if (container->closer == '}') {
            struct member member = {container->digest, *value, self->members.length};
            buffer_append(&self->members, &member, sizeof member);
        } else {
            container->digest = digest_chain(container->digest, *value);
        }
        if (parser_more(self, container->closer))
            return true;
        *value = container->closer == '}' ? close_object(self, container->first_member) : container->digest;
    }
    return false;
}

struct digest parser_value(struct parser *self)
{
    for (;;) {
        if (self->containers.length > 0 && innermost(self)->closer == '}') {
            struct slice name = parser_name(self);
            innermost(self)->digest = digest_of(name.data, name.length, ':');
        }
        uint8_t first = parser_peek(self);
        struct digest value = {0, first};
        if (first != '[' && first != '{') {
            value = read_scalar(self);
        } else if (parser_enter(self, (char)first)) {
            struct container container = {first == '[' ? ']' : '}', self->members.length, value};
            buffer_append(&self->containers, &container, sizeof container);
            continue;
        }
        if (!settle(self, &value))
            return value;
    }
}

struct slice parser_value_text(struct parser *self)
{
    parser_peek(self);
    const uint8_t *start = self->at;
    parser_value(self);
    return slice_of(start, (size_t)(self->at - start));
}
