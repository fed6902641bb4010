// Makes elements. A string always becomes a text node, so no name is ever read as markup.
import { visible } from "./units.js";

/** @typedef {Node | string | false} Child false is left out */

/** @template {Element} T @param {T} element @param {Child[]} children */
function filled(element, children) {
    for (const child of children)
        if (child !== false)
            element.append(child);
    return element;
}

/** @template {Element} T @param {T} element @param {Record<string, string | number | boolean>} attributes */
export function having(element, attributes) {
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, String(value));
    return element;
}

/** @param {string} tag @param {string} className @param {Child[]} children */
export function html(tag, className, ...children) {
    const element = document.createElement(tag);
    if (className !== "")
        element.className = className;
    return filled(element, children);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
    return filled(having(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

/**
 * Says which thing an element stands for, so that it stays the same element when its siblings change.
 * @template {Element} T @param {string} key @param {T} element
 */
export function keyed(key, element) {
    return having(element, { "data-key": key });
}

/**
 * A name that a user chose.
 * @param {string} text
 */
export function named(text) {
    return html("bdi", "", visible(text));
}

/** @param {string} className @param {string | null} text */
export function paragraphs(className, text) {
    return (text || "").split("\n").filter(Boolean).map(line => html("p", className, visible(line)));
}

/** @param {string} label @param {() => void} onclick */
export function button(label, onclick) {
    return Object.assign(html("button", "", label), { onclick });
}

/** @param {[string, number][]} parts tones and shares */
export function track(...parts) {
    return html("span", "track", ...parts.map(([tone, share]) => {
        const fill = html("i", tone);
        fill.style.width = `${100 * share}%`;
        return fill;
    }));
}

/**
 * @template T
 * @typedef {object} Column
 * @property {string} heading
 * @property {(item: T) => Child} cell
 * @property {"words" | "figure"} [kind] "figure" by default; the first column has the names
 */

/**
 * On a narrow screen a row wraps, and its figures carry their headings. A row's note lies under it.
 * @template T @param {Column<T>[]} columns @param {T[]} items
 * @param {(item: T) => {key: string, tone: string, note?: string | null}} describe
 */
export function table(columns, items, describe) {
    const kinds = columns.map(({ kind }, index) => index === 0 ? "name" : kind || "figure");
    const headings = columns.map(({ heading }, index) => html("th", kinds[index], heading));
    return html("table", "", html("thead", "", html("tr", "", ...headings)), ...items.map(item => {
        const { key, tone, note } = describe(item);
        const cells = columns.map(({ heading, cell }, index) =>
            having(html("td", kinds[index], cell(item)), { "data-heading": heading }));
        return keyed(key, html("tbody", tone, html("tr", "", ...cells), Boolean(note) && html("tr", "note",
            having(html("td", "", ...paragraphs("", note || null)), { colspan: columns.length }))));
    }));
}
