#include "drivers/etcd/pairs.h"

void etcd_pairs_free(struct etcd_pairs *pairs)
{
    VECTOR_EACH (pair, *pairs) {
        free(pair->key);
        buffer_free(&pair->value);
    }
    VECTOR_FREE(*pairs);
}

static struct etcd_pair *add(struct etcd_pairs *pairs, char *key)
{
    struct etcd_pair *pair = VECTOR_PUSH(*pairs);
    pair->key = key;
    return pair;
}

void etcd_transaction_expect(struct etcd_transaction *self, char *key, int64_t revision)
{
    add(&self->conditions, key)->revision = revision;
}

void etcd_transaction_put(struct etcd_transaction *self, char *key, struct buffer value, int64_t lease)
{
    struct etcd_pair *pair = add(&self->writes, key);
    pair->value = value;
    pair->lease = lease;
}

void etcd_transaction_delete(struct etcd_transaction *self, char *key)
{
    add(&self->writes, key)->is_deleted = true;
}

void etcd_transaction_free(struct etcd_transaction *self)
{
    etcd_pairs_free(&self->conditions);
    etcd_pairs_free(&self->writes);
}
