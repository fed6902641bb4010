/* The fuzz targets: one for each parser. Besides the sanitizers' checks, each asserts what must hold of
 * whatever it accepts. An input has no padding after it, so ASan sees a read of one byte too many. */
#pragma once

#include "frontier/base/bytes.h"

void fuzz_frame(struct slice input);
void fuzz_packets(struct slice input);
void fuzz_records(struct slice input);
void fuzz_link(struct slice input);
void fuzz_pgoutput(struct slice input);
void fuzz_line(struct slice input);
void fuzz_literal(struct slice input);
void fuzz_checkpoint(struct slice input);
void fuzz_catalog(struct slice input);
void fuzz_options(struct slice input);
void fuzz_request(struct slice input);
void fuzz_etcd_url(struct slice input);
void fuzz_etcd_watch(struct slice input);
void fuzz_binlog(struct slice input);
void fuzz_json_diffs(struct slice input);
void fuzz_greeting(struct slice input);
void fuzz_sealed(struct slice input);
void fuzz_neighbour(struct slice input);
void fuzz_delivery(struct slice input);
void fuzz_head(struct slice input);
void fuzz_job(struct slice input);
void fuzz_keys(struct slice input);
void fuzz_ini(struct slice input);
void fuzz_properties(struct slice input);
void fuzz_sink_uri(struct slice input);
void fuzz_generator_url(struct slice input);
void fuzz_relay_key(struct slice input);
void fuzz_xml(struct slice input);
void fuzz_aws_keys(struct slice input);
void fuzz_file_name(struct slice input);
void fuzz_row(struct slice input);
void fuzz_csv(struct slice input);
void fuzz_compressed(struct slice input);
void fuzz_parquet(struct slice input);
void fuzz_table_name(struct slice input);
void fuzz_column_rule(struct slice input);
void fuzz_table_metadata(struct slice input);
void fuzz_manifest(struct slice input);
void fuzz_deletion_vector(struct slice input);
void fuzz_table_folder(struct slice input);

/* A copy with exactly `padding` zeros after it. The caller frees it. */
uint8_t *padded_copy(struct slice bytes, size_t padding);
/* Takes a 16-bit length and up to that many bytes from the front of `*rest`. */
bool next_piece(struct slice *rest, struct slice *piece);
/* One line of JSON, with or without its newline. */
void expect_json_line(struct slice line);
