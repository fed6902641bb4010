#include "drivers/source/mysql/position/gtid_set.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define SEPARATORS ", \n"
#define TAGGED_FORMAT UINT64_C(0x0100000000000001)

static void format_origin(const struct binlog_gtid *name, struct buffer *text)
{
    for (size_t at = 0; at < BINLOG_UUID_SIZE; at++)
        buffer_printf(text, "%s%02x", at >= 4 && at <= 10 && at % 2 == 0 ? "-" : "", name->uuid[at]);
    if (name->tag[0] != '\0')
        buffer_printf(text, ":%s", name->tag);
}

char *gtid_format(const struct binlog_gtid *gtid, char text[GTID_TEXT_SIZE])
{
    struct buffer origin = {0};
    if (gtid_is_mariadb(gtid)) {
        buffer_printf(&origin, "%u-%u-", gtid->domain, gtid->server_id);
    } else {
        format_origin(gtid, &origin);
        buffer_append_byte(&origin, ':');
    }
    snprintf(text, GTID_TEXT_SIZE, "%s%" PRIu64, buffer_text(&origin), gtid->number);
    buffer_free(&origin);
    return text;
}

void gtid_code(struct codec *codec, struct binlog_gtid *gtid)
{
    codec_u32(codec, &gtid->server_id);
    codec_u64(codec, &gtid->number);
    if (gtid_is_mariadb(gtid)) {
        codec_u32(codec, &gtid->domain);
        return;
    }
    for (size_t at = 0; at < BINLOG_UUID_SIZE; at++)
        codec_u8(codec, &gtid->uuid[at]);
    for (size_t at = 0; at < BINLOG_TAG_MAX && (at == 0 || gtid->tag[at - 1] != '\0'); at++)
        codec_u8(codec, (uint8_t *)&gtid->tag[at]);
}

struct gtid_origin *gtid_set_find(const struct gtid_set *self, const struct binlog_gtid *gtid)
{
    VECTOR_EACH (origin, *self)
        if (gtid_same_origin(&origin->name, gtid))
            return origin;
    return NULL;
}

struct binlog_gtid gtid_origin_last(const struct gtid_origin *origin)
{
    struct binlog_gtid last = origin->name;
    last.number = origin->numbers.items[origin->numbers.count - 1].end - 1;
    return last;
}

void gtid_set_add(struct gtid_set *self, const struct binlog_gtid *first, uint64_t count)
{
    struct gtid_origin *origin = gtid_set_find(self, first);
    struct span added = span_of(gtid_is_mariadb(first) ? 0 : first->number, first->number + count);
    if (UNLIKELY(origin == NULL)) {
        origin = VECTOR_PUSH(*self);
        origin->name = *first;
        *VECTOR_PUSH(origin->numbers) = added;
        return;
    }
    struct span *last = &origin->numbers.items[origin->numbers.count - 1];
    origin->name.server_id = first->server_id;
    if (LIKELY(last->end == added.start || gtid_is_mariadb(first)))
        last->end = added.end;
    else
        span_set_add(&origin->numbers, added);
}

void gtid_set_remove(struct gtid_set *self, const struct binlog_gtid *gtid)
{
    struct gtid_origin *origin = gtid_set_find(self, gtid);
    if (origin == NULL)
        return;
    struct span removed = gtid_is_mariadb(gtid) ? span_of(gtid->number > 1 ? gtid->number : 0, UINT64_MAX)
                                                : span_of(gtid->number, gtid->number + 1);
    struct span_set rest = span_set_without(&origin->numbers, &(struct span_set){&removed, 1});
    VECTOR_FREE(origin->numbers);
    origin->numbers = rest;
    if (rest.count == 0) {
        VECTOR_FREE(origin->numbers);
        VECTOR_REMOVE(*self, (size_t)(origin - self->items));
    }
}

bool gtid_set_has(const struct gtid_set *self, const struct binlog_gtid *gtid)
{
    const struct gtid_origin *origin = gtid_set_find(self, gtid);
    return origin != NULL && span_set_covers(&origin->numbers, span_of(gtid->number, gtid->number + 1));
}

bool gtid_set_covers(const struct gtid_set *self, const struct gtid_set *other)
{
    VECTOR_EACH (wanted, *other) {
        const struct gtid_origin *origin = gtid_set_find(self, &wanted->name);
        VECTOR_EACH (span, wanted->numbers)
            if (origin == NULL || !span_set_covers(&origin->numbers, *span))
                return false;
    }
    return true;
}

bool gtid_set_reach(struct gtid_set *goal, const struct gtid_set *executed)
{
    while (goal->count > 0 &&
           gtid_set_covers(executed, &(struct gtid_set){&goal->items[goal->count - 1], 1})) {
        goal->count--;
        VECTOR_FREE(goal->items[goal->count].numbers);
    }
    return goal->count == 0;
}

static bool take_number(const char **at, uint64_t *number)
{
    if (!isdigit((unsigned char)**at))
        return false;
    *number = strtoull(*at, (char **)at, 10);
    return *number < UINT64_MAX;
}

static bool take(const char **at, char character)
{
    return **at == character && (++*at, true);
}

static bool parse_domain(struct gtid_set *self, const char **at)
{
    uint64_t domain = 0;
    uint64_t server_id = 0;
    struct binlog_gtid gtid = {0};
    if (!take_number(at, &domain) || !take(at, '-') || !take_number(at, &server_id) || !take(at, '-') ||
        !take_number(at, &gtid.number) || (uint32_t)server_id == 0)
        return false;
    gtid.domain = (uint32_t)domain;
    gtid.server_id = (uint32_t)server_id;
    if (!gtid_set_has(self, &gtid))
        gtid_set_add(self, &gtid, 1);
    return true;
}

/* UUID:1-5:7:TAG:1-3. In gtid_owned, each number has #THREAD after it. */
static bool parse_uuid(struct gtid_set *self, const char **at)
{
    struct binlog_gtid gtid = {0};
    for (size_t byte = 0; byte < BINLOG_UUID_SIZE; byte++, *at += 2) {
        take(at, '-');
        if (!isxdigit((unsigned char)(*at)[0]) || !isxdigit((unsigned char)(*at)[1]))
            return false;
        gtid.uuid[byte] = (uint8_t)strtoul((char[]){(*at)[0], (*at)[1], '\0'}, NULL, 16);
    }
    while (take(at, ':')) {
        if (!take_number(at, &gtid.number)) {
            size_t length = strcspn(*at, ":" SEPARATORS);
            snprintf(gtid.tag, sizeof gtid.tag, "%.*s", (int)length, *at);
            *at += length;
            continue;
        }
        uint64_t last = gtid.number;
        uint64_t thread = 0;
        if ((take(at, '-') && (!take_number(at, &last) || last < gtid.number)) ||
            (take(at, '#') && !take_number(at, &thread)))
            return false;
        gtid_set_add(self, &gtid, last - gtid.number + 1);
    }
    return true;
}

bool gtid_set_parse(struct gtid_set *self, const char *text, bool is_mariadb)
{
    while (*(text += strspn(text, SEPARATORS)) != '\0')
        if (!(is_mariadb ? parse_domain(self, &text) : parse_uuid(self, &text)))
            return false;
    return true;
}

char *gtid_set_format(const struct gtid_set *self)
{
    struct buffer text = {0};
    VECTOR_EACH (origin, *self) {
        struct binlog_gtid last = gtid_origin_last(origin);
        buffer_append_text(&text, origin > self->items ? "," : "");
        if (gtid_is_mariadb(&last)) {
            buffer_append_text(&text, gtid_format(&last, (char[GTID_TEXT_SIZE]){0}));
            continue;
        }
        format_origin(&last, &text);
        VECTOR_EACH (span, origin->numbers)
            buffer_printf(&text, ":%" PRIu64 "-%" PRIu64, span->start, span->end - 1);
    }
    return buffer_text(&text);
}

static void pack_number(struct buffer *packet, uint64_t number)
{
    store_le64(buffer_reserve(packet, 8), number);
    packet->length += 8;
}

/* Servers before 8.3 know only the form without tags. */
void gtid_set_pack(const struct gtid_set *self, struct buffer *packet)
{
    bool has_tags = false;
    VECTOR_EACH (origin, *self)
        has_tags |= origin->name.tag[0] != '\0';
    pack_number(packet, has_tags ? TAGGED_FORMAT | self->count << 8 : self->count);
    VECTOR_EACH (origin, *self) {
        buffer_append(packet, origin->name.uuid, BINLOG_UUID_SIZE);
        if (has_tags) {
            buffer_append_byte(packet, (uint8_t)(strlen(origin->name.tag) << 1));
            buffer_append_text(packet, origin->name.tag);
        }
        pack_number(packet, origin->numbers.count);
        VECTOR_EACH (span, origin->numbers) {
            pack_number(packet, span->start);
            pack_number(packet, span->end);
        }
    }
}

void gtid_set_code(struct codec *codec, struct gtid_set *self)
{
    CODEC_EACH (codec, origin, *self) {
        gtid_code(codec, &origin->name);
        codec_span_set(codec, &origin->numbers);
        codec->failed |= origin->numbers.count == 0;
    }
}

void gtid_set_assign(struct gtid_set *self, const struct gtid_set *other)
{
    gtid_set_free(self);
    VECTOR_EACH (origin, *other) {
        struct gtid_origin *copy = VECTOR_PUSH(*self);
        copy->name = origin->name;
        VECTOR_COPY(copy->numbers, origin->numbers);
    }
}

void gtid_set_free(struct gtid_set *self)
{
    VECTOR_EACH (origin, *self)
        VECTOR_FREE(origin->numbers);
    VECTOR_FREE(*self);
}
