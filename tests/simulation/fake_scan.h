/* The simulated source's catalog and its scans. They keep the rules that the PostgreSQL driver keeps: tables
 * join at a snapshot, truncates are committed before rows, and an interrupted scan resumes by chunk.
 * The real slices carry them beside the log. */
#pragma once

#include "drivers/source/scan/sliced_scan.h"
#include "tests/simulation/database.h"

/* The `origin` column says how a row was read, which a real sink leaves to be inferred. */
#define ORIGIN_LOG 'l'
#define ORIGIN_SCAN 's'
#define ORIGIN_SECOND_LOOK 'r' /* it was read again or corrected, because it changed after the scan began */

struct table_note {
    struct joining joining;
    uint32_t rewrites;
    uint32_t removals;
    uint32_t scan_version; /* the newest in the scan's first snapshot */
    uint32_t chunk_slots;
    uint64_t truncate_chunk; /* 0 for none */
    uint64_t first_chunk;    /* likewise */
    bool is_lost;            /* its scan has to begin again */
};

struct fake_catalog {
    uint64_t last_chunk;
    struct table_note tables[TABLES];
};

struct scan_task {
    unsigned table;
    uint64_t chunk;
    bool truncates;
    unsigned next_slot;
    unsigned end_slot;
    bool follows_barrier;
};

struct fake_scan {
    struct chunk_reader reader;
    struct sliced_scan *slices; /* NULL unless it runs */
    unsigned lane_count;
    bool holds_log_throughout;
    struct fake_catalog catalog;
    struct span_set done;
    struct database_state snapshot;
    struct layout layouts[TABLES];
    VECTOR(struct scan_task) tasks; /* truncates, second looks, then missing chunks, with barriers between */
    size_t next_task;
    struct scan_task *lanes[SCAN_LANES_MAX];
    struct buffer line;
    struct buffer corrected;
};

void fake_catalog_code(struct codec *codec, struct fake_catalog *catalog);
bool fake_catalog_owes_scan(const struct fake_catalog *catalog);
bool fake_catalog_is_behind(const struct fake_catalog *catalog, const struct database_state *state);

/* Brings the catalog up to the snapshot at `position`, and plans the chunks that are missing. */
void fake_scan_begin(struct fake_scan *self, const struct database *database, uint64_t position,
                     const struct source_settings *settings, bool after_gap);
/* EVENT_END at the end of a slice. The catalog then owes only what is not done. */
enum source_event_kind fake_scan_next(struct fake_scan *self, struct source_event *event);
/* For each change of the log, while it runs. */
void fake_scan_note(struct fake_scan *self, enum source_event_kind kind, const struct source_event *event);
void fake_scan_close(struct fake_scan *self);
void fake_scan_free(struct fake_scan *self);
