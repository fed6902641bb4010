// The cards for throughput and lag.
import { chart } from "./chart.js";
import { html } from "./elements.js";
import { ROUND_SECONDS } from "./plot.js";
import { count, duration, rows, size } from "./units.js";

const ROUND_COUNTS = Array.from({ length: 30 }, (_, index) => [1, 2, 5][index % 3] * 10 ** Math.floor(index / 3));

/** @param {string} className @param {string} title @param {string} figure @param {string} note @param {Node} picture */
export function figureCard(className, title, figure, note, picture) {
    return html("section", className, html("h2", "label", title),
        html("p", "headline", html("b", "", figure), " ", html("span", "", note)), picture);
}

/** @param {Overview} overview */
export function throughputCard({ rows_per_second, history }) {
    const bytes = history.bytes_per_second[history.bytes_per_second.length - 1] || 0;
    return figureCard("throughput fine", "Throughput", `${rows(rows_per_second)}/s`, `${size(bytes)}/s`,
        chart("Rows a second", history.age_seconds, history.rows_per_second, { steps: ROUND_COUNTS, format: count }));
}

/** @param {Overview} overview */
export function lagCard({ lag, history }) {
    return figureCard(`lag ${lag.severity}`, "Lag", duration(lag.seconds), lag.text,
        chart("Lag", history.age_seconds, history.sink_lag_seconds, { steps: ROUND_SECONDS, format: duration }));
}
