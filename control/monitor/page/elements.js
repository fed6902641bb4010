// Makes elements. A string always becomes a text node, so no name is ever read as markup.
import { visible } from "./units.js";

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
export function html(tag, className, ...children) {
    const element = document.createElement(tag);
    element.className = className;
    element.append(...children);
    return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
export function svg(tag, attributes, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [key, value] of Object.entries(attributes))
        element.setAttribute(key, String(value));
    element.append(...children);
    return element;
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * A name that a user chose.
 * @param {string} text
 */
export function named(text) {
    return withTip(html("bdi", "", visible(text)), text);
}

/** @template {Element} T @param {T} element @param {string[]} lines */
export function withTip(element, ...lines) {
    element.setAttribute("data-tip", lines.filter(line => line !== "").map(visible).join("\n"));
    return element;
}

/**
 * A labelled bar.
 * @param {Node} label @param {[string, number][]} parts tones and shares
 * @param {string} value
 */
export function meter(label, parts, value) {
    const fills = parts.map(([tone, share]) => {
        const fill = html("i", tone);
        fill.style.width = `${100 * share}%`;
        return fill;
    });
    return html("div", "meter", label, html("div", "track", ...fills), html("span", "", value));
}

/**
 * A line across a picture, and its label in the left margin.
 * @param {number} left @param {number} right @param {number} y @param {string} label
 */
export function gridLine(left, right, y, label) {
    return svg("g", {},
        svg("line", { class: "grid", x1: left, x2: right, y1: y, y2: y }),
        svg("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, label));
}
