// A feed's frontier as a tide. Time rises to "now" at the top, and each source is a column that is filled up to
// its high-water. So a source that lags is a gap in the water, however narrow the columns are.
// No text lies on the columns, where it could be taken for another's.
import { pickOf, pickable, shareAcross } from "./choices.js";
import { html, keyed, named, svg } from "./elements.js";
import { ROUND_SECONDS, gridLine, lineAcross, stretched } from "./plot.js";
import { activityOf, byRank, lagOf, nameOf, toneOf } from "./sources.js";
import { duration, plural, rows } from "./units.js";

const LINE_SPACING_MIN = 11;
const PARTED_COLUMNS_MAX = 64;
const NAMED_ON_ANY_SCREEN_MAX = 4;
const NAMED_MAX = 10;
const NAME_LENGTH_MAX = 32;

/** @typedef {ReturnType<typeof frameOf>} Frame */

/**
 * A column and the space beside it are 1 wide. The scale is logarithmic, so that seconds and hours both show.
 * @param {RunningFeed} feed
 */
function frameOf(feed) {
    const columns = feed.sources.length;
    const threshold = Math.max(feed.lagging_threshold_seconds, 0.1);
    const unit = threshold / 10;
    const deepest = 2 * Math.max(threshold, Number(feed.lag_seconds));
    const yOf = (/** @type {number | null} */ lag) => 100 * Math.log1p(Number(lag) / unit) / Math.log1p(deepest / unit);
    return {
        margin: columns <= PARTED_COLUMNS_MAX ? Math.min(0.06, columns * 0.003) : 0,
        yOf,
        levelOf: (/** @type {Source} */ source) => source.high_water === null ? 100 : yOf(source.lag_seconds),
    };
}

/** @param {Frame} frame */
function axis({ yOf }) {
    const lines = [gridLine(0, "now")];
    let last = 0;
    for (const lag of ROUND_SECONDS)
        if (yOf(lag) - last >= LINE_SPACING_MIN && yOf(lag) <= 100)
            lines.push(gridLine(last = yOf(lag), duration(lag)));
    return svg("g", {}, ...lines);
}

/**
 * One outline for all of the water, as thin columns side by side would shimmer.
 * @param {Frame} frame @param {Source[]} sources
 */
function water({ margin, levelOf }, sources) {
    const tops = sources.map((source, index) => `M${index + margin},${levelOf(source)}h${1 - 2 * margin}`);
    return [svg("path", { class: "water", d: tops.map(top => `${top}V100h${2 * margin - 1}z`).join("") }),
        svg("path", { class: "crest fine", d: tops.join("") })];
}

/** @param {Frame} frame @param {Source} source @param {number} index */
function gap({ margin, levelOf }, source, index) {
    const [x, width, y] = [index + margin, 1 - 2 * margin, levelOf(source)];
    return svg("g", { class: toneOf(source) }, svg("rect", { class: "tint", x, y, width, height: 100 - y }),
        svg("rect", { class: margin > 0 ? "gap" : "gap thin", x, y: 0, width, height: y }),
        svg("path", { class: "crest", d: `M${x},${y}h${width}` }));
}

/** @param {RunningFeed} feed */
function picture(feed) {
    const frame = frameOf(feed);
    const sources = feed.sources;
    return svg("svg", { "aria-hidden": "true" },
        stretched(sources.length, ...water(frame, sources),
            ...sources.flatMap((source, index) => toneOf(source) !== "fine" ? [gap(frame, source, index)] : [])),
        axis(frame), lineAcross("threshold", frame.yOf(feed.lagging_threshold_seconds)),
        sources.every(source => source.high_water !== null) && lineAcross("high-water", frame.yOf(feed.lag_seconds)));
}

/**
 * Names are whole or absent.
 * @param {Source[]} sources
 */
function columnNames(sources) {
    return sources.length > 1 && sources.length <= NAMED_MAX &&
        sources.every(source => source.name.length <= NAME_LENGTH_MAX) &&
        keyed("names", html("div", sources.length > NAMED_ON_ANY_SCREEN_MAX ? "names many" : "names",
            ...sources.map(source => html("span", toneOf(source), named(source.name)))));
}

/** @param {Source[]} sources @param {number} index */
function pointer(sources, index) {
    const mark = html("i", toneOf(sources[index]));
    mark.style.left = `${100 * (index + 0.5) / sources.length}%`;
    return keyed("pointer", html("div", "pointer", mark));
}

/** @param {Source} source */
function reading(source) {
    return html("p", `reading ${toneOf(source)}`, named(nameOf(source)), " ",
        ...[activityOf(source), `lag ${lagOf(source)}`, `${rows(source.rows_per_second)}/s`,
            `${source.lagging_ranges.toLocaleString("en")} of ${plural(source.ranges, "range")} lagging`].map(
            text => html("span", "", text)));
}

/** @param {RunningFeed} feed */
function legend(feed) {
    return html("p", "legend", ...[["committed", "committed"], ["scanning", "scanning"], ["trouble", "in trouble"],
        ["high-water", "high-water"], ["threshold", `lagging beyond ${duration(feed.lagging_threshold_seconds)}`]].map(
        ([kind, text]) => html("span", kind, text)));
}

/**
 * The worst source is described under it, until the viewer points at another.
 * @param {RunningFeed} feed
 */
export function frontier(feed) {
    const sources = feed.sources;
    const key = `frontier ${feed.name}`;
    const first = sources.indexOf(byRank(sources)[0]);
    const picked = pickOf(key, sources.length);
    /* Among healthy sources the slowest is another each second. */
    const index = picked !== null ? picked : toneOf(sources[first]) !== "fine" ? first : null;
    return html("div", "frontier", html("h3", "label", "Frontier"), legend(feed),
        pickable(html("div", "plot", picture(feed)), {
            key,
            label: `The frontier of ${plural(sources.length, "source")}`,
            count: sources.length,
            first,
            indexAt: event => Math.floor(sources.length * shareAcross(event)),
        }),
        index !== null ? pointer(sources, index) : keyed("pointer", html("div", "pointer")), columnNames(sources),
        index !== null ? reading(sources[index])
        : html("p", "reading idle", "Point at a column for its source's figures."));
}
