// The snapshots and upkeep of a feed's Iceberg tables.
import { folded } from "./choices.js";
import { html, named, table } from "./elements.js";
import { count, moment, plural, size } from "./units.js";

const LISTED = 12;

/** @type {import("./elements.js").Column<IcebergTable>[]} */
const COLUMNS = [
    { heading: "Table", cell: row => named(row.table) },
    { heading: "Snapshot of", cell: row => moment(row.snapshot_time) },
    { heading: "Rows", cell: row => count(row.rows) },
    { heading: "Files", cell: row => count(row.data_files) },
    { heading: "Deletes", cell: row => count(row.delete_files) },
    { heading: "Waiting", cell: row => size(row.waiting_bytes) },
    { heading: "Compactions", cell: row => count(row.compactions) },
    { heading: "Expired", cell: row => count(row.expired_snapshots) },
];

/**
 * Those that are stopped come first, then those with the most to catch up on.
 * @param {Feed} feed
 */
export function icebergView(feed) {
    const rows = [...feed.iceberg_tables].sort((a, b) =>
        Number(b.stopped) - Number(a.stopped) || b.waiting_bytes - a.waiting_bytes);
    const unlisted = feed.iceberg_table_count - rows.length;
    return html("div", "iceberg",
        folded(`iceberg ${feed.name}`, rows, LISTED, listed =>
            table(COLUMNS, listed, row => ({ key: row.table, tone: row.stopped ? "trouble" : "fine" }))),
        unlisted > 0 && html("p", "caption", `Left out: ${plural(unlisted, "table")}, which are less behind.`));
}
