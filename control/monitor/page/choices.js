// What the viewer has unfolded or points at. The page is drawn from the figures and from these.
import { button, having, html } from "./elements.js";

/** @type {Set<string>} */
const unfolded = new Set();
/** @type {Map<string, number>} */
const picks = new Map();

export function redraw() {
    dispatchEvent(new Event("redraw"));
}

/**
 * The first items of a long list, and a button for the rest.
 * @template T @param {string} key @param {T[]} items @param {number} limit @param {(items: T[]) => Node} show
 */
export function folded(key, items, limit, show) {
    const isOpen = unfolded.has(key);
    const toggle = button(isOpen ? "Show fewer" : `Show all ${items.length.toLocaleString("en")}`, () => {
        if (!unfolded.delete(key))
            unfolded.add(key);
        redraw();
    });
    return html("div", "folded", show(isOpen ? items : items.slice(0, limit)),
        items.length > limit && having(toggle, { "aria-expanded": isOpen }));
}

/**
 * Which of a picture's parts the viewer points at, if any.
 * @param {string} key @param {number} count
 */
export function pickOf(key, count) {
    const index = picks.get(key);
    return index !== undefined && index < count ? index : null;
}

/** @param {string} key @param {number | undefined} index */
function pick(key, index) {
    if (picks.get(key) === index)
        return;
    if (index === undefined)
        picks.delete(key);
    else
        picks.set(key, index);
    redraw();
}

/** @param {PointerEvent} event @returns {number} how far across its picture it is, from 0 to 1 */
export function shareAcross(event) {
    const { left, width } = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    return (event.clientX - left) / width;
}

/**
 * Lets the mouse, a finger or the keyboard point at one of a picture's parts.
 * @param {HTMLElement} picture
 * @param {{key: string, label: string, count: number, first: number, indexAt: (event: PointerEvent) => number}} parts
 */
export function pickable(picture, { key, label, count, first, indexAt }) {
    const choose = (/** @type {number} */ index) => pick(key, Math.max(Math.min(index, count - 1), 0));
    const current = () => picks.has(key) ? Number(picks.get(key)) : first;
    picture.onpointerdown = picture.onpointermove = event => choose(indexAt(event));
    picture.onpointerleave = event => {
        if (event.pointerType === "mouse" && event.currentTarget !== document.activeElement)
            pick(key, undefined);
    };
    picture.onfocus = () => choose(current());
    picture.onblur = () => pick(key, undefined);
    picture.onkeydown = event => {
        const index = new Map([["ArrowLeft", current() - 1], ["ArrowRight", current() + 1], ["Home", 0],
            ["End", count - 1]]).get(event.key);
        if (index !== undefined && !event.altKey && !event.metaKey) {
            event.preventDefault();
            choose(index);
        }
    };
    return having(picture, { tabindex: 0, role: "group", "aria-label": `${label}; use the left and right arrow keys` });
}
