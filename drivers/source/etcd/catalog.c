#include "drivers/source/etcd/catalog.h"

#define TAG UINT64_C(0x0000000164637465) /* "etcd", and version 1 */

void etcd_catalog_code(struct codec *codec, struct etcd_catalog *catalog)
{
    uint64_t tag = TAG;
    codec_u64(codec, &tag);
    codec->failed |= tag != TAG;
    codec_u64(codec, &catalog->cluster_id);
    codec_buffer(codec, &catalog->prefix);
    codec_u64(codec, &catalog->scan.first_chunk);
    codec_u64(codec, &catalog->scan.chunk_bytes);
    codec_bool(codec, &catalog->scan.truncates);
    if (codec->output != NULL ? catalog->rules != 0 : codec->input.length > 0)
        codec_u64(codec, &catalog->rules);
}

bool etcd_catalog_load(struct etcd_catalog *catalog, struct slice bytes)
{
    struct codec codec = codec_reader(bytes);
    etcd_catalog_code(&codec, catalog);
    return codec_finished(&codec);
}
