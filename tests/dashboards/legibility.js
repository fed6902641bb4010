// Runs in the page, and returns a sentence for each text that is faint, cut, or lies on another.
const CONTRAST_MIN = 4.5;
const faults = [];

function channels(colour) {
    const [red, green, blue, alpha = 1] = colour.match(/[\d.]+/g).map(Number);
    return [red, green, blue, alpha];
}

function blend(top, share, bottom) {
    return bottom.map((value, index) => share * top[index] + (1 - share) * value);
}

// As WCAG 2 defines it.
function contrast(...colours) {
    const [a, b] = colours.map(colour => colour.map(value => value / 255)
        .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
        .reduce((sum, value, index) => sum + value * [0.2126, 0.7152, 0.0722][index], 0.05));
    return Math.max(a / b, b / a);
}

function ancestry(element) {
    return element === null ? [] : [...ancestry(element.parentElement), element];
}

function checkContrast(element, text, pseudo = null) {
    let background = [255, 255, 255];
    let opacity = 1;
    for (const style of ancestry(element).map(it => getComputedStyle(it))) {
        const colour = channels(style.backgroundColor);
        opacity *= style.opacity;
        background = blend(colour, colour[3] * opacity, background);
    }
    const style = getComputedStyle(element, pseudo);
    const ink = channels(element instanceof SVGElement ? style.fill : style.color);
    const ratio = contrast(blend(ink, ink[3] * opacity, background), background);
    if (!(ratio >= CONTRAST_MIN))
        faults.push(`"${text}" has a contrast of ${ratio.toFixed(2)}`);
}

function checkWhole(element, text, lines) {
    const bounds = ancestry(element)
        .filter(it => it.matches("body, section") || getComputedStyle(it).overflowX !== "visible")
        .map(it => it.getBoundingClientRect());
    if (lines.some(line => bounds.some(box => line.left < box.left - 1 || line.right > box.right + 1)))
        faults.push(`"${text}" is cut`);
}

function overlap(a, b) {
    return Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
        Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
}

scrollTo(0, 0);
const taken = [...document.querySelectorAll(".plot")].map(it => ["a picture", it.getBoundingClientRect()]);
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
    const { parentElement: element, data: text } = walker.currentNode;
    const range = new Range();
    range.selectNode(walker.currentNode);
    const lines = [...range.getClientRects()];
    if (text.trim() === "" || lines.length === 0 || getComputedStyle(element).clipPath !== "none")
        continue;
    checkContrast(element, text);
    checkWhole(element, text, lines);
    for (const [other] of taken.filter(([, box]) => lines.some(line => overlap(line, box))))
        faults.push(`"${text}" lies on ${other}`);
    taken.push(...lines.map(line => [`"${text}"`, line]));
}
document.querySelectorAll("td.figure").forEach(it => checkContrast(it, it.dataset.heading, "::before"));
document.querySelectorAll("input").forEach(it => checkContrast(it, it.placeholder, "::placeholder"));
if (document.documentElement.scrollWidth > innerWidth)
    faults.push("the page scrolls sideways");
return faults;
