/* One libFuzzer program for all targets. TIDEMARK_FUZZ_TARGET chooses among them. */
#include <jansson.h>
#include <stdio.h>

#include "tests/fuzz/targets.h"

static const struct target {
    const char *name;
    void (*run)(struct slice input);
} targets[] = {
    {"frame", fuzz_frame},
    {"packets", fuzz_packets},
    {"records", fuzz_records},
    {"link", fuzz_link},
    {"pgoutput", fuzz_pgoutput},
    {"line", fuzz_line},
    {"literal", fuzz_literal},
    {"checkpoint", fuzz_checkpoint},
    {"catalog", fuzz_catalog},
    {"options", fuzz_options},
    {"request", fuzz_request},
    {"etcd_url", fuzz_etcd_url},
    {"etcd_watch", fuzz_etcd_watch},
    {"binlog", fuzz_binlog},
    {"json_diffs", fuzz_json_diffs},
    {"greeting", fuzz_greeting},
    {"sealed", fuzz_sealed},
    {"neighbour", fuzz_neighbour},
    {"delivery", fuzz_delivery},
    {"head", fuzz_head},
    {"job", fuzz_job},
    {"keys", fuzz_keys},
    {"ini", fuzz_ini},
    {"properties", fuzz_properties},
    {"sink_uri", fuzz_sink_uri},
    {"generator_url", fuzz_generator_url},
    {"relay_key", fuzz_relay_key},
    {"xml", fuzz_xml},
    {"aws_keys", fuzz_aws_keys},
    {"file_name", fuzz_file_name},
    {"row", fuzz_row},
    {"csv", fuzz_csv},
    {"compressed", fuzz_compressed},
    {"parquet", fuzz_parquet},
    {"table_name", fuzz_table_name},
    {"column_rule", fuzz_column_rule},
    {"table_metadata", fuzz_table_metadata},
    {"manifest", fuzz_manifest},
    {"deletion_vector", fuzz_deletion_vector},
    {"table_folder", fuzz_table_folder},
};

static const struct target *find_target(const char *name)
{
    for (const struct target *target = targets; target < targets + COUNT_OF(targets); target++)
        if (name != NULL && strcmp(name, target->name) == 0)
            return target;
    fputs("set TIDEMARK_FUZZ_TARGET to one of:", stderr);
    for (const struct target *target = targets; target < targets + COUNT_OF(targets); target++)
        fprintf(stderr, " %s", target->name);
    fputs("\n", stderr);
    _Exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct target *chosen;
    if (chosen == NULL)
        chosen = find_target(getenv("TIDEMARK_FUZZ_TARGET"));
    chosen->run(slice_of(data, size));
    return 0;
}

uint8_t *padded_copy(struct slice bytes, size_t padding)
{
    return memcpy(memory_zeroed(bytes.length + padding, 1), bytes.data, bytes.length);
}

bool next_piece(struct slice *rest, struct slice *piece)
{
    if (rest->length < 2)
        return false;
    *piece = slice_of(rest->data + 2, LESSER(load_le16(rest->data), rest->length - 2));
    *rest = slice_after(*rest, 2 + piece->length);
    return true;
}

void expect_json_line(struct slice line)
{
    json_error_t problem;
    json_t *value = json_loadb((const char *)line.data, line.length,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    /* These three are limits of Jansson, not of JSON. */
    INVARIANT(value != NULL || json_error_code(&problem) == json_error_numeric_overflow ||
              json_error_code(&problem) == json_error_null_byte_in_key ||
              json_error_code(&problem) == json_error_stack_overflow);
    INVARIANT(memchr(line.data, '\n', line.length - 1) == NULL);
    json_decref(value);
}
