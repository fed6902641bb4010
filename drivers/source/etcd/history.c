#include "drivers/source/etcd/history.h"

#include <inttypes.h>

#include "drivers/source/etcd/pages.h"

enum etcd_answer etcd_history_read(struct etcd_client *client, int64_t revision,
                                   struct etcd_contents *contents)
{
    struct etcd_pages pages;
    etcd_contents_free(contents);
    contents->revision = revision;
    enum etcd_answer answer = etcd_pages_open(&pages, client, revision);
    for (; answer == ETCD_OK; answer = etcd_pages_turn(&pages)) {
        for (size_t index = 0; index < pages.page->n_pairs; index++)
            etcd_contents_put(contents, pages.page->pairs[index]);
        if (!pages.page->more)
            break;
    }
    etcd_pages_close(&pages);
    return answer;
}

static enum etcd_answer judge(struct etcd_client *client, const struct etcd_contents *contents, bool fits)
{
    return fits || etcd_history_refuse_other(client, contents->revision) ? ETCD_OK : ETCD_FAILED;
}

static enum etcd_answer prove_early(struct etcd_client *client, int64_t position, struct witness witness,
                                    const struct etcd_contents *after)
{
    struct etcd_contents before = {0};
    int64_t revision = etcd_witness_revision(witness);
    enum etcd_answer answer = etcd_history_read(client, revision - 1, &before);
    if (answer == ETCD_OK)
        answer = judge(client, after, etcd_contents_fit_early_witness(&before, after, witness));
    etcd_contents_free(&before);
    if (answer != ETCD_COMPACTED || position < revision)
        return answer;
    client->host->notice(
        client->host, true,
        "the feed stopped just after a very large revision, and etcd has compacted all before "
        "it, so a restore would not show; if etcd was restored since, " ETCD_WAY_ON);
    return ETCD_OK;
}

/* Revisions between an older witness and the position left the prefix alone, and may be compacted. */
enum etcd_answer etcd_history_prove(struct etcd_client *client, int64_t position, struct witness witness,
                                    struct etcd_contents *contents)
{
    enum etcd_answer answer =
        etcd_history_read(client, GREATER(position, etcd_witness_revision(witness)), contents);
    if (answer != ETCD_OK || witness.digest == 0)
        return answer;
    return etcd_witness_is_early(witness)
               ? prove_early(client, position, witness, contents)
               : judge(client, contents, etcd_contents_witness(contents).digest == witness.digest);
}

bool etcd_history_refuse_compacted(struct etcd_client *client, int64_t position)
{
    return error_set(client->error, ERROR_GAP,
                     "etcd has compacted its history past revision %" PRId64
                     ", the last that the feed has, so changes are lost; " ETCD_WAY_ON,
                     position);
}

bool etcd_history_refuse_other(struct etcd_client *client, int64_t revision)
{
    return error_set(client->error, ERROR_GAP,
                     "etcd's keys at revision %" PRId64
                     " are not those that the feed has read, so it was restored or made anew, or its watch "
                     "left changes out; " ETCD_WAY_ON,
                     revision);
}
