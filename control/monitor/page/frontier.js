// A feed's frontier as a tide. Time rises to "now" at the top, and each source is a column that is filled up to
// its high-water. So a source that lags is a gap in the water, however narrow the columns are.
import { gridLine, html, named, svg, withTip } from "./elements.js";
import { count, duration, size } from "./units.js";

const LEFT = 50;
const TOP = 8;
const BOTTOM = 20;
const GAP_WIDTH_MIN = 5;
const NAMED_WIDTH_MIN = 44;
const CALLOUTS_MAX = 3;
const LINE_SPACING_MIN = 24;

export const ROUND_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600,
    43200, 86400, 172800, 604800];

/** @typedef {ReturnType<typeof frameOf>} Frame */

/** @param {Source} source */
export function toneOf(source) {
    return source.lagging && !(source.scanning && source.up) ? "lagging"
        : !source.up ? "troubled" : source.scanning ? "scanning" : "fine";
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

/**
 * Those in trouble, and then the others; each by falling lag.
 * @param {Source[]} sources
 */
export function worstFirst(sources) {
    return [...sources].sort((a, b) =>
        Number(b.lagging) - Number(a.lagging) || Number(a.up) - Number(b.up) ||
        Number(b.lag_seconds) - Number(a.lag_seconds));
}

/** @template {Element} T @param {T} element @param {Source} source */
export function withSourceTip(element, source) {
    return withTip(element, nameOf(source), `${activityOf(source)}, ${duration(source.lag_seconds)} behind`,
        `${count(source.rows_per_second)} rows/s`, `${size(source.retained_log_bytes)} of log retained`,
        `${source.lagging_ranges} of ${source.ranges} ranges lag`, source.error || "");
}

/**
 * The scale is logarithmic, so that seconds and hours both show.
 * @param {HTMLElement} holder @param {RunningFeed} feed
 */
function frameOf(holder, feed) {
    const floor = holder.clientHeight - BOTTOM;
    const pitch = (holder.clientWidth - LEFT) / feed.sources.length;
    const threshold = Math.max(feed.lagging_threshold_seconds, 0.1);
    const unit = threshold / 10;
    const deepest = 2 * Math.max(threshold, Number(feed.lag_seconds));
    const yOf = (/** @type {number | null} */ lag) =>
        TOP + (floor - TOP) * Math.log1p(Number(lag) / unit) / Math.log1p(deepest / unit);
    return {
        width: holder.clientWidth,
        floor,
        pitch,
        column: pitch - (pitch >= 9 ? Math.min(pitch / 8, 4) : 0),
        yOf,
        levelOf: (/** @type {Source} */ source) => source.high_water === null ? floor : yOf(source.lag_seconds),
    };
}

/** @param {Frame} frame */
function axis({ width, floor, yOf }) {
    const lines = [gridLine(LEFT, width, TOP, "now")];
    let last = TOP;
    for (const lag of ROUND_SECONDS)
        if (yOf(lag) - last >= LINE_SPACING_MIN && yOf(lag) <= floor)
            lines.push(gridLine(LEFT, width, last = yOf(lag), duration(lag)));
    return lines;
}

/**
 * One outline for all of the water, as thin columns side by side would shimmer.
 * @param {Frame} frame @param {Source[]} sources
 */
function water({ floor, pitch, column, levelOf }, sources) {
    const outline = (/** @type {(y: number) => number} */ bottomOf) => sources.map((source, index) => {
        const y = levelOf(source);
        return `M${LEFT + index * pitch},${y}h${column}V${bottomOf(y)}h${-column}z`;
    }).join("");
    return [svg("path", { class: "water", d: outline(() => floor) }),
        svg("path", { class: "crest fine", d: outline(y => y + 2) })];
}

/** @param {Frame} frame @param {Source} source @param {number} index */
function gap({ pitch, column, levelOf }, source, index) {
    const width = Math.max(column, GAP_WIDTH_MIN);
    const x = LEFT + index * pitch - (width - column) / 2;
    const y = levelOf(source);
    return svg("g", { class: toneOf(source) },
        svg("rect", { class: width > 24 ? "gap wide" : "gap", x, y: TOP, width, height: y - TOP }),
        svg("rect", { class: "crest", x, y: y - 1, width, height: 3 }));
}

/** @param {Frame} frame @param {RunningFeed} feed */
function marks({ width, yOf }, feed) {
    const threshold = yOf(feed.lagging_threshold_seconds);
    const highWater = yOf(feed.lag_seconds);
    const line = (/** @type {string} */ kind, /** @type {number} */ y) =>
        svg("line", { class: kind, x1: LEFT, x2: width, y1: y, y2: y });
    const parts = [line("threshold", threshold),
        svg("text", { class: "mark", x: width - 8, y: threshold - 5, "text-anchor": "end" },
            `lagging beyond ${duration(feed.lagging_threshold_seconds)}`)];
    if (feed.sources.every(source => source.high_water !== null))
        parts.push(line("high-water", highWater),
            svg("text", { class: "mark", x: LEFT + 8, y: highWater + 15 }, "the feed's high-water"));
    return parts;
}

/**
 * Names a source beside its gap.
 * @param {Frame} frame @param {Source} source @param {number} index @param {number} rank
 */
function callout({ width, floor, pitch }, source, index, rank) {
    const label = html("div", `callout ${toneOf(source)}`, named(nameOf(source)),
        html("span", "", `${duration(source.lag_seconds)} · ${activityOf(source)}`));
    const middle = LEFT + (index + 0.5) * pitch;
    const isOnLeft = middle <= (LEFT + width) / 2;
    const offset = (isOnLeft ? middle : width - middle) + (pitch > 200 ? 10 - pitch / 2 : pitch / 2 + 6);
    label.style[isOnLeft ? "left" : "right"] = `${offset}px`;
    label.style.maxWidth = `${width - offset}px`;
    label.style.top = `${0.42 * floor + 27 * rank}px`;
    return label;
}

/** @param {Frame} frame @param {Source} source @param {number} index */
function columnName({ pitch }, source, index) {
    const label = html("div", `name ${toneOf(source)}`, named(source.name));
    label.style.left = `${LEFT + index * pitch}px`;
    label.style.width = `${pitch}px`;
    return label;
}

/** @param {HTMLElement} holder @param {RunningFeed} feed */
export function drawFrontier(holder, feed) {
    const frame = frameOf(holder, feed);
    const { width, floor, pitch } = frame;
    const sources = feed.sources;
    const places = new Map(sources.map((source, index) => [source, index]));
    const placeOf = (/** @type {Source} */ source) => Number(places.get(source));
    const notable = worstFirst(sources.filter(source => toneOf(source) !== "fine"));
    const picture = svg("svg", { width, height: holder.clientHeight, role: "img", "aria-label": "The frontier" },
        ...water(frame, sources), ...axis(frame),
        ...notable.map(source => gap(frame, source, placeOf(source))).reverse(), ...marks(frame, feed),
        ...sources.map((source, index) => withSourceTip(
            svg("rect", { class: "target", x: LEFT + index * pitch, y: TOP, width: pitch, height: floor - TOP }),
            source)));
    if (pitch < NAMED_WIDTH_MIN)
        picture.append(svg("text", { x: (LEFT + width) / 2, y: floor + 16, "text-anchor": "middle" },
            "one column for each source"));
    holder.replaceChildren(picture,
        ...notable.slice(0, CALLOUTS_MAX).map((source, rank) => callout(frame, source, placeOf(source), rank)),
        ...pitch >= NAMED_WIDTH_MIN ? sources.map((source, index) => columnName(frame, source, index)) : []);
}
