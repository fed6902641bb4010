// Makes the page equal to freshly made elements by changing only what differs, so that a selection, the focus and
// what is being typed outlast each update. Siblings are paired by `data-key`, or else by tag, in order.

const HANDLERS = /** @type {const} */ (
    ["onblur", "onclick", "onfocus", "oninput", "onkeydown", "onpointerdown", "onpointerleave", "onpointermove"]);

/** @param {Node} node */
function keyOf(node) {
    return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/**
 * Leaves the common start and end alone, as a selection may lie there.
 * @param {Text} kept @param {string} text
 */
function patchText(kept, text) {
    const old = kept.data;
    if (old === text)
        return;
    const shorter = Math.min(old.length, text.length);
    let start = 0;
    let end = 0;
    while (start < shorter && old[start] === text[start])
        start++;
    while (start + end < shorter && old[old.length - 1 - end] === text[text.length - 1 - end])
        end++;
    kept.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

/** @param {HTMLElement} kept @param {HTMLElement} fresh */
function patchElement(kept, fresh) {
    for (const name of kept.getAttributeNames())
        if (!fresh.hasAttribute(name))
            kept.removeAttribute(name);
    for (const { name, value } of Array.from(fresh.attributes)) {
        if (kept.getAttribute(name) === value)
            continue;
        if (name === "style") // the content policy forbids setting it as an attribute
            kept.style.cssText = value;
        else
            kept.setAttribute(name, value);
    }
    for (const name of HANDLERS)
        if (kept[name] !== fresh[name])
            Object.assign(kept, { [name]: fresh[name] });
    patch(kept, Array.from(fresh.childNodes));
}

/** @param {Node} node */
function isInUse(node) {
    const selection = getSelection();
    return node.contains(document.activeElement) ||
        selection !== null && (node.contains(selection.anchorNode) || node.contains(selection.focusNode));
}

/**
 * A node that is moved loses the selection and the focus, so the others move around one that has them.
 * @param {Element} holder @param {Node[]} nodes
 */
function arrange(holder, nodes) {
    /** @type {Node | null} */
    let next = holder.firstChild;
    for (const node of nodes) {
        if (node === next || next !== null && isInUse(node) &&
                next.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING)
            next = node.nextSibling;
        else
            holder.insertBefore(node, next);
    }
}

/** @param {Element} holder @param {Node[]} children which it uses up */
export function patch(holder, children) {
    /** @type {Map<string, ChildNode[]>} */
    const unpaired = new Map();
    for (let node = holder.lastChild; node !== null; node = node.previousSibling) {
        const alike = unpaired.get(keyOf(node)) || [];
        alike.push(node);
        unpaired.set(keyOf(node), alike);
    }
    const nodes = children.map(fresh => {
        const kept = (unpaired.get(keyOf(fresh)) || []).pop();
        if (kept instanceof Text)
            patchText(kept, String(fresh.nodeValue));
        else if (kept !== undefined)
            patchElement(/** @type {HTMLElement} */ (kept), /** @type {HTMLElement} */ (fresh));
        return kept || fresh;
    });
    unpaired.forEach(alike => alike.forEach(node => node.remove()));
    arrange(holder, nodes);
}
