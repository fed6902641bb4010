#include "drivers/source/etcd/pages.h"

/* etcd limits a page by its keys, not its bytes, so the count follows the sizes seen, and a page that turns
 * out too large is dropped and asked for again. Each page costs old servers a walk over all remaining keys.
 */
#define FIRST_PAGE_KEYS 64
#define PAGE_GROWTH_MAX 16
#define PAGE_WEIGHT (8 * MIB)
#define PAGE_SIZE_MAX (24 * MIB)
#define PAIR_SIZE_MAX (1024 * MIB)
#define ROW_WEIGHT 160

uint64_t etcd_pair_weight(const Etcd__Pair *pair)
{
    return ROW_WEIGHT + pair->key.len + pair->value.len;
}

uint64_t etcd_page_mean_weight(const Etcd__RangeResponse *page)
{
    uint64_t total = 0;
    for (size_t index = 0; index < page->n_pairs; index++)
        total += etcd_pair_weight(page->pairs[index]);
    return page->n_pairs > 0 ? total / page->n_pairs : ROW_WEIGHT;
}

static enum etcd_answer read_page(struct etcd_pages *self, const struct buffer *from)
{
    Etcd__RangeRequest request = ETCD__RANGE_REQUEST__INIT;
    request.key = grpc_bytes(from);
    request.range_end = grpc_bytes(&self->client->range_end);
    request.revision = self->revision;
    etcd_pages_close(self);
    enum etcd_answer answer;
    do {
        request.limit = self->page_keys;
        answer = etcd_client_page(self->client, &request, request.limit > 1 ? PAGE_SIZE_MAX : PAIR_SIZE_MAX,
                                  &self->page);
        self->page_keys = GREATER(request.limit / PAGE_GROWTH_MAX, 1);
    } while (answer == ETCD_TOO_LARGE && request.limit > 1);
    if (answer == ETCD_TOO_LARGE || (answer == ETCD_OK && self->page->more && self->page->n_pairs == 0)) {
        error_set(self->client->error, ERROR_TRANSIENT, "a page of its keys is malformed");
        etcd_blame(&self->client->connection);
        return ETCD_FAILED;
    }
    if (answer == ETCD_OK)
        self->page_keys = CLAMPED((int64_t)(PAGE_WEIGHT / etcd_page_mean_weight(self->page)), 1,
                                  request.limit * PAGE_GROWTH_MAX);
    return answer;
}

enum etcd_answer etcd_pages_open(struct etcd_pages *self, struct etcd_client *client, int64_t revision)
{
    *self = (struct etcd_pages){client, revision, .page_keys = FIRST_PAGE_KEYS};
    return read_page(self, &client->first_key);
}

enum etcd_answer etcd_pages_turn(struct etcd_pages *self)
{
    struct buffer from = {0};
    buffer_assign(&from, grpc_slice(self->page->pairs[self->page->n_pairs - 1]->key));
    buffer_append_byte(&from, 0);
    enum etcd_answer answer = read_page(self, &from);
    buffer_free(&from);
    return answer;
}

void etcd_pages_close(struct etcd_pages *self)
{
    grpc_message_free(self->page);
    self->page = NULL;
}
