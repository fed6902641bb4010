// A feed's sources, in words and as a list.
import { folded } from "./choices.js";
import { named, table } from "./elements.js";
import { count, duration, size } from "./units.js";

const LISTED = 10;

/** @template {{rank: number}} T @param {T[]} items */
export function byRank(items) {
    return [...items].sort((a, b) => a.rank - b.rank);
}

/** @param {Source} source */
export function toneOf(source) {
    return source.severity === "trouble" ? "trouble" : source.scanning ? "scanning" : "fine";
}

/** @param {Source} source */
export function nameOf(source) {
    return source.name || "the source";
}

/** @param {Source} source */
export function activityOf(source) {
    return source.activity === "scanning" && source.scan_percent !== null ? `scanning ${source.scan_percent}%`
        : source.activity;
}

/** @param {Source} source */
export function lagOf(source) {
    return source.clock_ahead_seconds !== null ? `${duration(source.clock_ahead_seconds)} ahead`
        : duration(source.lag_seconds);
}

/** @type {import("./elements.js").Column<Source>[]} */
const COLUMNS = [
    { heading: "Source", cell: source => named(nameOf(source)) },
    { heading: "Activity", kind: "words", cell: activityOf },
    { heading: "Lag", cell: lagOf },
    { heading: "Rows/s", cell: source => count(source.rows_per_second) },
    { heading: "Log held", cell: source => size(source.retained_log_bytes) },
];

/**
 * Those in trouble come first, worst first. The others keep their places, as their lags differ only by chance.
 * @param {RunningFeed} feed
 */
export function sourceList({ name, sources }) {
    const toned = (/** @type {string} */ tone) => sources.filter(source => toneOf(source) === tone);
    return folded(`sources ${name}`, [...byRank(toned("trouble")), ...toned("scanning"), ...toned("fine")], LISTED,
        listed => table(COLUMNS, listed, source => ({ key: source.name, tone: toneOf(source), note: source.error })));
}
