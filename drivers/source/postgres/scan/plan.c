#include "drivers/source/postgres/scan/plan.h"

#define ROW_HEADER_BYTES 28
#define ENVELOPE_BYTES 70
#define TOAST_EXPANSION 2
#define CHUNK_FILL 0.85 /* a chunk just over file_size would leave a tiny second file */

#define SIZES_SQL                                                                          \
    "SELECT oid, pg_relation_size(oid), pg_relation_size(nullif(reltoastrelid, 0)), "      \
    "CASE WHEN relpages > 0 AND reltuples > 0 THEN (reltuples / relpages + 1)::int8 END, " \
    "current_setting('block_size'), pg_snapshot_xmin(pg_current_snapshot()) "              \
    "FROM pg_class WHERE oid = ANY ('{0%s}') ORDER BY oid"

struct leaf_size {
    uint32_t oid;
    uint64_t pages;
    uint64_t page_bytes; /* with its share of the large values */
    uint64_t rows_per_page;
};

static void divide(struct leaf *leaf, const struct table *table, const struct leaf_size *size,
                   uint64_t chunk_bytes)
{
    size_t added_per_row = ENVELOPE_BYTES - ROW_HEADER_BYTES;
    VECTOR_EACH (column, table->layout.columns)
        added_per_row += strlen(column->name) + sizeof "\"\":\"\",";
    uint64_t rows_per_page = size->rows_per_page != 0
                                 ? size->rows_per_page
                                 : 8 * KIB / (ROW_HEADER_BYTES + 16 * table->layout.columns.count);
    uint64_t json_per_page = size->page_bytes + rows_per_page * added_per_row + 1;
    leaf->chunk_pages = GREATER((uint64_t)((double)chunk_bytes * CHUNK_FILL) / json_per_page, 1);
    leaf->chunks = GREATER((size->pages + leaf->chunk_pages - 1) / leaf->chunk_pages, 1);
    if (leaf->access != ACCESS_BY_PAGES && leaf->chunks > 1) {
        leaf->chunks = 1;
        leaf->chunk_pages = 0;
    }
}

static bool is_unplanned(const struct leaf *leaf)
{
    return leaf->is_scanned && leaf->chunks == 0;
}

static void plan_rows(struct database *database, PGconn *connection, struct stored_catalog *stored,
                      uint64_t chunk_bytes)
{
    struct buffer oids = {0};
    VECTOR_EACH (table, stored->tables)
        VECTOR_EACH (leaf, table->leaves)
            if (is_unplanned(leaf))
                buffer_printf(&oids, ",%u", leaf->oid);
    PGresult *result =
        oids.length > 0 ? database_query(database, connection, SIZES_SQL, buffer_text(&oids)) : NULL;
    size_t count = (size_t)PQntuples(result);
    struct leaf_size *sizes = memory_zeroed(count, sizeof *sizes);
    for (int row = 0; row < PQntuples(result); row++) {
        uint64_t page_size = result_number(result, row, 4);
        uint64_t pages = result_number(result, row, 1) / GREATER(page_size, 1);
        sizes[row] = (struct leaf_size){(uint32_t)result_number(result, row, 0), pages,
                                        page_size + TOAST_EXPANSION * result_number(result, row, 2) /
                                                        GREATER(pages, 1),
                                        result_number(result, row, 3)};
    }
    VECTOR_EACH (table, stored->tables)
        VECTOR_EACH (leaf, table->leaves) {
            const struct leaf_size *size = bsearch(&leaf->oid, sizes, count, sizeof *sizes, compare_oids);
            if (!is_unplanned(leaf))
                continue;
            divide(leaf, table, size != NULL ? size : &(struct leaf_size){0}, chunk_bytes);
            leaf->first_chunk = stored->next_chunk;
            stored->next_chunk += leaf->chunks;
            table->scan_xmin = (uint32_t)result_number(result, 0, 5);
        }
    free(sizes);
    PQclear(result);
    buffer_free(&oids);
}

void scan_plan(struct database *database, PGconn *connection, struct stored_catalog *stored,
               uint64_t chunk_bytes)
{
    VECTOR_EACH (table, stored->tables) {
        if (table->owes_truncate)
            table->truncate_chunk = stored->next_chunk++;
        table->owes_truncate = false;
    }
    plan_rows(database, connection, stored, chunk_bytes);
}
