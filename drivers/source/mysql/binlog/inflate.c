#include "drivers/source/mysql/binlog/inflate.h"

#include <isa-l/igzip_lib.h>

#include "drivers/source/mysql/binlog/cursor.h"
#include "drivers/source/mysql/binlog/header.h"

#define METHOD_MASK 0xf0
#define METHOD_ZLIB 0x80
#define LACKS_WRAPPER 0x08
#define LENGTH_SIZE_MASK 0x07
#define DEFLATE_RATIO_MAX 1032

bool inflater_expand(struct inflater *self, struct slice *bytes)
{
    struct cursor cursor = cursor_at(*bytes);
    uint8_t flags = cursor_byte(&cursor);
    uint64_t length = big_endian(cursor_take(&cursor, flags & LENGTH_SIZE_MASK));
    if (cursor.failed || (flags & METHOD_MASK) != METHOD_ZLIB ||
        length > LESSER(EVENT_SIZE_MAX, DEFLATE_RATIO_MAX * cursor.rest.length))
        return false;
    if (self->state == NULL)
        self->state = NEW(struct inflate_state);
    struct inflate_state *state = self->state;
    isal_inflate_init(state);
    state->crc_flag = (flags & LACKS_WRAPPER) != 0 ? ISAL_DEFLATE : ISAL_ZLIB;
    state->next_in = (uint8_t *)cursor.rest.data;
    state->avail_in = (uint32_t)cursor.rest.length;
    state->next_out = buffer_reserve(&self->plain, length + 1);
    state->avail_out = (uint32_t)length + 1;
    *bytes = slice_of(self->plain.data, length);
    return isal_inflate(state) == ISAL_DECOMP_OK && state->block_state == ISAL_BLOCK_FINISH &&
           state->total_out == length;
}

void inflater_free(struct inflater *self)
{
    free(self->state);
    self->state = NULL;
    buffer_free(&self->plain);
}
