// Figures and names as people read them.

/** @param {number} value */
function rounded(value) {
    return String(Number(value.toPrecision(3)));
}

/** @param {number} value @param {number} step @param {string[]} names */
function scaled(value, step, names) {
    let index = 0;
    for (; value >= 999.5 && index < names.length - 1; index++)
        value /= step;
    return rounded(value) + names[index];
}

/** @param {number} value */
export function count(value) {
    return scaled(value, 1000, ["", "k", "M", "G", "T"]);
}

/** @param {number} value */
export function rows(value) {
    return `${count(value)} ${value === 1 ? "row" : "rows"}`;
}

/** @param {number} bytes */
export function size(bytes) {
    return scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
}

/** @param {number | null} seconds */
export function duration(seconds) {
    if (seconds === null)
        return "–";
    if (seconds > 0 && seconds < 0.9995)
        return `${Math.max(Math.round(seconds * 1000), 1)} ms`;
    const [unit, name] = seconds < 60 ? [1, "s"] : seconds < 3600 ? [60, "min"] : seconds < 86400 ? [3600, "h"]
        : [86400, "d"];
    return `${Number((seconds / unit).toFixed(1))} ${name}`;
}

/** @param {number} seconds */
export function ago(seconds) {
    return `${seconds < 1 ? "<1 s" : duration(Math.round(seconds))} ago`;
}

/** @param {number} share */
export function percent(share) {
    return `${Math.round(100 * share)}%`;
}

/** @param {number} number @param {string} noun */
export function plural(number, noun) {
    return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} timestamp as rows have it */
export function secondsOf(timestamp) {
    return parseFloat(timestamp) / 1e9;
}

/** @param {string | null} timestamp */
export function moment(timestamp) {
    return timestamp === null ? "–"
        : `${new Date(1000 * secondsOf(timestamp)).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/**
 * Spells out the characters that would be unseen, or would turn the text around them.
 * @param {string} text
 */
export function visible(text) {
    return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, character => {
        const code = character.charCodeAt(0);
        return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
    });
}
