// A card for each feed, those in trouble first.
import { byId, html, meter, named } from "./elements.js";
import { activityOf, drawFrontier, nameOf, toneOf, withSourceTip, worstFirst } from "./frontier.js";
import { count, duration, moment, plural, size, visible } from "./units.js";

const PICTURES_MAX = 16;
const SOURCES_LISTED = 6;
const TABLES_LISTED = 12;

/** @param {Feed} feed @returns {feed is RunningFeed} */
export function isRunning(feed) {
    return "busiest_tables" in feed;
}

/** @param {Feed} feed */
function facts(feed) {
    const pairs = [["Complete up to", moment(feed.resolved)], ["Lag", duration(feed.lag_seconds)],
        ["Published", `${count(feed.rows_total)} rows, ${size(feed.bytes_total)}`]];
    if (feed.delivery !== null)
        pairs.push(["To deliver", size(feed.delivery.spooled_bytes)]);
    if (isRunning(feed))
        pairs.push(["Rows/s", count(feed.rows_per_second)], ["Last commit", duration(feed.last_commit_seconds)]);
    return html("dl", "",
        ...pairs.map(([term, value]) => html("div", "", html("dt", "", term), html("dd", "", value))));
}

/** @param {Source[]} sources */
function slowestSources(sources) {
    const headings = ["Slowest", "Activity", "Lag", "Rows/s", "Log kept"].map(text => html("th", "", text));
    const rows = worstFirst(sources).slice(0, SOURCES_LISTED).map(source => withSourceTip(
        html("tr", toneOf(source), ...[named(nameOf(source)), activityOf(source), duration(source.lag_seconds),
            count(source.rows_per_second), size(source.retained_log_bytes)].map(cell => html("td", "", cell))),
        source));
    return html("table", "", html("tr", "", ...headings), ...rows);
}

/** @param {RunningFeed["busiest_tables"]} tables */
function busiestTables(tables) {
    return html("div", "tables", html("h3", "", "Busiest tables"),
        ...tables.map(table => meter(named(table.name), [["fine", table.rows_per_second / tables[0].rows_per_second]],
            `${count(table.rows_per_second)}/s`)),
        tables.length === 0 ? "No changes just now." : "");
}

/** @param {RunningFeed} feed @param {HTMLElement} holder */
function detail(feed, holder) {
    const keys = [["fine", "committed"], ["scanning", "scanning"], ["troubled", "down"], ["lagging", "lagging"]];
    const caption = html("div", "caption", html("h3", "", `Frontier of ${plural(feed.sources.length, "source")}`),
        ...keys.map(([tone, text]) => html("span", `key ${tone}`, text)));
    return html("div", "detail", html("div", "", caption, holder),
        html("div", "", slowestSources(feed.sources), busiestTables(feed.busiest_tables)));
}

/**
 * Those that are stopped come first, then those with the most to catch up on.
 * @param {Feed} feed
 */
function icebergTables(feed) {
    const listed = [...feed.iceberg_tables].sort((a, b) =>
        Number(b.stopped) - Number(a.stopped) || b.waiting_bytes - a.waiting_bytes).slice(0, TABLES_LISTED);
    const headings = ["Table", "Snapshot of", "Rows", "Files", "Deletes", "Waiting", "Compactions", "Expired"];
    const rows = listed.map(table => html("tr", table.stopped ? "troubled" : "fine",
        ...[named(table.table), moment(table.snapshot_time), count(table.rows), count(table.data_files),
            count(table.delete_files), size(table.waiting_bytes), count(table.compactions),
            count(table.expired_snapshots)].map(cell => html("td", "", cell))));
    const unlisted = feed.iceberg_table_count - listed.length;
    return html("div", "iceberg",
        html("table", "", html("tr", "", ...headings.map(text => html("th", "", text))), ...rows),
        unlisted > 0 ? `And ${plural(unlisted, "more table")}.` : "");
}

/** @param {Feed} feed */
function stoppedTables(feed) {
    return feed.iceberg_tables.filter(table => table.stopped && table.error !== feed.error).slice(0, TABLES_LISTED)
        .map(table => `Table ${table.table} is stopped: ${table.error}`);
}

/** @param {Feed} feed */
function setAside(feed) {
    const unlisted = feed.tables_set_aside - feed.set_aside.length;
    return feed.set_aside.flatMap(({ source, reason }) => reason.split("\n").map(
        line => `Set aside${source === "" ? "" : ` in source ${source}`}: ${line}`))
        .concat(unlisted > 0 ? [`Set aside: ${plural(unlisted, "more table")}`] : []);
}

/** @param {Feed} feed */
function card(feed) {
    const tone = isRunning(feed) ? feed.healthy ? "good" : "troubled" : feed.healthy ? "idle" : "lagging";
    return html("section", "feed",
        html("div", "heading", html("h2", "", named(feed.name)), html("span", `badge ${tone}`, feed.state),
            facts(feed)),
        ...[...(feed.error || "").split("\n").filter(Boolean), ...stoppedTables(feed), ...setAside(feed)].map(
            line => html("p", "error", visible(line))));
}

/** @param {Feed[]} feeds */
export function troubledFirst(feeds) {
    return [...feeds].sort((a, b) =>
        Number(a.healthy) - Number(b.healthy) || Number(isRunning(b)) - Number(isRunning(a)));
}

/** @param {Feed[]} feeds */
export function showFeeds(feeds) {
    /** @type {Map<RunningFeed, HTMLElement>} */
    const holders = new Map();
    const cards = troubledFirst(feeds).map(feed => {
        const element = card(feed);
        if (isRunning(feed) && holders.size < PICTURES_MAX) {
            const holder = html("div", "frontier");
            holders.set(feed, holder);
            element.append(detail(feed, holder));
        }
        if (feed.iceberg_tables.length > 0)
            element.append(icebergTables(feed));
        return element;
    });
    byId("feeds").replaceChildren(...cards.length > 0 ? cards
        : [html("section", "", "There is no feed yet. ", html("code", "", "tidemark feed create"), " makes one.")]);
    holders.forEach((holder, feed) => drawFrontier(holder, feed));
}
