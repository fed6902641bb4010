#include "frontier/base/json_syntax.h"

static bool take_any(struct slice *rest, const char *bytes)
{
    if (rest->length == 0 || rest->data[0] == '\0' || strchr(bytes, rest->data[0]) == NULL)
        return false;
    *rest = slice_after(*rest, 1);
    return true;
}

static bool take_all(struct slice *rest, const char *bytes)
{
    size_t length_before = rest->length;
    while (take_any(rest, bytes))
        continue;
    return rest->length < length_before;
}

static bool take_word(struct slice *rest, const char *word)
{
    size_t length = strlen(word);
    if (rest->length < length || memcmp(rest->data, word, length) != 0)
        return false;
    *rest = slice_after(*rest, length);
    return true;
}

static void skip_space(struct slice *rest)
{
    take_all(rest, " \t\r\n");
}

static bool take_token(struct slice *rest, char token)
{
    skip_space(rest);
    return take_any(rest, (const char[]){token, '\0'});
}

static bool take_escape(struct slice *rest)
{
    if (!take_any(rest, "u"))
        return take_any(rest, "\"\\/bfnrt");
    for (unsigned digit = 0; digit < 4; digit++)
        if (!take_any(rest, "0123456789abcdefABCDEF"))
            return false;
    return true;
}

/* After the opening quote. */
static bool take_string(struct slice *rest)
{
    while (rest->length > 0) {
        uint8_t byte = rest->data[0];
        *rest = slice_after(*rest, 1);
        if (byte == '"')
            return true;
        if (byte < ' ' || (byte == '\\' && !take_escape(rest)))
            return false;
    }
    return false;
}

static bool take_number(struct slice *rest)
{
    static const char digits[] = "0123456789";
    take_any(rest, "-");
    if ((!take_any(rest, "0") && !take_all(rest, digits)) || (take_any(rest, ".") && !take_all(rest, digits)))
        return false;
    if (!take_any(rest, "eE"))
        return true;
    take_any(rest, "+-");
    return take_all(rest, digits);
}

static bool take_scalar(struct slice *rest)
{
    if (take_token(rest, '"'))
        return take_string(rest);
    return take_word(rest, "true") || take_word(rest, "false") || take_word(rest, "null") ||
           take_number(rest);
}

static char innermost(const struct buffer *closers)
{
    return closers->length > 0 ? (char)closers->data[closers->length - 1] : '\0';
}

bool json_is_well_formed(struct slice text, struct buffer *closers)
{
    for (closers->length = 0;;) {
        if (innermost(closers) == '}' &&
            !(take_token(&text, '"') && take_string(&text) && take_token(&text, ':')))
            return false;
        char closer = take_token(&text, '[') ? ']' : take_token(&text, '{') ? '}' : '\0';
        if (closer != '\0' && !take_token(&text, closer)) {
            buffer_append_byte(closers, (uint8_t)closer);
            continue;
        }
        if (closer == '\0' && !take_scalar(&text))
            return false;
        while (take_token(&text, innermost(closers)))
            closers->length--;
        if (closers->length == 0)
            return text.length == 0;
        if (!take_token(&text, ','))
            return false;
    }
}
