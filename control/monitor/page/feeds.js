// A card for each feed, worst first.
import { folded, redraw } from "./choices.js";
import { button, having, html, keyed, named, paragraphs, track } from "./elements.js";
import { frontier } from "./frontier.js";
import { icebergView } from "./iceberg.js";
import { byRank, sourceList } from "./sources.js";
import { TablesView } from "./tables.js";
import { ago, count, duration, moment, plural, rows, secondsOf, size, visible } from "./units.js";

const OPEN_AT_FIRST = 2;
const ERRORS_LISTED = 5;
const FRESH_S = 30;

/** @typedef {{open: string | null, tables: TablesView}} Views which of a card's views is open */

/** @type {Map<string, Views>} */
const viewsByFeed = new Map();

/** @param {string} feed */
export function anchorOf(feed) {
    return `feed-${encodeURIComponent(feed)}`;
}

export function refreshOpenTables() {
    for (const { open, tables } of viewsByFeed.values())
        if (open === "Tables")
            tables.refresh();
}

/** @param {Feed} feed @returns {feed is RunningFeed} */
function isRunning(feed) {
    return "busiest_tables" in feed && feed.sources.length > 0;
}

/** @param {Feed} feed @param {number} now */
function facts(feed, now) {
    const ageOf = (/** @type {string} */ time) => Math.max(now - secondsOf(time), 0);
    const pairs = [["Complete up to", moment(feed.sink_complete)], ["Lag", duration(feed.sink_lag_seconds)]];
    if (feed.node !== undefined)
        pairs.push(["Node", feed.movable ? feed.node : `${feed.node} (stays)`]);
    if (isRunning(feed))
        pairs.push(["Rows/s", count(feed.rows_per_second)]);
    pairs.push(["Published", `${rows(feed.published_rows)}, ${size(feed.published_bytes)}`]);
    if (feed.delivery !== null)
        pairs.push(["To deliver", size(feed.delivery.spooled_bytes)]);
    if (feed.held_log_bytes !== null) {
        const age = feed.held_log_time !== null ? ageOf(feed.held_log_time) : 0;
        pairs.push(["Log held", size(feed.held_log_bytes) + (age > FRESH_S ? `, as of ${ago(age)}` : "")]);
    }
    if (isRunning(feed) && feed.last_commit_time !== null)
        pairs.push(["Last commit", `${ago(ageOf(feed.last_commit_time))}, took ${duration(feed.last_commit_seconds)}`]);
    return html("dl", "", ...pairs.map(([term, value]) =>
        keyed(term, html("div", "", html("dt", "label", term), html("dd", "", value)))));
}

/** @param {Feed} feed @param {Views} views */
function errors(feed, views) {
    const isSaidElsewhere = feed.error_is_set_aside ||
        views.open === "Sources" && isRunning(feed) && feed.sources.some(source => source.error === feed.error);
    const stopped = feed.iceberg_tables.filter(table => table.stopped && table.error !== feed.error);
    const unlisted = feed.tables_set_aside - feed.set_aside.length;
    return [...feed.error !== null && !isSaidElsewhere ? [feed.error] : [],
        ...stopped.map(table => `Table ${table.table} is stopped: ${table.error}`),
        ...feed.set_aside.map(({ source, reason }) => `Set aside${source && ` in source ${source}`}: ${reason}`),
        ...unlisted > 0 ? [`Set aside: ${plural(unlisted, "more table")}, listed under Tables`] : []];
}

/** @param {Feed} feed @param {Views} views */
function remarks(feed, views) {
    const texts = errors(feed, views);
    return keyed("remarks", html("div", "remarks",
        feed.concern !== null && html("p", "concern", visible(feed.concern.text)),
        texts.length > 0 && folded(`errors ${feed.name}`, texts, ERRORS_LISTED,
            listed => html("div", "", ...listed.flatMap(text => paragraphs("error", text))))));
}

/** @param {RunningFeed["busiest_tables"]} tables */
function busiestTables(tables) {
    return html("div", "busiest", html("h3", "label", "Busiest tables"),
        ...tables.map(({ name, rows_per_second: rate }) => keyed(name, html("div", "meter", named(name),
            track(["fine", rate / tables[0].rows_per_second]), html("span", "", `${count(rate)}/s`)))),
        tables.length === 0 && html("p", "caption", "No changes just now."));
}

/** @param {RunningFeed} feed */
function sourcesView(feed) {
    return html("div", "sources", frontier(feed),
        html("div", "", sourceList(feed), busiestTables(feed.busiest_tables)));
}

/** @param {Feed} feed @param {Views} views @returns {Map<string, () => Element>} */
function viewsOf(feed, views) {
    const all = new Map();
    if (isRunning(feed))
        all.set("Sources", () => sourcesView(feed));
    all.set("Tables", () => views.tables.draw());
    if (feed.iceberg_tables.length > 0)
        all.set("Iceberg", () => icebergView(feed));
    return all;
}

/** @param {string} name @param {Views} views */
function opener(name, views) {
    return keyed(name, having(button(name, () => {
        views.open = views.open === name ? null : name;
        refreshOpenTables();
        redraw();
    }), { "aria-expanded": views.open === name }));
}

/** @param {Feed} feed @param {Views} views @param {number} now @param {boolean} isStale */
function card(feed, views, now, isStale) {
    const all = viewsOf(feed, views);
    const open = all.get(String(views.open));
    const tone = feed.severity === "ok" && feed.condition !== "running" ? "idle" : feed.severity;
    return keyed(anchorOf(feed.name), having(html("section", `feed ${tone}`,
        html("div", "heading", html("h2", "", named(feed.name)),
            html("span", "badge", isStale ? `was ${feed.condition}` : feed.condition),
            html("div", "openers", ...[...all.keys()].map(name => opener(name, views)))),
        remarks(feed, views), facts(feed, now), open !== undefined && keyed(String(views.open), open())),
    { id: anchorOf(feed.name) }));
}

/**
 * The first few feeds that are seen are open. After that only the viewer opens or closes one.
 * @param {Overview} overview @param {boolean} isStale
 */
export function feedCards({ feeds, time }, isStale) {
    const names = new Set(feeds.map(feed => feed.name));
    for (const name of viewsByFeed.keys())
        if (!names.has(name))
            viewsByFeed.delete(name);
    return byRank(feeds).map(feed => {
        const views = viewsByFeed.get(feed.name) ||
            { open: viewsByFeed.size < OPEN_AT_FIRST ? "Sources" : null, tables: new TablesView(feed.name) };
        viewsByFeed.set(feed.name, views);
        return card(feed, views, secondsOf(time), isStale);
    });
}
