/* What an etcd source reads: its URL, its catalog, and a watch's bytes. */
#include "drivers/source/etcd/catalog.h"
#include "drivers/source/etcd/contents.h"
#include "drivers/source/etcd/revisions.h"
#include "drivers/source/etcd/rows.h"
#include "frontier/schema/row.h"
#include "tests/fuzz/targets.h"

static struct error error;

/* The input is also taken for a catalog. */
void fuzz_etcd_url(struct slice input)
{
    char *url =
        text_format("etcd://%.*s", (int)input.length, input.length > 0 ? (const char *)input.data : "");
    struct etcd_address address;
    if (etcd_address_parse(&address, url, &error))
        INVARIANT(address.members.count > 0 && strchr(address.members.items[0].authority, '@') == NULL);
    etcd_address_free(&address);
    free(url);

    struct etcd_catalog catalog = {0};
    struct codec codec = codec_reader(input);
    etcd_catalog_code(&codec, &catalog);
    buffer_free(&catalog.prefix);
}

/* Scanned and streamed, a pair has the same values. */
static void check_pair(struct etcd_rows *rows, const Etcd__Pair *pair)
{
    unsigned variant = etcd_variant_of(rows, pair);
    size_t count = rows->layouts[variant].columns.count;
    struct value streamed[COLUMNS_MAX];
    struct value scanned[COLUMNS_MAX];
    struct buffer tuple = {0};
    struct buffer scratch = {0};
    buffer_assign(&tuple, etcd_rows_tuple(rows, pair, variant));
    struct slice rest = buffer_slice(&tuple);
    INVARIANT(tuple_split(&rest, streamed, count) && rest.length == 0);
    INVARIANT(line_split(etcd_rows_line(rows, pair, variant), scanned, count, &scratch));
    for (size_t index = 0; index < count; index++)
        INVARIANT(scanned[index].state == VALUE_TEXT &&
                  slice_equal(value_slice(&scanned[index]), value_slice(&streamed[index])));
    buffer_free(&tuple);
    buffer_free(&scratch);
}

/* Whatever came before it, a delete takes back exactly what a put has added. */
static void check_contents(struct etcd_contents *contents, const Etcd__Event *event)
{
    Etcd__Event removal = *event;
    removal.is_delete = true;
    etcd_contents_apply(contents, &removal);
    struct etcd_contents without = *contents;
    etcd_contents_put(contents, event->pair);
    INVARIANT(etcd_contents_apply(contents, &removal));
    INVARIANT(contents->sum == without.sum && contents->keys == without.keys);
    etcd_contents_apply(contents, event);
}

/* Revisions come whole and rising, or there is a fault. */
static bool follow(struct revisions *revisions, struct etcd_rows *rows, struct etcd_contents *contents)
{
    for (const Etcd__Event *event = NULL;;) {
        struct revisions before = *revisions;
        enum revision_step step = revisions_next(revisions, &event, &error);
        INVARIANT(revisions->position >= before.position);
        if (step == REVISION_NONE || step == REVISION_FAULT)
            return step == REVISION_NONE;
        INVARIANT((before.open == 0) == (step == REVISION_BEGIN));
        bool is_whole = false;
        if (step == REVISION_BEGIN)
            INVARIANT(revisions_look_ahead(revisions, &is_whole) > revisions->next_event);
        if (step == REVISION_END)
            INVARIANT(revisions->position > before.position &&
                      (!revisions->are_dense || revisions->position == before.position + 1));
        if (step == REVISION_EVENT) {
            INVARIANT(event->pair->mod_revision == before.open);
            check_pair(rows, event->pair);
            check_contents(contents, event);
        }
    }
}

void fuzz_etcd_watch(struct slice input)
{
    struct etcd_rows rows;
    struct etcd_contents contents = {0};
    etcd_rows_init(&rows);
    for (int dense = 0; dense < 2; dense++) {
        struct grpc_call call = {.received = {(uint8_t *)input.data, input.length, input.length}};
        struct revisions revisions = {.are_dense = dense, .first = 1, .position = 1};
        for (bool is_sound = true; is_sound && grpc_has_message(&call);) {
            revisions.response = grpc_take(&call, &etcd__watch_response__descriptor);
            is_sound = follow(&revisions, &rows, &contents);
        }
        revisions_free(&revisions);
    }
    etcd_contents_free(&contents);
    etcd_rows_free(&rows);
}
