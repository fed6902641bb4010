// One figure over the last minutes.
import { pickOf, pickable, shareAcross } from "./choices.js";
import { html, svg } from "./elements.js";
import { gridLine, stretched } from "./plot.js";
import { duration } from "./units.js";

const SPANS_S = [15, 30, 60, 90, 120, 180, 240, 300];

/** @typedef {{steps: number[], format: (value: number) => string}} Scale the values that a grid line may have */

/**
 * Runs of samples with no gap in them, as points.
 * @param {number[]} xs @param {(number | null)[]} values @param {(value: number) => number} yOf
 */
function runsOf(xs, values, yOf) {
    /** @type {[number, number][][]} */
    const runs = [[]];
    values.forEach((value, index) => {
        if (value === null || xs[index] < 0)
            runs.push([]);
        else
            runs[runs.length - 1].push([xs[index], yOf(value)]);
    });
    return runs.filter(run => run.length > 1);
}

/** @param {[number, number][]} run */
function shapesOf(run) {
    const outline = [[run[0][0], 100], ...run, [run[run.length - 1][0], 100]];
    return [svg("polygon", { class: "area", points: String(outline) }),
        svg("polyline", { class: "trace", points: String(run) })];
}

/** @param {number[]} xs @param {number} x */
function nearest(xs, x) {
    const distances = xs.map(other => Math.abs(other - x));
    return distances.indexOf(Math.min(...distances));
}

/**
 * @param {string} name @param {number[]} ages in seconds, oldest first
 * @param {(number | null)[]} values @param {Scale} scale
 */
export function chart(name, ages, values, scale) {
    const span = SPANS_S.find(seconds => seconds >= (ages[0] || 0)) || SPANS_S[SPANS_S.length - 1];
    const greatest = Math.max(0, ...values.map(Number));
    const step = scale.steps.find(value => 3 * value >= greatest) || greatest / 3;
    const lines = Math.max(Math.ceil(greatest / step), 1);
    const yOf = (/** @type {number} */ value) => 100 - 100 * value / (lines * step);
    const xs = ages.map(age => 100 - 100 * age / span);
    const picked = pickOf(name, xs.length);
    const cursor = picked !== null && `${Math.max(xs[picked], 0)}%`;

    const picture = svg("svg", { "aria-hidden": "true" },
        ...Array.from({ length: lines + 1 }, (_, line) =>
            gridLine(yOf(line * step), line > 0 ? scale.format(line * step) : "0")),
        stretched(100, ...runsOf(xs, values, yOf).flatMap(shapesOf)),
        cursor && svg("line", { class: "cursor", x1: cursor, x2: cursor, y1: 0, y2: "100%" }));
    const reading = (/** @type {number} */ index) =>
        `${values[index] === null ? "–" : scale.format(Number(values[index]))}, ${Math.round(ages[index])} s ago`;
    return html("div", "chart",
        pickable(html("div", "plot", picture), {
            key: name,
            label: `${name} over the last ${duration(span)}`,
            count: xs.length,
            first: xs.length - 1,
            indexAt: event => nearest(xs, 100 * shareAcross(event)),
        }),
        html("p", "times", html("span", "", `${duration(span)} ago`),
            html("b", "reading", picked !== null && reading(picked)), html("span", "", "now")));
}
