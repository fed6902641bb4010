#include "drivers/source/postgres/catalog/partitions.h"

#include "drivers/source/postgres/catalog/types.h"

void partitions_code(struct codec *codec, struct partitions *self)
{
    CODEC_EACH (codec, partition, *self) {
        codec_u32(codec, &partition->oid);
        codec_u64(codec, &partition->lineage);
        region_code(codec, &partition->region);
        codec_u32(codec, &partition->region_owner);
        codec_bool(codec, &partition->was_written);
    }
}

void partitions_free(struct partitions *self)
{
    VECTOR_EACH (partition, *self)
        region_free(&partition->region);
    VECTOR_FREE(*self);
}

struct partition *partitions_find(const struct partitions *self, uint32_t oid)
{
    return self->count > 0 ? bsearch(&oid, self->items, self->count, sizeof *self->items, compare_oids)
                           : NULL;
}

bool partitions_note_write(struct partitions *self, uint32_t oid)
{
    struct partition *partition = partitions_find(self, oid);
    if (partition == NULL && self->count > 0) {
        *VECTOR_PUSH(*self) = (struct partition){.oid = oid, .was_written = true};
        VECTOR_SORT(*self, compare_oids);
        return true;
    }
    if (partition == NULL || partition->was_written || partition->region.count == 0)
        return false;
    VECTOR_EACH (other, *self)
        partition->was_written |= other->lineage != 0 && other->region.count == 0;
    return partition->was_written;
}

void scan_limit_code(struct codec *codec, struct scan_limit *self)
{
    bool exists = self->json != NULL;
    codec_bool(codec, &exists);
    if (exists) {
        codec_text(codec, &self->json);
        codec_text(codec, &self->sql);
    }
}

struct scan_limit scan_limit_copy(const struct scan_limit *self)
{
    return self->json != NULL ? (struct scan_limit){text_copy(self->json), text_copy(self->sql)}
                              : (struct scan_limit){0};
}

void scan_limit_free(struct scan_limit *self)
{
    free(self->json);
    free(self->sql);
    *self = (struct scan_limit){0};
}
