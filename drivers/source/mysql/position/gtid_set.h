/* Sets of transactions, for both flavours. A MySQL origin is a UUID with a tag, and has any numbers. A
 * MariaDB origin is a domain, whose order is the same on every server, so it has all numbers up to its last.
 */
#pragma once

#include "drivers/source/mysql/binlog/event.h"
#include "frontier/base/codec.h"

#define GTID_TEXT_SIZE 96

struct gtid_origin {
    struct binlog_gtid name; /* with the server that wrote a domain's last; its number is unused */
    struct span_set numbers;
};

struct gtid_set {
    struct gtid_origin *items;
    size_t count;
};

static inline bool gtid_is_mariadb(const struct binlog_gtid *gtid)
{
    return gtid->server_id != 0;
}

static inline bool gtid_same_origin(const struct binlog_gtid *a, const struct binlog_gtid *b)
{
    return a->domain == b->domain && memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0 &&
           a->tag[0] == b->tag[0] && (a->tag[0] == '\0' || strcmp(a->tag, b->tag) == 0);
}

static inline bool gtid_equal(const struct binlog_gtid *a, const struct binlog_gtid *b)
{
    return a->number == b->number && a->server_id == b->server_id && gtid_same_origin(a, b);
}

/* Returns `text`. */
char *gtid_format(const struct binlog_gtid *gtid, char text[GTID_TEXT_SIZE]);
void gtid_code(struct codec *codec, struct binlog_gtid *gtid);

/* Adds what a server's variable lists. Of several GTIDs in one domain, the greatest counts. */
bool gtid_set_parse(struct gtid_set *self, const char *text, bool is_mariadb);
/* As the server writes it. To be freed. */
char *gtid_set_format(const struct gtid_set *self);
/* As COM_BINLOG_DUMP_GTID takes it. */
void gtid_set_pack(const struct gtid_set *self, struct buffer *packet);
void gtid_set_code(struct codec *codec, struct gtid_set *self);
void gtid_set_assign(struct gtid_set *self, const struct gtid_set *other);
void gtid_set_free(struct gtid_set *self);

/* NULL if the set has nothing of that GTID's origin. */
struct gtid_origin *gtid_set_find(const struct gtid_set *self, const struct binlog_gtid *gtid);
struct binlog_gtid gtid_origin_last(const struct gtid_origin *origin);
/* `count` GTIDs in a row. In a domain they become the last, even if their numbers go back. */
void gtid_set_add(struct gtid_set *self, const struct binlog_gtid *first, uint64_t count);
/* In a domain, also all that follow it. */
void gtid_set_remove(struct gtid_set *self, const struct binlog_gtid *gtid);
bool gtid_set_has(const struct gtid_set *self, const struct binlog_gtid *gtid);
bool gtid_set_covers(const struct gtid_set *self, const struct gtid_set *other);
/* Whether `executed` covers the goal, which loses what is covered, so that asking again costs little. */
bool gtid_set_reach(struct gtid_set *goal, const struct gtid_set *executed);
