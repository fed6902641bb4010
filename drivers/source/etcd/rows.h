/* A key and its value as a row of `kv`. Either goes in another column if it is not UTF-8, which makes four
 * layouts. */
#pragma once

#include "drivers/etcd/grpc.h"
#include "drivers/etcd/rpc.pb-c.h"
#include "drivers/source/source.h"

#define ETCD_TOPIC "kv"

/* The bits of a layout's variant. */
enum {
    ETCD_BINARY_VALUE = 1,
    ETCD_BINARY_KEY = 2,
    ETCD_VARIANTS = 4,
};

struct etcd_rows {
    struct layout layouts[ETCD_VARIANTS];
    unsigned variant_bits; /* that are in use */
    struct buffer row;
};

void etcd_rows_init(struct etcd_rows *self);
void etcd_rows_free(struct etcd_rows *self);
/* A private key or value has no binary variant: a rule for either column is for both, and the bytes
 * themselves are hashed. */
bool etcd_rows_take_rules(struct etcd_rows *self, const struct text_list *options, struct error *error);

unsigned etcd_variant_of(const struct etcd_rows *self, const Etcd__Pair *pair);
/* The two forms of frontier/schema/row.h. Each is valid until the next call. */
struct slice etcd_rows_tuple(struct etcd_rows *self, const Etcd__Pair *pair, unsigned variant);
struct slice etcd_rows_line(struct etcd_rows *self, const Etcd__Pair *pair, unsigned variant);
