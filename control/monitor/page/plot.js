// The parts that all pictures have. Places are percentages, so a picture fits any screen without being measured.
import { svg } from "./elements.js";

export const ROUND_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600,
    43200, 86400, 172800, 604800];

/** @param {string} className @param {number} y */
export function lineAcross(className, y) {
    return svg("line", { class: className, x1: 0, x2: "100%", y1: `${y}%`, y2: `${y}%` });
}

/**
 * With its label in the left margin.
 * @param {number} y @param {string} label
 */
export function gridLine(y, label) {
    return svg("g", {}, lineAcross("grid", y), svg("text", { x: -8, y: `${y}%`, dy: 4, "text-anchor": "end" }, label));
}

/**
 * Stretches shapes that are drawn so wide, and 100 high, over the picture.
 * @param {number} width @param {Element[]} shapes
 */
export function stretched(width, ...shapes) {
    return svg("svg", { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none" }, ...shapes);
}
