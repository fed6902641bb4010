// One figure over the last minutes.
import { gridLine, svg, withTip } from "./elements.js";
import { duration } from "./units.js";

const LEFT = 50;
const TOP = 6;
const BOTTOM = 18;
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
        if (value === null || xs[index] < LEFT)
            runs.push([]);
        else
            runs[runs.length - 1].push([xs[index], yOf(value)]);
    });
    return runs.filter(run => run.length > 1);
}

/**
 * @param {HTMLElement} holder @param {number[]} ages in seconds, oldest first
 * @param {(number | null)[]} values @param {Scale} scale
 */
export function drawChart(holder, ages, values, scale) {
    const { clientWidth: width, clientHeight: height } = holder;
    const floor = height - BOTTOM;
    const span = SPANS_S.find(seconds => seconds >= (ages[0] || 0)) || SPANS_S[SPANS_S.length - 1];
    const greatest = Math.max(0, ...values.map(Number));
    const step = scale.steps.find(value => 3 * value >= greatest) || greatest / 3;
    const lines = Math.max(Math.ceil(greatest / step), 1);
    const yOf = (/** @type {number} */ value) => floor - (floor - TOP) * value / (lines * step);
    const xs = ages.map(age => width - (width - LEFT) * age / span);

    const picture = svg("svg", { width, height, role: "img", "aria-label": `The last ${duration(span)}` });
    for (let line = 0; line <= lines; line++)
        picture.append(gridLine(LEFT, width, yOf(line * step), line > 0 ? scale.format(line * step) : "0"));
    picture.append(svg("text", { x: LEFT, y: height - 2 }, `${duration(span)} ago`),
        svg("text", { x: width, y: height - 2, "text-anchor": "end" }, "now"));
    for (const run of runsOf(xs, values, yOf)) {
        const outline = [[run[0][0], floor], ...run, [run[run.length - 1][0], floor]];
        picture.append(svg("polygon", { class: "area", points: String(outline) }),
            svg("polyline", { class: "trace", points: String(run) }));
    }
    const pitch = 1.2 * (width - LEFT) / span;
    values.forEach((value, index) => {
        if (value !== null && xs[index] >= LEFT)
            picture.append(withTip(
                svg("rect", { class: "target", x: xs[index] - pitch / 2, y: TOP, width: pitch, height: floor - TOP }),
                scale.format(value), `${duration(Math.round(ages[index]))} ago`));
    });
    holder.replaceChildren(picture);
}
