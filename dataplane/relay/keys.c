#include "dataplane/relay/keys.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* 1.0 and 1.00 are one key to the database and to a reader, and so are 0 and -0. */
static struct slice plain_number(struct slice text)
{
    if (memchr(text.data, '.', text.length) != NULL && memchr(text.data, 'e', text.length) == NULL) {
        while (text.data[text.length - 1] == '0')
            text.length--;
        text.length -= text.data[text.length - 1] == '.';
    }
    return slice_equal(text, slice_of("-0", 2)) ? slice_after(text, 1) : text;
}

unsigned key_range(const struct layout *layout, const struct value *row)
{
    uint64_t hash = 0;
    VECTOR_EACH (index, layout->key) {
        char kind = layout->columns.items[*index].shape[0];
        struct slice text = value_slice(&row[*index]);
        /* Such values have many spellings, so they cannot pick the range. */
        if (kind == SHAPE_JSON || kind == SHAPE_ARRAY || kind == SHAPE_COMPOSITE || kind == SHAPE_EITHER)
            continue;
        if (kind == SHAPE_NUMBER)
            text = plain_number(text);
        hash = XXH3_64bits_withSeed(text.data, text.length, hash);
    }
    return (unsigned)(hash >> 56);
}

bool key_equal(const struct layout *layout, const struct value *a, const struct value *b)
{
    VECTOR_EACH (index, layout->key)
        if (!slice_equal(value_slice(&a[*index]), value_slice(&b[*index])))
            return false;
    return true;
}
